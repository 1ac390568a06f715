"""The rows that a curvature is estimated from.

A row's chance of being drawn grows with its weight and with how much its target surprises the constant model, so
that rare classes and large counts are not missed. A row with a far value, such as a rare flag, is drawn for that
alone. Each row then stands for one over its chance. The draw depends on row numbers only, and not on batches.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from featsift.arrays import Floats, Ints
from featsift.dataset.folds import Folds
from featsift.dataset.gather import Batch
from featsift.dataset.rows import Rows
from featsift.dataset.targets.loss import Loss
from featsift.models.solvers.curvature import gram_of_rows
from featsift.models.solvers.passes import Chunk, LossSums, PassRequest, Plan, parts_of
from featsift.models.solvers.problem import ALL_ROWS, Model
from featsift.statistics.centred import block
from featsift.statistics.profile import Profile

GOLDEN_RATIO = (1 + 5**0.5) / 2
# About this many rows of the rarest flag are drawn, or all that it has.
ROWS_OF_A_FLAG = 60
# A value is far at this many standard deviations from the mean.
FAR = 6
FEWEST_ROWS = 2048
SURVEYED_ROWS = 8192
SHARED_ROWS_FOR_A_COLUMN = 100
# Models share a curvature where their coefficients on standardised columns are within this distance.
NEAR = 0.15


@dataclass(frozen=True)
class Drawn:
    """What a pass finds. In a sample of `size` rows, a row's chance is `floor + size * share`."""

    x: tuple[Floats, ...]  # columns x rows, for each batch
    indices: Ints
    floor: Floats
    share: Floats
    # Of all the rows that were seen, since they were at hand:
    fingerprints: Floats
    sums: LossSums  # for the constant model

    def merge(self, other: "Drawn") -> "Drawn":
        return Drawn(
            self.x + other.x,
            np.concatenate([self.indices, other.indices]),
            np.concatenate([self.floor, other.floor]),
            np.concatenate([self.share, other.share]),
            self.fingerprints + other.fingerprints,
            self.sums.merge(other.sums),
        )


@dataclass(frozen=True)
class Draw:
    size: int
    count: int  # of all the rows
    weight: float
    constant: PassRequest
    usual_surprise: float
    far: Ints  # the columns that have a far value

    @staticmethod
    def of(plan: Plan, rows: Rows, profile: Profile, constant: PassRequest, size: int) -> "Draw":
        some = rows.take(np.arange(0, len(rows), max(len(rows) // SURVEYED_ROWS, 1)))
        usual = float(_surprise(plan.loss_of(some), constant) @ some.shares)
        reach = np.fmax(profile.high - profile.mean, profile.mean - profile.low) * plan.factor
        return Draw(size, len(rows), rows.weight, constant, usual or 1.0, np.flatnonzero(reach > FAR))

    def from_chunk(self, chunk: Chunk) -> Drawn:
        weights = chunk.rows.weights_or_ones / self.weight
        surprise = np.concatenate([_surprise(loss, self.constant) for loss in chunk.losses])
        share = weights * (1 + surprise / self.usual_surprise) / 2
        floor = ROWS_OF_A_FLAG * weights * np.square(chunk.x[self.far]).max(axis=0, initial=0.0)
        drawn = np.flatnonzero(_luck(chunk.indices) < floor + self.size * share)
        x = np.empty((len(chunk.x), len(drawn)), dtype=np.float32)
        for values, column in zip(x, chunk.x, strict=True):
            values[:] = column.take(drawn)
        return Drawn((x,), chunk.indices[drawn], floor[drawn], share[drawn], marks(chunk), chunk.sums(self.constant))

    def from_batch(self, plan: Plan, batch: Batch) -> Drawn:
        parts = np.zeros(len(batch.rows), dtype=np.intp)
        return self.from_chunk(plan.chunk(batch.frame, batch.rows, parts, batch.indices.start))


def marks(chunk: Chunk) -> Floats:
    """These rows' share of `Problem.fingerprints`."""
    probes: Floats = np.sin(np.sqrt([[2.0], [3.0]]) * (chunk.indices * chunk.indices % 1_000_003))
    if scipy.sparse.issparse(chunk.x):
        # Its columns are not centred, but it holds all the rows, and centred probes give the same sums.
        probes -= probes.mean(axis=1, keepdims=True)
    return probes @ chunk.x.T


def _surprise(loss: Loss, constant: PassRequest) -> Floats:
    predictor = np.repeat(constant.coefficients[0], len(loss.shares), axis=1)
    return np.asarray(np.abs(loss.with_gradient(predictor)[1]).sum(axis=0))


def _luck(indices: Ints) -> Floats:
    """A number between 0 and 1 for each row, spread evenly over any run of rows."""
    return (indices * GOLDEN_RATIO) % 1.0


class CurvatureSample:
    """Rows ordered so that every smaller sample is a run from the start."""

    def __init__(self, plan: Plan, x: Floats, rows: Rows, parts: Ints, drawn: Drawn | None, size: int) -> None:
        self._plan, self._x, self._rows, self._parts, self._drawn, self.size = plan, x, rows, parts, drawn, size
        self._sides: dict[tuple[int, int], tuple[Ints, Loss]] = {}

    @staticmethod
    def whole(chunk: Chunk) -> "CurvatureSample":
        return CurvatureSample(chunk.plan, chunk.x, chunk.rows, chunk.parts, None, 0)

    @staticmethod
    def of(plan: Plan, drawn: Drawn, rows: Rows, folds: Folds | None, size: int) -> "CurvatureSample":
        order = np.lexsort([drawn.indices, (_luck(drawn.indices) - drawn.floor) / drawn.share])
        indices, x = drawn.indices[order], np.empty((len(drawn.x[0]), len(order)), dtype=np.float32)
        for column, values in enumerate(x):
            np.concatenate([batch[column] for batch in drawn.x]).take(order, out=values)
        ordered = replace(drawn, x=(), indices=indices, floor=drawn.floor[order], share=drawn.share[order])
        taken = rows.take(indices)
        return CurvatureSample(plan, x, taken, parts_of(folds, taken, indices), ordered, size)

    def training(self, fold: int, columns: Ints, size: int) -> tuple[Floats, Loss]:
        """A copy of these columns, and the loss, on the fold's training rows in a sample of at least about `size`."""
        # Sizes are powers of two, so that few losses need to be kept.
        size = min(1 << (max(size, FEWEST_ROWS) - 1).bit_length(), self.size)
        if (fold, size) not in self._sides:
            self._sides[fold, size] = self._side(fold, size)
        within, loss = self._sides[fold, size]
        x = self._x[columns, : within[-1] + 1]
        if len(within) < x.shape[1]:
            x = x[:, within] if scipy.sparse.issparse(x) else x.take(within, axis=1)
        return x, loss

    def _side(self, fold: int, size: int) -> tuple[Ints, Loss]:
        trains = self._plan.trains[fold, self._parts]
        if self._drawn is None:
            within = np.flatnonzero(trains)
            return within, self._plan.loss_of(self._rows.take(within))
        chance = np.minimum(self._drawn.floor + size * self._drawn.share, 1.0)
        drawn = _luck(self._drawn.indices) < chance
        # A fold with a sliver of the rows, as the first in time can be, borrows the others'.
        within = np.flatnonzero(drawn & trains if (drawn & trains).sum() > drawn.sum() / 20 else drawn)
        rows = self._rows.take(within)
        return within, self._plan.loss_of(replace(rows, weights=rows.weights_or_ones / chance[within]))


class SharedCurvatures:
    """On a long table the folds' models differ little, and so do those at weak penalties. One matrix serves many."""

    def __init__(self, sample: CurvatureSample) -> None:
        self._sample = sample
        self._latest: deque[tuple[Model, Floats, Floats]] = deque(maxlen=6)

    def near(self, model: Model, working: Ints) -> tuple[Floats, Floats]:
        """The Hessian and the centres for the model's columns at these indices, for one output."""
        columns, coefficients = model.columns[working], model.coefficients[:, working]
        found = next((held for held in self._latest if _serves(held[0], columns, coefficients)), None)
        if found is None:
            # Other folds work on slightly different columns, so take them all unless that is far more.
            own = model if len(model.columns) < 2 * len(columns) + 100 else Model(ALL_ROWS, columns, coefficients)
            x, loss = self._sample.training(ALL_ROWS, own.columns, SHARED_ROWS_FOR_A_COLUMN * len(own.columns))
            gram, centres = gram_of_rows(x, loss, own.coefficients)
            # Single precision must not leave dependent columns with a curvature below 0.
            gram.flat[:: len(gram) + 1] *= 1 + 1e-4
            self._latest.appendleft(found := (own, gram, centres))
        indices = np.searchsorted(found[0].columns, columns)
        return block(found[1], indices, indices), found[2][:, indices]


def _serves(held: Model, columns: Ints, coefficients: Floats) -> bool:
    if not np.isin(columns, held.columns, assume_unique=True).all():
        return False
    return bool(np.linalg.norm(Model(ALL_ROWS, columns, coefficients).on(held.columns) - held.coefficients) < NEAR)
