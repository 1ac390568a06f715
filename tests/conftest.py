import gc
import os

import pytest
from hypothesis import HealthCheck, settings
from postgres import postgres  # noqa: F401

os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ["DO_NOT_TRACK"] = "1"
# The test workers share the cores. Idle BLAS threads spin by default, which slows the other worker.
os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker runs all tests that use PostgreSQL, so one server starts. Some need Prefect's server too."""
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        names = [*item.fixturenames, *(value for value in parameters if isinstance(value, str))]
        if "postgres" in names and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group("prefect"))


def pytest_collection_finish():
    """The imports have made a million objects that stay. Each full garbage collection would visit them all."""
    gc.freeze()


@pytest.fixture
def run(tmp_path):
    """Run steps on a frame, through the whole engine. The target is `y` where there is one."""
    import featsift

    def run(frame, *steps, **spec):
        target = {"target": "y"} if "y" in getattr(frame, "columns", ["y"]) else {}
        return featsift.run({"input": frame, "output": tmp_path / "out", "steps": list(steps), **target, **spec})

    return run


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """The command line, in this process and in a fresh folder: gives the status, stdout and stderr."""
    from featsift.cli import main

    monkeypatch.chdir(tmp_path)

    def cli(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return cli
