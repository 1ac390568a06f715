"""How much each column says about the target, on one scale for numbers, categories and classes."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.deferred import scipy
from featsift.replay.encoding import Floats
from featsift.statistics.centred import ratio


@dataclass(frozen=True)
class Association:
    """Pillai's trace of a column against the target, on the rows where the column is present.

    It is r squared for two numbers, the share of variance between the levels where one side is a category, and
    chi squared over the rows where both are.
    """

    trace: Floats
    column_freedom: Floats
    target_freedom: Floats
    count: Floats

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
        return np.asarray(scipy.special.fdtrc(np.maximum(top, 1), np.maximum(bottom, 1), self.f))


def with_target(data: Dataset) -> Association:
    profile, layout = data.profile, data.layout
    if data.target.classes:
        target_norm = profile.target_mean * profile.weight
        target_norm[profile.target_mean < 1e-12] = 0.0
        target_freedom = (target_norm > 0).sum(axis=0) - 1.0
    else:
        # A column may be present only on rows where the target does not vary.
        varies = profile.target_squares > 1e-24 * profile.weight * np.var(data.target.matrix(), axis=0)[:, None]
        target_norm = profile.target_squares * varies
        target_freedom = varies[0] * 1.0
    first = layout.starts
    # A category's rarest levels have no indicator. Together they make one more level, found by subtracting the others.
    is_level = layout.categorical[layout.owner]
    norm = np.where(is_level, profile.mean * profile.weight, profile.squares)
    rest = np.where(layout.categorical, profile.weight[first] - layout.total(norm), 0.0)
    rest[rest < 1e-9 * profile.weight[first]] = 0.0
    rest_products = layout.total(profile.products.T).T
    trace = layout.total(ratio(ratio(profile.products**2, target_norm).sum(axis=0), norm))
    trace += ratio(ratio(rest_products**2, target_norm[:, first]).sum(axis=0), rest)
    freedom = layout.total((norm > 0) * 1.0) + (rest > 0) - layout.categorical
    return Association(trace, freedom, np.maximum(target_freedom[first], 0.0), profile.count[first] * 1.0)
