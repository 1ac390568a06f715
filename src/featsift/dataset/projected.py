"""The dataset that a step leaves to the next, and the tables that compute its columns batch by batch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import batch_rows
from featsift.reading.table import DerivedTable, Table
from featsift.replay.chain import origins
from featsift.replay.conversion.record import Conversion
from featsift.replay.conversion.values import convert
from featsift.replay.ops import Derive, Op, Project, Select


class ProjectedTable(DerivedTable):
    def __init__(self, source: Table, op: Project) -> None:
        super().__init__(source, dict.fromkeys(op.outputs, pl.Float64()), batch_rows(len(op.centre)))
        self._op, self._projector = op, op.projector()

    def _inputs(self, columns: Sequence[str]) -> Sequence[str]:
        return self._op.inputs

    def _derive(self, columns: Sequence[str], frame: pl.DataFrame) -> Sequence[pl.Series]:
        return self._projector(frame)


class DatePartsTable(DerivedTable):
    def __init__(self, source: Table, op: Derive) -> None:
        super().__init__(source, op.dtypes)
        self._op = op

    def _inputs(self, columns: Sequence[str]) -> Sequence[str]:
        return self._op.only(set(columns)).inputs

    def _derive(self, columns: Sequence[str], frame: pl.DataFrame) -> Sequence[pl.Series]:
        return self._op.only(set(columns)).compute(frame)


class TableWithoutCodes(DerivedTable):
    """The table with null for the numbers that mean missing in each of these columns."""

    def __init__(self, source: Table, codes: Mapping[str, Sequence[float]]) -> None:
        super().__init__(source, {name: source.schema[name] for name in codes})
        self._conversions = {name: Conversion(to="float", stored="typed", codes=tuple(codes[name])) for name in codes}

    def _inputs(self, columns: Sequence[str]) -> Sequence[str]:
        return columns

    def _derive(self, columns: Sequence[str], frame: pl.DataFrame) -> Sequence[pl.Series]:
        return [convert(frame.get_column(name), self._conversions[name]).alias(name) for name in columns]


def after(data: Dataset, op: Op) -> Dataset:
    if isinstance(op, Select):
        return data.only(op.columns)
    if isinstance(op, Derive):
        return _with_date_parts(data, op)
    table, categorical = ProjectedTable(data.table, op), data.categorical.intersection(op.passes)
    return data.only(op.produces).changed(table=table, categorical=categorical)


def _with_date_parts(data: Dataset, op: Derive) -> Dataset:
    """A part belongs to its date's set, and is known if its dates are. The statistics of other columns still hold."""
    parts = origins([op])
    return replace(
        data.only(op.produces),
        table=DatePartsTable(data.table, op),
        dates=(),
        origins={**data.origins, **parts},
        sets={**data.sets, **{name: data.sets[date] for name in parts for date in parts[name] if date in data.sets}},
        known=data.known.union(name for name, dates in parts.items() if data.known.issuperset(dates)),
    )
