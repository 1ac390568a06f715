"""How much a fitted model's held-out score falls when some columns take another row's values."""

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.models.estimators import importances
from featsift.scoring.held_out import Trained
from featsift.scoring.measures import Measure, SumOverRows
from featsift.scoring.shuffling.boosted import LeafMasks
from featsift.scoring.shuffling.forest import ForestNodes
from featsift.statistics.sparse import dense

# About how many numbers one batch of work holds.
BATCH = 1_000_000


def decreases(trained: Trained, measure: Measure, bundle: Ints, shuffles: Ints) -> Floats:
    """For each bundle of columns that are shuffled together, the mean decrease over the shuffles.

    The model's column `c` is in `bundle[c]`. In shuffle `s`, row `r` takes the values of row `shuffles[s, r]`.
    """
    found, bundle = np.zeros(bundle.max() + 1), bundle[trained.inputs.owner]
    if bundle.size:
        found[: bundle.max() + 1] = _by_fastest_way(trained, dense(trained.x), measure, bundle, shuffles)
    return found


def _by_fastest_way(trained: Trained, x: Floats, measure: Measure, bundle: Ints, shuffles: Ints) -> Floats:
    """Here and below, `bundle` has an entry for each column of `x`."""
    if isinstance(measure, SumOverRows):
        if (masks := LeafMasks.of(trained, bundle)) is not None:
            return masks.decreases(x, measure, shuffles, BATCH)
        if (forest := ForestNodes.of(trained)) is not None:
            x = x.astype(np.float32)
            return np.asarray(np.mean([forest.decreases(x, measure, bundle, one, BATCH) for one in shuffles], axis=0))
    return np.asarray(np.mean([_by_predicting(trained, x, measure, bundle, one) for one in shuffles], axis=0))


def _by_predicting(trained: Trained, x: Floats, measure: Measure, bundle: Ints, donors: Ints) -> Floats:
    """For any model: predict shuffled copies of the rows, several at a time."""
    found, gains = np.zeros(bundle.max() + 1), importances(trained.fitted)
    used = np.unique(bundle if gains is None else bundle[gains > 0])
    unshuffled, size = measure.loss(trained.predict(x)), max(BATCH // x.size, 1)
    copies = np.tile(np.ascontiguousarray(x), (min(size, len(used)), 1, 1))
    for start in range(0, len(used), size):
        some = used[start : start + size]
        encoded = np.flatnonzero(np.isin(bundle, some))
        copy = np.searchsorted(some, bundle[encoded])
        copies[copy, :, encoded] = x[:, encoded][donors].T
        predicted = trained.predict(copies[: len(some)].reshape(-1, x.shape[1]))
        found[some] = measure.loss(predicted.reshape(len(some), len(x), -1)) - unshuffled
        copies[copy, :, encoded] = x[:, encoded].T
    return found
