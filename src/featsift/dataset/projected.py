"""The dataset that a step leaves to the next."""

from collections.abc import Sequence

import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import batch_rows
from featsift.reading.table import DerivedTable, Table
from featsift.replay.ops import Project, Select


class ProjectedTable(DerivedTable):
    def __init__(self, source: Table, op: Project) -> None:
        super().__init__(source, dict.fromkeys(op.outputs, pl.Float64()), batch_rows(len(op.centre)))
        self._op, self._projector = op, op.projector()

    def _inputs(self, columns: Sequence[str]) -> Sequence[str]:
        return self._op.inputs

    def _derive(self, columns: Sequence[str], frame: pl.DataFrame) -> Sequence[pl.Series]:
        return self._projector(frame)


def after(data: Dataset, op: Select | Project) -> Dataset:
    if isinstance(op, Select):
        return data.only(op.columns)
    table, categorical = ProjectedTable(data.table, op), data.categorical.intersection(op.passes)
    return data.only(op.produces).changed(table=table, categorical=categorical)
