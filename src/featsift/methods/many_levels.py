"""Linear models and filters see only a column's commonest levels. Here the rest get their say, as one number."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from featsift.arrays import Floats
from featsift.dataset.blocks import whole_columns
from featsift.dataset.dataset import Dataset
from featsift.dataset.levels import ENCODED_LEVELS
from featsift.dataset.measures.significance import tested_association
from featsift.errors import listed
from featsift.findings import Finding
from featsift.models.target_statistics import TargetStatistics, label_codes
from featsift.reading.table import Table

# A column is left as it is where its commonest levels cover all but this share of the rows.
UNSEEN_SHARE = 0.05
# So is one that is not plainly related to the target. Its p-value must stay honest, and that of a number which was
# made from the target is somewhat too small.
PLAINLY_RELATED = 1e-6


def with_level_statistics(data: Dataset) -> tuple[Dataset, list[Finding]]:
    """Each column whose many levels bear on the target becomes its levels' mean target, worked out on other rows."""
    counts = data.level_counts(data.columns).columns
    wide = data.only(
        name
        for name, levels in data.layout.levels.items()
        if sum(counts[name][level] for level in levels) < (1 - UNSEEN_SHARE) * len(data.rows)
    )
    if not wide.columns:
        return data, []
    numbers = {column.name: _statistic(data, column) for column in whole_columns(wide)}
    p_values = tested_association(_with_numbers(wide, numbers)).p_value
    related = {name: numbers[name] for name, p in zip(wide.columns, p_values, strict=True) if p < PLAINLY_RELATED}
    if not related:
        return data, []
    message = (
        f"this step gives at most {ENCODED_LEVELS} levels of a column an indicator, so it judged {listed(related)} by "
        "each level's mean target on other rows."
    )
    return _with_numbers(data, related), [
        Finding(code="many_levels", kind="handled", columns=list(related), message=message)
    ]


def _statistic(data: Dataset, column: pl.Series) -> Floats:
    """For each row of the table. Of several classes or targets, it follows the mixture in which levels differ most."""
    statistics = TargetStatistics.of(label_codes(column), data.rows, data.seed).training
    direction = np.linalg.eigh(statistics.T @ statistics)[1][:, -1]
    values = np.full(data.table.rows, np.nan)
    values[data.rows.index] = statistics @ (direction * np.sign(direction[np.abs(direction).argmax()]))
    return values


def _with_numbers(data: Dataset, numbers: Mapping[str, Floats]) -> Dataset:
    return data.changed(table=_WithNumbers(data.table, numbers), categorical=data.categorical.difference(numbers))


class _WithNumbers(Table):
    """A table with some of its columns replaced."""

    def __init__(self, source: Table, numbers: Mapping[str, Floats]) -> None:
        self._source, self._numbers = source, numbers
        self.rows, self.schema = source.rows, source.schema | dict.fromkeys(numbers, pl.Float64())

    def row_groups(self) -> Sequence[int]:
        return self._source.row_groups()

    def batches(
        self, columns: Sequence[str], size: int, start: int = 0, stop: int | None = None
    ) -> Iterator[pl.DataFrame]:
        replaced = [name for name in columns if name in self._numbers]
        for frame in self._source.batches(columns, size, start, stop):
            own = {name: pl.Series(name, self._numbers[name][start : start + frame.height]) for name in replaced}
            yield pl.DataFrame(frame.to_dict() | own)
            start += frame.height
