import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import artifact, dataset, folds, messy, method, table

from featsift import GateError, InputError
from featsift.dataset import nested
from featsift.dataset.design import least_squares_fold
from featsift.evaluation.folds import evaluate_folds, stability_index
from featsift.scoring.evaluator import Evaluator


def test_picking_from_noise_scores_chance(run):
    scores = []
    for seed in range(4):
        frame = table(np.random.default_rng(seed).normal(size=(100, 2000)), np.arange(100) % 2)
        manifest = run(frame, {"method": "anova", "k": 20}, evaluate=True)
        inflated = cross_val_score(LogisticRegression(), manifest.apply(frame).to_numpy(), frame["y"]).mean()
        assert inflated > 0.75
        scores.append(manifest.evaluation.score)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    ("load", "test", "model", "metric"),
    [
        (load_diabetes, f_regression, Ridge(), None),
        (load_diabetes, f_regression, Ridge(), "neg_mean_absolute_error"),
        (load_breast_cancer, f_classif, LogisticRegression(max_iter=1000), None),
        (load_breast_cancer, f_classif, LogisticRegression(max_iter=1000), "roc_auc"),
    ],
)
def test_scores_equal_a_scikit_learn_pipeline_on_the_same_folds(run, load, test, model, metric):
    x, y = load(return_X_y=True)
    manifest = run(table(x, y), {"method": "anova", "k": 4}, evaluate={"metric": metric})
    found = manifest.evaluation
    assert found.metric == (metric or ("r2" if load is load_diabetes else "balanced_accuracy"))
    for k, key in (4, "score"), ("all", "baseline_score"):
        pipeline = make_pipeline(SelectKBest(test, k=k), StandardScaler(), model)
        expected = cross_val_score(pipeline, x, y, cv=folds(dataset(table(x, y))), scoring=found.metric)
        np.testing.assert_allclose(artifact(manifest, "folds")[key], expected, rtol=1e-6)
        assert getattr(found, key) == pytest.approx(expected.mean())
    assert sum(found.frequency.values()) == pytest.approx(4)


@pytest.mark.parametrize("shared_pass", [False, True])
@pytest.mark.parametrize("text", [False, True])
def test_corrupting_held_out_rows_does_not_change_what_a_fold_selects(monkeypatch, shared_pass, text):
    monkeypatch.setattr(nested, "FEWEST_ROWS", 0 if shared_pass else 10**9)
    frame = messy("regression")
    steps = [method("variance"), method("correlation"), method("lasso", rule="best")]
    clean = dataset(frame)
    held_out = pl.Series(np.isin(np.arange(160), folds(clean)[0][1]))
    garbage = pl.Series(np.random.default_rng(5).normal(size=160) * 1e12)
    changes = {
        "y": garbage,
        "noise": garbage,
        "flat": garbage,
        "void": 1.0,
        **({"shape": pl.lit("new")} if text else {}),
    }
    corrupt = dataset(
        frame.with_columns(pl.when(held_out).then(new).otherwise(name).alias(name) for name, new in changes.items())
    )
    before, found = (evaluate_folds(data, steps, Evaluator.of(None, "linear", data)) for data in (clean, corrupt))
    assert found[0].selected == before[0].selected
    assert found[1].selected != before[1].selected
    fits = [steps[2].fit(nested.training_sets(data)[0]) for data in (clean, corrupt)]
    np.testing.assert_allclose(fits[0].scores["coefficient"], fits[1].scores["coefficient"], atol=1e-9)


def test_merged_parts_equal_a_fresh_pass_over_the_training_rows(monkeypatch):
    monkeypatch.setattr(nested, "FEWEST_ROWS", 0)
    for train in nested.training_sets(dataset(messy("classification"))):
        assert train.cache.has(("parts", True), train.columns)
        fresh = train.changed()
        for one, other in zip(
            *(least_squares_fold(data, data.splits[2], True) for data in (train, fresh)), strict=True
        ):
            np.testing.assert_allclose(one.gram(), other.gram(), atol=1e-10)


def test_a_fold_that_selects_nothing_scores_a_constant(run):
    x = np.random.default_rng(0).normal(size=(100, 3))
    x[:, 0] = np.arange(100) == 17
    found = run(
        table(x * [100, 1, 1], np.arange(100) % 2), {"method": "variance", "threshold": 50}, evaluate=True
    ).evaluation
    assert [fold.score for fold in found.folds if fold.columns == 0] == [0.5]
    assert found.frequency == {"x00": 0.8}


def test_groups_take_away_the_score_of_recognising_a_group(run):
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(30), 8)
    frame = table(rng.normal(size=(30, 5))[person] + 0.01 * rng.normal(size=(240, 5)), rng.normal(size=30)[person])
    scores = [
        run(frame.with_columns(g=person), columns={role: "g"}, evaluate={"model": "knn"}).evaluation.score
        for role in ("ids", "group")
    ]
    assert scores[0] > 0.8 > 0.2 > scores[1]


def test_weights_reach_the_model_and_the_metric(run):
    x = np.random.default_rng(0).normal(size=(200, 1))
    true = np.arange(200) % 2 == 0
    frame = table(x, np.where(true, 1, -1) * x[:, 0]).with_columns(w=np.where(true, 1, 1e-6))
    found = run(frame, {"method": "pca"}, columns={"weight": "w"}, evaluate=True).evaluation
    assert min(found.score, found.baseline_score) > 0.99
    assert found.baseline_score == pytest.approx(found.score)


def test_the_score_gate_holds_a_run_back(run):
    with pytest.raises(GateError, match="min_score"):
        run(messy("regression"), {"method": "pearson", "k": 1}, evaluate=True, gates={"min_score": 0.9})


@pytest.mark.parametrize(
    ("metric", "words"), [("roc_acu", 'Did you mean "roc_auc"'), ("accuracy", "cannot score this target")]
)
def test_a_metric_that_cannot_serve_is_refused(run, metric, words):
    with pytest.raises(InputError, match=words):
        run(messy("regression"), evaluate={"metric": metric})


def test_stability_is_one_for_agreement_and_near_zero_for_chance():
    assert stability_index([5, 5], 5, 100) == 1
    picks = np.random.default_rng(0).random((20, 1000)) < 0.1
    assert stability_index(picks.sum(axis=0).tolist(), 20, 1000) == pytest.approx(0, abs=0.01)
