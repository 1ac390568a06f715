"""Mutual information from the distances to nearest neighbours."""

import numpy as np
import sklearn.feature_selection

from featsift.arrays import Floats, Ints
from featsift.statistics.counts import Counts
from featsift.statistics.information import information
from featsift.statistics.ties import ranks

NEIGHBOURS = 3


def neighbour_information(values: Floats, y: Floats, is_class: bool, y_bins: Ints, seed: int) -> float:
    """By the chain rule: what being missing says, plus what the values say where they are present."""

    present = ~np.isnan(values)
    table = np.array([np.bincount(y_bins[side], minlength=y_bins.max() + 1) for side in (present, ~present)])
    of_gaps = float(information(Counts(table * 1.0, np.array([2]))).corrected[0])
    values, y = values[present], y[present]
    repeats = np.unique(y, return_counts=True)[1]
    if len(values) <= NEIGHBOURS or len(repeats) < 2 or np.ptp(values) == 0 or (is_class and repeats.max() < 2):
        return of_gaps
    estimate = (
        sklearn.feature_selection.mutual_info_classif if is_class else sklearn.feature_selection.mutual_info_regression
    )
    # Ranks, so that outliers and units do not matter.
    found = estimate(ranks(values)[:, None], y if is_class else ranks(y), n_neighbors=NEIGHBOURS, random_state=seed)
    return of_gaps + float(present.mean() * found[0])
