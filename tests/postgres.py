"""A PostgreSQL server of the tests' own. conftest.py offers it to every test as the fixture `postgres`."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

USER, PASSWORD = "tester", "only-for-tests"


@dataclass(frozen=True)
class Postgres:
    port: int
    user: str = USER
    password: str = PASSWORD

    @property
    def url(self):
        return f"postgresql://{self.user}:{self.password}@127.0.0.1:{self.port}/postgres"

    def execute(self, *statements):
        """Gives the rows of the last one."""
        with self.connect() as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def connect(self):
        from adbc_driver_postgresql import dbapi

        return dbapi.connect(self.url, autocommit=True)


def _programs():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def postgres():
    """Listens on 127.0.0.1 only, and asks for a password."""
    programs = _programs()
    if programs is None:
        pytest.skip("PostgreSQL is not installed: no initdb on the PATH or under /usr/lib/postgresql")
    # PostgreSQL will not run as root, and no other user may enter pytest's own temporary folders.
    owner = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="featsift-postgres-") as name:
        folder, server = Path(name), Postgres(_free_port())
        (folder / "password").write_text(PASSWORD)
        if owner:
            shutil.chown(folder, owner)
            shutil.chown(folder / "password", owner)
        create = ["-D", "data", "-U", USER, "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run([programs / "initdb", *create], cwd=folder, user=owner, check=True, stdout=subprocess.DEVNULL)
        address = ["-h", "127.0.0.1", "-p", str(server.port)]
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(
                [programs / "postgres", "-D", "data", *address, "-k", "", "-F"],
                cwd=folder,
                user=owner,
                stderr=log,
                # A session that sets lc_messages=C.UTF-8 then gets its errors in German, if those are installed.
                env=os.environ | {"LANGUAGE": "de"},
            )
        try:
            deadline = time.monotonic() + 60
            while subprocess.run([programs / "pg_isready", "-q", *address], check=False).returncode:
                if process.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"PostgreSQL did not start:\n{(folder / 'log').read_text()}")
                time.sleep(0.1)
            yield server
        finally:
            process.send_signal(signal.SIGQUIT)  # Stops at once, and takes its child processes with it.
            process.wait()
