"""Some columns on the two sides of a split, in the form that each model takes. Only the training rows shape them."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints, Sparse
from featsift.dataset.blocks import whole_columns
from featsift.dataset.dataset import Dataset, require_memory
from featsift.dataset.design import completed
from featsift.dataset.folds import make_folds
from featsift.dataset.rows import Rows
from featsift.lazy import lazy
from featsift.models.target_statistics import FEW_LEVELS, TargetStatistics, is_label, label_codes
from featsift.replay.encoding import as_floats, as_levels, unnamed

# One in this many training rows is held back to say when boosting should stop.
STOPPING_FOLDS = 5


@dataclass(frozen=True)
class CodedTable:
    """One number for each cell. Text has the code of its level from 1, and 0 where it is missing."""

    values: Floats
    levels: Mapping[int, pl.Series]  # by the index of a text column, in the order of their codes

    @staticmethod
    def of(data: Dataset) -> "CodedTable":
        if data.categorical.isdisjoint(data.columns):
            return CodedTable(data.matrix, {})
        narrow: Callable[[CodedTable, Sequence[str]], CodedTable] = partial(_narrowed, data.columns)
        return data.cache.get("coded table", data.columns, lambda: _coded(data), narrow)

    def has_many_levels(self, column: int) -> bool:
        return len(self.levels.get(column, ())) > FEW_LEVELS


def _coded(data: Dataset) -> CodedTable:
    require_memory(len(data.rows), len(data.columns))
    values, levels = np.empty((len(data.rows), len(data.columns)), order="F"), {}
    for index, column in enumerate(whole_columns(data)):
        if column.name in data.categorical:
            values[:, index] = codes = label_codes(column)
            present, first_rows = np.unique(codes, return_index=True)
            distinct = unnamed(column).gather(first_rows[present > 0])
            levels[index] = distinct if distinct.dtype.is_integer() else as_levels(distinct)
        else:
            values[:, index] = as_floats(column)
    return CodedTable(values, levels)


def _narrowed(names: Sequence[str], wider: CodedTable, held: Sequence[str]) -> CodedTable:
    index = {name: column for column, name in enumerate(held)}
    columns = [index[name] for name in names]
    levels = {at: wider.levels[column] for at, column in enumerate(columns) if column in wider.levels}
    return CodedTable(wider.values[:, columns], levels)


def possible_labels(data: Dataset) -> frozenset[int]:
    """The numeric columns that hold many whole numbers, which may be the codes of levels."""

    def find() -> frozenset[int]:
        coded = CodedTable.of(data)
        head = coded.values[:100]
        whole = np.flatnonzero(((head == np.round(head)) | np.isnan(head)).all(axis=0)).tolist()
        return frozenset(
            column
            for column in whole
            if column not in coded.levels and len(np.unique(coded.values[:, column])) > FEW_LEVELS
        )

    return data.remember("possible labels", find)


@dataclass(frozen=True)
class Inputs:
    training: Floats | Sparse
    held_out: Floats | Sparse
    owner: Ints  # for each column of the matrices, the position among the fold's columns of the one that it comes from
    categorical: Sequence[int] = field(default_factory=list)  # the columns of the matrices that hold codes of levels

    def take(self, columns: Ints) -> "Inputs":
        categorical = np.flatnonzero(np.isin(columns, self.categorical)).tolist()
        return Inputs(self.training[:, columns], self.held_out[:, columns], self.owner[columns], categorical)


@dataclass(frozen=True)
class FoldInputs:
    data: Dataset
    columns: Ints
    train: Ints
    test: Ints
    may_be_sparse: bool = True

    @lazy
    def rows(self) -> Rows:
        return self.data.rows.take(self.train)

    def stopping_split(self, rows: Rows) -> tuple[Ints, Ints] | None:
        """Of the training `rows` with a single target: those that grow trees, and those that say when to stop."""

        def draw() -> list[tuple[Ints, Ints]]:
            folds = make_folds(rows, STOPPING_FOLDS, self.data.seed)
            return [folds.indices(split) for split in folds.splits[-1:]]

        key = "stopping split", rows.target.record and rows.target.record.name, self._train_digest
        return next(iter(self.data.cache.get(key, (), draw)), None)

    @lazy
    def as_given(self) -> Inputs:
        """One column for each, with gaps and the codes of levels."""
        coded = self._coded
        text = [position for position, column in enumerate(self.columns.tolist()) if column in coded.levels]
        return Inputs(*self._sides(coded.values, self.columns), np.arange(len(self.columns)), text)

    @lazy
    def for_boosting(self) -> Inputs:
        """As given, but with target statistics for many levels."""
        if self._is_sparse:
            return self._sparse()
        coded = self._coded
        replaced = [column for column in self.columns.tolist() if coded.has_many_levels(column)]
        return self._with_statistics(self.as_given, replaced)

    def with_gaps(self) -> Inputs:
        """Numbers, with NaN where one is missing. Text has an indicator for each level, or else target statistics."""
        layout, coded = self.data.layout, self._coded
        replaced = [
            column for column in self.columns.tolist() if len(coded.levels.get(column, ())) > layout.sizes[column]
        ]
        sides = self._sides(self.data.matrix, layout.encoded_indices(self.columns))
        owner = np.repeat(np.arange(len(self.columns)), layout.sizes[self.columns])
        return self._with_statistics(Inputs(*sides, owner), replaced)

    @lazy
    def standardised(self) -> Inputs:
        """`with_gaps`, filled by the mean and scaled to unit variance."""
        inputs = self._sparse() if self._is_sparse else self.with_gaps()
        training, held_out = completed([inputs.training, inputs.held_out], self.rows.weights, standardize=True)
        return Inputs(training, held_out, inputs.owner)

    @property
    def without_columns(self) -> Inputs:
        return Inputs(np.empty((len(self.train), 0)), np.empty((len(self.test), 0)), np.empty(0, dtype=np.intp))

    @property
    def _is_sparse(self) -> bool:
        return self.may_be_sparse and self.data.sparse is not None

    def _sparse(self) -> Inputs:
        matrix = self.data.stored[:, self.columns]
        return Inputs(matrix[self.train], matrix[self.test], np.arange(len(self.columns)))

    def _sides(self, matrix: Floats, columns: Ints) -> tuple[Floats, Floats]:
        training, held_out = (matrix.T[np.ix_(columns, side)].T for side in (self.train, self.test))
        for side in training, held_out:
            side[np.isinf(side)] = np.nan
        return training, held_out

    def _with_statistics(self, inputs: Inputs, replaced: Sequence[int]) -> Inputs:
        """In place of the `replaced` columns, and beside the whole numbers that turn out to be labels."""
        labels = possible_labels(self.data).union(replaced)
        found = {
            position: sides
            for position, column in enumerate(self.columns.tolist())
            if column in labels and (sides := self._statistics(column))
        }
        if not found:
            return inputs
        rest = inputs.take(np.flatnonzero(~np.isin(self.columns[inputs.owner], replaced)))
        training, held_out = zip((rest.training, rest.held_out), *found.values(), strict=True)
        owners = [np.full(sides[0].shape[1], position) for position, sides in found.items()]
        matrices = (np.asfortranarray(np.hstack(parts)) for parts in (training, held_out))
        return Inputs(next(matrices), next(matrices), np.concatenate([rest.owner, *owners]), rest.categorical)

    def _statistics(self, column: int) -> tuple[Floats, Floats] | None:
        values, name, seed = self._coded.values[:, column], self.data.columns[column], self.data.seed
        if column in self._coded.levels:
            codes = values.astype(np.intp)
        else:
            # A search asks about the same column on the same rows many times.
            verdicts = self.data.cache.get(("labels", self._train_digest), (), dict[str, bool])
            if name not in verdicts:
                verdicts[name] = is_label(values[self.train], self.rows, seed)
            if not verdicts[name]:
                return None
            codes = np.unique(values, return_inverse=True)[1]
        statistics = TargetStatistics.of(codes[self.train], self.rows, seed)
        return statistics.training, statistics.of_codes(codes[self.test])

    @lazy
    def _coded(self) -> CodedTable:
        return CodedTable.of(self.data)

    @lazy
    def _train_digest(self) -> bytes:
        return hashlib.sha256(self.train.tobytes()).digest()
