"""How much each column says about the target, on one scale for numbers, categories and classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.special

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import Batch
from featsift.replay.encoding import as_floats
from featsift.statistics.centred import ratio, whitening
from featsift.statistics.sums import Sums


@dataclass(frozen=True)
class Association:
    """Pillai's trace of a column against the target, on the rows where the column is present.

    It is r squared for two numbers, the share of variance between the levels where one side is a category, and
    chi squared over the rows where both are. Against several targets it is the R squared of the column on them all.
    """

    trace: Floats
    column_freedom: Floats
    target_freedom: Floats
    count: Floats
    robust_p_value: Floats  # from a test that assumes less than the F test does; 0 where none was made

    @property
    def _rank(self) -> Floats:
        return np.minimum(self.column_freedom, self.target_freedom)

    @property
    def share(self) -> Floats:
        """From 0 to 1. For a category of over two levels, it is adjusted for what they would explain by chance."""
        plain = np.clip(ratio(self.trace, self._rank), 0.0, 1.0)
        spare = self.count - 1 - self.column_freedom
        adjusted = np.where(spare > 0, 1 - (1 - plain) * ratio(self.count - 2, spare), 0.0)
        return np.where(self.column_freedom > 1, np.maximum(adjusted, 0.0), plain)

    @property
    def strength(self) -> Floats:
        """|r|, the correlation ratio or Cramer's V."""
        return np.sqrt(self.share)

    @property
    def _freedoms(self) -> tuple[Floats, Floats]:
        spare = self.count - 1 - self.column_freedom - self.target_freedom + self._rank
        return self.column_freedom * self.target_freedom, self._rank * spare

    @property
    def f(self) -> Floats:
        """Infinite where nothing is left unexplained."""
        top, bottom = self._freedoms
        left = self._rank - self.trace
        f = np.where(left > 1e-13 * self._rank, ratio(self.trace * bottom, left * top), np.inf)
        return np.where((top > 0) & (bottom > 0), f, 0.0)

    @property
    def p_value(self) -> Floats:
        top, bottom = self._freedoms
        plain = scipy.special.fdtrc(np.maximum(top, 1), np.maximum(bottom, 1), self.f)
        return np.asarray(np.maximum(plain, self.robust_p_value))


def with_target(data: Dataset) -> Association:
    """For a count or a time to an event, the target stands as its residuals from a model with no columns."""
    profile, layout = data.profile, data.layout
    products, target_freedom = _standardised_products(data)
    first = layout.starts
    # A category's rarest levels have no indicator. Together they make one more level, found by subtracting the others.
    is_level = layout.categorical[layout.owner]
    norm = np.where(is_level, profile.mean * profile.weight, profile.squares)
    rest = np.where(layout.categorical, profile.weight[first] - layout.total(norm), 0.0)
    rest[rest < 1e-9 * profile.weight[first]] = 0.0
    trace = layout.total(ratio((products**2).sum(axis=0), norm))
    trace += ratio((layout.total(products.T) ** 2).sum(axis=1), rest)
    freedom = layout.total((norm > 0) * 1.0) + (rest > 0) - layout.categorical
    count = profile.count[first] * 1.0
    return Association(trace, freedom, np.maximum(target_freedom[first], 0.0), count, np.zeros(len(first)))


def _standardised_products(data: Dataset) -> tuple[Floats, Floats]:
    """Each encoded column's products with the target's columns, once those are uncorrelated and of length 1.

    Also how many of the target's columns are free to vary. Both are over the rows where the column is present.
    """
    profile = data.profile
    if data.target.has_indicators:
        norm = profile.target_mean * profile.weight * (profile.target_mean >= 1e-12)
        return ratio(profile.products, np.sqrt(norm)), (norm > 0).sum(axis=0) - 1.0
    # A column may be present only on rows where the target does not vary.
    overall = np.var(data.rows.condensed.target.matrix(), axis=0)
    varies = profile.target_squares > 1e-24 * profile.weight * overall[:, None]
    if data.target.width == 1:
        return ratio(profile.products, np.sqrt(profile.target_squares * varies)), varies[0] * 1.0
    products, freedom = np.zeros(profile.products.shape), np.zeros(len(profile.count))
    for encoded, scatter in _target_scatters(data):
        free = varies[:, encoded].any(axis=1)
        turn = whitening(scatter * np.outer(free, free))
        products[: turn.shape[1], encoded], freedom[encoded] = turn.T @ profile.products[:, encoded], turn.shape[1]
    return products, freedom


def _target_scatters(data: Dataset) -> Iterator[tuple[Ints, Floats]]:
    """The centred cross-products of several targets, with the encoded columns on whose present rows they are taken."""
    profile, rows = data.profile, data.rows.condensed
    weights, targets = rows.weights_or_ones, rows.target.matrix()
    mean = np.average(targets, axis=0, weights=weights)
    targets -= mean
    complete = profile.count == len(data.rows)
    yield np.flatnonzero(complete), (targets.T * weights) @ targets
    if not complete.all():
        gappy = data.at(data.layout.owner[~complete])
        gather = partial(gappy.gather, partial(_scatter_where_present, mean), "comparing the targets")
        scatters = gappy.remember("target scatters", lambda: gather().values)
        for encoded, scatter in zip(np.flatnonzero(~complete), scatters, strict=True):
            offset = profile.target_mean[:, encoded] - mean
            yield np.array([encoded]), scatter - profile.weight[encoded] * np.outer(offset, offset)


def _scatter_where_present(mean: Floats, batch: Batch) -> Sums:
    targets, weights = batch.rows.target.matrix() - mean, batch.rows.weights_or_ones
    present = (~np.isnan(as_floats(column)) for column in batch.frame.iter_columns())
    return Sums(np.array([(targets.T * (weights * rows)) @ targets for rows in present]))
