"""What a release stored must open, whole, in every later one. The runs in `frozen/` are never regenerated."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import featsift


@pytest.fixture(params=sorted(Path(__file__).with_name("frozen").iterdir()), ids=lambda path: path.name)
def stored(request, tmp_path):
    """The run's folder, in a copy of all that is frozen with it."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    (folder,) = (tmp_path / "output/runs").iterdir()
    return folder


def within(stored, read):
    if isinstance(stored, dict):
        return all(key in read and within(value, read[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(read) and all(map(within, stored, read))
    return stored == read


def test_every_manifest_opens_with_nothing_lost_and_verifies(stored, cli):
    paths = list(Path("output").rglob("manifest.json"))
    assert len(paths) > 3
    for path in paths:
        read = featsift.read_manifest(path).model_dump(mode="json", by_alias=True)
        assert within(json.loads(path.read_text()), read), path
        assert cli("verify", path)[0] == 0


def test_replay_gives_the_features_that_the_run_wrote(stored, cli):
    assert cli("apply", "output", "patients.csv", "--output", "new.parquet")[0] == 0
    expected = pl.read_parquet(stored / "features.parquet").drop("progression")
    assert_frame_equal(pl.read_parquet("new.parquet"), expected, rel_tol=1e-12, abs_tol=1e-12)


def test_it_is_explained_and_reported(stored, cli):
    reason = json.loads((stored / "manifest.json").read_text())["dropped"]["age"]["reason"]
    assert reason in cli("explain", stored, "age")[1]
    assert cli("report", stored)[0] == 0
    assert "Missing from this report" not in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_its_spec_still_runs_beside_it_and_it_can_be_compared_and_rolled_back_to(stored, cli):
    assert cli("run", "patients.yaml", "--direct", "--set", "evaluate=false")[0] == 0
    assert featsift.read_manifest("output").run_id != stored.name
    assert json.loads(cli("diff", stored, "output", "--json")[1])["change"] == 0
    assert cli("publish", stored)[0] == 0
    assert cli("prune", "output", "--keep", 1)[0] == 0
    assert featsift.read_manifest("output").run_id == stored.name
    assert cli("verify", "output")[0] == 0
