"""The table, binned once. Every model and every test of `auto` reads these bins."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.blocks import whole_columns
from featsift.dataset.dataset import Dataset
from featsift.dataset.rows import Rows
from featsift.models.target_statistics import FEW_LEVELS, TargetStatistics, is_label, label_codes
from featsift.replay.encoding import as_floats
from featsift.statistics.edges import edges_of

MOST_BINS = 63
# A column is shuffled among the rows that share a bin of another column, so a bin must hold a few rows.
ROWS_IN_A_BIN = 4
FEWEST_BINS = 8


@dataclass(frozen=True)
class Encoding:
    """How the linear model reads one column: each bin switches on one term, with a value."""

    term: Ints
    value: Floats

    @staticmethod
    def of_number(values: Floats, codes: Ints) -> "Encoding":
        """A bin stands for its median, so that one wild value cannot rule the column. Missing is a term of its own."""
        counts = np.bincount(codes)
        shares, known = counts / len(codes), np.sort(values[codes > 0])
        value = np.zeros(len(counts))
        if known.size:
            medians = known[np.cumsum(counts[1:]) - (counts[1:] + 1) // 2 - (counts[1:] == 0)]
            medians = medians / (np.abs(medians).max() or 1.0)
            value[1:] = medians - np.average(medians, weights=counts[1:])
        value = value / np.sqrt(shares @ value**2) if (counts[1:] > 0).sum() > 1 else 0 * value
        term = np.zeros(len(counts), dtype=np.intp)
        if 0 < shares[0] < 1:
            term[0], value[0] = 1, 1 / np.sqrt(shares[0] * (1 - shares[0]))
        return Encoding(term, value)

    @staticmethod
    def of_text(codes: Ints) -> "Encoding":
        """An indicator for each level, scaled so that together they vary as much as one number does."""
        shares = np.bincount(codes) / len(codes)
        variance = shares @ (1 - shares)
        return Encoding(np.arange(len(shares)), np.full(len(shares), 1 / np.sqrt(variance) if variance else 0.0))

    @property
    def width(self) -> int:
        return int(self.term.max()) + 1


@dataclass(frozen=True)
class BinnedTable:
    codes: NDArray[np.uint8]  # rows by columns; 0 is a missing value
    encodings: list[Encoding]
    text: Mask  # the columns whose codes are a few levels, in no order
    labels: dict[int, Ints]  # the levels of each column with many; its codes are bins of their target statistic
    must_keep: Mask
    rows: Rows
    by_ranks: bool  # whether the target's amounts were replaced by their ranks

    @staticmethod
    def of(data: Dataset) -> "BinnedTable":
        by_ranks = _ruled_by_few(data.rows)
        target = data.target.ranked(data.rows.weights) if by_ranks else data.target
        rows, width = data.rows.changed(target=target.standardised()), len(data.columns)
        codes, text = np.empty((len(rows), width), dtype=np.uint8, order="F"), np.zeros(width, dtype=bool)
        encodings, labels = [], {}
        for index, column in enumerate(whole_columns(data)):
            is_text = column.name in data.categorical
            values = label_codes(column) * 1.0 if is_text else as_floats(column)
            text[index] = is_text and values.max() <= FEW_LEVELS
            if text[index]:
                codes[:, index] = values
                encodings.append(Encoding.of_text(codes[:, index]))
                continue
            if is_text or (column.name not in data.origins and is_label(values, rows, data.seed)):
                labels[index] = label_codes(column)
                values = TargetStatistics.of(labels[index], rows, data.seed).training[:, 0]
            codes[:, index], encoding = _binned(values)
            encodings.append(encoding)
        return BinnedTable(codes, encodings, text, labels, data.must_keep, rows, by_ranks)

    def of_rows(self, rows: Ints) -> "BinnedTable":
        """`rows` are ascending."""
        if len(rows) == len(self.rows):
            return self
        labels = {column: levels[rows] for column, levels in self.labels.items()}
        return replace(self, codes=np.asfortranarray(self.codes[rows]), labels=labels, rows=self.rows.take(rows))

    def learnt_from(self, train: Ints, rows: Ints, seed: int) -> "BinnedTable":
        """`of_rows`, with target statistics that only the training rows have shaped."""
        table = self.of_rows(rows)
        if not self.labels:
            return table
        codes, encodings, training = table.codes.copy(order="F"), list(self.encodings), self.rows.take(train)
        for column, levels in self.labels.items():
            statistics = TargetStatistics.of(levels[train], training, seed)
            values = statistics.of_codes(levels)[:, 0]
            values[train] = statistics.training[:, 0]
            codes[:, column], encodings[column] = _binned(values[rows])
        return replace(table, codes=codes, encodings=encodings)

    @property
    def width(self) -> int:
        return len(self.encodings)

    def take(self, rows: Ints, columns: Ints) -> NDArray[np.uint8]:
        return self.codes.T[columns][:, rows].T

    def every_code(self, columns: Ints) -> NDArray[np.float32]:
        """A few rows in which each of these columns takes each of its codes."""
        counts = np.array([len(self.encodings[column].term) for column in columns])
        return np.asarray(np.arange(counts.max())[:, None] % counts, dtype=np.float32)

    def owners(self, columns: Ints) -> Ints:
        """For each term of these columns' design, the index into `columns` of the one that it comes from."""
        return np.repeat(np.arange(len(columns)), [self.encodings[column].width for column in columns])

    def design(self, codes: NDArray[np.uint8], columns: Ints) -> Any:
        """These columns' codes as the linear model's matrix of rows by terms. Text and gaps make it sparse."""
        encodings = [self.encodings[column] for column in columns]
        bins, widths = np.array([(len(one.term), one.width) for one in encodings], dtype=np.int32).T
        term = np.concatenate([one.term for one in encodings]) + np.repeat(np.cumsum(widths) - widths, bins)
        value = np.concatenate([one.value for one in encodings])
        index = codes + (np.cumsum(bins, dtype=np.int32) - bins)
        if widths.sum() == len(columns):
            return value[index]
        index = index.ravel()
        starts = np.arange(0, len(index) + 1, len(columns), dtype=np.int32 if len(index) < 2**31 else np.int64)
        matrix = value[index], term.astype(np.int32)[index], starts
        return scipy.sparse.csr_array(matrix, shape=(len(codes), int(widths.sum())))


def _binned(values: Floats) -> tuple[Ints, Encoding]:
    values = np.where(np.isfinite(values), values, np.nan)
    edges = edges_of(values, int(np.clip(len(values) // ROWS_IN_A_BIN, FEWEST_BINS, MOST_BINS)))
    codes = np.where(np.isnan(values), 0, np.searchsorted(edges, values, side="right") + 1)
    return codes, Encoding.of_number(values, codes)


def _ruled_by_few(rows: Rows) -> bool:
    """Whether a hundredth of the rows hold most of an amount's variance. No test would see past those rows."""
    for part in rows.target.parts:
        if part.ranked(None) is not part:
            squares = np.sort(part.standardised().values ** 2)
            if squares[-max(len(squares) // 100, 1) :].sum() > squares.sum() / 2:
                return True
    return False
