"""How far one column repeats each of the others, linearly, without a matrix of all pairs."""

from functools import partial

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import CHEAP_WIDTH, Dataset
from featsift.dataset.design import least_squares
from featsift.dataset.gather import Batch
from featsift.execution.memory import fits_in_memory
from featsift.replay.encoding import Layout
from featsift.statistics.centred import ratio
from featsift.statistics.sums import Sums


def _products(layout: Layout, mean: Floats, encoded: Ints, batch: Batch) -> Sums:
    values = layout.encode(batch.frame)
    values -= mean
    np.copyto(values, 0.0, where=np.isnan(values))
    some, weights = values[:, encoded], batch.rows.weights
    return Sums((some if weights is None else some * weights[:, None]).T @ values)


class Overlap:
    def __init__(self, data: Dataset) -> None:
        self._data = data
        # The first pass has a narrow table's cross-products already, and a short table's rows are small.
        at_hand = (
            data.layout.width <= CHEAP_WIDTH if data.full_form else fits_in_memory(len(data.rows) * data.layout.width)
        )
        self._system = least_squares(data, standardize=True) if at_hand else None

    def with_column(self, column: int) -> Floats:
        """Each column's r squared with it; the correlation ratio or Cramer's V, squared, where there are categories."""
        layout, profile = self._data.layout, self._data.profile
        encoded = layout.encoded_indices([column])
        # Weighted so, the levels of a category add up to its degrees of freedom.
        part = np.where(layout.categorical[layout.owner], 1 - profile.mean, 1.0) * ~profile.constant
        trace, freedom = layout.total(part[encoded] @ self._correlations(encoded) ** 2 * part), layout.total(part)
        return np.minimum(ratio(trace, np.minimum(freedom, freedom[column])), 1.0)

    def _correlations(self, encoded: Ints) -> Floats:
        if self._system is not None:
            return self._system.gram(None, encoded).T
        data, spread = self._data, np.sqrt(self._data.profile.squares)
        summarise = partial(_products, data.layout, data.profile.mean, encoded)
        products = data.gather(summarise, "comparing columns", data.layout.width).values
        return ratio(products, np.outer(spread[encoded], spread))
