"""missing, duplicates, near-constant columns, vif, spearman, chi2 and drift."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.feature_selection import chi2
from support import dataset, fit, table

from featsift import InputError
from featsift.dataset import gather


def by_name(found, column):
    return dict(found.scores.select("feature", column).iter_rows())


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(gather, "BATCH_CELLS", 1)
    monkeypatch.setattr(gather, "FEWEST_BATCH_ROWS", 3)


def test_missing_counts_nan_null_and_text_and_weighs_rows():
    frame = pl.DataFrame(
        {"half": [1.0, np.nan, None, 2.0], "text": [None, None, None, "a"], "full": [3, 1, 2, 2], "w": [1, 1, 1, 7]}
    )
    found = fit(frame.drop("w"), "missing")
    assert by_name(found, "missing") == {"full": 0, "half": 0.5, "text": 0.75}
    assert found.op.produces == ["full", "half"]
    weighted = fit(dataset(frame, columns={"weight": "w"}), "missing", threshold=0)
    assert by_name(weighted, "missing") == pytest.approx({"full": 0, "half": 0.2, "text": 0.3})
    assert weighted.op.produces == ["full"]


def test_duplicates_go_by_value(small_batches):
    big = 2**60
    frame = pl.DataFrame(
        {
            "a": pl.Series([1, 0, None, 1], dtype=pl.Int8),
            "a_flag": [True, False, None, True],
            "a_float": [1.0, -0.0, -np.nan, 1.0],
            "as_text": ["1", "0", None, "1"],
            "as_text_too": pl.Series(["1", "0", None, "1"], dtype=pl.Categorical),
            "blank": ["a", "b", "", "a"],
            "blank_moved": ["a", "", "b", "a"],
            "filled": [1, 0, 0, 1],
            "filled_but_last": [1, 0, 0, 2],
            "huge": [big, None, 0, 0],
            "huge_and_one": [big + 1, None, 0, 0],
            "huge_float": [float(big), None, 0, 0],
        }
    )
    twins = {name: twin for name, twin in by_name(fit(frame, "duplicates"), "related").items() if twin}
    assert twins == {"a_flag": "a", "a_float": "a", "as_text_too": "as_text", "huge_float": "huge"}
    assert by_name(fit(dataset(frame, columns={"keep": "a_float"}), "duplicates"), "related")["a"] == "a_float"


@pytest.mark.parametrize("weighted", [False, True])
def test_the_share_of_the_commonest_value_is_exact_over_batches(weighted, small_batches):
    rng = np.random.default_rng(0)
    x = np.where(rng.random((60, 20)) < np.linspace(0.3, 0.98, 20), 7.5, rng.integers(0, 3, (60, 20)))
    x[rng.random(x.shape) < 0.1] = np.nan
    w = rng.random(60) + 0.1 if weighted else np.ones(60)
    frame = table(x).with_columns(pl.col("x15").fill_nan(None).cast(pl.String), w=w)
    found = fit(dataset(frame, columns={"weight" if weighted else "ignore": "w"}), "variance", max_share=0.8).scores
    share = w @ (x == 7.5) / (w @ ~np.isnan(x))
    np.testing.assert_allclose(found["majority_share"], np.where(share > 0.5, share, np.nan))
    assert found["kept"].to_list() == (share <= 0.8).tolist()


def test_vif_is_elimination_by_fresh_inverses():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 6)) @ rng.normal(size=(6, 20)) + rng.normal(size=(300, 20)) * np.geomspace(1e-3, 1, 20)
    left, expected = list(range(20)), np.zeros(20)
    while True:
        expected[left] = np.diag(np.linalg.inv(np.corrcoef(x[:, left].T)))
        if expected[left].max() <= 10:
            break
        left.pop(expected[left].argmax())
    found = fit(table(x), "vif").scores
    np.testing.assert_allclose(found["vif"], expected, rtol=1e-6)
    assert np.flatnonzero(found["kept"]).tolist() == left


def test_vif_drops_the_least_useful_of_an_exact_sum_and_spares_kept_columns():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 100))
    frame = pl.DataFrame({"a": a, "b": b, "sum": a + 3 * b, "y": b + 0.1 * noise})
    row = fit(frame, "vif").scores.filter(~pl.col("kept")).row(0, named=True)
    assert (row["feature"], row["vif"], row["score"]) == ("a", np.inf, 0)
    assert fit(dataset(frame, columns={"keep": "a"}), "vif").op.produces == ["a", "b"]


def test_a_text_column_has_the_generalised_vif():
    rng = np.random.default_rng(0)
    code = rng.integers(0, 4, 200)
    x = rng.normal(size=(200, 2)) + code[:, None]
    frame = table(x).with_columns(kind=code.astype(str))
    r = np.corrcoef(np.column_stack([code[:, None] == [1, 2, 3], x]).T)
    general = np.linalg.det(r[:3, :3]) * np.linalg.det(r[3:, 3:]) / np.linalg.det(r)
    assert by_name(fit(frame, "vif"), "vif")["kind"] == pytest.approx(general ** (1 / 3))
    assert by_name(fit(frame.with_columns(low=(code < 2).astype(str)), "vif"), "related")["low"] == "kind"


def test_vif_refuses_more_columns_than_rows():
    with pytest.raises(InputError, match="more rows than columns"):
        fit(table(np.random.default_rng(0).normal(size=(10, 12))), "vif")


def test_spearman_is_scipys_with_ties_and_gaps():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 4)).round(1)
    y = np.exp(x @ [1, -0.5, 0.2, 0] + rng.normal(size=200)).round(1)
    x[:, 1:3][rng.random((200, 2)) < 0.3] = np.nan
    found = fit(table(x, y), "spearman", k=2).scores
    expected = [stats.spearmanr(column, y, nan_policy="omit") for column in x.T]
    np.testing.assert_allclose(found["score"], [abs(one.statistic) for one in expected])
    np.testing.assert_allclose(found["p_value"], [one.pvalue for one in expected])


def test_spearman_against_classes_is_kruskal_wallis_and_weights_repeat_rows():
    rng = np.random.default_rng(0)
    y, w = rng.integers(0, 3, 150), rng.integers(1, 4, 150)
    x = rng.exponential(1 + y)
    found = fit(dataset(pl.DataFrame({"x": x, "w": w, "y": y}), columns={"weight": "w"}), "spearman", k=1)
    h = stats.kruskal(*(x.repeat(w)[y.repeat(w) == one] for one in range(3))).statistic
    assert found.scores["score"].item() ** 2 == pytest.approx(h / (w.sum() - 1))


def test_chi2_of_counts_is_scikit_learns():
    x, y = load_digits(return_X_y=True)
    statistic = chi2(x, y)[0]
    found = fit(table(x, y), "chi2", k=10)
    np.testing.assert_allclose(found.scores["score"], np.nan_to_num(statistic))
    assert set(np.flatnonzero(found.scores["kept"])) == set(np.argsort(-np.nan_to_num(statistic))[:10])
    assert not found.warnings


def test_chi2s_p_values_do_not_depend_on_the_unit():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 600)
    x = rng.lognormal(size=(600, 40))
    x[:, 0] += y
    for unit in 1e-3 * x, 1e3 * x, (100 * x).round():
        found = fit(table(unit, y), "chi2", fdr=0.05)
        assert (found.op.columns, found.warnings) == (["x00"], [])
    found = fit(table(x * np.where(np.arange(40) == 7, 1e6, 1), y), "chi2", k=1)
    assert (found.op.columns, [warning.code for warning in found.warnings]) == (["x00"], ["not_counts"])
    flag = x[:, 1] > 1
    expected = stats.chi2_contingency(stats.contingency.crosstab(flag, y).count).pvalue
    assert fit(table(flag[:, None], y), "chi2", k=1).scores["p_value"].item() == pytest.approx(expected)


def test_chi2_tests_text_and_negative_numbers_by_their_tables():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 600)
    signed, code = np.where(rng.random(600) < 0.2, y, rng.integers(-1, 2, 600)), rng.integers(0, 60, 600)
    found = fit(pl.DataFrame({"code": code.astype(str), "signed": signed, "y": y}), "chi2", k=1)
    expected = [stats.chi2_contingency(stats.contingency.crosstab(x, y).count) for x in (code, signed)]
    np.testing.assert_allclose(found.scores["score"], [one.statistic for one in expected])
    np.testing.assert_allclose(found.scores["p_value"], [one.pvalue for one in expected])
    assert expected[0].statistic > expected[1].statistic
    assert found.op.produces == ["signed"]
    assert [warning.code for warning in found.warnings] == ["not_counts"]


def test_drift_follows_time_and_gives_the_textbook_index():
    rng = np.random.default_rng(0)
    day = rng.permutation(2000)
    late = day >= 1000
    moved = rng.normal(size=2000) + late
    columns = {
        "moved": moved,
        "steady": rng.normal(size=2000),
        "gone": np.where(late & (rng.random(2000) < 0.5), np.nan, 1.0),
        "renamed": np.where(late, "new", "old"),
    }
    frame = pl.DataFrame({**columns, "day": day})
    assert fit(frame, "drift").scores["kept"].all()
    found = fit(dataset(frame, columns={"time": "day"}), "drift")
    assert found.op.produces == ["steady"]
    one, two = (
        np.histogram(moved[side], np.quantile(moved, np.linspace(0, 1, 11)))[0] / 1000 for side in (late, ~late)
    )
    assert by_name(found, "score")["moved"] == pytest.approx(-np.sum((one - two) * np.log(one / two)))
    assert by_name(found, "rank")["steady"] == 1


@pytest.mark.parametrize("rows", [20, 60, 200])
def test_drift_does_not_flag_sampling_noise(rows):
    found = fit(table(np.random.default_rng(0).normal(size=(rows, 200))), "drift").scores
    assert (found["psi"] > 0.25).any()
    assert found["kept"].all()


def test_drift_refuses_a_file_sorted_by_its_target_and_needs_two_times():
    y = np.arange(200) // 100
    frame = pl.DataFrame({"x": y + 0.1 * np.random.default_rng(0).normal(size=200), "y": y})
    with pytest.raises(InputError, match="sorted by it"):
        fit(frame, "drift")
    with pytest.raises(InputError, match=r"columns\.time"):
        fit(dataset(frame.with_columns(day=1), columns={"time": "day"}), "drift")
