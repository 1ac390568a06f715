"""The library leaves the process that calls it as it found it."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("prefect")]

SCRIPT = """
import csv, logging, os, signal, sys, warnings

# What these do to the process as they are imported is their own affair.
import lightgbm, pandera.polars, plotly.offline, polars, prefect.main
import scipy.stats, sklearn.ensemble, sklearn.linear_model
from prefect._internal.analytics.service import AnalyticsService

# Prefect sends telemetry only from a terminal outside CI. Record what it would send, and send nothing.
telemetry = []
AnalyticsService.enqueue = lambda self, event: telemetry.append((event.event_name, self._quick_enabled_check()))
sys.stdout.isatty = lambda: True
sys.modules["prefect._internal.analytics.service"].is_ci_environment = lambda: False
del os.environ["DO_NOT_TRACK"]

def state():
    loggers = [logging.getLogger(name) for name in ("prefect.flow_runs", "prefect.task_runs")]
    return {
        "environment": dict(os.environ),
        "field size limit": csv.field_size_limit(),
        "showwarning": warnings.showwarning,
        "warning filters": list(warnings.filters),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "log filters": [one for logger in loggers for one in logger.filters if "featsift" in one.__module__],
    }

before = state()

def check(step):
    changed = [key for key, value in state().items() if value != before[key]]
    assert not changed, f"{step} changed {changed}"

import featsift
from featsift.flows import application, selection
check("importing")

frame = polars.read_parquet("table.parquet")
frame.write_csv("table.csv", separator=";")
manifest = featsift.run("tiny.yaml", {"input": "table.csv", "evaluate": True})
check("run")

featsift.Selector([{"method": "rfe", "k": 1}]).fit(frame.select("strong", "echo"), frame["y"])
check("Selector")

application.apply("out", "table.csv", "features.parquet")
check("a flow")
assert telemetry == [("first_flow_defined", False), ("first_flow_run", False)], telemetry
"""


def test_nothing_global_is_changed_and_no_telemetry_is_sent(alone):
    alone.spec()
    (alone.home / ".sdk_telemetry/milestones.json").unlink(missing_ok=True)
    status, _, err = alone.call("python", "-c", SCRIPT)
    assert status == 0, err
