"""The dataset that a step leaves to the next."""

from collections.abc import Iterator, Sequence

import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import batch_rows
from featsift.reading.table import Table
from featsift.replay.ops import Project, Select


class ProjectedTable(Table):
    """Another table's components, made batch by batch as they are read."""

    def __init__(self, source: Table, op: Project) -> None:
        self._source, self._op, self._projector = source, op, op.projector()
        self.rows = source.rows
        self.schema = {name: source.schema[name] for name in op.passes} | dict.fromkeys(op.outputs, pl.Float64())

    def row_groups(self) -> Sequence[int]:
        return self._source.row_groups()

    def batches(
        self, columns: Sequence[str], size: int, start: int = 0, stop: int | None = None
    ) -> Iterator[pl.DataFrame]:
        op = self._op
        for frame in self._source.batches([*op.passes, *op.inputs], min(size, batch_rows(len(op.centre))), start, stop):
            yield pl.DataFrame([*map(frame.get_column, op.passes), *self._projector(frame)])[list(columns)]


def after(data: Dataset, op: Select | Project) -> Dataset:
    if isinstance(op, Select):
        return data.only(op.columns)
    table, categorical = ProjectedTable(data.table, op), data.categorical.intersection(op.passes)
    return data.only(op.produces).changed(table=table, categorical=categorical)
