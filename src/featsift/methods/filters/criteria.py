"""What a column would add to those already picked, by the measures of mRMR and JMI."""

from abc import ABC, abstractmethod

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.association import with_target
from featsift.dataset.measures.bins import bins_of
from featsift.dataset.measures.counts import Recounter
from featsift.dataset.measures.overlap import Overlap
from featsift.statistics.counts import Counts
from featsift.statistics.information import conditional, information, told_share
from featsift.statistics.ties import ROUNDING

# A mean |r| of this halves a column's merit. Dividing by the mean alone would reward noise, which repeats nothing.
HALVING_CORRELATION = 0.1


class Criterion(ABC):
    def __init__(self, relevance: Floats) -> None:
        self.relevance = relevance
        self.overlap = np.zeros(len(relevance))  # the largest share of each column that one pick repeats
        self.closest = np.full(len(relevance), -1)  # that pick
        self._total, self._picks = np.zeros(len(relevance)), 0

    def pick(self, column: int) -> None:
        term, overlap = self._against(column)
        overlap[overlap > 1 - ROUNDING] = 1.0
        closer = overlap > self.overlap + ROUNDING
        self.overlap[closer], self.closest[closer] = overlap[closer], column
        self._total += term
        self._picks += 1

    def merit(self) -> Floats:
        return self._merit(self._total / self._picks) if self._picks else self.relevance

    @abstractmethod
    def _against(self, column: int) -> tuple[Floats, Floats]:
        """Each column's term for this pick, and the share of the column that the pick repeats."""

    @abstractmethod
    def _merit(self, mean: Floats) -> Floats:
        """From each column's mean term over the picks."""


class CorrelationQuotient(Criterion):
    def __init__(self, data: Dataset) -> None:
        # The F of a single number that explains as much, so that a category's levels neither win nor lose.
        found = with_target(data)
        super().__init__(np.maximum(found.count - 2, 0) * found.share / np.maximum(1 - found.share, ROUNDING))
        self._pairs = Overlap(data)

    def _against(self, column: int) -> tuple[Floats, Floats]:
        overlap = self._pairs.with_column(column)
        return np.sqrt(overlap), overlap

    def _merit(self, mean: Floats) -> Floats:
        return self.relevance * (1 - self.overlap) / (1 + mean / HALVING_CORRELATION)


class _Informed(Criterion):
    def __init__(self, data: Dataset, bins: int, sample: int | None) -> None:
        self._counter = Recounter(data, bins_of(data, bins, sample))
        self._target = data.target.bins(bins).astype(np.intp)
        super().__init__(information(self._counter.count(self._target)).corrected)


class InformationDifference(_Informed):
    def _against(self, column: int) -> tuple[Floats, Floats]:
        counts = self._counter.count(self._counter.column(column))
        return information(counts).corrected, told_share(counts)

    def _merit(self, mean: Floats) -> Floats:
        return self.relevance - mean


class JointInformation(_Informed):
    def _against(self, column: int) -> tuple[Floats, Floats]:
        kinds = int(self._target.max()) + 1
        counts = self._counter.count(self._counter.column(column) * kinds + self._target)
        with_pick = np.add.reduceat(counts.table, np.arange(0, counts.table.shape[1], kinds), axis=1)
        return conditional(counts, kinds).excess, told_share(Counts(with_pick, counts.sizes))

    def _merit(self, mean: Floats) -> Floats:
        # A copy of one pick still adds to each of the others, and so would be picked too.
        return np.maximum(mean, 0.0) * (self.overlap < 1)
