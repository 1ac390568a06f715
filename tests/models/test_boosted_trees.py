import subprocess
import sys

import lightgbm
import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_info

from featsift.dataset.targets.classes import Binomial, Multinomial
from featsift.dataset.targets.number import SquaredError
from featsift.execution.parallel import one_openmp_thread
from featsift.models.boosted_trees import Boosting, boost

pytestmark = pytest.mark.filterwarnings("error")


def product(rows=600):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 4))
    return x, x[:, 0] * x[:, 1] + 0.5 * rng.normal(size=rows)


def test_trees_on_our_loss_are_those_of_lightgbms_own_objective():
    x, y = product()
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours = boost(x, Binomial((y > 0) * 1, weights), 0, Boosting(rounds=20))
    theirs = lightgbm.LGBMClassifier(
        n_estimators=20, num_leaves=15, max_bin=63, min_data_in_bin=1, reg_lambda=1, n_jobs=1, verbose=-1
    ).fit(x, y > 0, weights / weights.mean())
    np.testing.assert_allclose(ours.predictor(x)[0], theirs.predict(x, raw_score=True), atol=1e-4)
    np.testing.assert_allclose(ours.gains(), theirs.booster_.feature_importance("gain"), rtol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_array])
def test_boosting_keeps_its_best_round_and_stops_at_once_on_noise(form):
    x, y = product()
    held_out = form(x[400:]), SquaredError(y[400:], None)
    trees = boost(form(x[:400]), SquaredError(y[:400], None), 0, Boosting(), held_out)
    assert 20 < trees.rounds < 300
    assert held_out[1].value(trees.predictor(held_out[0])) == pytest.approx(min(check.loss for check in trees.checks))
    assert boost(form(x[200:]), SquaredError(y[:400], None), 0, Boosting(), held_out).checks[-1].rounds <= 20


def test_many_classes_get_three_trees_a_round_and_predict_as_well():
    x, y = load_digits(return_X_y=True)
    held_out = x[600:900], Multinomial(y[600:900], 10, None)
    projected, whole = (
        boost(x[:600], Multinomial(y[:600], 10, None), 0, Boosting(30, tree_for_each_output=each), held_out)
        for each in (False, True)
    )
    assert (projected.booster.num_trees(), whole.booster.num_trees()) == (90, 300)
    predictor = projected.predictor(held_out[0])
    np.testing.assert_allclose(predictor, projected.checks[-1].predictor)
    assert log_loss(y[600:900], scipy.special.softmax(predictor.T, axis=1)) < 1.05 * whole.checks[-1].loss


@pytest.mark.parametrize("classes", [3, 6])
def test_columns_that_never_vary_leave_the_baseline(classes):
    loss = Multinomial(np.arange(60) % classes, classes, None)
    trees = boost(np.ones((60, 2)), loss, 0, Boosting(), (np.ones((60, 2)), loss))
    np.testing.assert_allclose(trees.predictor(np.ones((60, 2))), loss.constant())
    assert not trees.gains().any()


def test_the_limit_on_openmp_ends_with_the_fit():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp"]

    x, y = product(60)
    before = counts()
    with one_openmp_thread():
        assert 1 in counts()
    assert boost(x, SquaredError(y, None), 0, Boosting(2)).booster.params["num_threads"] == 1
    assert counts() == before


THREADS = """
import lightgbm, numpy as np, psutil
from featsift.dataset.targets.number import SquaredError
from featsift.models.boosted_trees import Boosting, boost
from featsift.models.own_estimator import OwnEstimator

x = np.random.default_rng(0).normal(size=(3000, 4))
loss, before = SquaredError(x[:, 0], None), psutil.Process().num_threads()
boost(x, loss, 0, Boosting(), (x, loss), bins_from=x[:99]).predictor(x)
OwnEstimator(estimator=lightgbm.LGBMRegressor(n_jobs=4)).build(0).fit(x, x[:, 0]).predict(x)
print(psutil.Process().num_threads() - before)
"""


@pytest.mark.slow
def test_lightgbm_starts_no_thread():
    """Its count of threads is the whole process's. A fit that raised it could crash another that runs beside it."""
    done = subprocess.run([sys.executable, "-c", THREADS], capture_output=True, text=True)
    assert done.stdout.split() == ["0"], done.stderr
