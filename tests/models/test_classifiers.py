"""Our classifiers and scorers for classes stand in for scikit-learn's, so they must give its numbers."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from support import dataset, table

from featsift.models.classifiers import ConstantClassifier, LogisticClassifier
from featsift.scoring.class_metrics import CLASS_METRICS
from featsift.scoring.held_out import Trained


def classes(count, columns=6, rows=200):
    rng = np.random.default_rng(count)
    x = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < 0.6)
    y = (x[:, :3] @ rng.normal(size=(3, count)) + rng.gumbel(size=(rows, count))).argmax(axis=1)
    return x, y, rng.uniform(0.2, 3, rows)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("count", "columns"), [(2, 6), (3, 6), (7, 6), (2, 400)])
def test_logistic_regression_stops_where_scikit_learns_does(count, columns, is_weighted, form):
    x, y, weights = classes(count, columns)
    # The gaps between these codes are classes that the training rows lack.
    fitting = (form(x), 2 * y + 1, weights if is_weighted else None)
    ours, theirs = LogisticClassifier().fit(*fitting), LogisticRegression(max_iter=1000).fit(*fitting)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-7)
    assert ours.decision_function(form(x)) == pytest.approx(theirs.decision_function(x), abs=1e-7)
    assert ours.predict_proba(form(x)) == pytest.approx(theirs.predict_proba(x), abs=1e-7)
    assert ours.predict(form(x)).tolist() == theirs.predict(x).tolist()


@pytest.mark.parametrize(
    ("y", "weights"), [([4, 4, 4], None), ([3, 1, 3, 1], None), ([0, 2, 2, 5], None), ([0, 2, 2, 5], [1, 1, 1, 3.0])]
)
def test_the_constant_equals_scikit_learns_dummy_even_in_a_draw(y, weights):
    x = np.empty((len(y), 0))
    ours, theirs = (model().fit(x, np.array(y), weights) for model in (ConstantClassifier, DummyClassifier))
    assert ours.predict_proba(x) == pytest.approx(theirs.predict_proba(x))
    assert ours.predict(x).tolist() == theirs.predict(x).tolist()


def trained(count, model="linear", is_weighted=False, untrained=None, untested=None):
    x, y, weights = classes(count)
    frame, roles = table(x, y).with_columns(w=weights), {"weight": "w"} if is_weighted else {"ignore": ["w"]}
    data, rows = dataset(frame, task="classification", columns=roles), np.arange(len(y))
    train, test = rows[(rows < 120) & (y != untrained)], rows[(rows >= 120) & (y != untested)]
    return Trained.of(data, model, np.arange(x.shape[1]), train, test, 0)[0]


def scikit_learns(metric, one):
    return get_scorer(metric)(one.fitted, one.x, one.held_out.target.values, sample_weight=one.held_out.weights)


@pytest.mark.parametrize("metric", CLASS_METRICS)
@pytest.mark.parametrize("model", ["linear", "gbdt", "forest"])
@pytest.mark.parametrize(("count", "is_weighted"), [(2, False), (2, True), (4, False), (4, True)])
def test_the_scores_equal_scikit_learns(metric, model, count, is_weighted):
    one = trained(count, model, is_weighted)
    assert CLASS_METRICS[metric](one) == pytest.approx(scikit_learns(metric, one), abs=1e-12)


def test_a_class_given_no_chance_costs_the_same_finite_log_loss():
    one = trained(7, "knn")
    assert (one.predict(one.x)[np.arange(len(one.x)), one.held_out.target.values] == 0).any()
    assert CLASS_METRICS["neg_log_loss"](one) == pytest.approx(scikit_learns("neg_log_loss", one), abs=1e-12)


@pytest.mark.filterwarnings("ignore:y_pred contains classes", "ignore:A single label")
@pytest.mark.parametrize("side", ["untrained", "untested"])
@pytest.mark.parametrize("count", [2, 4])
def test_a_class_that_one_side_lacks_leaves_accuracy_defined_and_log_loss_not(count, side):
    one = trained(count, **{side: 1})
    assert CLASS_METRICS["balanced_accuracy"](one) == pytest.approx(scikit_learns("balanced_accuracy", one))
    assert np.isnan(CLASS_METRICS["neg_log_loss"](one))
    with pytest.raises(ValueError, match=r"class|label"):
        scikit_learns("neg_log_loss", one)
