"""Pick the columns that may have far values, and fetch those values where rows are streamed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import Batch, gather
from featsift.replay.encoding import as_floats
from featsift.statistics.centred import ratio
from featsift.validation.findings.missing_codes import is_code_like, is_usual
from featsift.validation.findings.outliers import OUTLIER_SHARE, OUTLIER_VARIANCE
from featsift.validation.findings.suspects import suspects

FEWEST_VALUES = 20
# The farthest outlier holds at least one part in this many of the variance.
MOST_FARTHEST = 200


def may_have_far_values(data: Dataset) -> list[str]:
    """The columns whose range, mean and variance leave room for an outlier or a code."""
    profile, first = data.profile, data.layout.starts
    low, high, mean, variance = (one[first] for one in (profile.low, profile.high, profile.mean, profile.variance))
    # This is 1 where every value lies at one end of the range or the other, and 1/3 where they are spread evenly.
    at_ends = ratio(variance, (high - mean) * (mean - low))
    is_flag = (at_ends > 1 - 1e-9) & (high - low <= 2)
    usable = ~data.layout.categorical & ~is_flag & (variance > 0) & (profile.count[first] >= FEWEST_VALUES)
    # Those that end in a usual code are read anyway, and would crowd out the others.
    usable &= np.array([not is_usual(one) for one in low.tolist()])
    # The farthest value's squared z-score. The outliers that are looked for cannot give less than `least`.
    farthest = ratio(np.maximum(high - mean, mean - low) ** 2, variance)
    least = OUTLIER_VARIANCE / np.maximum(OUTLIER_SHARE, 3 / np.maximum(profile.count[first], 1))
    outlying = farthest * (farthest >= least) * (farthest >= profile.count[first] / MOST_FARTHEST)
    coded = at_ends * (at_ends > 0.5)
    for end in low, high:
        rounded = np.flatnonzero(usable & (np.abs(end) >= 1) & (np.round(end, 2) == end))
        ends, which = np.unique(end[rounded], return_inverse=True)
        usual = np.array([is_code_like(one) or (one < 0 and one % 10 == 0) for one in ends], dtype=bool)
        coded[rounded] += usual[which] * np.log1p(np.abs(end[rounded]))
    return list(dict.fromkeys([*suspects(data, outlying * usable), *suspects(data, coded * usable)]))


def farthest_values(data: Dataset, names: Sequence[str], targets: Sequence[str]) -> dict[str, Floats]:
    """Of streamed rows, the values that each hold much of their column's variance. An excerpt would miss them."""
    rows, profile, limits = data.rows.condensed, data.profile, {}
    for name in names:
        if name in data.layout.index:
            at = data.layout.starts[data.layout.index[name]]
            limits[name] = profile.mean[at], np.sqrt(profile.variance[at] * len(data.rows) / MOST_FARTHEST)
        else:
            values = rows.target.values.reshape(len(rows), -1)[:, targets.index(name)]
            limits[name] = values.mean(), values.std() * np.sqrt(len(data.rows) / MOST_FARTHEST)
    if not limits:
        return {}
    return gather(
        data.table, names, data.rows, partial(_Beyond.of, limits), "looking for far values", len(names)
    ).values


@dataclass(frozen=True)
class _Beyond:
    values: dict[str, Floats]

    @staticmethod
    def of(limits: Mapping[str, tuple[float, float]], batch: Batch) -> "_Beyond":
        """`limits` has each column's centre, and the distance from it beyond which a value is kept."""
        columns = {name: as_floats(batch.frame[name]) for name in limits}
        return _Beyond({name: x[np.abs(x - limits[name][0]) > limits[name][1]] for name, x in columns.items()})

    def merge(self, other: "_Beyond") -> "_Beyond":
        return _Beyond({name: np.concatenate([mine, other.values[name]]) for name, mine in self.values.items()})
