import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from models.judging import COUNT, SURVIVAL, counts, lifetimes, scores
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import d2_tweedie_score, get_scorer, mean_absolute_error
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv
from support import dataset, folds, table

from featsift import InputError
from featsift.evaluation.folds import evaluate_folds, summarise
from featsift.scoring.concordance import ComparablePairs
from featsift.scoring.evaluator import Evaluator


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
    evaluator, train = Evaluator.of(None, model, both), both.subset(folds(both)[0][0])
    assert evaluator.metric == "balanced_accuracy and r2"
    assert evaluator.baseline(both, both.splits[0], train) == pytest.approx(np.mean(alone))


def test_the_evaluation_gives_each_targets_score_and_their_mean():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 200, 2))
    data = dataset(table(x).with_columns(a=x[:, 0] + noise[:, 0], b=x[:, 1] + 0.1 * noise[:, 1]), target=["b", "a"])
    found = summarise(evaluate_folds(data, [], Evaluator.of(None, "linear", data)), "r2", 2)
    theirs = [cross_val_score(Ridge(), x, y, cv=folds(data)).mean() for y in data.target.values.T]
    assert [(one.target, one.metric) for one in found.target_scores] == [("b", "r2"), ("a", "r2")]
    assert [one.score for one in found.target_scores] == pytest.approx(theirs, abs=1e-3)
    assert found.score == pytest.approx(np.mean([one.score for one in found.target_scores]))


def test_the_baseline_of_several_numbers_from_statistics_equals_that_from_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3))
    frame = table(x).with_columns(a=x[:, 0] + rng.normal(size=200), b=1e6 * (x[:, 1] + rng.normal(size=200)))
    data = dataset(frame, target=["a", "b"])
    found = Evaluator.of(None, "linear", data).baselines(data, data.splits[0], data.subset(folds(data)[0][0]))
    assert found == pytest.approx(scores(data))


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
        Evaluator.of(metric, model, dataset(make(60)[1], **spec))


def labelled(rare, common):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2))
    is_rare = x[:, 0] + rng.normal(size=300) > 1
    return x, is_rare, dataset(table(x, np.where(is_rare, rare, common)), task="classification")


def scikit_learns_score(metric, x, y, data):
    train, test = folds(data)[0]
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(x[train], y[train])
    return get_scorer(metric)(model, x[test], y[test])


@pytest.mark.parametrize(
    "labels", [(1, 0), (1, 2), (1, -1), (True, False), (1.0, 1.5), ("yes", "no"), ("Y", "unknown"), ("churn", "no")]
)
def test_one_class_metrics_judge_the_class_labelled_1_true_or_yes(labels):
    x, is_rare, data = labelled(*labels)
    for metric in ("f1", "recall", "average_precision", "roc_auc", "neg_brier_score"):
        assert scores(data, metric) == [pytest.approx(scikit_learns_score(metric, x, is_rare, data), abs=1e-6)]
        assert not Evaluator.of(metric, "linear", data).warnings(data.target)


@pytest.mark.parametrize("labels", [("bad", "good"), (2, 4), ("F", "M")])
def test_labels_that_name_no_positive_class_are_warned_of(labels):
    x, is_rare, data = labelled(*labels)
    assert scores(data, "f1") == [pytest.approx(scikit_learns_score("f1", x, ~is_rare, data))]
    (warning,) = Evaluator.of("f1", "linear", data).warnings(data.target)
    assert f'given for "{labels[1]}"' in warning.message
    assert warning.fix == {"evaluate.metric": "f1_macro"}
    assert not Evaluator.of("f1_macro", "linear", data).warnings(data.target)


def test_a_metric_of_distance_sees_the_numbers_that_label_the_classes():
    x = np.random.default_rng(0).normal(size=(300, 3))
    y = np.array([1, 5, 50])[np.digitize(x[:, 0] + x[:, 2], [-1, 1])]
    data = dataset(table(x[:, :2]).with_columns(y=pl.Series(y)), task="classification")
    theirs = scikit_learns_score("neg_mean_absolute_error", x[:, :2], y, data)
    assert scores(data, "neg_mean_absolute_error") == [pytest.approx(theirs)]
