"""The rows that a curvature is estimated from.

A row's chance of being drawn grows with its weight and with how much its target surprises the constant model, so
that rare classes and large counts are not missed. A row with a far value, such as a rare flag, is drawn for that
alone. Each row then stands for one over its chance. The draw depends on row numbers only, and not on batches.
"""

from dataclasses import dataclass, replace

import numpy as np

from featsift.dataset.gather import Batch
from featsift.dataset.rows import Rows
from featsift.dataset.targets.loss import Loss
from featsift.models.solvers.passes import Chunk, Plan
from featsift.replay.encoding import Floats, Ints

GOLDEN_RATIO = (1 + 5**0.5) / 2
# About this many rows of the rarest flag are drawn, or all that it has.
ROWS_OF_A_FLAG = 60
FEWEST_ROWS = 2048
SURVEYED_ROWS = 8192


@dataclass(frozen=True)
class Drawn:
    """What a pass finds. In a sample of `size` rows, a row's chance is `floor + size * share`."""

    x: tuple[Floats, ...]  # columns x rows, for each batch
    indices: Ints
    floor: Floats
    share: Floats
    fingerprints: Floats  # of all the rows that were seen

    def merge(self, other: "Drawn") -> "Drawn":
        return Drawn(
            self.x + other.x,
            np.concatenate([self.indices, other.indices]),
            np.concatenate([self.floor, other.floor]),
            np.concatenate([self.share, other.share]),
            self.fingerprints + other.fingerprints,
        )


@dataclass(frozen=True)
class Draw:
    size: int
    count: int  # of all the rows
    weight: float
    baseline: Floats
    usual_surprise: float

    @staticmethod
    def of(plan: Plan, rows: Rows, baseline: Floats, size: int) -> "Draw":
        some = rows.take(np.arange(0, len(rows), max(len(rows) // SURVEYED_ROWS, 1)))
        usual = float(_surprise(plan.loss_of(some), baseline) @ some.shares)
        # Where those rows hold next to nothing of a rare class, its rows must not take up the whole sample.
        return Draw(size, len(rows), rows.weight, baseline, usual or 1.0)

    def from_chunk(self, chunk: Chunk) -> Drawn:
        weights = chunk.rows.weights_or_ones / self.weight
        surprise = _surprise(chunk.plan.loss_of(chunk.rows), self.baseline)
        share = weights * (1 + surprise / self.usual_surprise) / 2
        floor = ROWS_OF_A_FLAG * weights * np.maximum(chunk.x.max(axis=0), -chunk.x.min(axis=0)) ** 2
        drawn = np.flatnonzero(_luck(chunk.indices) < floor + self.size * share)
        return Drawn((chunk.x.take(drawn, axis=1),), chunk.indices[drawn], floor[drawn], share[drawn], marks(chunk))

    def from_batch(self, plan: Plan, batch: Batch) -> Drawn:
        parts = np.zeros(len(batch.rows), dtype=np.intp)
        return self.from_chunk(plan.chunk(batch.frame, batch.rows, parts, batch.indices.start))


def marks(chunk: Chunk) -> Floats:
    """These rows' share of `Problem.fingerprints`."""
    probes: Floats = np.sin(np.sqrt([[2.0], [3.0]]) * (chunk.indices * chunk.indices % 1_000_003))
    return probes @ chunk.x.T


def _surprise(loss: Loss, baseline: Floats) -> Floats:
    constant = np.repeat(baseline[:, None], len(loss.shares), axis=1)
    return np.asarray(np.abs(loss.with_gradient(constant)[1]).sum(axis=0))


def _luck(indices: Ints) -> Floats:
    """A number between 0 and 1 for each row, spread evenly over any run of rows."""
    return (indices * GOLDEN_RATIO) % 1.0


class Sample:
    """Rows ordered so that every smaller sample is a run from the start."""

    def __init__(self, plan: Plan, x: Floats, rows: Rows, parts: Ints, drawn: Drawn | None, size: int) -> None:
        self._plan, self._x, self._rows, self._parts, self._drawn, self.size = plan, x, rows, parts, drawn, size
        self._sides: dict[tuple[int, int], tuple[Ints, Loss]] = {}

    @staticmethod
    def whole(chunk: Chunk) -> "Sample":
        return Sample(chunk.plan, chunk.x, chunk.rows, chunk.parts, None, 0)

    @staticmethod
    def of(plan: Plan, drawn: Drawn, rows: Rows, parts: Ints, size: int) -> "Sample":
        order = np.lexsort([drawn.indices, (_luck(drawn.indices) - drawn.floor) / drawn.share])
        indices, x = drawn.indices[order], np.empty((len(drawn.x[0]), len(order)))
        for column, values in enumerate(x):
            np.concatenate([batch[column] for batch in drawn.x]).take(order, out=values)
        ordered = Drawn((), indices, drawn.floor[order], drawn.share[order], drawn.fingerprints)
        return Sample(plan, x, rows.take(indices), parts[indices], ordered, size)

    def training(self, fold: int, columns: Ints, size: int) -> tuple[Floats, Loss]:
        """A copy of these columns, and the loss, on the fold's training rows in a sample of at least about `size`."""
        # Sizes are powers of two, so that few losses need to be kept.
        size = min(1 << (max(size, FEWEST_ROWS) - 1).bit_length(), self.size)
        if (fold, size) not in self._sides:
            self._sides[fold, size] = self._side(fold, size)
        within, loss = self._sides[fold, size]
        return self._x[columns, : within[-1] + 1].take(within, axis=1), loss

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
