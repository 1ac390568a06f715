"""Start a Prefect server of our own, and stop it again."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect.settings import get_current_settings

from featsift.errors import quoted


@contextmanager
def own_server(scheduling: bool) -> Iterator[Callable[[], str]]:
    """Yields at once, with a function that waits for the server's address.

    Only a `scheduling` server has the UI, the scheduler and a steady port. All keep their history in Prefect's home.
    """
    settings = get_current_settings()
    defaults = {"PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
    if not scheduling:
        defaults["PREFECT_SERVER_REGISTER_BLOCKS_ON_START"] = "false"
    chosen = settings.to_environment_variables(exclude_unset=True)
    settings.home.mkdir(parents=True, exist_ok=True)
    log = settings.home / "featsift-server.log"
    arguments = ["scheduling", str(settings.server.api.port)] if scheduling else ["recording", "0"]
    with (
        log.open("ab") as errors,
        subprocess.Popen(
            # Run as a file, since importing this package would import Prefect before the program has configured it.
            # -P keeps the files beside it from shadowing modules.
            [sys.executable, "-P", Path(__file__).with_name("server_process.py"), *arguments],
            env={**defaults, **os.environ, **chosen},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            # Ctrl-C must not reach it before the interrupted run is recorded.
            start_new_session=True,
        ) as process,
    ):
        assert process.stdin and process.stdout
        output = process.stdout

        def address() -> str:
            for line in output:
                if line.startswith("http://"):
                    return line.strip()
            raise ConnectionError(
                f"Prefect's server did not start; {quoted(log)} says why. "
                "Set PREFECT_HOME to another folder, or run with --direct."
            )

        try:
            yield address
        finally:
            process.stdin.close()
            process.wait()
