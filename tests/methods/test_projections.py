import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import scale
from support import artifact, dataset, fit, messy, table

import featsift
from featsift.replay.chain import Replay


def components(found, frame):
    return Replay([found.op], found.op.outputs).bind(frame).to_numpy()


@pytest.mark.parametrize(
    "params",
    [
        {"components": 4},
        {"components": 0.9, "standardize": True},
        {"components": 4, "standardize": False},
        {"components": 3, "whiten": True, "standardize": False},
    ],
)
def test_pca_equals_scikit_learns_signs_included(params):
    x, _ = load_wine(return_X_y=True)
    reference = PCA(params["components"], whiten="whiten" in params, svd_solver="full")
    expected = reference.fit_transform(scale(x) if params.get("standardize", True) else x)
    found = fit(table(x), "pca", **params)
    np.testing.assert_allclose(components(found, table(x)), expected, atol=1e-7)
    np.testing.assert_allclose(found.tables["components"].filter("kept")["share"], reference.explained_variance_ratio_)
    assert [warning.code for warning in found.warnings] == ([] if "standardize" in params else ["units_dominate"])


def test_pca_leaves_columns_in_one_unit_as_they_are():
    found = fit(table(np.random.default_rng(0).normal(size=(100, 6)) * np.arange(1, 7)), "pca")
    assert (found.chosen["standardize"], found.warnings) == (False, [])


@pytest.mark.parametrize(("shape", "offset"), [((30, 400), 0), ((200, 5), 1.7e9)])
def test_pca_on_a_wide_table_and_far_from_zero(shape, offset):
    x = np.random.default_rng(0).normal(size=shape) * np.geomspace(3, 0.2, shape[1])
    found = fit(table(x + offset), "pca", components=5)
    np.testing.assert_allclose(
        components(found, table(x + offset)), PCA(5, svd_solver="full").fit_transform(x), atol=1e-5
    )


def test_pca_keeps_small_components_beside_a_huge_unit():
    x = np.random.default_rng(0).normal(size=(200, 3)) * [1, 1e9, 0.1]
    found = fit(table(x), "pca", components=3, standardize=False).tables["components"]
    np.testing.assert_allclose(found["variance"], PCA(svd_solver="full").fit(x).explained_variance_, rtol=1e-4)


def test_pca_gives_no_component_that_the_columns_do_not_span():
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    found = fit(table(np.column_stack([a, b, a + b])), "pca", components=3, whiten=True)
    assert (found.op.outputs, found.warnings[0].code) == (["pca_1", "pca_2"], "fewer_components")


def test_lda_equals_scikit_learns_up_to_sign():
    x, y = load_wine(return_X_y=True)
    found, reference = fit(table(x, y), "lda"), LinearDiscriminantAnalysis().fit(x, y)
    made, expected = components(found, table(x)), reference.transform(x)
    np.testing.assert_allclose(made * np.sign(made[0] * expected[0]), expected, rtol=1e-2, atol=1e-6)
    np.testing.assert_allclose(np.abs(np.diag(np.corrcoef(made.T, expected.T), 2)), 1)
    np.testing.assert_allclose(found.tables["components"]["share"], reference.explained_variance_ratio_, rtol=1e-6)
    assert found.chosen["shrinkage"] == 0


def test_lda_shrinks_where_columns_outnumber_rows_and_then_parts_new_rows():
    y = np.arange(240) % 2
    x = np.random.default_rng(0).normal(size=(240, 300)) + np.outer(y, np.arange(300) < 40)
    found = fit(table(x[:40], y[:40]), "lda")
    assert found.chosen["shrinkage"] > 0.5
    assert abs(np.corrcoef(components(found, table(x[40:]))[:, 0], y[40:])[0, 1]) > 0.85


def test_lda_refuses_more_components_than_the_classes_allow(run):
    with pytest.raises(featsift.InputError, match=r'step "lda": components is 3, .* 3 classes, which allow at most 2'):
        run(messy("classification"), {"method": "lda", "components": 3})


def test_later_steps_select_among_components_and_kept_columns_pass_by(run):
    frame = messy("regression")
    steps = [{"method": "variance"}, {"method": "pca", "components": 6, "id": "pc"}, {"method": "pearson", "k": 3}]
    manifest = run(frame, *steps, columns={"keep": ["shape"]})
    assert manifest.outputs[0] == "shape"
    assert [name[:3] for name in manifest.outputs[1:]] == ["pc_", "pc_"]
    assert sorted(manifest.dropped) == ["flat", "void"]
    assert artifact(manifest, "features")["shape"].equals(frame["shape"])


def test_columns_go_with_the_last_of_their_components(run):
    manifest = run(messy("regression"), {"method": "pca"}, {"method": "pearson", "k": 1}, columns={"keep": ["count"]})
    assert manifest.selected == manifest.outputs == ["count"]
    assert manifest.dropped["strong"].step == "pearson"


def test_a_component_may_not_take_a_columns_name(run):
    with pytest.raises(featsift.InputError, match='already has a column "pca_1"'):
        run(messy("regression").rename({"weak": "pca_1"}), {"method": "pca"})


@pytest.mark.slow
def test_an_autoencoder_unrolls_a_curve_that_one_principal_component_cannot():
    t = np.random.default_rng(0).uniform(-2, 2, 500)
    x = scale(np.column_stack([t, t**2, np.cos(2 * t), np.abs(t)]))
    code = components(fit(table(x), "autoencoder", components=1, steps=1500), table(x))
    flat = PCA(1).fit_transform(x)
    assert KNeighborsRegressor().fit(code[:400], x[:400]).score(code[400:], x[400:]) > 0.9
    assert LinearRegression().fit(flat, x).score(flat, x) < 0.75


@pytest.mark.slow
def test_neural_finds_the_xor_pair_that_lasso_misses():
    x = np.random.default_rng(0).normal(size=(800, 20))
    data = dataset(table(x, (x[:, 4] > 0) ^ (x[:, 11] > 0)))
    assert fit(data, "neural").op.columns == ["x04", "x11"]
    assert not {"x04", "x11"} <= set(fit(data, "lasso").op.columns)


def test_unseen_levels_and_new_gaps_project_as_no_level_and_the_mean(run):
    frame = messy("regression").select("strong", "colour", "y")
    manifest = run(frame, {"method": "pca", "components": 2})
    op = manifest.steps[0].op
    made = manifest.apply(pl.DataFrame({"strong": [None], "colour": ["mauve"]}))
    encoded = np.array([0, 0, 0, frame["strong"].mean()])
    np.testing.assert_allclose(made.row(0), np.array(op.weights) @ (encoded - op.centre))
