"""Rank each column by what it says about the target, in any shape."""

from functools import partial
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from featsift.arrays import Floats, Ints
from featsift.dataset.blocks import in_blocks, whole_columns
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.bins import bins_of, usual_count
from featsift.dataset.measures.counts import count
from featsift.dataset.measures.significance import binned_p_values
from featsift.errors import InputError
from featsift.execution.parallel import each
from featsift.methods.filters.binning import Binning
from featsift.methods.ranking import Evidence, TestedRanker
from featsift.replay.encoding import as_floats
from featsift.statistics.information import information
from featsift.statistics.neighbours import neighbour_information
from featsift.statistics.ties import best_first

LABEL = "information on the target"
COUNTED_LEVELS = 10_000
# Neighbours are sought for this many columns at a time, to spread the work and show progress.
NEIGHBOUR_COLUMNS = 8


class MutualInfo(Binning, TestedRanker):
    """Ranks by mutual information with the target, in nats, less what chance would give a column with those bins.

    It sees any shape of relation, one column at a time. Being missing counts as a value.
    """

    family = "filter"
    takes_sparse = True
    example = {"k": 3}

    method: Literal["mutual_info"] = "mutual_info"
    estimator: Literal["binned", "knn"] = Field(
        "binned", description="Count rows in bins, or use nearest neighbours for numbers, which is far slower."
    )

    @model_validator(mode="after")
    def _has_p_values(self) -> Self:
        if self.estimator == "knn" and self.fdr is not None:
            raise ValueError("the knn estimator gives no p-values, so fdr cannot cut. Use `estimator: binned`, or k.")
        return self

    def evidence(self, data: Dataset) -> Evidence:
        if self.estimator == "knn" and data.rows.weights is not None:
            raise InputError("the knn estimator cannot honour columns.weight. Use `estimator: binned`.")
        wanted = self.bins or usual_count(data, ways=2)
        labels = data.target.bins(wanted)
        found = data.remember(
            ("information", wanted, self.sample),
            lambda: information(count(data, bins_of(data, wanted, self.sample, COUNTED_LEVELS), labels)),
        )
        chosen = {"bins": wanted}
        if self.estimator == "binned":
            order = best_first(found.corrected, (found.freedom > 0) * 1.0, found.excess)
            p_value = np.maximum(found.p_value, binned_p_values(data, self.sample))
            return Evidence(found.corrected, LABEL, p_value, order, extra={"chance": found.chance}, chosen=chosen)
        score, numbers = found.corrected, np.flatnonzero(~data.layout.categorical)
        groups = [
            block[start : start + NEIGHBOUR_COLUMNS]
            for block in in_blocks(data, numbers)
            for start in range(0, len(block), NEIGHBOUR_COLUMNS)
        ]
        estimates = each(partial(_by_neighbours, data, labels), groups, "finding neighbours")
        score[numbers] = np.concatenate([[], *estimates])
        return Evidence(score, LABEL, chosen=chosen)


def _by_neighbours(data: Dataset, labels: Ints, group: Ints) -> Floats:
    columns, y, is_discrete = whole_columns(data.at(group)), data.target.values, data.target.has_indicators
    return np.array([neighbour_information(as_floats(one), y, is_discrete, labels, data.seed) for one in columns])
