import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.feature_selection import SelectFdr, VarianceThreshold, f_classif, f_regression
from support import dataset, fit, messy, table


def test_variance_equals_scikit_learns():
    x, y = load_wine(return_X_y=True)
    found, reference = fit(table(x, y), "variance", threshold=0.5).scores, VarianceThreshold(0.5).fit(x)
    np.testing.assert_allclose(found["score"], reference.variances_)
    assert found["kept"].to_list() == reference.get_support().tolist()


def test_constants_go_whatever_their_value_and_tiny_units_stay():
    wobble = np.random.default_rng(0).normal(size=50)
    frame = pl.DataFrame({"a": [0.1] * 50, "b": [1e15 + 0.25] * 49 + [None], "c": [None] * 50, "tiny": wobble * 1e-30})
    found = fit(frame.with_columns(far=wobble + 1e12, d=pl.lit("same"), e=pl.lit(None, pl.String)), "variance")
    assert found.op.columns == ["far", "tiny"]
    assert found.scores.filter(pl.col("reason") == "every value is missing")["feature"].to_list() == ["c", "e"]


def test_pearson_equals_scipy_on_the_rows_present():
    x, y = load_diabetes(return_X_y=True)
    x[::7, 2] = np.nan
    expected = [stats.pearsonr(column[~np.isnan(column)], y[~np.isnan(column)]) for column in x.T]
    found = fit(table(x, y), "pearson", k=3).scores
    np.testing.assert_allclose(found["score"], [abs(one.statistic) for one in expected])
    np.testing.assert_allclose(found["p_value"], [one.pvalue for one in expected], rtol=1e-6)


@pytest.mark.parametrize(
    ("load", "test"), [(load_wine, f_classif), (load_breast_cancer, f_classif), (load_diabetes, f_regression)]
)
def test_anova_and_its_false_discovery_cut_equal_scikit_learns(load, test):
    x, y = load(return_X_y=True)
    found, reference = fit(table(x, y), "anova", fdr=1e-6).scores, SelectFdr(test, alpha=1e-6).fit(x, y)
    np.testing.assert_allclose(found["score"], reference.scores_, rtol=1e-7)
    np.testing.assert_allclose(found["p_value"], reference.pvalues_, rtol=1e-6)
    assert found["kept"].to_list() == reference.get_support().tolist()


def test_anova_of_a_text_column_is_one_way_with_missing_as_a_level():
    frame = messy("regression").select("colour", "shape", "y")
    expected = [
        stats.f_oneway(*(part["y"] for part in frame.partition_by(name))).statistic for name in ("colour", "shape")
    ]
    np.testing.assert_allclose(fit(frame, "anova", k=1).scores["score"], expected)


def test_a_perfect_separator_ranks_first_and_is_stored_as_null_when_dropped(run):
    frame = messy("classification").with_columns(exact=pl.col("y").rank("dense") * 0.1)
    frame = frame.with_columns(twin=pl.col("exact") * 3)
    manifest = run(frame, {"method": "anova", "k": 1}, columns={"known": ["exact", "twin"]})
    assert manifest.selected == ["exact"]
    assert manifest.dropped["twin"].score is None


@pytest.mark.parametrize(
    ("params", "keep", "kept", "warned"),
    [
        ({"k": 2}, [], ["colour", "strong"], False),
        ({"k": 2}, ["flat"], ["flat", "strong"], False),
        ({"k": 1}, ["flat", "void"], ["flat", "void"], True),
        ({"fraction": 0.35}, [], ["colour", "strong", "weak"], False),
        ({"threshold": 0.6}, [], ["strong"], False),
        ({"k": 99}, [], sorted(messy("regression").columns[:-1]), True),
    ],
)
def test_cut_offs(params, keep, kept, warned):
    found = fit(dataset(messy("regression"), columns={"keep": keep}), "pearson", **params)
    assert (found.op.columns, bool(found.warnings)) == (kept, warned)


def test_scores_equal_but_for_rounding_tie_and_the_name_decides():
    x, y = load_diabetes(return_X_y=True)
    frame = pl.DataFrame({name: x[:, 2] * unit + unit for name, unit in zip("dcba", (1, 0.1, 7e5, 3), strict=True)})
    assert fit(frame.with_columns(y=y), "pearson", k=2).op.columns == ["a", "b"]


@pytest.mark.parametrize("block", [4, 1024])
def test_correlation_leaves_no_close_pair_and_names_a_better_kept_partner(block, monkeypatch):
    monkeypatch.setattr("featsift.methods.filters.correlation.BLOCK", block)
    x, y = load_breast_cancer(return_X_y=True)
    found = fit(table(x, y), "correlation", threshold=0.8).scores
    r, kept = np.abs(np.corrcoef(x.T, y)), found["kept"].to_numpy()
    assert np.triu(r[:-1, :-1][np.ix_(kept, kept)], 1).max() <= 0.8
    for column in np.flatnonzero(~kept).tolist():
        partner = int(found["related"][column][1:])
        assert kept[partner]
        assert found["correlation"][column] == pytest.approx(r[column, partner])
        assert r[column, partner] > 0.8
        assert r[partner, -1] > r[column, -1]


@pytest.mark.parametrize("hub", ["_hub", "z_hub"])
def test_without_a_target_a_chain_loses_only_its_hub(hub):
    a, b = np.random.default_rng(0).normal(size=(2, 300))
    assert fit(pl.DataFrame({"a": a, "b": b, hub: a + b}), "correlation", threshold=0.6).op.columns == ["a", "b"]


def test_columns_that_share_hardly_any_row_are_not_copies():
    a, b, y = np.random.default_rng(0).normal(size=(3, 100))
    a[51:], b[:49] = np.nan, np.nan
    assert fit(pl.DataFrame({"a": a, "b": b, "y": y}), "correlation").op.columns == ["a", "b"]


def test_a_kept_column_outranks_its_copy():
    found = fit(dataset(messy("regression"), columns={"keep": ["echo"]}), "correlation").scores
    assert found.filter(feature="noise")["reason"].item().endswith('"echo", which is listed in columns.keep')
