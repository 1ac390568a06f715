"""The target, weight, group and time of streamed rows, which each batch works out from its own columns."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.rows import Rows
from featsift.dataset.targets.registry import TARGETS
from featsift.replay.encoding import as_floats, as_levels, present, unnamed
from featsift.schemas.manifest import TargetRecord


@dataclass(frozen=True)
class Roles:
    record: TargetRecord | None
    weight: str | None  # these three are the names of columns
    group: str | None
    time: str | None
    baseline: Floats | None = None  # the constant model of all the rows, once it is known

    @property
    def targets(self) -> list[str]:
        return self.record.columns if self.record else []

    @property
    def columns(self) -> list[str]:
        names = *self.targets, self.record and self.record.exposure, self.weight, self.group, self.time
        return [name for name in dict.fromkeys(names) if isinstance(name, str)]

    def usable(self, frame: pl.DataFrame, index: Ints) -> tuple[pl.DataFrame, Rows, Ints]:
        """Those of these rows that have a target and a weight above 0, with the target left in the frame.

        Also, for each of the target's columns, how many rows were the first to lack it.
        """
        usable, left = np.ones(len(index), dtype=bool), [len(index)]
        for name in self.targets:
            usable &= present(frame[name]).is_not_null().to_numpy()
            left.append(int(np.count_nonzero(usable)))
        if self.weight is not None:
            usable &= as_floats(frame[self.weight]) > 0
        if not usable.all():
            frame, index = frame.filter(usable), index[usable]
        weights = None if self.weight is None else as_floats(frame[self.weight])
        groups = None if self.group is None else as_levels(frame[self.group]).hash().to_numpy().view(np.intp)
        time = None if self.time is None else _in_order(frame[self.time])
        return frame, Rows(index, weights=weights, groups=groups, time=time), -np.diff(left)

    def with_target(self, frame: pl.DataFrame, rows: Rows) -> Rows:
        """For what `usable` gave."""
        if self.record is None:
            return rows
        target = TARGETS[self.record.kind].read(self.record, frame)
        return rows.changed(target=target if self.baseline is None else target.measured_from(self.baseline))


def _in_order(time: pl.Series) -> Ints:
    """Integers that sort as the times do, whatever other times there are."""
    if time.dtype.is_temporal() or time.dtype.is_signed_integer():
        return unnamed(time).to_physical().cast(pl.Int64).to_numpy()
    # The bits of a float that is not negative sort as the float does.
    values = as_floats(time)
    return np.asarray(np.sign(values).astype(np.int64) * np.abs(values).view(np.int64))
