import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from mlxtend.feature_selection import SequentialFeatureSelector as FloatingSelector
from polars.testing import assert_frame_equal
from sklearn.datasets import load_diabetes, load_wine
from sklearn.feature_selection import RFE, RFECV, SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import dataset, fit, folds, messy, method, table

from featsift import InputError
from featsift.dataset.design import design
from featsift.dataset.journal import Journal
from featsift.methods.wrappers.scorers import FoldScorers, SubsetJudge, flipped
from featsift.models.solvers import subsets

SEARCHES = ["forward", "backward", "rfe"]
SCALED = make_pipeline(StandardScaler(), LinearRegression())
COEFFICIENTS = "named_steps.linearregression.coef_"


def kept(found):
    return found.scores["kept"].to_numpy()


def planted(rows, columns, seed=0):
    """The first three columns give y."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    return x, x[:, :3] @ [3, -2, 1.5] + 0.5 * rng.normal(size=rows)


def reference(name):
    """The columns, the target, and the target as least squares sees it."""
    if name == "diabetes":
        x, y = load_diabetes(return_X_y=True, scaled=False)
        return x, y, y
    x, y = load_wine(return_X_y=True)
    if name == "two wines":
        return x[:, :9], y == 1, (y == 1) * 1.0
    return x[:, :9], y, np.eye(3)[y]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["diabetes", "wine", "two wines"])
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_linear_search_picks_and_scores_as_scikit_learn_does(direction, name):
    x, y, targets = reference(name)
    data = dataset(table(x, y))
    found = fit(data, direction, k=5)
    theirs = SequentialFeatureSelector(LinearRegression(), n_features_to_select=5, direction=direction, cv=folds(data))
    assert kept(found).tolist() == theirs.fit(x, targets).support_.tolist()
    scores = cross_val_score(LinearRegression(), x[:, kept(found)], targets, cv=folds(data))
    chosen = found.tables["path"].filter("chosen")
    assert chosen["inner_score"].item() == pytest.approx(scores.mean(), abs=1e-6)
    assert chosen["standard_error"].item() == pytest.approx(scores.std(ddof=1) / 5**0.5, abs=1e-6)


@pytest.mark.parametrize("name", ["diabetes", "wine", "two wines"])
def test_linear_rfe_ranks_and_sizes_as_scikit_learn_does(name):
    x, y, targets = reference(name)
    data = dataset(table(x, y))
    ranking = RFE(SCALED, n_features_to_select=1, importance_getter=COEFFICIENTS).fit(x, targets).ranking_
    assert fit(data, "rfe", k=1).scores["rank"].to_list() == ranking.tolist()
    theirs = RFECV(SCALED, cv=folds(data), importance_getter=COEFFICIENTS).fit(x, targets)
    found = fit(data, "rfe", rule="best")
    assert kept(found).tolist() == theirs.support_.tolist()
    curve = found.tables["path"].filter(pl.col("size") > 0).sort("size")["inner_score"]
    np.testing.assert_allclose(curve, theirs.cv_results_["mean_test_score"], atol=1e-5)


def test_rfe_on_a_wide_table_equals_scikit_learn_and_warns():
    x, y = planted(30, 700)
    found = fit(table(x, y), "rfe", k=20, step=40)
    theirs = RFE(SCALED, n_features_to_select=20, step=40, importance_getter=COEFFICIENTS).fit(x, y)
    assert kept(found).tolist() == theirs.support_.tolist()
    assert [warning.code for warning in found.warnings] == ["few_rows"]


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("form", ["full", "dual", "kernel"])
def test_updates_equal_refits_with_copies_text_gaps_and_weights(form, task, monkeypatch):
    rng = np.random.default_rng(0)
    rows = 160 if form == "full" else 40
    frame = messy(task, rows).with_columns(
        twin=pl.col("strong"), total=pl.col("strong") + pl.col("noise"), hue=pl.col("colour"), w=rng.random(rows) + 0.5
    )
    if form != "full":
        frame = frame.hstack(table(rng.normal(size=(rows, 250))))
    if form == "kernel":
        monkeypatch.setattr(subsets, "FEW_COLUMNS", 0)
    data = dataset(frame, columns={"weight": "w"})
    assert data.full_form == (form == "full")
    targets, weights = data.target.matrix(), data.rows.weights
    train, test = folds(data)[0]
    x, held = design(data, train, test, standardize=True)

    def refit(inside):
        slots = inside[data.layout.owner]
        model = LinearRegression().fit(x[:, slots], targets[train], weights[train])
        return model.score(held[:, slots], targets[test], weights[test])

    panel, columns = (
        FoldScorers(data, SubsetJudge("linear", None), np.ones(len(data.columns), dtype=bool)),
        np.arange(13),
    )
    inside = np.isin(data.columns, ["weak", "count", "x000", "x001"]) | (form == "kernel")
    moves = ["strong", "twin", "noise", "total", "strong", "colour", "hue", "echo", "twin", "colour", "noise", "gappy"]
    for name in moves:
        inside = flipped(inside, [data.layout.index[name]])
        assert panel.scores(inside)[0] == pytest.approx(refit(inside), abs=1e-4)
        expected = [refit(flipped(inside, [column])) for column in columns]
        np.testing.assert_allclose(panel.trials(inside, columns)[0], expected, rtol=2e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["forward", "backward"])
def test_of_exact_copies_the_first_by_name_stays(name):
    frame = messy("regression").with_columns(twin=-3 * pl.col("strong"), hue=pl.col("colour"))
    assert fit(frame, name).op.columns == ["colour", "strong", "weak"]


def test_rfe_drops_the_copies_of_a_column_from_the_last_by_name():
    x, y = planted(200, 8)
    x[:, 3:] = x[:, 2:3] * [3, -7, 0.1, 1, 11] + 5
    assert fit(table(x, y), "rfe", k=3).tables["path"]["feature"].to_list()[1:] == ["x07", "x06", "x05", "x04", "x03"]


def test_floating_undoes_a_first_pick_that_two_later_ones_replace():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 6))
    y = x[:, 0] + x[:, 1] + 0.3 * x[:, 3]
    x[:, 2] = x[:, 0] + x[:, 1] + 0.5 * x[:, 2]
    assert fit(table(x, y), "forward", k=3).op.columns != ["x00", "x01", "x03"]
    found = fit(table(x, y), "forward", k=4, floating=True)
    assert found.tables["path"].filter(action="drop")["feature"][0] == "x02"
    assert {"x00", "x01", "x03"} <= set(found.op.columns)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_floating_does_as_well_as_mlxtend(direction):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 8)) @ rng.normal(size=(8, 8))
    y = x @ rng.normal(size=8) + rng.normal(size=80)
    data, k = dataset(table(x, y)), 5 if direction == "forward" else 2
    theirs = FloatingSelector(LinearRegression(), k, direction == "forward", floating=True, cv=folds(data)).fit(x, y)
    found = fit(data, direction, k=k, floating=True)
    assert kept(found).sum() == k
    assert cross_val_score(LinearRegression(), x[:, kept(found)], y, cv=folds(data)).mean() >= theirs.k_score_ - 1e-9
    assert {"add", "drop"} <= set(found.tables["path"]["action"])


@pytest.mark.parametrize("name", SEARCHES)
def test_each_way_to_stop(name):
    data = dataset(table(*planted(300, 12)))
    found = fit(data, name)
    assert found.op.columns == ["x00", "x01", "x02"]
    path = found.tables["path"]
    assert path.columns == ["round", "action", "feature", "size", "inner_score", "standard_error", "chosen"]
    assert sorted(path["size"]) == list(range(13))
    assert path.filter("chosen")["size"].to_list() == [3]
    assert fit(data, name, target_score=0.75).op.columns == ["x00", "x01"]
    assert fit(data, name, fraction=0.1).op.columns == ["x00"]
    short = fit(data, name, target_score=0.9999)
    assert short.op.columns == fit(data, name, rule="best").op.columns
    assert [warning.code for warning in short.warnings] == ["target_not_met"]
    everything = fit(messy("regression"), name, k=99)
    assert kept(everything).all()
    assert [warning.code for warning in everything.warnings] == ["k_not_met"]


@pytest.mark.parametrize("name", SEARCHES)
def test_kept_columns_start_in_the_set_and_count(name):
    data = dataset(table(*planted(200, 8)), columns={"keep": ["x06", "x07"]})
    found = fit(data, name, k=3)
    assert found.op.columns == ["x00", "x06", "x07"]
    assert not {"x06", "x07"} & set(found.tables["path"]["feature"])
    assert fit(data, name, k=1).op.columns == ["x06", "x07"]


@pytest.mark.parametrize("name", SEARCHES)
def test_a_target_that_no_column_explains_keeps_none(name):
    grid = np.array(np.meshgrid(*[[0.0, 1.0]] * 3, np.arange(10))).reshape(4, -1).T[:, :3]
    assert fit(table(grid, grid.sum(axis=1) % 2 + 0.5), name).op.columns == []


def test_forward_stops_soon_after_the_best_and_backward_strides_through_a_wide_table():
    found = fit(table(*planted(3000, 150)), "forward")
    assert found.op.columns == ["x000", "x001", "x002"]
    assert found.tables["path"].height < 50
    wide = dataset(table(*planted(40, 800)))
    assert fit(wide, "forward", k=3).op.columns == ["x000", "x001", "x002"]
    sizes = fit(wide, "backward", k=497, floating=True).tables["path"]["size"].unique(maintain_order=True)
    assert sizes.to_list() == [800, 720, 648, 584, 526, 500, 499, 498, 497]


def test_forward_with_neighbours_equals_scikit_learn():
    x, y = planted(100, 5)
    data = dataset(table(x, np.abs(y)))
    model = make_pipeline(StandardScaler(), KNeighborsRegressor())
    theirs = SequentialFeatureSelector(model, n_features_to_select=2, cv=folds(data)).fit(x, np.abs(y))
    found = fit(data, "forward", model="knn", k=2)
    assert kept(found).tolist() == theirs.support_.tolist()
    expected = cross_val_score(model, x[:, theirs.support_], np.abs(y), cv=folds(data)).mean()
    assert found.tables["path"]["inner_score"][-1] == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "model", "k"),
    [
        ("forward", "gbdt", None),
        ("backward", "knn", None),
        ("rfe", "knn", None),
        ("rfe", "forest", 2),
        ("rfe", "gbdt", 2),
    ],
)
@pytest.mark.parametrize("classes", [False, True])
def test_other_models_find_what_least_squares_cannot(name, model, k, classes):
    x = np.random.default_rng(0).uniform(-1, 1, size=(200, 3))
    y = x[:, 1] ** 2 + x[:, 2] ** 2
    data = dataset(table(x, y > 0.6 if classes else y + 1e9), cv={"folds": 3})
    assert fit(data, name, model=model, k=k).op.columns == ["x01", "x02"]


class Notebook(Journal):
    def __init__(self, lines=()):
        self.lines, self.written = list(lines), 0

    def recall(self):
        return [json.loads(line) for line in self.lines]

    def record(self, entry):
        self.lines.append(json.dumps(entry, allow_nan=False))
        self.written += 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("forward", {"floating": True}),
        ("backward", {"floating": True}),
        ("backward", {"step": 3}),
        ("forward", {"model": "knn", "k": 2}),
        ("rfe", {}),
        ("rfe", {"model": "gbdt", "k": 4}),
        ("boruta", {"trees": 10}),
    ],
)
def test_a_resumed_search_repeats_no_round_and_ends_the_same(name, params):
    data, whole = dataset(messy("regression")), Notebook()
    expected = fit(replace(data, journal=whole), name, **params)
    for done in (1, len(whole.lines) // 2, len(whole.lines)):
        journal = Notebook(whole.lines[:done])
        found = fit(replace(data, journal=journal), name, **params)
        assert journal.written == len(whole.lines) - done
        assert_frame_equal(found.scores, expected.scores, abs_tol=1e-9)
        for key, made in found.tables.items():
            assert_frame_equal(made, expected.tables[key], abs_tol=1e-9)


def test_refusals_name_the_mend():
    with pytest.raises(InputError, match="k and target_score each say where to stop"):
        method("forward", k=2, target_score=0.5)
    with pytest.raises(InputError, match="needs a step of 1"):
        method("backward", floating=True, step=2)
    weighted = dataset(messy("regression").with_columns(w=pl.col("count") + 1), columns={"weight": "w"})
    with pytest.raises(InputError, match=r"columns\.weight"):
        fit(weighted, "rfe", model="knn")
