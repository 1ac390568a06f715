"""How streamed rows are divided for cross-validation: by a hash, by periods of time, or by both."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from featsift.arrays import Ints
from featsift.dataset.folds import hashed_parts, time_blocks
from featsift.dataset.gather import Batch, collect
from featsift.dataset.rows import RowRange, Rows
from featsift.dataset.streamed.roles import Roles
from featsift.reading.table import Table

# Periods are cut on a sample of about this many rows, which makes their sizes equal to within a few per cent.
SAMPLED_TIMES = 100_000


@dataclass(frozen=True)
class PartRule:
    """Numbers the parts as `make_folds` does, from nothing but the row itself."""

    folds: int
    seed: int
    hashes: int  # how many shares the hash makes; 1 where time alone divides the rows
    starts: Ints | None  # the first time of each period but the first

    @staticmethod
    def of(table: Table, accepted: RowRange, roles: Roles, folds: int, seed: int) -> "PartRule":
        if roles.time is None:
            return PartRule(folds, seed, folds, None)
        draw = partial(_sampled_times, roles, -(-len(accepted) // SAMPLED_TIMES))
        times = np.sort(np.concatenate(collect(table, roles.columns, accepted, draw, "dividing the time", 8)))
        starts = times[1:][np.diff(time_blocks(times, folds + 1)) > 0] if len(times) else times
        return PartRule(folds, seed, 1 if roles.group is None else folds, starts)

    @property
    def count(self) -> int:
        return self.hashes * (1 if self.starts is None else len(self.starts) + 1)

    def parts(self, rows: Rows) -> Ints:
        hashed = hashed_parts(rows, self.hashes, self.seed) if self.hashes > 1 else np.zeros(len(rows), dtype=np.intp)
        if self.starts is None or rows.time is None:
            return hashed
        return np.searchsorted(self.starts, rows.time, side="right") * self.hashes + hashed


def _sampled_times(roles: Roles, step: int, batch: Batch) -> Ints:
    """Of about one row in `step`."""
    drawn = np.flatnonzero(hashed_parts(batch.rows, step, seed=1) == 0)
    time = roles.usable(batch.frame[drawn], batch.rows.index[drawn])[1].time
    assert time is not None
    return time
