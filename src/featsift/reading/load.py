"""Open a table, whatever form it comes in."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import JsonValue, ValidationError

from featsift.errors import InputError, listed, printable, quoted, suggestion
from featsift.findings import Finding
from featsift.reading.convert import convert
from featsift.reading.formats.arff import open_arff
from featsift.reading.formats.columnar import open_columnar
from featsift.reading.formats.delimited import open_delimited
from featsift.reading.formats.excel import open_workbook
from featsift.reading.formats.frames import load_python
from featsift.reading.formats.json_lines import open_json_lines
from featsift.reading.formats.libsvm import open_libsvm
from featsift.reading.locate import find_files, first_bytes, format_of
from featsift.reading.options import SOURCE_OPTIONS, Format, InputOptions
from featsift.reading.request import Request, check_width
from featsift.reading.scratch import TypedCopy
from featsift.reading.source import Source
from featsift.reading.table import FrameTable, Table
from featsift.reading.transpose import transposed
from featsift.reading.typed_columns import find_retyping
from featsift.remote import S3Object
from featsift.replay.encoding import ColumnType

__all__ = ["Loaded", "frame_like", "infer_frame", "input_options", "load_file", "load_like", "load_python"]

_READERS = {"csv": open_delimited, "excel": open_workbook, "jsonl": open_json_lines, "arff": open_arff}
_CELL_OPTIONS = ("null_values", "decimal", "thousands", "day_first", "types", "units")
_LAYOUT_OPTIONS = ("header", "skip_rows", "skip_rows_after_header", "transpose")
_OPTIONS: dict[Format, tuple[str, ...]] = {
    "csv": ("separator", "encoding", *_LAYOUT_OPTIONS, *_CELL_OPTIONS),
    "excel": ("sheet", *_LAYOUT_OPTIONS, *_CELL_OPTIONS),
    "jsonl": ("encoding", *_CELL_OPTIONS),
    "arff": ("encoding", *_CELL_OPTIONS),
    "libsvm": ("encoding",),
    "parquet": _CELL_OPTIONS,
    "ipc": _CELL_OPTIONS,
}
_IN_MEMORY = "the table"


@dataclass(frozen=True)
class Loaded:
    table: Table
    files: list[Path]
    reading: dict[str, JsonValue]
    warnings: list[Finding]


def load_file(
    options: InputOptions,
    scratch: Path,
    *,
    verbatim: Collection[str] = (),
    categorical: Collection[str] = (),
    unused: Collection[str] = (),
    chronological: Collection[str] = (),
    named: Collection[str] = (),
    recorded: Mapping[str, ColumnType] | None = None,
    objects: Mapping[Path, S3Object] | None = None,
) -> Loaded:
    """Read a file, glob or folder. All but plain Parquet is copied, typed, into `scratch`.

    `verbatim` columns stay as written, `categorical` ones may mix numbers and words, and `unused` ones never cause
    an error. Doubt about the dates in a `chronological` column is an error, not a warning. A pandas index is left out
    unless it is in one of these or in `named`. With `recorded`, only those columns matter, and they keep their types.
    """
    roles = frozenset(verbatim), frozenset(categorical), frozenset(unused), frozenset(chronological)
    return _load(Request(options, *roles, recorded, named=frozenset(named), objects=objects or {}), scratch)


def infer_frame(
    frame: pl.DataFrame,
    *,
    verbatim: Collection[str] = (),
    categorical: Collection[str] = (),
    unused: Collection[str] = (),
    chronological: Collection[str] = (),
) -> tuple[pl.DataFrame, dict[str, JsonValue], list[Finding]]:
    """A table in memory with the types that it would have as a CSV file, its `input.reading`, and any warnings.

    The roles are those of `load_file`. Text that would stop the run in a CSV file stays text here, with a warning.
    """
    roles = frozenset(verbatim), frozenset(categorical), frozenset(unused), frozenset(chronological)
    request = Request(InputOptions(path=_IN_MEMORY), *roles)
    texts = {name for name, dtype in frame.schema.items() if dtype == pl.String}
    retyping = find_retyping(FrameTable(frame), request, f"{_IN_MEMORY}, row", stored_texts=texts)
    return retyping.apply(frame), retyping.reading, [_without_input_options(one) for one in retyping.warnings]


def _without_input_options(warning: Finding) -> Finding:
    """A table in memory has no `input` options, so a fix by one of them becomes the advice to convert the column."""
    if not any(key.startswith("input.") for key in warning.fix or ()):
        return warning
    message = warning.message.removesuffix("run with:") + "convert the column before you pass the table."
    return warning.model_copy(update={"message": message, "fix": None})


def frame_like(
    frame: pl.DataFrame, reading: Mapping[str, JsonValue], recorded: Mapping[str, ColumnType]
) -> pl.DataFrame:
    """New data in memory, with each column converted as the manifest's training data was."""
    request = _request_like(_IN_MEMORY, reading, recorded, {})
    return find_retyping(FrameTable(frame), request, f"{_IN_MEMORY}, row").apply(frame)


def load_like(
    path: str | Path,
    scratch: Path,
    reading: Mapping[str, JsonValue],
    recorded: Mapping[str, ColumnType],
    overrides: Mapping[str, Any] | None = None,
    *,
    verbatim: Collection[str] = (),
    objects: Mapping[Path, S3Object] | None = None,
) -> Loaded:
    """Read new data for a manifest. The training file's `reading` settles only what the new file leaves open."""
    request = _request_like(str(path), reading, recorded, overrides or {})
    return _load(replace(request, verbatim=frozenset(verbatim), objects=objects or {}), scratch)


def _request_like(
    path: str, reading: Mapping[str, JsonValue], recorded: Mapping[str, ColumnType], overrides: Mapping[str, Any]
) -> Request:
    known = {key: value for key, value in reading.items() if key in InputOptions.model_fields.keys() - SOURCE_OPTIONS}
    earlier = _validated({**known, "path": path}, "the manifest's input.reading")
    inherited = {"encoding": earlier.encoding, "null_values": earlier.null_values, "units": earlier.units}
    given = {key: value for key, value in overrides.items() if key not in SOURCE_OPTIONS}
    return Request(_validated({**inherited, **given, "path": path}, "input"), recorded=recorded, earlier=earlier)


def input_options(given: Mapping[str, Any]) -> InputOptions:
    """The `input` of new data, which comes with no spec to check it."""
    return _validated(given, "input")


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
        if first_bytes(file) == b"SQLite for":
            raise InputError(f"{quoted(file)} is an SQLite database. Give it as sqlite:///FILE, with `input.query`.")
        if not first_bytes(file):
            raise InputError(f"{quoted(file)} is empty. Check that it was written in full.")
    guessed: dict[str, JsonValue] = {}
    if options.transpose and "transpose" not in _OPTIONS[kind]:
        raise InputError(f"input.transpose is for CSV files and workbooks, but {quoted(options.path)} is {kind}.")
    if kind in ("parquet", "ipc"):
        table, names, retyping = open_columnar(root, files, kind, request, scratch)
        _check_given_names(table.schema, options)
        guessed, warnings = retyping.reading, retyping.warnings
    elif kind == "libsvm":
        table, warnings = open_libsvm(files, request), []
        names = [list(table.schema)] * len(files)
    else:
        sources = [_open(file, kind, request) for file in files]
        _check_given_names(dict.fromkeys(name for source in sources for name in source.names), options)
        copy = TypedCopy(scratch)
        types = convert(sources, request, copy.store)
        table = copy.table()
        names = [[name for name in source.names if name in table.schema] for source in sources]
        for key, value in sources[0].reading.items():
            guessed[key] = value if all(source.reading.get(key) == value for source in sources) else None
        guessed.update(types.reading)
        warnings = [*(warning for source in sources for warning in source.warnings), *types.warnings]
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
        # LIBSVM files often have no suffix, or one such as .txt or .test.
        if earlier.format == "libsvm" and kind == "csv" and not {".csv", ".tsv"} & set(files[0].suffixes):
            return "libsvm"
        if start.startswith(starts) or (earlier.format == "csv" and kind == "excel" and not is_binary):
            return earlier.format
    return kind


def _open(file: Path, kind: Format, request: Request) -> Source:
    options, earlier = request.options, request.earlier
    if options.transpose:
        return transposed(_READERS[kind](file, request), request)
    if earlier is None or not earlier.transpose or options.transpose is False or "transpose" not in _OPTIONS[kind]:
        return _READERS[kind](file, request)
    # The training file was transposed. New data is too, unless its header has some of the manifest's columns.
    with contextlib.suppress(InputError):
        source = _READERS[kind](file, request)
        # The corner cell is a name either way.
        if set(source.names[1:]).intersection(request.recorded or ()) or len(source.names) == 1:
            return source
    return _open(file, kind, replace(request, options=options.model_copy(update={"transpose": True})))


def _check_given_names(names: Collection[str], options: InputOptions) -> None:
    for name in options.types:
        if name not in names:
            raise InputError(
                f"input.types: {quoted(options.path)} has no column {quoted(name)}. {suggestion(name, names)}"
            )


def _absent_columns(files: Sequence[Path], names: Sequence[Sequence[str]], request: Request) -> list[Finding]:
    every = dict.fromkeys(name for own in names for name in own if not request.ignores(name))
    for file, own in zip(files, map(set, names), strict=True):
        if absent := [name for name in every if name not in own]:
            message = f"{quoted(file)} lacks {listed(absent)}, which other files have. Its rows are missing there."
            return [Finding(code="files_differ", message=message)]
    return []


def _idle_options(kind: Format, request: Request) -> list[Finding]:
    given = request.options.model_dump(exclude_defaults=True, exclude={*SOURCE_OPTIONS, "format", *_OPTIONS[kind]})
    if not given or request.earlier is not None:
        return []
    message = f"{quoted(request.options.path)} is {kind}, so {listed(given)} under `input` had no effect."
    return [Finding(code="idle_option", message=message)]
