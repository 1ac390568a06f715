import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.utils import estimator_checks as checks
from support import messy

import featsift
from featsift import FeatsiftWarning, InputError, Selector

VARIANCE, ANOVA = {"method": "variance"}, {"method": "anova", "k": 3}
PCA_2 = {"method": "pca", "components": 2}
SELECTING, PROJECTING = Selector([VARIANCE, {"method": "anova", "k": 2}]), Selector([PCA_2])


@pytest.fixture
def mixed():
    frame = messy("regression")
    return frame.drop("y"), frame["y"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No features were selected")
@checks.parametrize_with_checks([SELECTING, PROJECTING])
def test_estimator_checks(estimator, check):
    check(estimator)


# `auto` bins by rows and shuffles them, so a weight of 2 need not give just the columns that a repeated row does.
WEIGHTS_AS_REPEATS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "bins and shuffles" for kind in ("dense", "sparse")
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No features were selected")
@checks.parametrize_with_checks([Selector()], expected_failed_checks=lambda _: WEIGHTS_AS_REPEATS)
def test_estimator_checks_on_the_default_steps(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("selector", [SELECTING, PROJECTING], ids=["selecting", "projecting"])
@pytest.mark.parametrize(
    "check",
    [
        checks.check_dataframe_column_names_consistency,
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_output_transform_pandas,
        checks.check_global_set_output_transform_polars,
    ],
)
def test_name_and_output_checks(selector, check):
    check("Selector", selector)


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("steps", [None, [VARIANCE, {"method": "anova", "k": 5}, PCA_2]], ids=["default", "projecting"])
def test_it_decides_as_a_run_does(tmp_path, task, steps):
    frame = messy(task)
    ran = featsift.run({"input": frame, "output": tmp_path, "target": "y", "steps": steps})
    selector = Selector(steps).set_output(transform="polars").fit(frame.drop("y"), frame["y"])
    fitted = selector.manifest_
    for key in ("selected", "outputs", "dropped", "target", "warnings"):
        assert getattr(fitted, key) == getattr(ran, key)
    assert [(step.op, step.params) for step in fitted.steps] == [(step.op, step.params) for step in ran.steps]
    assert_frame_equal(selector.transform(frame.drop("y")), ran.apply(frame))
    assert list(selector.scores_) == [step.id for step in ran.steps]


def test_it_agrees_with_scikit_learn():
    x, y = load_wine(return_X_y=True)
    ours, theirs = Selector([ANOVA]).fit(x, y), SelectKBest(k=3).fit(x, y)
    assert ours.get_support().tolist() == theirs.get_support().tolist()
    assert ours.get_support(indices=True).tolist() == theirs.get_support(indices=True).tolist()
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    np.testing.assert_array_equal(ours.transform(x), theirs.transform(x))
    projecting = Selector([{**PCA_2, "standardize": False}]).fit(x)
    np.testing.assert_allclose(projecting.transform(x), PCA(2, svd_solver="full").fit_transform(x), atol=1e-6)
    assert projecting.get_feature_names_out().tolist() == ["pca_1", "pca_2"]
    assert projecting.get_support().all()


@pytest.mark.parametrize("container", ["default", "pandas", "polars"])
@pytest.mark.parametrize(
    "convert",
    [pl.DataFrame, pl.DataFrame.lazy, pl.DataFrame.to_arrow, pl.DataFrame.to_pandas, pl.DataFrame.rows],
    ids=["polars", "lazy", "arrow", "pandas", "rows"],
)
def test_text_and_gaps_pass_through_any_table(mixed, convert, container):
    x, y = mixed
    selector = Selector([ANOVA]).set_output(transform=container)
    out = selector.fit_transform(convert(x), y.to_list())
    assert np.array(x.columns)[selector.get_support()].tolist() == ["weak", "strong", "colour"]
    assert isinstance(out, {"default": np.ndarray, "pandas": pd.DataFrame, "polars": pl.DataFrame}[container])
    values = out if container == "default" else out.to_numpy()
    np.testing.assert_array_equal(values[:, :2].astype(float), x[["weak", "strong"]].to_numpy())
    assert values[:, 2].tolist() == x["colour"].to_list()


def test_pandas_keeps_its_index_and_types(mixed):
    x = mixed[0].to_pandas().astype({"colour": "category", "count": "Int8"}).set_axis([7] * 160)
    selector = Selector([VARIANCE, PCA_2], columns={"keep": ["colour", "count"]}).set_output(transform="pandas")
    out = selector.fit_transform(x)
    assert list(out.columns) == ["colour", "count", "pca_1", "pca_2"]
    pd.testing.assert_frame_equal(out[["colour", "count"]], x[["colour", "count"]])


def test_missing_text_is_nan_in_an_array_and_may_fill_a_batch(mixed):
    x = mixed[0][["shape", "strong"]]
    selector = Selector([VARIANCE]).fit(x)
    assert set(SimpleImputer(strategy="most_frequent").fit_transform(selector.transform(x))[:, 0]) == {
        "round",
        "square",
    }
    out = selector.transform(pd.DataFrame({"shape": [np.nan], "strong": [2.0]}))
    np.testing.assert_array_equal(out.astype(float), [[np.nan, 2.0]])


def test_names_are_never_patterns_and_never_clash():
    rng = np.random.default_rng(0)
    x = pl.DataFrame(dict(zip(["*", "^y.*$", "y", "groups", "sample_weight"], rng.normal(size=(5, 60)), strict=True)))
    y = x["*"].to_numpy() + x["y"].to_numpy() + rng.normal(size=60) / 2
    selector = Selector([{"method": "pearson", "k": 2}]).set_output(transform="polars")
    out = selector.fit(x, y, sample_weight=np.ones(60), groups=np.arange(60) // 3).transform(x)
    assert_frame_equal(out, x[["*", "y"]])


def test_weights_reach_the_steps():
    x, y = load_diabetes(return_X_y=True)
    weights = np.random.default_rng(0).exponential(size=len(y)) ** 3
    selector = Selector([{"method": "lasso", "alpha": 0.3, "standardize": False}]).fit(x, y, sample_weight=weights)
    expected = Lasso(0.3, tol=1e-10).fit(x, y, sample_weight=weights).coef_
    np.testing.assert_allclose(selector.scores_["lasso"].sort("feature")["coefficient"], expected, atol=0.01)


def test_groups_and_splitters_set_the_folds():
    # Each group is one row copied, so that only folds which split groups can learn anything.
    rng = np.random.default_rng(0)
    groups = np.arange(120) // 6
    x, y = rng.normal(size=(20, 18))[groups], rng.normal(size=20)[groups]

    def kept(cv=5, **given):
        return Selector([{"method": "lasso"}], cv=cv).fit(x, y, **given).get_support().sum()

    assert kept(KFold(5, shuffle=True, random_state=0)) > 12
    assert kept() < 5  # The copies are found.
    assert kept(groups=groups) < 5
    assert kept(GroupKFold(4), groups=groups) < 5
    assert kept(list(GroupKFold(4).split(x, y, groups))) < 5
    assert kept(TimeSeriesSplit(3)) < 5


def test_grid_search_over_a_steps_parameter():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(90, 30))).add_prefix("c")
    y = x[["c3", "c5", "c8"]].sum(axis=1) + 0.3 * rng.normal(size=90)
    steps = [VARIANCE, {"method": "pearson", "k": 1}]
    pipeline = Pipeline([("select", Selector(steps)), ("model", LinearRegression())])
    search = GridSearchCV(pipeline, {"select__pearson__k": np.array([1, 3, 30])}, cv=3, error_score="raise").fit(x, y)
    assert search.best_estimator_[:-1].get_feature_names_out().tolist() == ["c3", "c5", "c8"]
    assert search.best_estimator_.get_params()["select__pearson__k"] == 3
    Selector(steps).set_params(pearson__k=9)
    assert steps[1]["k"] == 1


def test_steps_that_serve_one_task_settle_the_guess():
    x = np.random.default_rng(0).normal(size=(12, 3))
    ratings = np.arange(12) % 4
    assert Selector([VARIANCE]).fit(x, ratings).manifest_.target.task == "regression"
    assert Selector([{"method": "lda"}]).fit(x, ratings).manifest_.target.task == "classification"


@pytest.mark.parametrize("container", ["default", "pandas", "polars"])
def test_an_empty_selection_warns_and_gives_no_columns(mixed, container):
    x, y = mixed
    selector = Selector([{"method": "lasso", "alpha": 1e6}, PCA_2]).set_output(transform=container).fit(x, y)
    with pytest.warns(UserWarning, match="No features were selected"):
        assert selector.transform(x).shape == (x.height, 0)
    assert not selector.get_support().any()
    assert set(selector.manifest_.dropped) == set(x.columns)


def test_a_saved_manifest_serves_the_command_line(mixed, cli, tmp_path):
    x, y = mixed
    selector = Selector([ANOVA, PCA_2]).set_output(transform="polars").fit(x, y)
    assert not list(tmp_path.iterdir())
    expected = selector.transform(x)
    file = selector.save("made/selection.json")
    assert_frame_equal(featsift.read_manifest(file).apply(x), expected)
    assert_frame_equal(featsift.read_manifest(selector.save(tmp_path).parent).apply(x), expected)
    assert_frame_equal(pickle.loads(pickle.dumps(selector)).transform(x), expected)
    x.write_parquet("new.parquet")
    assert cli("apply", file, "new.parquet", "--output", "out.parquet")[0] == 0
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)
    assert "dropped by anova" in cli("explain", file, "noise")[1]
    reason = selector.scores_["anova"].row(by_predicate=pl.col("feature") == "strong", named=True)["reason"]
    assert f"anova: {reason}" in cli("explain", file, "strong")[1]
    assert cli("report", file)[0] == 0
    assert "names none of its tables" in Path("report.html").read_text(encoding="utf-8")


def test_saving_spares_an_output_folder(run, mixed, tmp_path):
    ran = run(mixed[0], VARIANCE)
    selector = Selector([PCA_2]).fit(mixed[0])
    for folder in (tmp_path / "out", *(tmp_path / "out" / "runs" / ran.run_id / task for task in ("", "02-variance"))):
        with pytest.raises(InputError, match="Save it elsewhere"):
            selector.save(folder)
        assert featsift.read_manifest(folder).run_id == ran.run_id


@pytest.mark.parametrize(
    ("selector", "given", "message"),
    [
        (Selector([{"method": "laso"}]), {}, 'Did you mean "lasso"'),
        (Selector([ANOVA]).set_params(anova__kk=1), {}, 'unknown key "kk"'),
        (Selector(columns={"keep": ["strang"]}), {}, 'Did you mean "strong"'),
        (Selector(columns={"weight": "count"}), {"sample_weight": np.ones(160)}, "Leave one out"),
        (Selector(), {"groups": [1, 2]}, "groups has 2 values, but X has 160 rows"),
        (Selector(), {"sample_weight": -np.ones(160)}, "sample_weight"),
        (Selector(), {"y": np.ones((160, 2, 2))}, r"y has shape \(160, 2, 2\)"),
        (Selector(cv=1), {}, "cv.folds"),
        (Selector(cv=2.5), {}, "cv"),
        (Selector(cv=[([0], [500]), ([1], [2])]), {}, "rows that X does not have"),
        (Selector(cv=[([0], [])]), {}, "no split that has both"),
    ],
)
def test_bad_input_is_named_and_leaves_it_unfitted(mixed, selector, given, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(mixed[0], **{"y": mixed[1], **given})
    with pytest.raises(NotFittedError):
        selector.get_support()


@pytest.mark.parametrize(
    "cv",
    [TimeSeriesSplit(3), ShuffleSplit(1, test_size=0.3, random_state=0), RepeatedKFold(random_state=0)],
    ids=["time", "single", "repeated"],
)
@pytest.mark.parametrize("method", ["auto", "lasso"])
def test_any_splitter_serves(cv, method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 6))
    support = Selector([{"method": method}], cv=cv).fit(x, x[:, 0] + x[:, 1] + rng.normal(size=300) / 2).get_support()
    assert support[:2].all() and support.sum() <= 4


def test_a_leak_is_named_in_a_warning_and_never_stops_it(mixed):
    x, y = mixed[0].with_columns(copy=mixed[1] * 2), mixed[1]
    with pytest.warns(FeatsiftWarning, match=r"(?s)leak.*columns=\{'ignore': \['copy'\]\}") as caught:
        Selector([ANOVA]).fit(x, y)
    assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert "copy" not in Selector([ANOVA], columns={"ignore": ["copy"]}).fit(x, y).get_feature_names_out()


def test_a_y_in_another_order_is_refused(mixed):
    x, y = mixed[0].to_pandas(), mixed[1].to_pandas()
    with pytest.raises(InputError, match="y has the index of X in another order"):
        Selector([ANOVA]).fit(x, y.sort_values())
    assert Selector([ANOVA]).fit(x.set_axis(x.index + 1000), y).get_support().sum() == 3


def test_integer_labels_are_names(mixed):
    x = mixed[0]["strong", "noise", "weak"].to_pandas().set_axis([30, 10, 20], axis=1)
    selector = Selector([{"method": "anova", "k": 2}], columns={"keep": [10]}).fit(x, mixed[1])
    assert selector.get_feature_names_out().tolist() == ["30", "10"]
    np.testing.assert_array_equal(selector.manifest_.apply(x[[10, 30]]), selector.transform(x))


def test_a_frame_with_no_columns_is_refused():
    with pytest.raises(InputError, match="no columns"):
        Selector().fit(pd.DataFrame(index=range(5)))


def test_text_gets_the_types_that_it_has_in_a_csv_file(tmp_path):
    amounts = np.random.default_rng(0).uniform(0, 5000, 200).round(2)
    X = pd.DataFrame({"charges": [" ", *map(str, amounts[1:])], "price": [f"${one:,.2f}" for one in amounts[::-1]]})
    X.assign(y=amounts).to_csv(tmp_path / "d.csv", index=False)
    spec = {"output": tmp_path / "out", "target": "y", "steps": [VARIANCE]}
    from_file = featsift.run({**spec, "input": tmp_path / "d.csv"})
    from_frame = featsift.run({**spec, "input": X.assign(y=amounts)})
    selector = Selector([VARIANCE]).set_output(transform="pandas").fit(X, amounts)
    assert selector.manifest_.input.columns == from_frame.input.columns == from_file.input.columns
    np.testing.assert_array_equal(selector.transform(X), np.c_[[np.nan, *amounts[1:]], amounts[::-1]])


def test_a_target_of_digits_as_text_is_classes():
    X = np.random.default_rng(0).normal(size=(20, 2))
    assert Selector([VARIANCE]).fit(X, [str(row // 2) for row in range(20)]).manifest_.target.classes[:2] == ["0", "1"]


class TestKindsOfTarget:
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"a": rng.normal(size=60), "b": rng.normal(size=60), "years": rng.uniform(1, 2, 60)})
    days, died = rng.exponential(size=60), rng.random(60) < 0.7

    def target(self, y, **given):
        return Selector([VARIANCE], **given).fit(self.X, y).manifest_.target

    def test_several(self):
        frame = pd.DataFrame({"a": self.days, "died": self.died})
        assert (self.target(frame).kind, self.target(frame).columns) == ("several", ["a_", "died"])
        assert self.target(np.c_[self.days, self.days**2]).columns == ["y0", "y1"]

    def test_survival(self):
        structured = np.array(list(zip(self.died, self.days, strict=True)), [("died", bool), ("days", float)])
        frame = pl.DataFrame({"days": self.days, "died": self.died})
        for target in self.target(structured), self.target(frame, task="survival"):
            assert (target.kind, target.columns) == ("survival", ["days", "died"])
        assert self.target(np.c_[self.days, self.died], task="survival").columns == ["y0", "y1"]
        with pytest.raises(InputError, match="2 columns"):
            self.target(self.days, task="survival")

    def test_counts_with_an_exposure(self):
        selector = Selector([VARIANCE], task="count", columns={"exposure": "years"}).fit(self.X, self.died * 3)
        assert (selector.manifest_.target.kind, selector.manifest_.target.exposure) == ("count", "years")
        assert selector.transform(self.X).shape == (60, 2)


def test_parameters_of_the_default_steps(mixed):
    selector = clone(Selector().set_params(auto__k=2))
    assert selector.get_params()["auto__k"] == 2
    assert selector.fit(*mixed).get_support().sum() == 2
    assert "auto__k" not in Selector().get_params()


def test_an_unknown_step_id_is_named():
    with pytest.raises(InputError, match='Did you mean "anova"'):
        clone(SELECTING).set_params(anvoa__k=1)
