"""Correlations between columns, a block at a time, on the rows where both values are present."""

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.execution.memory import fits_in_memory
from featsift.lazy import lazy
from featsift.replay.encoding import Floats, Ints, Mask
from featsift.statistics.centred import Centred, block, ratio
from featsift.statistics.moments import Moments

# Any two points lie on a line, so a correlation on very few shared rows means nothing.
FEWEST_SHARED_ROWS = 5
# The quick check on a share of the rows reads enough of them that two unrelated columns come out this many times
# as far apart as two that just pass the threshold.
SCREEN_MARGIN = 4
SKETCH_ROUNDING = 1e-3


class Correlations:
    """|r| for two numbers, Cramer's V for two categories, and 0 for one of each."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    def between(self, some: Ints, others: Ints) -> Floats:
        data, layout = self._data, self._data.layout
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

    def may_pass(self, some: Ints, others: Ints, limit: float) -> Mask:
        """Which of `some` could correlate above `limit` with one of `others`. It never misses one.

        As unit vectors, two such columns lie close together, and on a share of the rows they can only lie closer.
        """
        share, layout = SCREEN_MARGIN * (1 - limit), self._data.layout
        if share > 0.6 or self._sketch is None:
            return np.ones(len(some), dtype=bool)
        height = int(np.ceil(max(share, 0.1) * self._sketch.shape[1]))
        one, two = (self._sketch[layout.starts[side], :height] for side in (some, others))
        nearness = np.abs(one @ two.T)
        nearness -= np.vecdot(two, two) / 2
        return np.asarray(nearness.max(axis=1) - np.vecdot(one, one) / 2 > limit - 1 - SKETCH_ROUNDING)

    @lazy
    def _sketch(self) -> Floats | None:
        """Columns x shuffled rows, each of unit length, where the rows are at hand and are all complete numbers."""
        data = self._data
        plain = not data.layout.levels and (data.profile.count == len(data.rows)).all()
        if not (plain and fits_in_memory(len(data.rows) * data.layout.width) and isinstance(self._source, _FromRows)):
            return None
        unit = np.empty(self._source.values.T.shape, dtype=np.float32)
        np.multiply(self._source.values.T, ratio(np.ones(1), np.sqrt(data.profile.squares))[:, None], out=unit)
        return unit.take(np.random.default_rng(0).permutation(len(data.rows)), axis=1)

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
    def __init__(self, data: Dataset) -> None:
        self._raw = data.matrix
        centred = Centred.of(self._raw.copy(order="F"), data.rows.weights)
        self.values, self._root = centred.values, centred.root[:, None]

    def products(self, some: Ints, others: Ints) -> Floats:
        return self.values[:, some].T @ self.values[:, others]

    def _present(self, encoded: Ints) -> Floats:
        return ~np.isnan(self._raw[:, encoded]) * self._root

    def shared_weight(self, some: Ints, others: Ints) -> Floats:
        return self._present(some).T @ self._present(others)

    def where_present(self, some: Ints, others: Ints) -> tuple[Floats, Floats]:
        values, present = self.values[:, some], self._present(others)
        return values.T @ present, (values * values).T @ (present > 0)
