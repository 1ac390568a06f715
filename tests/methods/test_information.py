"""mutual_info, mrmr and jmi, against scikit-learn and planted truth."""

import numpy as np
import polars as pl
import pytest
from scipy.stats.contingency import association
from sklearn.feature_selection import f_classif
from sklearn.metrics import mutual_info_score
from sklearn.metrics.cluster import contingency_matrix, expected_mutual_information
from support import dataset, fit, messy, table

from featsift import InputError
from featsift.dataset import gather
from featsift.dataset.measures import counts, overlap


def scores(frame, name="mutual_info", **params):
    return dict(fit(frame, name, **{"k": 1, **params}).scores.select("feature", "score").iter_rows())


def picks(found):
    return found.scores.filter("kept").sort("rank")["feature"].to_list()


def beyond_chance(one, other):
    return mutual_info_score(one, other) - expected_mutual_information(contingency_matrix(one, other), len(one))


@pytest.mark.parametrize(("rows", "levels"), [(30, 3), (300, 100), (2000, 4), (2000, 40)])
def test_the_score_is_information_less_its_exact_mean_over_shuffles(rows, levels):
    rng = np.random.default_rng(0)
    code = rng.integers(0, levels, rows)
    y = np.where(rng.random(rows) < 0.7, code % 3, rng.choice(3, rows, p=[0.9, 0.09, 0.01]))
    frame = pl.DataFrame({"code": code.astype(str), "y": y.astype(str)})
    assert scores(frame)["code"] == pytest.approx(beyond_chance(code, y), abs=2e-5)


def test_many_levels_win_nothing_and_a_constant_scores_exactly_zero():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 1000)
    flag = np.where(rng.random(1000) < 0.7, y, 1 - y)
    found = scores(pl.DataFrame({"code": rng.integers(0, 700, 1000).astype(str), "flag": flag, "one": 0.1, "y": y}))
    assert found["flag"] > 0.06 > 0.02 > found["code"]
    assert found["one"] == 0


@pytest.mark.parametrize("estimator", ["binned", "knn"])
def test_types_monotone_maps_and_outliers_change_nothing(estimator):
    rng = np.random.default_rng(0)
    x = rng.permutation(500)
    copies = {"float": x / 7, "curved": np.exp(x / 20), "outlier": np.where(x == 499, 1e30, x), "int": x}
    mirrored = {"mirrored": -x} if estimator == "binned" else {}
    found = scores(
        pl.DataFrame({**copies, **mirrored, "y": np.sin(x / 50) + rng.normal(size=500)}), estimator=estimator
    )
    assert found["int"] > 0.1
    assert found == pytest.approx(dict.fromkeys(found, found["int"]))


@pytest.mark.parametrize("rare", [-1, 1])
def test_a_lopsided_flag_keeps_its_levels_though_the_sample_misses_one(rare):
    y = np.arange(20_000) % 5000 == 17
    assert scores(pl.DataFrame({"flag": y * rare, "y": y}), sample=100)["flag"] == pytest.approx(
        beyond_chance(y, y), rel=1e-4
    )


@pytest.mark.parametrize("estimator", ["binned", "knn"])
def test_being_missing_is_information(estimator):
    y = np.arange(400) % 2
    frame = pl.DataFrame({"gappy": np.where(y, np.nan, np.random.default_rng(0).normal(size=400)), "y": y})
    assert scores(frame, estimator=estimator)["gappy"] == pytest.approx(np.log(2), abs=0.02)


@pytest.mark.parametrize("estimator", ["binned", "knn"])
def test_a_gaussian_pair_has_its_known_information(estimator):
    x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    found = scores(pl.DataFrame({"x": x, "y": 0.6 * x + 0.8 * noise}), estimator=estimator)
    assert found["x"] == pytest.approx(-np.log(0.8), abs=0.03)


@pytest.mark.parametrize(("rows", "rare", "weighted"), [(60, 0.5, False), (600, 0.01, False), (400, 0.3, True)])
def test_p_values_of_unrelated_columns_are_not_too_small(rows, rare, weighted):
    rng = np.random.default_rng(0)
    x = np.hstack([rng.normal(size=(rows, 600)), rng.random((rows, 400)) < 0.03])
    frame = table(x, np.arange(rows) < rare * rows).with_columns(w=rng.uniform(100, 1000, rows))
    data = dataset(frame, columns={"weight": "w"} if weighted else {"ignore": "w"})
    p_value = fit(data, "mutual_info", fdr=0.05).scores["p_value"]
    assert (p_value < 0.05).mean() < 0.07
    assert (p_value < 0.01).mean() < 0.02


def test_weights_act_as_repeated_rows():
    rng = np.random.default_rng(0)
    x, w = rng.integers(0, 4, (2, 4000))
    y = np.where(w == 3, x % 2, rng.integers(0, 2, 4000))
    found = scores(dataset(pl.DataFrame({"x": x, "w": w, "y": y}), columns={"weight": "w"}))
    assert found["x"] == pytest.approx(mutual_info_score(x.repeat(w), y.repeat(w)), abs=1e-3)


def test_the_sample_of_rows_does_not_depend_on_batches(monkeypatch):
    frame = messy("regression", rows=500)
    whole = scores(frame, sample=100)
    assert whole != scores(frame, sample=None)
    monkeypatch.setattr(gather, "BATCH_CELLS", 1)
    monkeypatch.setattr(gather, "FEWEST_BATCH_ROWS", 37)
    assert scores(frame, sample=100) == whole


def test_what_knn_cannot_do_is_refused():
    with pytest.raises(InputError, match="no p-values"):
        scores(messy("regression"), estimator="knn", fdr=0.1)
    with pytest.raises(InputError, match=r"columns\.weight"):
        scores(dataset(messy("regression"), columns={"weight": "count"}), estimator="knn")


GREEDY = [("mrmr", {}), ("mrmr", {"measure": "mutual_info"}), ("jmi", {})]


@pytest.mark.parametrize(("name", "params"), GREEDY)
def test_a_copy_gives_way_to_a_weaker_column_and_names_its_twin(name, params):
    rng = np.random.default_rng(0)
    a, b, c, noise, error = rng.normal(size=(5, 3000))
    columns = {"a": a, "a_copy": 2 * a, "b": b, "c": np.where(c > 0, "up", "down"), "noise": noise}
    found = fit(pl.DataFrame({**columns, "y": 3 * a + 2 * b + np.sign(c) + error}), name, k=3, **params)
    assert picks(found) == ["a", "b", "c"]
    assert found.scores["related"].to_list() == [None, "a", None, None, None]
    assert '"a" repeats 100% of it' in found.scores["reason"][1]


def test_mrmr_follows_its_formula():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 5)) @ rng.normal(size=(5, 300)) + rng.normal(size=(80, 300))
    y = x[:, :4].sum(axis=1) > 0
    f, r = f_classif(x, y)[0], np.abs(np.corrcoef(x.T))
    expected = [f.argmax()]
    while len(expected) < 8:
        expected.append(np.argmax(f * (1 - r[expected].max(axis=0) ** 2) / (1 + 10 * r[expected].mean(axis=0))))
    assert picks(fit(table(x, y), "mrmr", k=8)) == [f"x{place:03d}" for place in expected]


def test_jmi_finds_the_partner_that_says_nothing_alone():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, (1500, 12))
    y = np.where(rng.random(1500) < 0.3, x[:, 3], x[:, 3] ^ x[:, 8])
    found = fit(table(x, y), "jmi", k=2)
    assert picks(found) == ["x03", "x08"]
    within = sum(np.mean(side) * beyond_chance(x[side, 8], y[side]) for side in (x[:, 3] == 0, x[:, 3] == 1))
    assert found.scores["score"][8] == pytest.approx(within, abs=1e-5)


@pytest.mark.parametrize(("name", "params"), GREEDY)
def test_a_pass_for_each_pick_gives_what_memory_gives(name, params, monkeypatch):
    frame = messy("classification").with_columns(w=np.arange(160) % 3 + 0.5)
    held = fit(dataset(frame, columns={"weight": "w"}), name, k=4, **params).scores
    monkeypatch.setattr(counts, "HELD_CELLS", 0)
    monkeypatch.setattr(overlap, "CHEAP_WIDTH", 0)
    streamed = fit(dataset(frame, columns={"weight": "w"}), name, k=4, **params).scores
    assert streamed["reason"].to_list() == held["reason"].to_list()


def test_picking_starts_from_the_kept_columns_and_stops_at_the_threshold():
    frame = messy("regression").with_columns(twin=pl.col("strong") * 2)
    assert picks(fit(dataset(frame, columns={"keep": "twin"}), "mrmr", threshold=10)) == ["twin", "weak", "colour"]


def test_mrmr_measures_text_by_cramers_v_and_the_correlation_ratio():
    rng = np.random.default_rng(0)
    code = rng.integers(0, 5, 500)
    other, number = np.where(rng.random(500) < 0.6, code % 3, 0), code % 2 + rng.normal(size=500)
    columns = {"code": code.astype(str), "number": number, "other": other.astype(str)}
    found = fit(pl.DataFrame({**columns, "y": code + rng.normal(size=500)}), "mrmr", k=1).scores
    between = np.var((np.bincount(code, number) / np.bincount(code))[code]) / np.var(number)
    cramer = association(contingency_matrix(code, other))
    np.testing.assert_allclose(found["overlap"], [np.nan, between, cramer**2])
