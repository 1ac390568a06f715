"""The share of a column's present values that one value fills, where that is more than half."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import Batch
from featsift.replay.encoding import as_floats
from featsift.statistics.centred import ratio
from featsift.statistics.sums import Sums


@dataclass(frozen=True)
class _Leaders:
    """Boyer and Moore's vote: unequal values cancel in pairs, and a majority, if there is one, is what is left."""

    value: Floats
    lead: Floats

    @staticmethod
    def of(batch: Batch) -> "_Leaders":
        found = [_leader(as_floats(column), batch.rows.weights) for column in batch.frame.iter_columns()]
        return _Leaders(*np.array(found).T)

    def merge(self, other: "_Leaders") -> "_Leaders":
        lead = np.where(self.value == other.value, self.lead + other.lead, np.abs(self.lead - other.lead))
        return _Leaders(np.where(self.lead >= other.lead, self.value, other.value), lead)


def _leader(values: Floats, weights: Floats | None) -> tuple[float, float]:
    present = ~np.isnan(values)
    if not present.any():
        return np.nan, 0.0
    distinct, mass = np.unique(values[present], return_counts=True)
    if weights is not None:
        mass = np.bincount(np.searchsorted(distinct, values[present]), weights[present])
    return distinct[mass.argmax()], max(2.0 * mass.max() - mass.sum(), 0.0)


def _weight_of(values: Floats, batch: Batch) -> Sums:
    weights = batch.rows.weights_or_ones
    columns = zip(batch.frame.iter_columns(), values, strict=True)
    return Sums(np.array([weights @ (as_floats(column) == value) for column, value in columns]))


def majority_share(data: Dataset) -> Floats:
    """Exact, in two passes over the numbers. NaN where no value fills more than half."""
    layout, profile = data.layout, data.profile
    named = np.array([level is not None for _, level in layout.encoded_names()])
    share = ratio(layout.largest(profile.mean * named), 1 - layout.total(profile.mean * ~named))
    numbers = data.only(name for name in data.columns if name not in layout.levels)
    if numbers.columns:
        leaders = numbers.gather(_Leaders.of, "finding the commonest values")
        weight = numbers.gather(partial(_weight_of, leaders.value), "counting the commonest values").values
        share[~layout.categorical] = ratio(weight, profile.weight[layout.starts[~layout.categorical]])
    return np.where(share > 0.5 + 1e-9, np.minimum(share, 1.0), np.nan)
