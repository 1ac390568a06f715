"""The flow `featsift-apply`, on a running server."""

import json

import polars as pl
import pytest

import featsift

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("prefect")]

SCRIPT = """
import os
from featsift.flows.application import apply
state = apply("out", "new.parquet", "made.parquet", checks="checks.json", strict=True, return_state=True)
print(state.name, os.path.exists("made.parquet"))
print(os.path.exists(apply("out", "new.parquet", "made.parquet", force=True)))
"""


def test_changed_data_is_logged_and_with_strict_is_held(served):
    featsift.run(served.spec())
    changed = pl.read_parquet(served.folder / "table.parquet").with_columns(pl.col("strong") + 9)
    changed.write_parquet(served.folder / "new.parquet")
    status, out, err = served.call("python", "-c", SCRIPT)
    assert (status, out) == (0, "Held False\nTrue\n"), err
    assert 'drifted: "strong" is outside' in err.partition("state Held")[2]
    assert "Traceback" not in err
    assert [one["code"] for one in json.loads((served.folder / "checks.json").read_text())["warnings"]] == ["drifted"]
