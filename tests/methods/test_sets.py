"""What `columns.sets` means to the cut-offs and the filters. The contract tests cover all methods."""

import numpy as np
import polars as pl
import pytest
from support import dataset, fit, table

from featsift.methods.filters import correlation

RNG = np.random.default_rng(0)
LEVEL, (A, B, C, NOISE) = RNG.integers(0, 3, 300), RNG.normal(size=(4, 300))


def fit_sets(frame, sets, name, **params):
    return fit(dataset(frame, columns={"sets": sets}), name, **params)


def test_a_fraction_counts_sets_and_the_reasons_name_them():
    frame = pl.DataFrame({"a": A, "b": B, "c": C, "d": NOISE, "e": LEVEL, "y": A + 0.3 * C})
    found = fit_sets(frame, {"pair": ["a", "b"], "rest": ["d", "e"]}, "pearson", fraction=0.5)
    assert found.op.columns == ["a", "b"]
    assert found.scores["rank"].to_list()[:3] == [1, 2, 3]
    assert found.scores["reason"][1].endswith('ranks 1 of 3; its own is 0.08026; kept with its set "pair"')
    assert found.scores["reason"][3].endswith('only 1 is kept; its own is 0.01677; dropped with its set "rest"')


def test_a_large_set_of_noise_is_no_likelier_to_pass_fdr():
    frame = table(RNG.normal(size=(100, 40)), RNG.normal(size=100))
    p_values = np.sort(fit(frame, "anova", k=1).scores["p_value"])
    simes, sets = (p_values * 40 / np.arange(1, 41)).min(), {"all": frame.columns[:40]}
    assert [len(fit_sets(frame, sets, "anova", fdr=simes * by).op.columns) for by in (0.999, 1.001)] == [0, 40]


@pytest.mark.parametrize("name", ["duplicates", "correlation", "vif"])
@pytest.mark.parametrize("block", [2, 1024])
def test_a_set_may_repeat_itself_but_not_the_columns_that_are_kept(name, block, monkeypatch):
    monkeypatch.setattr(correlation, "BLOCK", block)
    columns = {"a1": A, "a2": A, "a3": B, "b1": A, "b2": B, "lone": B, "other": C}
    indicators = {f"is{level}": level == LEVEL for level in range(3)}
    sets = {"first": ["a1", "a2", "a3"], "second": ["b1", "b2"], "level": list(indicators)}
    found = fit_sets(pl.DataFrame({**columns, **indicators, "y": A + NOISE}), sets, name)
    assert found.op.columns == ["a1", "a2", "a3", *indicators, "other"]


def test_indicators_in_a_set_have_the_vif_of_their_text_column():
    frame = pl.DataFrame({"x": A + LEVEL})
    as_text = fit(frame.with_columns(kind=np.array(list("pqr"))[LEVEL]), "vif").scores["vif"]
    indicators = {f"is{level}": level == LEVEL for level in range(3)}
    as_set = fit_sets(frame.with_columns(**indicators), {"kind": list(indicators)}, "vif").scores["vif"]
    np.testing.assert_allclose(as_set, as_text[[0, 0, 0, 1]])


@pytest.mark.parametrize("name", ["mrmr", "jmi"])
def test_later_picks_must_add_to_the_whole_set(name):
    frame = pl.DataFrame({"a": A, "b": B, "b_again": B, "c": C, "y": 3 * A + 2 * B + C})
    assert fit_sets(frame, {"pair": ["a", "b"]}, name, k=2).op.columns == ["a", "b", "c"]


def test_one_drifted_column_takes_its_set_along():
    frame = pl.DataFrame({"a": A + 3 * (np.arange(300) > 150), "b": B, "c": C})
    assert fit_sets(frame, {"sensor": ["a", "b"]}, "drift").op.columns == ["c"]


def test_the_stability_bound_counts_a_set_as_one_pick():
    frame = table(RNG.normal(size=(300, 6))).with_columns(a=A, b=B, y=A + B + NOISE)
    found = fit_sets(frame, {"pair": ["a", "b"]}, "stability", base={"method": "anova", "k": 1}, subsamples=4)
    assert found.op.columns == ["a", "b"]
    assert found.chosen["expected_false_picks"] == pytest.approx(1 / (0.5 * 7))
