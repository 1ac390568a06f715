"""The rows that a fit may use, with what is known of each before any feature is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.targets.base import NO_TARGET, Target
from featsift.dataset.targets.loss import Loss

# The fields of `Rows` that have an entry for each row, or are None.
_ARRAYS = "index", "weights", "groups", "time", "gap_end", "copies", "validation"


@dataclass(frozen=True)
class Rows:
    """They carry all that folds depend on, so folds drawn from any of them respect the same groups, time and gap."""

    index: Ints  # row numbers in the table, ascending; a row that stands for several cases is repeated
    target: Target = NO_TARGET
    weights: Floats | None = None  # all above 0
    groups: Ints | None = None  # equal for the rows of one group
    time: Ints | None = None  # equal for equal times, larger for later
    copies: Ints | None = None  # equal for the copies of one row, where rows repeat more than chance explains
    gap_end: Ints | None = None  # with `cv.gap`: the earliest `time` that may be held out when this row trains
    validation: Mask | None = None  # the rows that `columns.split` holds out to choose parameters
    trains_on_past: bool = True  # if not, `time` is only the order of the rows, and any block of them may train
    limits: tuple[str, ...] = ()  # for a message: how many groups and distinct times the whole table has

    @staticmethod
    def joined(parts: "Sequence[Rows]") -> "Rows":
        """An array that some of the parts lack is left out."""
        first = parts[0]
        shared = [name for name in _ARRAYS if all(getattr(part, name) is not None for part in parts)]
        arrays: dict[str, Any] = dict.fromkeys(_ARRAYS)
        arrays |= {name: np.concatenate([getattr(part, name) for part in parts]) for name in shared}
        target = first.target.with_values(np.concatenate([part.target.values for part in parts]))
        return replace(first, target=target, **arrays)

    def __len__(self) -> int:
        return len(self.index)

    def take(self, indices: Ints | slice) -> "Rows":
        arrays = {name: values[indices] for name in _ARRAYS if (values := getattr(self, name)) is not None}
        return replace(self, target=self.target.take(indices), **arrays)

    def changed(self, **changes: Any) -> "Rows":
        return replace(self, **changes)

    def refitted(self) -> "Rows":
        """With a target that knows nothing of any other rows."""
        return self.changed(target=self.target.refitted(self.weights))

    @property
    def is_streamed(self) -> bool:
        """If so, asking for any array here reads it for all the rows, and keeps it."""
        return False

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None

    @property
    def is_grouped(self) -> bool:
        return self.groups is not None

    @property
    def condensed(self) -> "Rows":
        """As few weighted rows as are at hand that give the target the same total weight, means and covariances."""
        return self

    @property
    def units(self) -> Ints | None:
        """Equal for rows that must stay on one side of any split: those of a group, or the copies of a row."""
        return self.copies if self.groups is None else self.groups

    @property
    def weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def shares(self) -> Floats:
        """The weights, scaled to add up to 1."""
        return self.weights_or_ones / self.weight

    def loss(self) -> Loss:
        return self.target.loss(self.weights)

    # What a pass needs: see `gather.RowSource`.

    @property
    def role_columns(self) -> Sequence[str]:
        return ()

    @property
    def span(self) -> tuple[int, int]:
        return int(self.index[0]), int(self.index[-1]) + 1

    def between(self, start: int, stop: int) -> "Rows":
        return self.take(slice(*np.searchsorted(self.index, [start, stop])))

    def in_frame(self, frame: pl.DataFrame, first: int) -> "Rows":
        return self.between(first, first + frame.height)


@dataclass(frozen=True)
class RowRange:
    """A run of a table's rows, less a few. It holds nothing for the others."""

    start: int
    stop: int
    left_out: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))  # row numbers, ascending

    def __len__(self) -> int:
        return self.stop - self.start - len(self.left_out)

    @property
    def index(self) -> Ints:
        return np.delete(np.arange(self.start, self.stop), self.left_out - self.start)

    @property
    def role_columns(self) -> Sequence[str]:
        return ()

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.stop

    def between(self, start: int, stop: int) -> "RowRange":
        start, stop = np.clip([start, stop], self.start, self.stop).tolist()
        return RowRange(start, stop, self.left_out[slice(*np.searchsorted(self.left_out, [start, stop]))])

    def in_frame(self, frame: pl.DataFrame, first: int) -> Rows:
        return Rows(self.between(first, first + frame.height).index)
