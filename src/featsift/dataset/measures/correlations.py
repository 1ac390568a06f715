"""Correlations between columns, a block at a time, on the rows where both values are present."""

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.sparse_correlations import SparseCorrelations
from featsift.execution.memory import fits_in_memory
from featsift.lazy import lazy
from featsift.statistics.centred import block, ratio
from featsift.statistics.moments import Moments

# Any two points lie on a line, so a correlation on very few shared rows means nothing.
FEWEST_SHARED_ROWS = 5


class Correlations:
    """|r| for two numbers, Cramer's V for two categories, and 0 for one of each."""

    def __init__(self, data: Dataset) -> None:
        self._data, self._sparse = data, SparseCorrelations.of(data)

    def between(self, some: Ints, others: Ints) -> Floats:
        data, layout = self._data, self._data.layout
        if self._sparse is not None:
            return self._sparse.between(some, others)
        if not data.full_form and not fits_in_memory(len(data.rows) * layout.width):
            return self._from_own_pass(some, others)
        is_category, other_is_category = layout.categorical[some], layout.categorical[others]
        if not is_category.any() and not other_is_category.any():
            return self._pearson(layout.starts[some], layout.starts[others])
        found = np.zeros((len(some), len(others)))
        found[np.ix_(~is_category, ~other_is_category)] = self._pearson(
            layout.starts[some[~is_category]], layout.starts[others[~other_is_category]]
        )
        if is_category.any() and other_is_category.any():
            found[np.ix_(is_category, other_is_category)] = self._cramer(some[is_category], others[other_is_category])
        return found

    def _from_own_pass(self, some: Ints, others: Ints) -> Floats:
        """Neither the rows nor all cross-products fit, so each pair of blocks is read by itself."""
        both = np.union1d(some, others)
        part = self._data.at(both).changed()
        return Correlations(part).between(np.searchsorted(both, some), np.searchsorted(both, others))

    @lazy
    def _source(self) -> "_FromMoments | _FromRows":
        data = self._data
        return _FromMoments(data.moments) if data.full_form else _FromRows(data)

    def _pearson(self, some: Ints, others: Ints) -> Floats:
        source, profile = self._source, self._data.profile
        products = source.products(some, others)
        squares, other_squares = profile.squares[some][:, None], profile.squares[others]
        rows = len(self._data.rows)
        if (profile.count[some] == rows).all() and (profile.count[others] == rows).all():
            products *= ratio(np.ones(1), np.sqrt(squares))
            products *= ratio(np.ones(1), np.sqrt(other_squares))
            return np.minimum(np.abs(products, out=products), 1.0, out=products)
        shared = source.shared_weight(some, others)
        sums, spread = source.where_present(some, others)
        other_sums, other_spread = (array.T for array in source.where_present(others, some))
        spread, other_spread = spread - ratio(sums**2, shared), other_spread - ratio(other_sums**2, shared)
        mean_weight = np.minimum.outer(*(ratio(profile.weight, profile.count * 1.0)[side] for side in (some, others)))
        enough = shared > (min(FEWEST_SHARED_ROWS, rows - 1) - 0.5) * mean_weight
        usable = enough & (spread > 1e-12 * squares) & (other_spread > 1e-12 * other_squares)
        covariance = np.abs(products - ratio(sums * other_sums, shared))
        return np.minimum(ratio(covariance, np.sqrt(np.abs(spread)) * np.sqrt(np.abs(other_spread)) * usable), 1.0)

    def _cramer(self, some: Ints, others: Ints) -> Floats:
        layout, profile = self._data.layout, self._data.profile
        products = self._source.products(layout.encoded_indices(some), layout.encoded_indices(others))
        sides = []
        for columns in some, others:
            encoded, sizes = layout.encoded_indices(columns), layout.sizes[columns]
            starts = np.cumsum(sizes) - sizes
            weight = profile.mean[encoded] * profile.weight[encoded]
            # Rare levels have no indicator. Together they make one more level, found by subtracting the others.
            rest = profile.weight[encoded[starts]] - np.add.reduceat(weight, starts)
            rest[rest < 1e-9 * profile.weight[encoded[starts]]] = 0.0
            products = np.insert(products, starts + sizes, -np.add.reduceat(products, starts), axis=0).T
            sides.append((np.insert(weight, starts + sizes, rest), starts + np.arange(len(starts))))
        (weight, starts), (other_weight, other_starts) = sides
        terms = ratio(products**2, np.outer(weight, other_weight))
        phi_squared = np.add.reduceat(np.add.reduceat(terms, starts), other_starts, axis=1)
        freedom = [np.add.reduceat((weight > 0) * 1.0, starts) - 1 for weight, starts in sides]
        return np.sqrt(np.minimum(ratio(phi_squared, np.minimum.outer(*freedom)), 1.0))


class _FromMoments:
    def __init__(self, moments: Moments) -> None:
        self._moments = moments

    def products(self, some: Ints, others: Ints) -> Floats:
        return block(self._moments.products, some, others)

    @lazy
    def _both_present(self) -> Floats:
        return self._moments.both_present()

    def shared_weight(self, some: Ints, others: Ints) -> Floats:
        return block(self._both_present, some, others)

    def where_present(self, some: Ints, others: Ints) -> tuple[Floats, Floats]:
        """The sums and squares of `some`, over the rows where each of `others` is present."""
        moments = self._moments
        sums = np.zeros((len(some), len(others)))
        squares = sums + np.diag(moments.products)[some, None]
        gappy = np.isin(others, moments.gaps)
        cells = np.ix_(some, np.searchsorted(moments.gaps, others[gappy]))
        sums[:, gappy] -= moments.sums_where_missing[cells]
        squares[:, gappy] -= moments.squares_where_missing[cells]
        return sums, squares


class _FromRows:
    """Centres a block of columns when it is asked for, so that a wide table is held only once."""

    def __init__(self, data: Dataset) -> None:
        self._raw, self._profile = data.matrix, data.profile
        self._weighted, self._root = data.rows.weights is not None, np.sqrt(data.rows.weights_or_ones)[:, None]

    def _centred(self, encoded: Ints) -> Floats:
        values = self._raw[:, encoded]
        values -= self._profile.mean[encoded]
        if (self._profile.count[encoded] < len(values)).any():
            np.copyto(values, 0.0, where=np.isnan(values))
        return values * self._root if self._weighted else values

    def products(self, some: Ints, others: Ints) -> Floats:
        return self._centred(some).T @ self._centred(others)

    def _present(self, encoded: Ints) -> Floats:
        return ~np.isnan(self._raw[:, encoded]) * self._root

    def shared_weight(self, some: Ints, others: Ints) -> Floats:
        return self._present(some).T @ self._present(others)

    def where_present(self, some: Ints, others: Ints) -> tuple[Floats, Floats]:
        values, present = self._centred(some), self._present(others)
        return values.T @ present, (values * values).T @ (present > 0)
