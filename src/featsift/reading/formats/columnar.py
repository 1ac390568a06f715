"""Parquet and Arrow IPC, whose columns already have types."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from featsift.errors import InputError, quoted
from featsift.reading.convert import convert
from featsift.reading.inference.cells import numeric_nulls
from featsift.reading.locate import first_bytes
from featsift.reading.options import Format
from featsift.reading.request import Request, cause, check_width
from featsift.reading.source import Source, blocks_of_rows
from featsift.reading.table import ParquetTable
from featsift.replay.encoding import NUMERIC_TYPES, column_type

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
Schema = Mapping[str, pl.DataType]


@contextmanager
def _reading(file: Path, kind: Format) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        name = "Parquet" if kind == "parquet" else "Arrow IPC"
        raise InputError(
            f"{quoted(file)} cannot be read as {name}: {cause(error)}. Write it again, or set `input.format`."
        ) from error


def _scan(file: Path, kind: Format) -> pl.LazyFrame:
    if kind == "parquet":
        return pl.scan_parquet(file, glob=False, hive_partitioning=False)
    if first_bytes(file).startswith(b"ARROW1"):
        return pl.scan_ipc(file, glob=False, hive_partitioning=False)
    with file.open("rb") as stream:
        return pl.read_ipc_stream(stream).lazy()


def open_columnar(
    root: Path, files: Sequence[Path], kind: Format, request: Request, target: Path
) -> tuple[ParquetTable, list[list[str]]]:
    """The table, and each file's column names. `target` is written only if the files cannot serve as they are."""
    partitions = [_partitions(file.relative_to(root)) for file in files]
    as_they_are = kind == "parquet" and not request.options.null_values and not any(partitions)
    if as_they_are and len(files) == 1:
        with _reading(files[0], kind):
            table = ParquetTable(files)
        return table, [list(table.schema)]
    scans, schemas = [], []
    for file in files:
        with _reading(file, kind):
            scans.append(_scan(file, kind))
            schemas.append(dict(scans[-1].collect_schema()))
        check_width(len(schemas[-1]), file)
    names = [list(schema) for schema in schemas]
    with _reading(files[0] if len(files) == 1 else Path(request.options.path), kind):
        if as_they_are and all(list(schema.items()) == list(schemas[0].items()) for schema in schemas):
            return ParquetTable(files), names
        target.parent.mkdir(parents=True, exist_ok=True)
        keys = _typed_partitions(partitions, request) if any(partitions) else pl.DataFrame()
        merged = _merged_schema(files, schemas)
        merged.update({name: dtype for name, dtype in keys.schema.items() if name not in merged})
        parts = [
            scan.select(_aligned(schema, merged, keys.slice(index, 1), request.options.null_values))
            for index, (scan, schema) in enumerate(zip(scans, schemas, strict=True))
        ]
        pl.concat(parts).sink_parquet(target, compression="lz4", statistics=False)
        return ParquetTable([target]), names


def _partitions(relative: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in relative.parts[:-1] if "=" in part[1:])
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def _typed_partitions(partitions: Sequence[Mapping[str, str | None]], request: Request) -> pl.DataFrame:
    """A row for each file. Folder names are text, and get their types as the cells of a CSV file do."""
    names = list(dict.fromkeys(name for partition in partitions for name in partition))
    rows = [(number, [partition.get(name) for name in names]) for number, partition in enumerate(partitions, 1)]
    location = f"{quoted(request.options.path)}, partition"
    source = Source(location, names, lambda _: blocks_of_rows(names, rows), stores_numbers=True)
    frames: dict[int, pl.DataFrame] = {}
    convert([source], replace(request, categorical=frozenset(names)), frames.__setitem__)
    return pl.concat(frames.values())


def _merged_schema(files: Sequence[Path], schemas: Sequence[Schema]) -> dict[str, pl.DataType]:
    merged: dict[str, pl.DataType] = {}
    origin: dict[str, Path] = {}
    for file, schema in zip(files, schemas, strict=True):
        for name, dtype in schema.items():
            known = merged.get(name, pl.Null())
            if known == pl.Null:
                merged[name], origin[name] = dtype, file
            elif dtype not in (known, pl.Null):
                if (common := _common_type(known, dtype)) is None:
                    raise InputError(
                        f"column {quoted(name)} is {quoted(known)} in {quoted(origin[name])}, but {quoted(dtype)} in "
                        f"{quoted(file)}. Write the files with one type, or read only some of them."
                    )
                merged[name] = common
    return merged


def _common_type(one: pl.DataType, other: pl.DataType) -> pl.DataType | None:
    kinds = {column_type(one), column_type(other)}
    if kinds == {"text"}:
        return pl.String()
    if len(kinds) > 1 and not kinds <= set(NUMERIC_TYPES):
        return None
    try:
        return pl.concat([pl.DataFrame(schema={"x": each}) for each in (one, other)], how="vertical_relaxed")["x"].dtype
    except pl.exceptions.PolarsError:
        return None


def _aligned(schema: Schema, merged: Schema, keys: pl.DataFrame, null_values: Sequence[str]) -> list[pl.Expr]:
    # By position, because Polars reads names such as `*` as patterns.
    indices = {name: index for index, name in enumerate(schema)}
    numbers = numeric_nulls(null_values)
    columns = []
    for name, dtype in merged.items():
        if name in indices:
            column = pl.nth(indices[name]).cast(dtype)
        else:
            column = pl.repeat(keys.get_column(name).item() if name in keys.schema else None, pl.len()).cast(dtype)
        if numbers and dtype.is_numeric():
            # A code such as -999.9 rounds differently in 32 bits, so it is compared at the column's own precision.
            exact = pl.Float32 if dtype == pl.Float32 else pl.Float64
            column = pl.when(~column.cast(exact).is_in(pl.Series(numbers, dtype=exact).implode())).then(column)
        elif null_values and column_type(dtype) == "text":
            column = pl.when(~column.cast(pl.String).is_in(null_values)).then(column)
        columns.append(column.alias(name))
    return columns
