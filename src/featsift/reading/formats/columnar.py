"""Parquet, Arrow IPC and the files of statistics packages, whose columns already have types."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from featsift.errors import InputError, quoted
from featsift.extras import require_extra
from featsift.findings import Finding
from featsift.reading.convert import convert_blocks
from featsift.reading.extra_rows import without_totals_row
from featsift.reading.file_names import quoted_file
from featsift.reading.formats.arrow_types import ipc_through_arrow, parquet_through_arrow
from featsift.reading.loaded import Loaded, compare_columns
from featsift.reading.locate import first_bytes, format_of
from featsift.reading.options import Format
from featsift.reading.request import ReadRequest, cause, check_width
from featsift.reading.scratch import TypedCopy, scratch_file
from featsift.reading.table import ParquetTable, Table
from featsift.reading.text_table import TextTable, block_rows, blocks_of_rows
from featsift.reading.typed_columns import find_retyping
from featsift.replay.encoding import NUMERIC_TYPES, column_type

STATISTICAL_FORMATS: tuple[Format, ...] = ("stata", "spss", "sas")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_LONG_INTEGERS = {pl.Int128(), pl.UInt128()}
Schema = Mapping[str, pl.DataType]


@contextmanager
def _reading(file: Path, kind: Format) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, json.JSONDecodeError) as error:
        name = {"parquet": "Parquet", "ipc": "Arrow IPC"}.get(kind, kind)
        raise InputError(
            f"{quoted_file(file)} cannot be read as {name}: {cause(error)}. Write it again, or set `input.format`."
        ) from error


@dataclass(frozen=True)
class _File:
    scan: pl.LazyFrame
    schema: Schema
    # Whether the file itself can serve as the table, with no copy.
    is_plain: bool
    # What pandas noted: the columns that are its index, and those that are categories.
    index: set[str]
    categories: set[str]
    texts: set[str]
    findings: Sequence[Finding] = ()


def _footer(file: Path) -> tuple[pl.LazyFrame, dict[str, str]]:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False), pl.read_parquet_metadata(file)


def _open_statistical(file: Path, kind: Format, request: ReadRequest) -> _File:
    require_extra("stata", ["pyreadstat"], quoted_file(file))
    from featsift.reading.formats.statistical import read_statistical  # noqa: PLC0415

    frame, findings = read_statistical(file, kind, request)
    texts = {name for name, dtype in frame.schema.items() if dtype == pl.String}
    return _File(frame.lazy(), dict(frame.schema), False, set(), set(), texts, findings)


def _open(file: Path, kind: Format, scratch: Path) -> _File:
    pandas: Any
    if kind == "parquet":
        scan, metadata = _footer(file)
        converted, pandas = parquet_through_arrow(file, scan, metadata), json.loads(metadata.get("pandas", "{}"))
    else:
        is_stream = not first_bytes(file).startswith(b"ARROW1")
        converted, pandas = ipc_through_arrow(file, is_stream)
        if is_stream and converted is None:
            with file.open("rb") as stream:
                scan = pl.read_ipc_stream(stream).lazy()
        else:
            scan = pl.scan_ipc(file, glob=False, hive_partitioning=False)
    if converted is not None:
        parts: list[Path] = []
        for frame in converted.frames:
            parts.append(scratch / f"{len(parts)}.parquet")
            with scratch_file(parts[-1]) as part:
                frame.write_parquet(part, compression="lz4", statistics=False)
        scan = pl.scan_parquet(parts, glob=False, hive_partitioning=False)
    schema, pandas = dict(scan.collect_schema()), pandas or {}
    check_width(len(schema), file)
    index = {name for name in pandas.get("index_columns", ()) if isinstance(name, str)}
    categories = {one.get("field_name") for one in pandas.get("columns", ()) if one.get("pandas_type") == "categorical"}
    is_plain = kind == "parquet" and converted is None and not _LONG_INTEGERS.intersection(schema.values())
    texts = {name for name, dtype in schema.items() if dtype == pl.String} - (
        converted.decimals if converted else set()
    )
    return _File(scan, schema, is_plain, index, categories, texts)


def open_columnar(root: Path, files: Sequence[Path], kind: Format, request: ReadRequest, scratch: Path) -> Loaded:
    """Files that can serve as the table as they are do so."""
    opened = []
    for number, file in enumerate(files):
        with _reading(file, kind):
            if kind in STATISTICAL_FORMATS:
                opened.append(_open_statistical(file, kind, request))
            else:
                opened.append(_open(file, kind, scratch / f"arrow-{number}"))
    request = request.for_columns(dict.fromkeys(name for one in opened for name in one.schema))
    index = {name for one in opened for name in one.index if not request.asks_for(name)}
    findings = compare_columns(files, [[name for name in one.schema if name not in index] for one in opened], request)
    findings += opened[0].findings
    with _reading(files[0] if len(files) == 1 else Path(request.options.path), kind):
        table = _joined(root, files, opened, request, scratch / "joined.parquet")
        table.schema = {name: dtype for name, dtype in table.schema.items() if name not in index}
        marked = {name for one in opened for name in one.categories}
        categories = {name for name in marked if column_type(table.schema.get(name, pl.String())) in NUMERIC_TYPES}
        texts = {name for one in opened for name in one.texts}
        location = f"{quoted_file(request.options.path)}, row"

        def typed(without_row: int | None) -> Loaded:
            source = table if without_row is None else _copied(table, scratch / "rows", without_row=without_row)
            retyping = find_retyping(source, request, location, categories, texts)
            if retyping.conversions and source.rows:
                source = _copied(source, scratch / f"typed-{source.rows}", retyping.apply)
            return Loaded(source, list(files), retyping.reading, [*retyping.warnings, *findings], retyping.conversions)

        return without_totals_row(typed, request)


def _copied(
    table: Table,
    folder: Path,
    change: Callable[[pl.DataFrame], pl.DataFrame] = pl.DataFrame.clone,
    without_row: int | None = None,
) -> Table:
    copy, size = TypedCopy(folder), 4 * block_rows(len(table.schema))
    spans = [(0, table.rows)] if without_row is None else [(0, without_row), (without_row + 1, table.rows)]
    for number, batch in enumerate(one for span in spans for one in table.batches(list(table.schema), size, *span)):
        copy.store(number, change(batch))
    return copy.table()


def can_stay_in_place(root: Path, files: Sequence[Path], scratch: Path) -> bool:
    """Whether these files can serve as a table with no copy. Only their footers are read."""
    try:
        if any(format_of(file) != "parquet" or parquet_through_arrow(file, *_footer(file)) for file in files):
            return False
        return _need_no_copy(root, files, [_open(file, "parquet", scratch) for file in files])
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError):
        return False  # Reading the whole file will name the fault.


def _need_no_copy(root: Path, files: Sequence[Path], opened: Sequence[_File]) -> bool:
    first, is_partitioned = list(opened[0].schema.items()), any(_partitions(file.relative_to(root)) for file in files)
    return not is_partitioned and all(one.is_plain and [*one.schema.items()] == first for one in opened)


def _joined(root: Path, files: Sequence[Path], opened: Sequence[_File], request: ReadRequest, target: Path) -> Table:
    if _need_no_copy(root, files, opened):
        return ParquetTable(files, request.objects, [one.scan for one in opened])
    partitions = [_partitions(file.relative_to(root)) for file in files]
    keys = _typed_partitions(partitions, request) if any(partitions) else pl.DataFrame()
    merged = _merged_schema(files, [one.schema for one in opened])
    for name, dtype in merged.items():
        has_integers = dtype.is_float() and any(one.schema.get(name, dtype).is_integer() for one in opened)
        if has_integers and not request.ignores(name) and (request.recorded or {}).get(name) != "float":
            merged[name] = _exact_type(name, dtype, files, opened)
        elif dtype in _LONG_INTEGERS:
            # A large table is read back by PyArrow, which lacks these types. The digits get their type afterwards.
            merged[name] = pl.String()
    merged.update({name: dtype for name, dtype in keys.schema.items() if name not in merged})
    parts = [one.scan.select(_aligned(one.schema, merged, keys.slice(index, 1))) for index, one in enumerate(opened)]
    with scratch_file(target) as stream:
        pl.concat(parts).sink_parquet(stream, compression="lz4", statistics=False)
    return ParquetTable([target])


def _exact_type(name: str, common: pl.DataType, files: Sequence[Path], opened: Sequence[_File]) -> pl.DataType:
    """For a column of integers in some files and floats in others, as pandas writes a part that has a gap."""
    rounded = fractional = None
    for file, one in zip(files, opened, strict=True):
        if (dtype := one.schema.get(name, pl.Null())).is_numeric():
            column = pl.nth(list(one.schema).index(name))
            if dtype.is_integer():
                lost = column.cast(pl.Float64).cast(pl.Int128) != column
                rounded = file if one.scan.select(lost.any()).collect().item() else rounded
            else:
                lost = column.is_not_nan() & column.cast(pl.Int64, strict=False).ne_missing(column)
                fractional = file if one.scan.select(lost.any()).collect().item() else fractional
    if rounded and fractional:
        raise InputError(
            f"column {quoted(name)} has integers in {quoted_file(rounded)} that are too long for the floats it has in "
            f"{quoted_file(fractional)}. Write the files with one type, or list the column in `columns.ignore`."
        )
    return pl.Int64() if rounded else common


def _partitions(relative: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in relative.parts[:-1] if "=" in part[1:])
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def _typed_partitions(partitions: Sequence[Mapping[str, str | None]], request: ReadRequest) -> pl.DataFrame:
    """A row for each file. Folder names are text, and get their types as the cells of a CSV file do."""
    names = list(dict.fromkeys(name for partition in partitions for name in partition))
    rows = [(number, [partition.get(name) for name in names]) for number, partition in enumerate(partitions, 1)]
    location = f"{quoted_file(request.options.path)}, partition"
    source = TextTable(location, names, lambda _: blocks_of_rows(names, rows), stores_numbers=True)
    frames: dict[int, pl.DataFrame] = {}
    convert_blocks(
        [source], replace(request, roles=replace(request.roles, categorical=names)), frames.__setitem__
    ).raise_errors()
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
                        f"column {quoted(name)} is {quoted(known)} in {quoted_file(origin[name])}, but "
                        f"{quoted(dtype)} in {quoted_file(file)}. Write the files with one type, or read fewer."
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


def _aligned(schema: Schema, merged: Schema, keys: pl.DataFrame) -> list[pl.Expr]:
    # By position, because Polars reads names such as `*` as patterns.
    indices = {name: index for index, name in enumerate(schema)}
    columns = []
    for name, dtype in merged.items():
        if name in indices:
            column = pl.nth(indices[name])
            column = (column.fill_nan(None) if schema[name].is_float() and dtype.is_integer() else column).cast(dtype)
        else:
            column = pl.repeat(keys.get_column(name).item() if name in keys.schema else None, pl.len()).cast(dtype)
        columns.append(column.alias(name))
    return columns
