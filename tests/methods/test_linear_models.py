import numpy as np
import polars as pl
import pytest
from mlxtend.data import boston_housing_data
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, load_wine
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import LinearSVC
from support import dataset, fit, folds, table

from featsift.models.solvers import row_problem, sample


def coefficients(found, shape):
    every = np.zeros(shape)
    for feature, _, label, value in found.tables["coefficients"].iter_rows():
        every[int(label) if shape[0] > 1 else 0, int(feature[1:])] = value
    return every


def test_lasso_gives_the_published_boston_coefficients():
    published = [-0.236, 0.081, 0, 0.540, -0.700, 2.992, 0, -1.081, 0, 0, -1.757, 0.631, -3.707]
    found = fit(table(*boston_housing_data()), "lasso", alpha=0.3).scores
    np.testing.assert_allclose(found["coefficient"], published, atol=0.008)
    assert found["kept"].to_list() == [value != 0 for value in published]


RIDGE = [
    (0.938, 1.059, 0.877),
    (0.984, 1.068, 0.759),
    (0.972, 0.943, 1.085),
    (0.919, 1.005, 1.033),
    (0.964, 0.982, 1.098),
]


@pytest.mark.parametrize(
    ("seed", "alpha", "expected"),
    [*((*case,) for case in zip(range(5), [10] * 5, RIDGE, strict=True)), (0, 0, (0.728, 2.309, -0.082))],
)
def test_ridge_steadies_three_near_copies(seed, alpha, expected):
    rng = np.random.RandomState(seed)
    z = rng.normal(0, 1, 100)
    x = np.column_stack([z + rng.normal(0, 0.1, 100) for _ in range(3)])
    found = fit(table(x, x.sum(axis=1) + rng.normal(0, 1, 100)), "ridge", alpha=alpha, standardize=False, k=3)
    np.testing.assert_allclose(found.scores["coefficient"], expected, atol=5e-4)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    ("name", "params", "reference"),
    [
        ("lasso", {"alpha": 2}, linear_model.Lasso(2, tol=1e-12, max_iter=10**5)),
        (
            "elastic_net",
            {"alpha": 2, "l1_ratio": 0.7},
            linear_model.ElasticNet(2, l1_ratio=0.7, tol=1e-12, max_iter=10**5),
        ),
        ("ridge", {"alpha": 30, "k": 2}, linear_model.Ridge(30)),
    ],
)
def test_weighted_coefficients_equal_scikit_learns(name, params, reference, standardize):
    x, y = load_diabetes(return_X_y=True, scaled=False)
    w = np.random.default_rng(0).uniform(0.2, 3, len(y))
    found = fit(
        dataset(table(x, y).with_columns(w=w), columns={"weight": "w"}), name, standardize=standardize, **params
    )
    scaled = StandardScaler(with_std=standardize).fit_transform(x, sample_weight=w)
    np.testing.assert_allclose(found.scores["coefficient"], reference.fit(scaled, y, w).coef_, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "model", "params"), [("lasso", linear_model.Lasso, {}), ("ridge", linear_model.Ridge, {"k": 2})]
)
def test_the_cross_validated_path_equals_refitting_on_rows(name, model, params):
    x, y = load_diabetes(return_X_y=True, scaled=False)
    data = dataset(table(x, y))
    found = fit(data, name, **params)
    path = found.tables["path"]
    for alpha, error in path["alpha", "error"][::12].iter_rows():
        scores = cross_val_score(
            make_pipeline(StandardScaler(), model(alpha)), x, y, cv=folds(data), scoring="neg_mean_squared_error"
        )
        assert error == pytest.approx(-scores.mean(), rel=2e-3)
    best = path.sort("error").row(0, named=True)
    assert (
        found.chosen["alpha"] == path.filter(pl.col("error") <= best["error"] + best["standard_error"])["alpha"].max()
    )
    assert fit(data, name, rule="best", **params).chosen["alpha"] == best["alpha"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lasso", "elastic_net"])
def test_the_targets_unit_changes_no_selection(name):
    x, y = load_diabetes(return_X_y=True)
    found = [fit(table(x, (y + 0.5) * unit), name).op.columns for unit in (1e-55, 1e-9, 1, 1e7)]
    assert found[0] == found[1] == found[2] == found[3]
    assert 3 <= len(found[0]) < 10


def test_lasso_finds_planted_columns_in_a_wide_table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 1500))
    y = x[:, [5, 700, 1400]] @ [3, -2, 2] + 0.3 * rng.normal(size=80)
    found = fit(table(x, y), "lasso")
    reference = linear_model.Lasso(found.chosen["alpha"], tol=1e-12, max_iter=10**5).fit(scale(x), y)
    np.testing.assert_allclose(found.scores["coefficient"], reference.coef_, atol=1e-6)
    assert set(found.scores.sort("rank")["feature"][:3]) == {"x0005", "x0700", "x1400"}


def test_a_weak_signal_takes_the_best_penalty_and_warns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 4))
    found = fit(table(x, 0.25 * x[:, 0] + rng.normal(size=400)), "lasso")
    assert "x00" in found.op.columns
    assert [warning.code for warning in found.warnings] == ["weak_signal"]


def test_of_two_equal_columns_lasso_keeps_one():
    x = np.random.default_rng(0).normal(size=(100, 2))
    assert fit(table(x[:, [0, 0, 1]], 2 * x[:, 0]), "lasso", alpha=0.1).op.columns == ["x00"]


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_logistic_equals_saga(load, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(row_problem, "FEWEST_ROWS_TO_SAMPLE", 100)
        monkeypatch.setattr(row_problem, "FEWEST_ROWS_FOR_A_COLUMN", 1)
        monkeypatch.setattr(row_problem, "MOST_SAMPLED_VALUES", 0)
        monkeypatch.setattr(sample, "ROWS_OF_A_FLAG", 1)
    x, y = load(return_X_y=True)
    x, w = x[:, :10], np.random.default_rng(0).uniform(0.5, 2, len(y))
    found = fit(dataset(table(x, y).with_columns(w=w), columns={"weight": "w"}), "logistic", C=0.05)
    reference = linear_model.LogisticRegression(
        C=0.05, l1_ratio=1, solver="saga", tol=1e-8, max_iter=10**5, random_state=0
    )
    expected = reference.fit(StandardScaler().fit_transform(x, sample_weight=w), y, w).coef_
    np.testing.assert_allclose(coefficients(found, expected.shape), expected, atol=2e-4)
    assert found.scores["kept"].to_list() == expected.any(axis=0).tolist()
    assert not found.warnings


@pytest.mark.parametrize("name", ["logistic", "linear_svc"])
def test_cross_validation_finds_planted_columns_with_a_rare_class(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 25))
    y = np.digitize(x[:, 3] - x[:, 8] + 0.5 * rng.normal(size=1500), [0, 2])
    y[0] = 3
    ranked = fit(table(x, y), name).scores.sort("rank")
    assert sorted(ranked["feature"][:2]) == ["x03", "x08"]
    assert ranked["score"][1] > 5 * ranked["score"][2]
    assert not ranked["kept"].all()


def test_linear_svc_keeps_three_iris_columns():
    x, y = load_iris(return_X_y=True)
    found = fit(table(x, y), "linear_svc", C=0.01, standardize=False)
    expected = LinearSVC(C=0.01, penalty="l1", dual=False, max_iter=2000, random_state=0).fit(x, y).coef_
    assert len(found.op.columns) == 3
    np.testing.assert_allclose(coefficients(found, expected.shape), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["lasso", "logistic"])
def test_a_reason_gives_the_sign_and_says_where_the_column_alone_has_the_other(name):
    shared, own, noise = np.random.default_rng(0).normal(size=(3, 500))
    x = np.column_stack([shared, shared + 0.5 * own])
    y = 3 * x[:, 0] - 1.5 * x[:, 1] + noise
    first, second = fit(table(x, y if name == "lasso" else y > 0), name).scores["reason"]
    assert (" is +" in first, "though" in first) == (True, False)
    assert " is -" in second
    assert "though by itself it correlates +0." in second
