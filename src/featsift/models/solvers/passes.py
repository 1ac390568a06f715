"""One pass over the rows gives the loss and the gradient of many models, as sums that merge."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints, Mask, Sparse
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds
from featsift.dataset.gather import Batch
from featsift.dataset.part_statistics import merged
from featsift.dataset.rows import Rows
from featsift.dataset.targets.loss import Loss
from featsift.execution.parallel import stream
from featsift.lazy import lazy
from featsift.models.solvers.problem import ALL_ROWS
from featsift.replay.encoding import Layout
from featsift.statistics.centred import unbuffered
from featsift.statistics.sparse import scaled, with_intercept

# Predictors are computed about this many at a time, so that they stay in the processor's cache.
CACHED_PREDICTORS = 100_000
ENCODED_AT_ONCE = 500_000
MOST_BLOCK_ROWS = 4096
# Threads pay from about this many floating-point operations in a pass. A loss costs about 100 for each predictor.
THREADED_WORK = 1e8


@dataclass(frozen=True)
class Plan:
    """What any process needs in order to turn rows into sums."""

    layout: Layout
    centre: Floats  # of each encoded column, which also fills its missing values
    factor: Floats  # takes it to unit variance; 0 for a constant
    gaps: Mask  # which encoded columns have missing values
    loss_of: Callable[[Rows], Loss]
    outputs: int
    is_separable: bool  # whether the loss is a sum over rows
    trains: Mask  # folds x parts
    holds_out: Mask

    def chunk(self, source: pl.DataFrame | Dataset, rows: Rows, parts: Ints, first: int = 0) -> "Chunk":
        """From these rows' frame, or from their dataset's matrix. `first` is the index of the first of them."""
        order = np.argsort(parts, kind="stable")
        x = np.empty((self.layout.width + 1, len(order)))
        x[-1] = 1.0
        columns = np.arange(len(self.layout.columns))
        runs = np.array_split(columns, min(x.size // ENCODED_AT_ONCE + 1, len(columns)))
        list(stream(partial(self._fill, x, source, order), runs, len(runs) // 4 + 1))
        return Chunk(self, x, rows.take(order), parts[order], first + order)

    def sparse_chunk(self, matrix: Sparse, rows: Rows, parts: Ints) -> "Chunk":
        order = np.argsort(parts, kind="stable")
        x = with_intercept(scaled(matrix[order], self.centre, self.factor))
        return Chunk(self, x, rows.take(order), parts[order], order)

    def _fill(self, x: Floats, source: pl.DataFrame | Dataset, order: Ints, columns: Ints) -> None:
        """For a run of the table's columns."""
        layout, first, last = self.layout, columns[0], columns[-1]
        encoded = slice(layout.starts[first], layout.starts[last] + layout.sizes[last])
        values = x[encoded]
        if isinstance(source, pl.DataFrame):
            layout.only(layout.columns[first : last + 1]).encode(source, order, out=values.T)
        else:
            np.take(source.at(columns).matrix.T, order, axis=1, out=values, mode="clip")
        with unbuffered():
            values -= self.centre[encoded, None]
            values *= self.factor[encoded, None]
        if self.gaps[encoded].any():
            values[~np.isfinite(values)] = 0.0


@dataclass(frozen=True)
class PassRequest:
    """The models of a pass. Their columns are given by index into the chunk's."""

    folds: Ints
    used: Ints
    coefficients: Floats  # models x outputs x used columns
    wanted: Ints  # the columns to give the gradient for; they include the used ones


@dataclass(frozen=True)
class LossSums:
    """For each model, weighted sums over rows."""

    gradient: Floats  # models x outputs x wanted columns
    loss: Floats
    gradient_squares: Floats  # of the rows' weighted gradients in the predictor
    held_out: Floats
    held_out_squares: Floats

    def merge(self, other: "LossSums") -> "LossSums":
        return LossSums(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass(frozen=True)
class _Block:
    """Rows with a loss of their own, which each fold trains on, holds out or ignores as a whole."""

    x: Floats  # a run of the chunk's rows, which is cut out once because that copies a sparse matrix
    within: Ints | None  # which rows of the run, if not all
    loss: Loss
    weight: float
    trains: Mask
    holds_out: Mask

    def columns(self, indices: Ints) -> Floats:
        return self.x if len(indices) == self.x.shape[0] else self.x[indices]


@dataclass(frozen=True)
class Chunk:
    """Rows in memory, in the order of their parts."""

    plan: Plan
    x: Floats  # columns x rows, centred and scaled, and perhaps sparse. The last is the intercept's ones.
    rows: Rows
    parts: Ints
    indices: Ints  # of these rows among all the dataset's

    def sums(self, request: PassRequest) -> LossSums:
        models, outputs, _ = request.coefficients.shape
        # The size of a sparse matrix counts only its stored values.
        work = models * outputs * (100 * len(self.rows) + 4 * self.x.size * len(request.wanted) / self.x.shape[0])
        runs = np.array_split(np.arange(len(self._blocks)), 8 if work > THREADED_WORK else 1)
        shares = [[self._blocks[index] for index in run] for run in runs if run.size]
        return merged(stream(partial(self._sums_over, request), shares, len(shares)))

    @property
    def losses(self) -> list[Loss]:
        """Losses that cover all these rows, in their order."""
        return [block.loss for block in self._blocks if block.trains[ALL_ROWS]]

    @lazy
    def _blocks(self) -> list[_Block]:
        return list(self._runs_of_rows() if self.plan.is_separable else self._sides_of_folds())

    def _runs_of_rows(self) -> Iterator[_Block]:
        most = int(np.clip(CACHED_PREDICTORS // self.plan.outputs, 64, MOST_BLOCK_ROWS))
        parts, starts, sizes = np.unique(self.parts, return_index=True, return_counts=True)
        for part, start, size in zip(parts, starts, sizes, strict=True):
            for low, high in pairwise(np.linspace(start, start + size, -(-size // most) + 1).round().astype(int)):
                rows = self.rows.take(slice(low, high))
                roles = self.plan.trains[:, part], self.plan.holds_out[:, part]
                yield _Block(self.x[:, low:high], None, self.plan.loss_of(rows), rows.weight, *roles)

    def _sides_of_folds(self) -> Iterator[_Block]:
        """A loss that compares rows with each other, as Cox's does, takes a side of a fold whole."""
        for fold, only in enumerate(np.eye(len(self.plan.trains), dtype=bool)):
            for parts, roles in (self.plan.trains, (only, only & False)), (self.plan.holds_out, (only & False, only)):
                if (within := np.flatnonzero(parts[fold, self.parts])).size:
                    rows, span = self.rows.take(within), slice(within[0], within[-1] + 1)
                    yield _Block(self.x[:, span], within - within[0], self.plan.loss_of(rows), rows.weight, *roles)

    def _sums_over(self, request: PassRequest, blocks: list[_Block]) -> LossSums:
        models, outputs, _ = request.coefficients.shape
        sums = LossSums(np.zeros((models, outputs, len(request.wanted))), *np.zeros((4, models)))
        # A step that went too far may overflow. Its loss is then not finite, and the step is turned down.
        with np.errstate(all="ignore"):
            for block in blocks:
                training, scored = (np.flatnonzero(role[request.folds]) for role in (block.trains, block.holds_out))
                if not (training.size or scored.size):
                    continue
                used, weights = block.columns(request.used), block.weight * block.loss.shares
                wanted = used if len(request.wanted) == len(request.used) else block.columns(request.wanted)
                at_once = max(CACHED_PREDICTORS // (outputs * len(weights)), 1)
                for some in _in_batches(scored, at_once):
                    losses = block.loss.by_row(_predictor(request.coefficients[some], used, block))
                    sums.held_out[some] += losses @ weights
                    sums.held_out_squares[some] += (losses * losses) @ weights
                for some in _in_batches(training, at_once):
                    losses, gradient = block.loss.with_gradient(_predictor(request.coefficients[some], used, block))
                    gradient *= weights
                    sums.loss[some] += losses @ weights
                    sums.gradient_squares[some] += np.vecdot(*[gradient.reshape(len(some), -1)] * 2)
                    sums.gradient[some] += _by_column(gradient, wanted, block)
        return sums


def sums_of_batch(plan: Plan, folds: Folds | None, request: PassRequest, batch: Batch) -> LossSums:
    return plan.chunk(batch.frame, batch.rows, parts_of(folds, batch.rows, batch.indices)).sums(request)


def parts_of(folds: Folds | None, rows: Rows, indices: Ints | slice) -> Ints:
    """A fit with no cross-validation has all its rows in one part."""
    return folds.parts_of(rows, indices) if folds else np.zeros(len(rows), dtype=np.intp)


def _in_batches(models: Ints, size: int) -> list[Ints]:
    return [models[start : start + size] for start in range(0, len(models), size)]


def _predictor(coefficients: Floats, x: Floats, block: _Block) -> Floats:
    predictor = (coefficients.reshape(-1, x.shape[0]) @ x).reshape(*coefficients.shape[:2], -1)
    return predictor if block.within is None else predictor.take(block.within, axis=-1)


def _by_column(gradient: Floats, x: Floats, block: _Block) -> Floats:
    if block.within is not None:
        of_span = np.zeros((*gradient.shape[:2], x.shape[1]))
        of_span[..., block.within] = gradient
        gradient = of_span
    return (gradient.reshape(-1, x.shape[1]) @ x.T).reshape(*gradient.shape[:2], -1)
