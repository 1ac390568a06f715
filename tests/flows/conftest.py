"""Real processes, on a Prefect home of their own."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import pytest
import yaml
from support import messy

PATIENCE = 240


class Workspace:
    """A folder and a Prefect home, and the programs started there."""

    def __init__(self, folder, home, api=None):
        self.folder, self.home, self.api, self.started = folder, home, api, []
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        self.env |= {
            "PREFECT_HOME": str(home),
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_SERVER_API_PORT": "0",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
            "PREFECT_RUNNER_POLL_FREQUENCY": "1",
            "PREFECT_WORKER_QUERY_SECONDS": "1",
            "TEST_WORKSPACE": str(folder),
            **({"PREFECT_API_URL": api} if api else {}),
        }

    def spec(self, name="tiny", **changes):
        messy("regression").write_parquet(self.folder / "table.parquet")
        steps = [{"method": "variance"}, {"method": "lasso", "id": "sparse"}, {"method": "pca", "components": 2}]
        spec = {"input": "table.parquet", "output": "out", "target": "y", "steps": steps, **changes}
        (self.folder / f"{name}.yaml").write_text(yaml.safe_dump(spec))
        return self.folder / f"{name}.yaml"

    def start(self, *arguments, cwd=None):
        """The first argument names a program of this environment. Its output goes to the files `.out` and `.err`."""
        out, err = (self.folder / f"{len(self.started)}.{kind}" for kind in ("out", "err"))
        program = Path(sys.executable).with_name(arguments[0])
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(
                [program, *map(str, arguments[1:])],
                cwd=cwd or self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                # A shell's background job, as the tests may be, would hand on its deafness to Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        process.out, process.err = out, err
        self.started.append(process)
        return process

    def finish(self, process):
        return process.wait(PATIENCE), process.out.read_text(), process.err.read_text()

    def call(self, *arguments, cwd=None):
        return self.finish(self.start(*arguments, cwd=cwd))

    def processes(self):
        """What this workspace's programs started, orphans too: each inherits TEST_WORKSPACE."""
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("TEST_WORKSPACE") == str(self.folder)
        ]

    def until(self, found):
        deadline = time.monotonic() + PATIENCE
        while not (value := found()):
            assert time.monotonic() < deadline, [process.err.read_text() for process in self.started]
            time.sleep(0.2)
        return value

    def ask(self, path, **body):
        return httpx.post(f"{self.api}/{path}", json=body, timeout=PATIENCE, trust_env=False).raise_for_status().json()

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()
        for process in psutil.wait_procs(self.processes(), timeout=5)[1]:
            process.kill()


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """Shared, as a new one takes long to set up."""
    return tmp_path_factory.mktemp("prefect")


@pytest.fixture
def alone(tmp_path, home):
    """With no server configured."""
    workspace = Workspace(tmp_path, home)
    yield workspace
    workspace.close()


@pytest.fixture(scope="module")
def server(tmp_path_factory, home):
    workspace = Workspace(tmp_path_factory.mktemp("server"), home)
    script = (
        "import time; from featsift.flows.server import own_server\n"
        "with own_server(scheduling=True) as address: print(address(), flush=True); time.sleep(3600)"
    )
    process = workspace.start("python", "-c", script)
    yield workspace.until(lambda: process.out.read_text().strip()) + "/api"
    workspace.close()


@pytest.fixture
def served(tmp_path, home, server):
    """With a running server configured."""
    workspace = Workspace(tmp_path, home, server)
    yield workspace
    workspace.close()
