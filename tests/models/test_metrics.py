import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from models.judging import COUNT, SURVIVAL, counts, lifetimes, scores
from sklearn.metrics import (
    average_precision_score,
    d2_tweedie_score,
    f1_score,
    log_loss,
    mean_absolute_error,
    roc_auc_score,
)
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv
from support import dataset, folds, table

from featsift import InputError
from featsift.evaluation.judge import evaluator_for, judged_classes
from featsift.schemas.spec import Evaluate
from featsift.scoring.concordance import ComparablePairs
from featsift.scoring.held_out import Trained
from featsift.scoring.metrics import measure_named


@pytest.mark.parametrize("seed", range(12))
def test_concordance_equals_scikit_survivals_with_ties_and_counts_weights_as_copies(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(10, 120))
    time, risk = rng.integers(1, 3 + 4 * seed, rows) * 1.0, rng.integers(0, 1 + seed**2, rows) / 7
    event, copies = rng.random(rows) < 0.6, rng.integers(1, 4, rows)
    theirs = concordance_index_censored(*(np.repeat(one, copies) for one in (event, time, risk)))[0]
    assert ComparablePairs(time, event * 1.0, copies * 1.0).concordance(risk) == pytest.approx(theirs, abs=1e-12)


def test_concordance_is_undefined_with_no_comparable_pair():
    assert np.isnan(ComparablePairs(np.array([1.0, 2.0]), np.array([0.0, 1.0]), np.ones(2)).concordance(np.arange(2.0)))


def test_survival_is_scored_as_scikit_survivals_cox_model_is():
    x, frame = lifetimes()
    data, y = dataset(frame, **SURVIVAL), Surv.from_arrays(frame["died"].to_numpy(), frame["days"].to_numpy())
    train, test = folds(data)[0]
    theirs = CoxPHSurvivalAnalysis().fit(x[train], y[train]).score(x[test], y[test])
    assert scores(data) == [pytest.approx(theirs, abs=2e-3)]
    assert scores(data, model="gbdt") == [pytest.approx(theirs, abs=0.04)]
    assert scores(data.only([])) == [0.5]


def test_counts_are_scored_as_statsmodels_poisson_model_with_exposure_is():
    x, frame = counts()
    data, y, years = dataset(frame, **COUNT), frame["y"].to_numpy(), frame["years"].to_numpy()
    (train, test), x = folds(data)[0], sm.add_constant(x)
    rate = sm.GLM(y[train], x[train], sm.families.Poisson(), exposure=years[train]).fit().predict(x[test])
    theirs = d2_tweedie_score(y[test] / years[test], rate, sample_weight=years[test], power=1)
    assert scores(data) == [pytest.approx(theirs, abs=2e-3)]
    assert scores(data, model="gbdt") == [pytest.approx(theirs, abs=0.08)]
    error = mean_absolute_error(y[test], rate * years[test])
    assert scores(data, "neg_mean_absolute_error") == [pytest.approx(-error, abs=5e-3)]
    assert -0.05 < scores(data.only([]))[0] <= 0


@pytest.mark.parametrize("model", ["linear", "gbdt"])
def test_several_targets_each_get_the_score_that_they_would_alone(model):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3))
    frame = table(x).with_columns(a=x[:, 0] + rng.normal(size=200) > 0, b=1e6 * (x[:, 1] + rng.normal(size=200)))
    both = dataset(frame, target=["a", "b"])
    alone = [
        scores(dataset(frame.drop(other), target=name).changed(folds=both.folds), model=model)[0]
        for name, other in ("ab", "ba")
    ]
    assert scores(both, model=model) == pytest.approx(alone)
    assert evaluator_for(Evaluate(), both).metric == "balanced_accuracy and r2"


@pytest.mark.parametrize(
    ("make", "spec", "metric", "model", "words"),
    [
        (counts, COUNT, None, "forest", "model forest does not serve count.*linear or gbdt"),
        (lifetimes, SURVIVAL, None, "knn", "model knn does not serve survival"),
        (lifetimes, SURVIVAL, "r2", "linear", "for another task.*concordance"),
        (counts, COUNT, "concordance", "linear", "for another task.*d2_poisson"),
        (counts, COUNT, "roc_auc", "linear", 'cannot score this target by "roc_auc"'),
    ],
)
def test_a_model_or_metric_for_another_task_is_refused(make, spec, metric, model, words):
    with pytest.raises(InputError, match=words):
        evaluator_for(Evaluate(metric=metric, model=model), dataset(make(60)[1], **spec))


def labelled(rare, common, cut=1):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2))
    is_rare = x[:, 0] + rng.normal(size=300) > cut
    return is_rare, dataset(table(x, np.where(is_rare, rare, common)), task="classification")


def probabilities(data):
    """The linear judge's on the first fold, and that fold's held-out rows."""
    train, test = folds(data)[0]
    (trained,) = Trained.of(data, "linear", np.arange(len(data.columns)), train, test, 0)
    return trained.predict(trained.x), test


@pytest.mark.parametrize(
    ("rare", "common", "is_said"),
    [(1, 0, False), (1, 2, False), (True, False, False), ("Y", "unknown", False), (0, 1, True), ("bad", "good", True)],
)
def test_one_class_metrics_judge_the_rarer_class(rare, common, is_said):
    is_rare, data = labelled(rare, common)
    made, test = probabilities(data)
    chance, truth = made[:, list(data.target.class_names).index(rare)], is_rare[test]
    assert scores(data, "f1") == [pytest.approx(f1_score(truth, chance > 0.5))]
    assert scores(data, "average_precision") == [pytest.approx(average_precision_score(truth, chance))]
    assert scores(data, "roc_auc") == [pytest.approx(roc_auc_score(truth, chance))]
    said = judged_classes(evaluator_for(Evaluate(metric="f1"), data), data.rows)
    assert [(one.kind, str(rare) in one.message) for one in said] == [("handled", True)] * is_said
    assert not judged_classes(evaluator_for(Evaluate(metric="f1_macro"), data), data.rows)


def test_between_even_classes_f1_judges_the_one_marked_yes():
    is_yes, data = labelled("yes", "no", cut=-0.2)
    made, test = probabilities(data)
    assert 0.5 < is_yes.mean() < 0.6
    assert scores(data, "f1") == [pytest.approx(f1_score(is_yes[test], made[:, 1] > 0.5))]


def three_classes():
    x = np.random.default_rng(0).normal(size=(300, 3))
    y = np.array([1, 5, 50])[np.digitize(x[:, 0] + x[:, 2], [-1, 1])]
    return y, dataset(table(x[:, :2]).with_columns(y=pl.Series(y)), task="classification")


def test_a_metric_of_distance_sees_the_numbers_that_label_the_classes():
    y, data = three_classes()
    made, test = probabilities(data)
    error = mean_absolute_error(y[test], np.array([1, 5, 50])[made.argmax(axis=1)])
    assert scores(data, "neg_mean_absolute_error") == [pytest.approx(-error)]


def test_a_measure_scores_several_models_at_once():
    y, data = three_classes()
    made, test = probabilities(data)
    losses = measure_named("neg_log_loss", data.rows.take(test), data.rows).loss(np.array([made, made * 0 + 1 / 3]))
    assert losses == pytest.approx([log_loss(y[test], made), np.log(3)])
