"""Tests of whether a column goes with a model's residuals. They need no refit, so every column can have one."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
import scipy.special

from featsift.arrays import Floats, Ints, Mask
from featsift.lazy import lazy
from featsift.methods.combined.auto.binned import BinnedTable
from featsift.scoring.paired import Pairing

# A correlation of this many standard errors makes one column the partner of another.
PARTNER_Z = 5.0
# Up to this many rows, a flag is too rare for a test that relies on the normal distribution.
RARE_ROWS = 50
# A rare flag's rows must mostly err in one direction, by this many standard errors, and not merely err widely.
ONE_DIRECTION_Z = 1.5
# A standard error from fewer groups could prove nothing, so their rows are counted. The folds still keep them whole.
FEWEST_GROUPS = 5


def screen(table: BinnedTable, rows: Ints, residuals: Floats) -> Floats:
    """A rough, quick strength for every column: its trend with the residuals, or their differences between bins."""
    scaled = np.ascontiguousarray(standardised(residuals))
    strength = np.zeros(table.width)
    for column in range(table.width):
        codes = table.codes[rows, column].astype(np.intp)
        counts, sums = np.bincount(codes), np.array([np.bincount(codes, one) for one in scaled])
        if freedom := (int(np.count_nonzero(counts)) - 1) * len(scaled):
            ranks = np.arange(len(counts)) - codes.mean()
            trend = ((sums * ranks).sum(axis=1) ** 2).sum() / (counts * ranks**2).sum()
            between = (sums**2 / np.maximum(counts, 1)).sum()
            strength[column] = max(_normal_score(trend, len(scaled)), _normal_score(between, freedom))
    return strength


def _normal_score(chi_squared: float, freedom: int) -> float:
    """Fisher's approximation, which puts statistics with different degrees of freedom on one scale."""
    return float(np.sqrt(2 * chi_squared) - np.sqrt(2 * freedom - 1))


def standardised(values: Floats) -> Floats:
    """Along the last axis. What does not vary becomes 0."""
    centred = values - values.mean(axis=-1, keepdims=True)
    spread = centred.std(axis=-1, keepdims=True)
    return np.asarray(centred / np.where(spread > 1e-12 * np.abs(values).max(axis=-1, keepdims=True), spread, np.inf))


@dataclass(frozen=True)
class ScoreTests:
    table: BinnedTable

    @lazy
    def pairing(self) -> Pairing:
        return Pairing.of(self.table.rows, FEWEST_GROUPS)

    @lazy
    def target(self) -> Floats:
        """Outputs by rows: the residuals of a model with no columns."""
        loss = self.table.rows.loss()
        return loss.derivatives(loss.constant())[0]

    def codes(self, column: int) -> Ints:
        return np.asarray(self.table.codes[:, column], dtype=np.intp)

    def as_numbers(self, columns: Ints) -> Floats:
        """Columns by 2 by rows, standardised: the ranks and the values. A text's levels stand for their mean target."""
        numbers = np.empty((len(columns), 2, len(self.table.rows)))
        for index, column in enumerate(columns):
            codes, encoding = self.codes(column), self.table.encodings[column]
            if self.table.text[column]:
                numbers[index] = self.target[0] - _centred(self.target[:1], codes)
            else:
                numbers[index] = codes, np.where(encoding.term == 0, encoding.value, 0.0)[codes]
        return standardised(numbers)

    def likeness(self, columns: Ints, others: Ints) -> Floats:
        """Columns by others: the size of the correlation of their ranks or of their values, whichever is larger."""
        products = self.as_numbers(columns).transpose(1, 0, 2) @ self.as_numbers(others).transpose(1, 2, 0)
        return np.asarray(np.round(np.abs(products).max(axis=0) / len(self.table.rows), 9))

    def partners(self, columns: Ints, allowed: Mask | None = None) -> list[int | None]:
        """For each column, the one that it resembles most, if it resembles any.

        `allowed` has a row for each of the last columns, and says which may be its partner. By default those before it.
        """
        allowed = np.tri(len(columns), k=-1, dtype=bool) if allowed is None else allowed
        likeness = self.likeness(columns[len(columns) - len(allowed) :], columns) * allowed
        least = min(PARTNER_Z / np.sqrt(len(self.table.rows)), 0.7)
        return [int(columns[one.argmax()]) if one.max() > least else None for one in likeness]

    def given(self, partner: int | None, values: Floats) -> Floats:
        """What is left of each row of values, once the partner's bin is known."""
        key = np.zeros(values.shape[1], dtype=np.intp) if partner is None else self.codes(partner)
        return _centred(values, key, self.pairing.weights)

    def terms(self, column: int) -> Floats:
        """What is tested of a column: its levels, or else its trend, its bend and whether it is missing."""
        codes = self.codes(column)
        present = np.flatnonzero(np.bincount(codes))
        if self.table.text[column] or len(present) <= 2:
            return np.asarray(codes == present[int(len(present) == 2) :, None], dtype=float)
        known = codes > 0
        trend = np.where(known, codes - codes[known].mean(), 0.0)
        if column in self.table.labels:
            return trend[None]
        return np.array([trend, trend**2] if known.all() else [trend, trend**2, ~known])

    def relation(self, column: int, partner: int | None, residuals: Floats) -> float:
        """The p-value of the column's relation to the residuals, among rows that agree on the partner."""
        terms = self.given(partner, self.terms(column))
        # Each row of a level helps to make the target statistic of the others, so chance is counted twice.
        return self.p_value(terms, self.given(partner, residuals), 2.0 if column in self.table.labels else 1.0)

    def p_value(self, terms: Floats, residuals: Floats, overdispersion: float = 1.0) -> float:
        """That no term goes with any output's residuals, by the largest z and Bonferroni's correction."""
        weighted = residuals * self.pairing.weights
        pooled = np.outer((weighted**2).mean(axis=1), (terms**2).sum(axis=1))
        largest = 0.0
        for one, least_variance in zip(weighted, pooled, strict=True):
            totals = self._by_cluster @ (terms * one).T
            # The larger of two variances: the first allows for clusters and uneven noise, the second for rare terms.
            variance = np.maximum(self.pairing.variance(totals), least_variance) + 1e-18
            largest = max(largest, float((totals.sum(axis=0) ** 2 / variance).max()))
        return min(float(scipy.special.chdtrc(1, largest / overdispersion)) * pooled.size, 1.0)

    @lazy
    def _by_cluster(self) -> Floats:
        """A sparse matrix that sums rows into their clusters."""
        clusters = self.pairing.clusters
        matrix: Floats = scipy.sparse.csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))))
        return matrix

    def rare_flags(self, column: int) -> list[Mask]:
        """The rows that leave the column's commonest value, that lack a value or that hold a level, where few do."""
        codes = self.codes(column)
        counts = np.bincount(codes)
        levels = np.flatnonzero(counts <= RARE_ROWS) if self.table.text[column] else [0]
        flags = [codes != counts.argmax(), *(codes == level for level in levels)]
        return [flag for flag in flags if 1 < flag.sum() <= min(RARE_ROWS, len(codes) // 4)]

    def rare_p_value(self, flag: Mask, residuals: Floats) -> float:
        """Chernoff's bound on the chance that rows drawn at random err as far. It holds for any shape of residuals."""
        draws, smallest = len(np.unique(self.pairing.clusters[flag])), 1.0
        for one in standardised(residuals * self.pairing.weights):
            totals = np.bincount(self.pairing.clusters[flag], one[flag])
            if abs(totals.sum()) > ONE_DIRECTION_Z * np.sqrt((totals**2).sum()):
                tilts = np.sign(totals.sum()) * np.geomspace(0.05, 20, 20)
                cumulants = scipy.special.logsumexp(np.outer(tilts, one), axis=1) - np.log(len(one))
                smallest = min(smallest, float(np.exp(draws * (cumulants - tilts * one[flag].mean()).min())))
        return min(2 * len(residuals) * smallest, 1.0)


def _centred(values: Floats, key: Ints, weights: Floats | None = None) -> Floats:
    """Each row of values, less its mean among the entries with the same key."""
    sizes = np.maximum(np.bincount(key, weights), 1e-300)
    weighted = values if weights is None else values * weights
    return values - np.array([np.bincount(key, one) / sizes for one in weighted])[:, key]
