"""The rows that `auto` works on: a seeded sample that does not lose a rare class or a rare flag."""

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.blocks import whole_columns
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds
from featsift.replay.encoding import as_levels, present

# A column that leaves its commonest value on fewer sampled rows than this has more such rows fetched for it.
FLAGGED_ROWS = 30
# Testing a column costs far less than fitting a model. The tests get this many times the rows, up to this many values.
TESTED_FOR_EACH_MODELLED, MOST_TESTED_VALUES = 15, 30_000_000


def sample_of(data: Dataset, size: int | None) -> tuple[Dataset, Ints]:
    """The rows for the tests, in the folds that they had, and about `size` of those for the models.

    Rare flags add up to as many rows again. Rare classes are drawn at a higher rate and not weighted back, as in a
    case-control study. That moves each class's base rate, but not which columns tell the classes apart.
    """
    if size is None or size >= len(data.rows):
        return data, np.arange(len(data.rows))
    strata = np.zeros(len(data.rows), dtype=np.intp) if data.target.strata is None else data.target.strata
    rate = _rates(np.bincount(strata), size)[strata]
    # A row is drawn if its priority is below 1, which happens at its class's rate.
    priority = np.random.default_rng(data.seed).random(len(rate)) / rate
    drawn = np.flatnonzero(priority < 1)
    # Beyond this priority the rarest class has no rows left, so a flag would seem to go with the other classes.
    eligible = np.where(priority < 1 / rate.max(), priority, np.inf)
    usual = _usual_values(data.subset(drawn, Folds.undivided(len(drawn))))
    modelled = np.union1d(drawn, _flagged_rows(data, usual, eligible)[:size])
    most = min(TESTED_FOR_EACH_MODELLED * size, MOST_TESTED_VALUES // len(data.columns))
    tested = np.union1d(modelled, np.argsort(priority, kind="stable")[:most])
    folds = Folds(data.folds.parts_of(data.rows.take(tested), tested), data.splits, data.folds.count)
    return data.subset(tested, folds), np.searchsorted(tested, modelled)


def _rates(counts: Ints, size: int) -> Floats:
    """The share of each class to draw. A quarter of the sample is divided equally, and the rest in proportion."""
    counts = np.maximum(counts, 1)
    reserved = np.minimum(counts, max(size / 4 / len(counts), FLAGGED_ROWS))
    rest = max(size - reserved.sum(), 0) * (counts - reserved) / max((counts - reserved).sum(), 1)
    return np.asarray((reserved + rest) / counts)


def _usual_values(sample: Dataset) -> dict[str, pl.Series]:
    """The commonest value of each column that hardly varies in the sample."""
    usual = {}
    for column in whole_columns(sample):
        values = _comparable(column)
        commonest = values.mode().sort().head(1)
        if values.ne_missing(commonest).sum() < FLAGGED_ROWS:
            usual[column.name] = commonest
    return usual


def _flagged_rows(data: Dataset, usual: dict[str, pl.Series], priority: Floats) -> Ints:
    """For each of these columns, a few rows that hold another value. All are ordered by priority."""
    found = {name: np.empty(0, dtype=np.intp) for name in usual}
    for batch in data.only(usual).batches() if usual else ():
        for name, commonest in usual.items():
            differs = _comparable(batch.frame.get_column(name)).ne_missing(commonest).to_numpy()
            rows = np.concatenate([found[name], batch.indices.start + np.flatnonzero(differs)])
            found[name] = rows[np.argsort(priority[rows], kind="stable")[:FLAGGED_ROWS]]
    rows = np.unique(np.concatenate([np.empty(0, dtype=np.intp), *found.values()]))
    rows = rows[np.isfinite(priority[rows])]
    return np.take(rows, np.argsort(priority[rows], kind="stable"))


def _comparable(column: pl.Series) -> pl.Series:
    return present(column) if column.dtype.is_numeric() or column.dtype.is_nested() else as_levels(column)
