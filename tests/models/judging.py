"""Tables of counts and lifetimes, and a shortcut to a judge's scores."""

import numpy as np
from support import folds, table

from featsift.evaluation.features import Features
from featsift.evaluation.folds import HeldOutPlan
from featsift.evaluation.judge import evaluator_for
from featsift.evaluation.scorer import Scorer
from featsift.models.quiet import quiet_solvers
from featsift.schemas.spec import Evaluate

SURVIVAL = {"target": {"time": "days", "event": "died"}}
COUNT = {"task": "count", "columns": {"exposure": "years"}}


def scores(data, metric=None, model="linear"):
    """Each target's score on the first fold, with all columns."""
    evaluator = evaluator_for(Evaluate(metric=metric, model=model), data)
    with quiet_solvers():
        return (
            Scorer(HeldOutPlan(data, folds(data)[:1], "shuffled"), evaluator)
            .judge([Features.offered(data)])[0]
            .by_target
        )


def counts(rows=600):
    rng = np.random.default_rng(0)
    x, years = rng.normal(size=(rows, 3)), rng.uniform(0.1, 5, rows)
    return x, table(x, rng.poisson(years * np.exp(0.6 * x[:, 0] - 0.4 * x[:, 1]))).with_columns(years=years)


def lifetimes(rows=600):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3))
    event, end = np.ceil(10 * rng.exponential(np.exp(-x[:, 0] + 0.5 * x[:, 1]))), rng.integers(1, 30, rows)
    return x, table(x).with_columns(days=np.minimum(event, end), died=event <= end)
