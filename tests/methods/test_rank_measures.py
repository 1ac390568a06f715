"""Spearman and Cramer's V, against SciPy."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import fit, messy, table

from featsift.dataset import blocks
from featsift.dataset.measures import ranks


def dropped(found):
    return found.scores.filter(~pl.col("kept")).row(0, named=True)


def test_spearman_finds_the_monotone_copy_that_pearson_misses():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300).round(1)
    curved = np.exp(3 * (x + 0.1 * rng.normal(size=300)))
    frame = table(np.column_stack([x, curved, rng.normal(size=300)]), x + 0.01 * rng.normal(size=300))
    assert fit(frame, "correlation").scores["kept"].all()
    row = dropped(fit(frame, "correlation", measure="spearman"))
    assert (row["feature"], row["related"]) == ("x01", "x00")
    assert row["correlation"] == pytest.approx(stats.spearmanr(x, curved).statistic)
    assert row["reason"].startswith("rank correlation")


@pytest.mark.parametrize("measure", ["pearson", "spearman", "cramers_v"])
def test_text_columns_are_compared_by_cramers_v(measure):
    rng = np.random.default_rng(0)
    one = rng.integers(0, 5, 400)
    other = np.where(rng.random(400) < 0.8, one % 3, rng.integers(0, 3, 400))
    frame = pl.DataFrame({"one": one, "other": other}).cast(pl.String)
    expected = stats.contingency.association(stats.contingency.crosstab(one, other).count, method="cramer")
    assert dropped(fit(frame, "correlation", threshold=0.5, measure=measure))["correlation"] == pytest.approx(expected)


def test_cramers_v_compares_a_number_with_text():
    rng = np.random.default_rng(0)
    code = rng.integers(0, 4, 400)
    frame = pl.DataFrame({"code": code, "name": np.array(list("cadb"))[code], "noise": rng.normal(size=400)})
    assert fit(frame, "correlation").scores["kept"].all()
    found = fit(frame, "correlation", measure="cramers_v")
    assert found.scores["kept"].sum() == 2
    assert dropped(found)["correlation"] == pytest.approx(1)


def test_ranks_too_large_for_memory_are_compared_in_blocks(monkeypatch):
    frame = messy("regression")
    whole = fit(frame, "correlation", measure="spearman").scores
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 4 * frame.height)
    monkeypatch.setattr(ranks, "fits_in_memory", lambda _: False)
    parts = fit(frame, "correlation", measure="spearman").scores
    assert parts["reason"].to_list() == whole["reason"].to_list()
    np.testing.assert_allclose(parts["score"], whole["score"])
