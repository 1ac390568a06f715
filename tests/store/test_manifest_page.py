"""The manual's page on the manifest says what is so."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import messy

from featsift.schemas.manifest import Manifest

PAGE = (Path(__file__).parents[2] / "docs/reference/manifest.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
PCA = {"method": "pca", "components": 4, "standardize": True}


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps",
    [
        [{"method": "pearson", "k": 3}],
        [PCA, {"method": "pearson", "k": 2}],
        [PCA, {"method": "autoencoder", "components": 2}],
    ],
)
def test_the_example_replays_as_featsift_does(run, tmp_path, monkeypatch, steps):
    def rows(seed):
        return messy("regression", seed=seed).with_columns(grade=pl.col("gappy").round(), flag=pl.col("noise") > 0)

    manifest = run(rows(0), {"method": "variance"}, *steps, columns={"categorical": ["grade", "count"]})
    new = rows(1).drop("y").with_columns(pl.col("colour").replace("red", "unheard of"))
    assert np.isnan(new["gappy"].to_numpy()).any()
    new.write_parquet(tmp_path / "new.parquet")
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLE, found := {})
    assert_frame_equal(pl.DataFrame(found["training"]), manifest.apply(rows(0)))
    assert_frame_equal(pl.DataFrame(found["serving"]), manifest.apply(new), rel_tol=1e-9, abs_tol=1e-9)


def test_the_example_needs_only_json_and_pyarrow():
    assert set(re.findall(r"(?:import|from) (\w+)", re.sub("#.*", "", EXAMPLE))) == {"json", "pyarrow"}


def test_every_key_is_described():
    assert set(re.findall(r"^\| `(\w+)` \|", PAGE, re.MULTILINE)) == set(Manifest.model_fields)
