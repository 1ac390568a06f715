"""The honest score: its folds, its judge, and the tables that come with it."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, mean_absolute_error, r2_score, roc_auc_score
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import artifact, dataset, folds, messy, method, table

from featsift import GateError, InputError
from featsift.evaluation import folds as held_out
from featsift.evaluation.folds import HeldOutPlan
from featsift.evaluation.refits import refit, stability_index

LINEAR = {"model": "linear"}
EVEN_WITHOUT_SIGNAL = {"allow": ["no_signal"]}


def lines(slopes, rows=400, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, len(slopes)))
    return table(x, x @ slopes + rng.normal(size=rows))


@pytest.mark.slow
def test_picking_from_noise_scores_chance(run):
    frame = table(np.random.default_rng(0).normal(size=(200, 1000)), np.arange(200) % 2)
    manifest = run(frame, {"method": "anova", "k": 20}, evaluate=LINEAR, gates=EVEN_WITHOUT_SIGNAL)
    assert cross_val_score(LogisticRegression(), manifest.apply(frame).to_numpy(), frame["y"]).mean() > 0.7
    assert manifest.evaluation.score == pytest.approx(0.5, abs=0.08)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("load", "metric", "function"),
    [
        (load_diabetes, None, r2_score),
        (load_diabetes, "neg_mean_absolute_error", lambda *both: -mean_absolute_error(*both)),
        (load_breast_cancer, None, balanced_accuracy_score),
        (load_breast_cancer, "roc_auc", roc_auc_score),
    ],
)
def test_scores_equal_a_scikit_learn_pipeline_on_the_same_folds(run, load, metric, function):
    x, y = load(return_X_y=True)
    test, model = (f_regression, Ridge()) if load is load_diabetes else (f_classif, LogisticRegression(tol=1e-8))
    manifest = run(table(x, y), {"method": "anova", "k": 4}, evaluate={"metric": metric, "model": model})
    found, cv = manifest.evaluation, folds(dataset(table(x, y)))
    for k, key in (4, "score"), ("all", "baseline_score"):
        pipeline = make_pipeline(SelectKBest(test, k=k), StandardScaler(), model)
        by_fold = cross_val_score(pipeline, x, y, cv=cv, scoring=found.metric)
        np.testing.assert_allclose(artifact(manifest, "folds")[key], by_fold, rtol=1e-4)
        made = cross_val_predict(pipeline, x, y, cv=cv, method="predict_proba" if metric == "roc_auc" else "predict")
        assert getattr(found, key) == pytest.approx(function(y, made.reshape(len(y), -1)[:, -1]), rel=1e-4)
    assert (sum(found.frequency.values()), found.folds_kind) == (pytest.approx(4), "shuffled")


def test_corrupting_held_out_rows_does_not_change_what_a_fold_selects():
    frame = messy("regression")
    steps = [method("variance"), method("correlation"), method("lasso", rule="best")]
    clean = dataset(frame)
    is_held_out = pl.Series(np.isin(np.arange(160), folds(clean)[0][1]))
    garbage = pl.Series(np.random.default_rng(5).normal(size=160) * 1e12)
    changes = {"y": garbage, "noise": garbage, "flat": garbage, "void": 1.0, "shape": pl.lit("new")}
    corrupt = dataset(
        frame.with_columns(pl.when(is_held_out).then(new).otherwise(name).alias(name) for name, new in changes.items())
    )
    before, found = (refit(data, steps, folds(clean)[:2]) for data in (clean, corrupt))
    assert (found[0].inputs, found[0].candidates) == (before[0].inputs, before[0].candidates)
    assert found[1].inputs != before[1].inputs


def test_a_fold_that_selects_nothing_scores_a_constant(run):
    x = np.random.default_rng(0).normal(size=(100, 3))
    x[:, 0] = np.arange(100) == 17
    step = {"method": "variance", "threshold": 50}
    found = run(table(x * [100, 1, 1], np.arange(100) % 2), step, evaluate=LINEAR, gates=EVEN_WITHOUT_SIGNAL).evaluation
    assert [fold.score for fold in found.folds if fold.columns == 0] == [0.5]
    assert found.frequency == {"x00": 0.8}


def test_groups_take_away_the_score_of_recognising_a_group(run):
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(30), 8)
    frame = table(rng.normal(size=(30, 5))[person] + 0.01 * rng.normal(size=(240, 5)), rng.normal(size=30)[person])
    spec = {"columns": {"group": "g"}, "evaluate": {"model": "knn"}, "gates": EVEN_WITHOUT_SIGNAL}
    found = run(frame.with_columns(g=person), {"method": "variance"}, **spec).evaluation
    assert (found.folds_kind, found.score < 0.2) == ("groups", True)


def test_weights_reach_the_model_and_the_metric(run):
    x = np.random.default_rng(0).normal(size=(200, 2))
    true = np.arange(200) % 2 == 0
    frame = table(x[:, :1], np.where(true, 1, -1) * x[:, 0] + 0.3 * x[:, 1]).with_columns(w=np.where(true, 1, 1e-6))
    found = run(frame, {"method": "pca"}, columns={"weight": "w"}, evaluate=LINEAR).evaluation
    assert found.score > 0.85
    assert found.baseline_score == pytest.approx(found.score)


def test_several_targets_each_have_a_score_and_the_whole_is_their_mean(run):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 200, 2))
    frame = table(x).with_columns(a=x[:, 0] + noise[:, 0], b=x[:, 1] + 0.5 * noise[:, 1])
    found = run(frame, {"method": "variance"}, target=["b", "a"], evaluate=LINEAR).evaluation
    cv = folds(dataset(frame, target=["b", "a"]))
    theirs = [r2_score(frame[name], cross_val_predict(LinearRegression(), x, frame[name], cv=cv)) for name in "ba"]
    assert [(one.target, one.score) for one in found.target_scores] == [
        (name, pytest.approx(score, abs=0.01)) for name, score in zip("ba", theirs, strict=True)
    ]
    assert found.score == pytest.approx(np.mean([one.score for one in found.target_scores]))


@pytest.mark.parametrize(("rows", "counts"), [(600, (3, 5)), (1500, (1, 5)), (30_000, (1, 2))])
def test_a_costly_selection_is_refitted_in_as_few_folds_as_hold_out_enough_rows(rows, counts):
    data = dataset(lines([1], rows))
    assert tuple(len(HeldOutPlan.of(data, is_costly).folds) for is_costly in (True, False)) == counts
    assert len(HeldOutPlan.of(data, is_costly=True, every_fold=True).folds) == 5


@pytest.mark.parametrize(
    ("rows", "options", "roles", "first"),
    [
        (4800, {"is_costly": True}, {}, 4000),
        (3600, {"is_costly": True}, {"group": "g"}, 3000),
        (4800, {}, {}, 3200),
        (4800, {"every_fold": True}, {}, 3200),
        (600, {"is_costly": True}, {}, 200),
    ],
)
def test_time_order_holds_out_the_latest_rows_and_trains_on_their_past(rows, options, roles, first):
    frame = lines([1], rows).with_columns(t=np.arange(rows) // 10, g=np.arange(rows) % 10)
    plan = HeldOutPlan.of(dataset(frame, columns={"time": "t", **roles}, cv={"gap": 2}), **options)
    assert np.sort(np.concatenate([test for _, test in plan.folds])).tolist() == list(range(first, rows))
    for train, test in plan.folds:
        assert train.max() // 10 + 2 < test.min() // 10
        assert set(train % 10).isdisjoint(test % 10) == bool(roles)


def test_the_stability_gate_gets_every_fold(run):
    steps = {"method": "forward", "k": 1}
    few = run(lines([1, 0], 2400), steps, evaluate=LINEAR).evaluation
    every = run(lines([1, 0], 2400), steps, evaluate=LINEAR, gates={"min_stability": 0.9}).evaluation
    assert [(len(one.folds), one.stability) for one in (few, every)] == [(1, None), (5, 1)]


def test_a_long_table_is_sampled_with_enough_of_its_rare_class(monkeypatch):
    monkeypatch.setattr(held_out, "SAMPLE_ROWS", 1000)
    frame = lines([1], 20_000)
    assert len(held_out.sampled(dataset(frame)).rows) == 1000
    rare = held_out.sampled(dataset(frame.with_columns(y=np.arange(20_000) % 20 == 0)))
    assert np.bincount(rare.target.values).tolist() == [5700, 300]


@pytest.mark.slow
def test_test_rows_give_the_score_and_nothing_else(run, tmp_path):
    frame = lines([1, 1, 0], 600).with_columns(part=np.where(np.arange(600) < 400, "train", "test"))
    spoilt = frame.with_columns(y=pl.when(part="test").then(pl.col("y") + pl.col("x02")).otherwise("y"))
    spec = {"columns": {"split": "part"}, "evaluate": {"model": Ridge()}}
    tables = []
    for at, one in enumerate([frame, spoilt]):
        manifest = run(one, {"method": "pearson", "k": 2}, output=tmp_path / str(at), **spec)
        x, y = one.select("x00", "x01").to_numpy(), one["y"].to_numpy()
        expected = Ridge().fit(x[:400], y[:400]).score(x[400:], y[400:])
        assert (manifest.evaluation.score, manifest.evaluation.folds_kind) == (
            pytest.approx(expected, 1e-2),
            "test_rows",
        )
        tables.append([manifest.warnings, *(artifact(manifest, name).rows() for name in ("left_out", "frontier"))])
    assert tables[0] == tables[1]


@pytest.mark.slow
def test_the_frontier_scores_each_folds_own_columns(run):
    manifest = run(lines([2, 1.5] + [0] * 198, 200), {"method": "pearson", "k": 2}, evaluate=LINEAR)
    found = artifact(manifest, "frontier")
    assert found.columns == ["count", "cost", "score", "noise", "columns"]
    assert found["columns"].to_list()[:2] == [["x000"], ["x000", "x001"]]
    assert found["score"][1] == pytest.approx(manifest.evaluation.score)
    assert found["noise"][1] == pytest.approx(manifest.evaluation.score_noise)
    # Columns picked on all rows would seem to add to the score.
    assert found["score"].arg_max() in (1, 2)


def test_a_family_is_paid_for_once_and_is_worth_what_its_members_are_together(run):
    frame = lines([1, 0.5, 0, 0], 1000).with_columns(x02=pl.col("x00") + 0.1 * pl.col("x02"))
    columns = {"families": {"twins": ["x00", "x02"], "idle": ["x03"]}, "costs": {"twins": 2, "x01": 0.5}}
    manifest = run(frame, {"method": "pearson", "k": 3}, columns=columns, evaluate=LINEAR)
    assert artifact(manifest, "frontier")["cost"].to_list() == [2, 2, 2.5, 2.5]
    twins, idle = artifact(manifest, "families").iter_rows(named=True)
    assert (twins["kept"], twins["columns"], idle["kept"], idle["loss"]) == (2, 2, 0, 0)
    assert twins["low"] < 1 / 2.25 < twins["high"]
    assert artifact(manifest, "left_out").filter(feature="x00")["high"].item() < 0.02


@pytest.mark.parametrize("model", ["linear", "gbdt"])
def test_a_small_effect_is_told_from_nothing_on_many_rows(run, model):
    manifest = run(lines([1, 0.1, 0], 20_000), {"method": "variance"}, evaluate={"model": model})
    found = artifact(manifest, "left_out").rows_by_key("feature", named=True, unique=True)
    assert 0 < found["x01"]["low"] < 0.01 / 2.01 < found["x01"]["high"]
    assert found["x02"]["low"] < 0 and found["x02"]["high"] < 0.001


def test_a_date_is_left_out_whole_and_described_by_its_parts(run):
    days = [date(2020, 1, 1) + timedelta(int(day)) for day in np.random.default_rng(1).integers(0, 700, 400)]
    frame = lines([1]).with_columns(at=pl.Series(days)).with_columns(y=pl.col("y") + pl.col("at").dt.weekday())
    manifest = run(frame, {"method": "calendar"}, {"method": "pearson", "k": 2}, evaluate=LINEAR)
    assert artifact(manifest, "left_out").filter(feature="at")["low"].item() > 0.4
    assert artifact(manifest, "frontier")["columns"].to_list() == [["at"], ["at", "x00"]]
    assert set(artifact(manifest, "effects")["feature"]) == {"at_weekday", "x00"}


def test_effects_name_no_rare_level_of_many_and_stand_ins_have_a_sign(run):
    who = np.where(np.arange(400) < 40, "shop", np.char.add("person", (np.arange(400) % 60).astype(str)))
    frame = lines([1, 0]).with_columns(who=who, x01=-pl.col("x00") + 0.5 * pl.col("x01"))
    columns = {"keep": ["who", "x00"], "known": ["who"]}
    manifest = run(frame, {"method": "pearson", "k": 2}, columns=columns, evaluate=LINEAR)
    levels = artifact(manifest, "effects").filter(feature="who").select("bin", "rows").rows()
    assert levels == [("shop", 40), ("(rarer levels)", 360)]
    correlation = np.corrcoef(frame["x00"], frame["x01"])[0, 1]
    assert artifact(manifest, "stand_ins").rows() == [("x00", "x01", pytest.approx(correlation))]


def test_the_score_gate_holds_a_run_back(run):
    with pytest.raises(GateError, match="min_score"):
        run(messy("regression"), {"method": "pearson", "k": 1}, evaluate=LINEAR, gates={"min_score": 0.9})


@pytest.mark.parametrize(
    ("metric", "words"), [("roc_acu", 'Did you mean "roc_auc"'), ("accuracy", "cannot score this target")]
)
def test_a_metric_that_cannot_serve_is_refused(run, metric, words):
    with pytest.raises(InputError, match=words):
        run(messy("regression"), evaluate={"metric": metric})


def test_stability_is_one_for_agreement_and_near_zero_for_chance():
    assert stability_index([1, 1], 5, 100) == 1
    picks = np.random.default_rng(0).random((20, 1000)) < 0.1
    assert stability_index(picks.mean(axis=0).tolist(), 20, 1000) == pytest.approx(0, abs=0.01)
