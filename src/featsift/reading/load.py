"""Open a table, whatever form it comes in."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pydantic import JsonValue

from featsift.encoding import ColumnType
from featsift.reading.options import InputOptions
from featsift.schemas.manifest import Notice
from featsift.table import FrameTable, ParquetTable, Table


@dataclass(frozen=True)
class Loaded:
    table: Table
    files: list[Path]
    reading: dict[str, JsonValue]
    warnings: list[Notice]


def load_file(
    options: InputOptions,
    scratch: Path,
    *,
    verbatim: Collection[str] = (),
    categorical: Collection[str] = (),
    unused: Collection[str] = (),
    recorded: Mapping[str, ColumnType] | None = None,
) -> Loaded:
    path = Path(options.path)
    table = (
        ParquetTable([path]) if path.suffix == ".parquet" else FrameTable(pl.read_csv(path, infer_schema_length=None))
    )
    return Loaded(table, [path], {}, [])


def load_python(data: object) -> pl.DataFrame:
    assert isinstance(data, pl.DataFrame)
    return data
