"""What a user's own model is given, and the boosting libraries as people configure them."""

import numpy as np
import polars as pl
import pytest
import sklearn
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import dataset, fit, folds, method
from xgboost import XGBClassifier, XGBRegressor

from featsift import InputError
from featsift.scoring.held_out import Trained


def shops(rows=400):
    """The columns are not in the order of their names."""
    rng = np.random.default_rng(0)
    up, down, noise = rng.normal(size=(3, rows))
    city, grade = rng.choice(["Oslo", "Rome", "Lima", ""], rows), rng.integers(0, 3, rows)
    y = up - down + 2 * (city == "Rome") + 0.2 * rng.normal(size=rows)
    frame = pl.DataFrame({"up": up, "down": down, "city": city, "noise": noise, "grade": grade, "y": y})
    return frame.with_columns(pl.col("city").replace("", None), noise=np.where(noise < 1, noise, np.nan))


def trained(data, model, names=None):
    columns = np.flatnonzero(np.isin(data.columns, names or data.columns))
    return Trained.of(data, method("rfe", model=model).model, columns, *folds(data)[0], 0)[0]


def r2(found):
    return r2_score(found.held_out.target.values, found.predictions)


class Spy(RegressorMixin, BaseEstimator):
    seen = []

    def fit(self, x, y, sample_weight=None):
        self.is_fitted_ = True
        Spy.seen[:] = x, sample_weight
        return self

    def predict(self, x):
        return np.zeros(len(x))


def test_a_pipeline_or_a_function_gets_the_frame_and_any_other_numbers_in_the_tables_order():
    frame = shops()
    data = dataset(frame)
    own = frame[folds(data)[0][0]].drop("y")
    for model in make_pipeline(Spy()), lambda names: Spy():
        trained(data, model)
        assert str(Spy.seen[0]["city"].dtype) == "category"
        assert pl.from_pandas(Spy.seen[0]).cast({"city": pl.String}).equals(own.fill_nan(None))
    trained(data, Spy(), ["up", "down", "noise"])
    np.testing.assert_allclose(Spy.seen[0][:, :2], StandardScaler().fit_transform(own["up", "down"].to_numpy()))
    assert np.isfinite(Spy.seen[0]).all()


SIGNS = [1, -1, 0, 0, 0]
BY_NAME = make_column_transformer((OneHotEncoder(), ["city"]), (SimpleImputer(), ["up", "down", "noise"]))
CONFIGURED = {
    "lightgbm": LGBMRegressor(monotone_constraints=SIGNS, early_stopping_rounds=5, min_child_samples=5),
    "xgboost": XGBRegressor(monotone_constraints=tuple(SIGNS), early_stopping_rounds=5, max_depth=3),
    "xgboost by name": XGBRegressor(n_estimators=30, max_depth=3, monotone_constraints={"up": 1, "down": -1}),
    "catboost": CatBoostRegressor(60, 0.3, 3, cat_features=["city", "grade"], early_stopping_rounds=5),
    "catboost by position": CatBoostRegressor(60, 0.3, 3, monotone_constraints=SIGNS),
    "scikit-learn": HistGradientBoostingRegressor(max_iter=40, min_samples_leaf=5, monotonic_cst={"down": -1}),
    "pipeline": make_pipeline(BY_NAME, Ridge()),
    "pipeline that stops early": make_pipeline(BY_NAME, XGBRegressor(early_stopping_rounds=5, max_depth=3)),
    "function": lambda names: LGBMRegressor(monotone_constraints=[{"up": 1, "down": -1}.get(one, 0) for one in names]),
    "gaps but no text": RandomForestRegressor(15),
    "neither gaps nor text": make_pipeline(StandardScaler(), Ridge()),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIGURED)
def test_a_model_works_as_configured_on_any_subset(name, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = dataset(shops().with_columns(w=np.arange(400) % 3 + 1), columns={"weight": "w"})
    assert r2(trained(data, CONFIGURED[name])) > 0.8
    # As after an earlier step, which has dropped the first column of the table.
    assert 0.3 < r2(trained(data.only(["down", "city", "noise"]), CONFIGURED[name], ["down", "city"])) < 0.75
    assert (*capfd.readouterr(), *tmp_path.iterdir()) == ("", "")


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(n_estimators=30, early_stopping_rounds=3, class_weight={"low": 1, "mid": 2, "high": 1}),
        XGBClassifier(n_estimators=30, early_stopping_rounds=3),
        CatBoostClassifier(30, 0.3, 3, early_stopping_rounds=3),
    ],
    ids=["lightgbm", "xgboost", "catboost"],
)
def test_the_libraries_classify_text_labels(model):
    frame = shops()
    frame = frame.with_columns(y=np.array(["low", "mid", "high"])[np.digitize(frame["y"], [-0.5, 1.5])])
    assert fit(frame, "rfe", k=3, step=2, model=model).op.columns == ["city", "down", "up"]
    found = trained(dataset(frame), model)
    truth = found.held_out.target.values
    assert np.mean(found.fitted.predict(found.x) == truth) > 0.7
    assert np.mean(found.predictions.argmax(axis=1) == truth) > 0.7


def test_constraints_by_position_do_not_hide_the_true_columns():
    frame = shops().select("up", "down", "y")
    found = fit(frame, "permutation", repeats=1, model=LGBMRegressor(n_estimators=20, monotone_constraints=[1, -1]))
    assert (found.scores["score"] > 0.5).all()


def test_a_model_that_takes_no_form_of_the_columns_reports_why():
    with pytest.raises(InputError, match=r"failed to fit.*column"):
        trained(dataset(shops()), make_pipeline(make_column_transformer((SimpleImputer(), ["absent"])), Ridge()))
    with pytest.raises(InputError, match="needs an entry for each of 5 columns, with 0 for text"):
        trained(dataset(shops()), LGBMRegressor(monotone_constraints=[0, 0, 1, 0, 0]))
    with pytest.raises(InputError, match="must return an estimator, but it returned list"):
        trained(dataset(shops()), lambda names: names)


@pytest.mark.parametrize("asks", [True, False])
def test_weights_reach_a_pipeline_with_metadata_routing_on(asks):
    data = dataset(shops().select("up", "y", w=np.arange(400) % 3 + 1), columns={"weight": "w"})
    with sklearn.config_context(enable_metadata_routing=True):
        steps = [step.set_fit_request(sample_weight=True) if asks else step for step in (StandardScaler(), Spy())]
        weights = trained(data, make_pipeline(*steps)).training.weights
    np.testing.assert_allclose(Spy.seen[1], weights / weights.mean())
    assert (abs(np.average(Spy.seen[0][:, 0], weights=weights)) < 1e-9) == asks
