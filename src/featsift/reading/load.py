"""Open a table, whatever form it comes in."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import JsonValue, ValidationError

from featsift.errors import InputError, listed, printable, quoted, suggestion
from featsift.reading.convert import convert
from featsift.reading.formats.arff import open_arff
from featsift.reading.formats.columnar import open_columnar
from featsift.reading.formats.delimited import open_delimited
from featsift.reading.formats.excel import open_workbook
from featsift.reading.formats.frames import load_python
from featsift.reading.formats.json_lines import open_json_lines
from featsift.reading.locate import find_files, first_bytes, format_of
from featsift.reading.options import Format, InputOptions
from featsift.reading.request import Request, check_width
from featsift.reading.source import Source
from featsift.reading.table import ParquetTable, Table
from featsift.replay.encoding import ColumnType
from featsift.schemas.manifest import RunWarning

__all__ = ["Loaded", "load_file", "load_like", "load_python"]

_READERS = {"csv": open_delimited, "excel": open_workbook, "jsonl": open_json_lines, "arff": open_arff}
_CELL_OPTIONS = ("null_values", "decimal", "thousands", "day_first", "types")
_OPTIONS: dict[Format, tuple[str, ...]] = {
    "csv": ("separator", "encoding", "header", "skip_rows", *_CELL_OPTIONS),
    "excel": ("sheet", "header", "skip_rows", *_CELL_OPTIONS),
    "jsonl": ("encoding", *_CELL_OPTIONS),
    "arff": ("encoding", *_CELL_OPTIONS),
    "parquet": ("null_values",),
    "ipc": ("null_values",),
}


@dataclass(frozen=True)
class Loaded:
    table: Table
    files: list[Path]
    reading: dict[str, JsonValue]
    warnings: list[RunWarning]


def load_file(
    options: InputOptions,
    scratch: Path,
    *,
    verbatim: Collection[str] = (),
    categorical: Collection[str] = (),
    unused: Collection[str] = (),
    chronological: Collection[str] = (),
    recorded: Mapping[str, ColumnType] | None = None,
) -> Loaded:
    """Read a file, glob or folder. All but plain Parquet is copied, typed, into `scratch`.

    `verbatim` columns stay as written, `categorical` ones may mix numbers and words, and `unused` ones never cause
    an error. Doubt about the dates in a `chronological` column is an error, not a warning. With `recorded`, only
    those columns matter, and they keep their types.
    """
    request = Request(
        options, frozenset(verbatim), frozenset(categorical), frozenset(unused), frozenset(chronological), recorded
    )
    return _load(request, scratch)


def load_like(
    path: str | Path,
    scratch: Path,
    reading: Mapping[str, JsonValue],
    recorded: Mapping[str, ColumnType],
    overrides: Mapping[str, Any] | None = None,
    *,
    verbatim: Collection[str] = (),
) -> Loaded:
    """Read new data for a manifest. The training file's `reading` settles only what the new file leaves open."""
    known = {key: value for key, value in reading.items() if key in InputOptions.model_fields}
    earlier = _validated({**known, "path": str(path)}, "the manifest's input.reading")
    inherited = {"encoding": earlier.encoding, "null_values": earlier.null_values}
    options = _validated({**inherited, **(overrides or {}), "path": str(path)}, "input")
    return _load(Request(options, verbatim=frozenset(verbatim), recorded=recorded, earlier=earlier), scratch)


def _validated(given: Mapping[str, Any], location: str) -> InputOptions:
    try:
        return InputOptions.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        where = printable(".".join([location, *map(str, fault["loc"])]))
        raise InputError(f"{where}: {fault['msg'].removeprefix('Value error, ')}") from None


def _load(request: Request, scratch: Path) -> Loaded:
    options = request.options
    root, files = find_files(Path(options.path))
    kind = options.format or _shared_format(files, request.earlier)
    for file in files:
        if not first_bytes(file):
            raise InputError(f"{quoted(file)} is empty. Check that it was written in full.")
    guessed: dict[str, JsonValue] = {}
    warnings: list[RunWarning] = []
    if kind in ("parquet", "ipc"):
        table, names = open_columnar(root, files, kind, request, scratch / "table.parquet")
    else:
        sources = [_READERS[kind](file, request) for file in files]
        _check_typed_names(sources, request)
        scratch.mkdir(parents=True, exist_ok=True)
        parts: list[Path] = []

        def store(index: int, frame: pl.DataFrame) -> None:
            parts[index:] = [scratch / f"table-{index}.parquet"]
            # The files last for one run, so speed counts for more than size.
            frame.rechunk().write_parquet(parts[index], compression="uncompressed", statistics=False)

        types = convert(sources, request, store)
        table = ParquetTable(parts)
        names = [[name for name in source.names if name in table.schema] for source in sources]
        for key, value in sources[0].reading.items():
            guessed[key] = value if all(source.reading[key] == value for source in sources) else None
        guessed.update(types.reading)
        warnings += [*(warning for source in sources for warning in source.warnings), *types.warnings]
    check_width(len(table.schema), options.path)
    if not table.rows:
        raise InputError(f"{quoted(options.path)} has no rows of data. Check that it was written in full.")
    warnings += _absent_columns(files, names, request) + _idle_options(kind, request)
    given = options.model_dump(mode="json", include=set(_OPTIONS[kind]))
    reading = {
        "format": kind,
        **{key: value if guessed.get(key) is None else guessed[key] for key, value in given.items()},
    }
    return Loaded(table, files, reading, warnings)


def _shared_format(files: Sequence[Path], earlier: InputOptions | None) -> Format:
    kinds = {format_of(file): file for file in files}
    if len(kinds) > 1:
        raise InputError(f"{listed(kinds.values())} are not of one format. Narrow the glob, or set `input.format`.")
    kind = next(iter(kinds))
    # A text file's name may hide its format. If it starts as the training file's format does, it is of that format.
    if earlier is not None and earlier.format is not None and kind in ("csv", "jsonl", "arff", "excel"):
        starts = {"jsonl": (b"{",), "arff": (b"@", b"%")}.get(earlier.format, ())
        start = first_bytes(files[0]).removeprefix(b"\xef\xbb\xbf").lstrip()
        is_binary = start.startswith((b"PK", b"\xd0\xcf"))
        if start.startswith(starts) or (earlier.format == "csv" and kind == "excel" and not is_binary):
            return earlier.format
    return kind


def _check_typed_names(sources: Sequence[Source], request: Request) -> None:
    names = dict.fromkeys(name for source in sources for name in source.names)
    for name in request.options.types:
        if name not in names:
            raise InputError(
                f"input.types: {quoted(request.options.path)} has no column {quoted(name)}. {suggestion(name, names)}"
            )


def _absent_columns(files: Sequence[Path], names: Sequence[Sequence[str]], request: Request) -> list[RunWarning]:
    every = dict.fromkeys(name for own in names for name in own if not request.ignores(name))
    for file, own in zip(files, map(set, names), strict=True):
        if absent := [name for name in every if name not in own]:
            message = f"{quoted(file)} lacks {listed(absent)}, which other files have. Its rows are missing there."
            return [RunWarning(code="files_differ", message=message)]
    return []


def _idle_options(kind: Format, request: Request) -> list[RunWarning]:
    given = request.options.model_dump(exclude_defaults=True, exclude={"path", "format", *_OPTIONS[kind]})
    if not given or request.earlier is not None:
        return []
    message = f"{quoted(request.options.path)} is {kind}, so {listed(given)} under `input` had no effect."
    return [RunWarning(code="idle_option", message=message)]
