"""Open a table, whatever form it comes in."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import JsonValue, ValidationError

from featsift.errors import InputError, listed, printable, quoted, suggestion
from featsift.findings import Finding
from featsift.reading.convert import convert_blocks
from featsift.reading.extra_rows import without_totals_row
from featsift.reading.file_names import quoted_file
from featsift.reading.formats.arff import open_arff
from featsift.reading.formats.columnar import STATISTICAL_FORMATS, open_columnar
from featsift.reading.formats.delimited import open_delimited
from featsift.reading.formats.excel import open_workbook
from featsift.reading.formats.frames import load_python
from featsift.reading.formats.json_records import open_json
from featsift.reading.formats.libsvm import open_libsvm
from featsift.reading.inference.column_types import ColumnTypes
from featsift.reading.loaded import Loaded, compare_columns
from featsift.reading.locate import find_files, first_bytes, format_of
from featsift.reading.options import SOURCE_OPTIONS, Format, InputOptions
from featsift.reading.request import NO_ROLES, ColumnRoles, ReadRequest, check_width
from featsift.reading.scratch import TypedCopy
from featsift.reading.table import FrameTable
from featsift.reading.text_table import TextTable
from featsift.reading.transpose import transposed
from featsift.reading.typed_columns import find_retyping
from featsift.remote import S3Object
from featsift.replay.encoding import ColumnType

__all__ = ["Loaded", "infer_frame", "input_options", "load_file", "load_like", "load_python"]

_READERS = {"csv": open_delimited, "excel": open_workbook, "json": open_json, "jsonl": open_json, "arff": open_arff}
_CELL_OPTIONS = ("null_values", "decimal", "thousands", "day_first", "types", "units")
_LAYOUT_OPTIONS = ("header", "skip_rows", "skip_rows_after_header", "transpose")
_OPTIONS: dict[Format, tuple[str, ...]] = {
    "csv": ("separator", "encoding", *_LAYOUT_OPTIONS, *_CELL_OPTIONS),
    "excel": ("sheet", *_LAYOUT_OPTIONS, *_CELL_OPTIONS),
    **dict.fromkeys(("json", "jsonl", "arff", *STATISTICAL_FORMATS), ("encoding", *_CELL_OPTIONS)),
    "libsvm": ("encoding",),
    "parquet": _CELL_OPTIONS,
    "ipc": _CELL_OPTIONS,
}
_IN_MEMORY = "the table"


def load_file(
    options: InputOptions, scratch: Path, roles: ColumnRoles = NO_ROLES, objects: Mapping[Path, S3Object] | None = None
) -> Loaded:
    """Read a file, glob or folder. All but plain Parquet is copied, typed, into `scratch`."""
    return _load(ReadRequest(options, roles, objects=objects or {}), scratch)


def infer_frame(frame: pl.DataFrame, roles: ColumnRoles = NO_ROLES, totals_row: bool | None = False) -> Loaded:
    """A table in memory with the types that it would have as a CSV file. `totals_row` is the `input` option."""
    options = InputOptions(path=_IN_MEMORY, totals_row=totals_row)
    request = ReadRequest(options, roles, has_options=False).for_columns(frame.columns)
    texts = {name for name, dtype in frame.schema.items() if dtype == pl.String}

    def typed(without_row: int | None) -> Loaded:
        rows = frame if without_row is None else pl.concat([frame[:without_row], frame[without_row + 1 :]])
        retyping = find_retyping(FrameTable(rows), request, f"{_IN_MEMORY}, row", stored_texts=texts)
        return Loaded(FrameTable(retyping.apply(rows)), [], retyping.reading, retyping.warnings, retyping.conversions)

    return without_totals_row(typed, request)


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
    return _load(replace(request, roles=ColumnRoles(frozenset(verbatim)), objects=objects or {}), scratch)


def _request_like(
    path: str, reading: Mapping[str, JsonValue], recorded: Mapping[str, ColumnType], overrides: Mapping[str, Any]
) -> ReadRequest:
    known = {key: value for key, value in reading.items() if key in InputOptions.model_fields.keys() - SOURCE_OPTIONS}
    earlier = _validated({**known, "path": path}, "the manifest's input.reading")
    inherited = {"encoding": earlier.encoding, "null_values": earlier.null_values, "units": earlier.units}
    given = {key: value for key, value in overrides.items() if key not in SOURCE_OPTIONS}
    return ReadRequest(_validated({**inherited, **given, "path": path}, "input"), recorded=recorded, earlier=earlier)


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


def _load(request: ReadRequest, scratch: Path) -> Loaded:
    options = request.options
    root, files = find_files(Path(options.path))
    kind = options.format or _shared_format(files, request.earlier)
    for file in files:
        if (start := first_bytes(file)) == b"SQLite for":
            raise InputError(
                f"{quoted_file(file)} is an SQLite database. Give it as sqlite:///FILE, with `input.query`."
            )
        if not start:
            raise InputError(f"{quoted_file(file)} is empty. Check that it was written in full.")
    if options.transpose and "transpose" not in _OPTIONS[kind]:
        raise InputError(f"input.transpose is for CSV files and workbooks, but {quoted_file(options.path)} is {kind}.")
    if kind in _READERS:
        loaded = _load_text(files, kind, request, scratch)
    elif kind == "libsvm":
        loaded = Loaded(open_libsvm(files, request), files, {}, [])
    else:
        loaded = open_columnar(root, files, kind, request, scratch)
        _check_given_names(loaded.table.schema, options)
    check_width(len(loaded.table.schema), options.path)
    if not loaded.table.rows:
        raise InputError(f"{quoted_file(options.path)} has no rows of data. Check that it was written in full.")
    given = options.model_dump(mode="json", include=set(_OPTIONS[kind]))
    guessed = {key: value for key, value in loaded.reading.items() if value is not None}
    warnings = [*loaded.warnings, *_idle_options(kind, request)]
    return replace(loaded, reading={"format": kind, **given, **guessed}, warnings=warnings)


def _load_text(files: list[Path], kind: Format, request: ReadRequest, scratch: Path) -> Loaded:
    """The formats whose cells get their types from what they look like."""
    tables = [_open(file, kind, request) for file in files]
    names = dict.fromkeys(name for table in tables for name in table.names)
    _check_given_names(names, request.options)
    request = request.for_columns(names)
    findings = compare_columns(
        files, [[one for one in table.names if one not in table.unnamed] for table in tables], request
    )
    findings += [finding for table in tables for finding in table.warnings]
    shared = {
        key: value for key, value in tables[0].reading.items() if all(one.reading.get(key) == value for one in tables)
    }
    attempts: list[ColumnTypes] = []

    def typed(without_row: int | None) -> Loaded:
        copy = TypedCopy(scratch / f"typed-{len(attempts)}")
        attempts.append(types := convert_blocks(tables, request, copy.store, without_row))
        reading, warnings = shared | types.reading, [*findings, *types.warnings]
        return Loaded(copy.table(), files, reading, warnings, types.conversions, tables[0].weight)

    loaded = without_totals_row(typed, request)
    # Only now, since the word `Total` among numbers is no fault.
    attempts[-1].raise_errors()
    return loaded


def _shared_format(files: Sequence[Path], earlier: InputOptions | None) -> Format:
    kinds = {format_of(file): file for file in files}
    if len(kinds) > 1:
        examples = " and ".join(map(quoted_file, kinds.values()))
        raise InputError(f"{examples} are not of one format. Narrow the glob, or set `input.format`.")
    kind = next(iter(kinds))
    # A text file's name may hide its format. If it starts as the training file's format does, it is of that format.
    if earlier is not None and earlier.format is not None and kind in ("csv", "jsonl", "arff", "excel"):
        starts = {"json": (b"{", b"["), "jsonl": (b"{", b"[{"), "arff": (b"@", b"%")}.get(earlier.format, ())
        start = first_bytes(files[0]).removeprefix(b"\xef\xbb\xbf").lstrip()
        is_binary = start.startswith((b"PK", b"\xd0\xcf"))
        # LIBSVM files often have no suffix, or one such as .txt or .test.
        if earlier.format == "libsvm" and kind == "csv" and not {".csv", ".tsv"} & set(files[0].suffixes):
            return "libsvm"
        if start.startswith(starts) or (earlier.format == "csv" and kind == "excel" and not is_binary):
            return earlier.format
    return kind


def _open(file: Path, kind: Format, request: ReadRequest) -> TextTable:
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
                f"input.types: {quoted_file(options.path)} has no column {quoted(name)}. {suggestion(name, names)}"
            )


def _idle_options(kind: Format, request: ReadRequest) -> list[Finding]:
    given = request.options.model_dump(
        exclude_defaults=True, exclude={*SOURCE_OPTIONS, "format", "totals_row", *_OPTIONS[kind]}
    )
    if not given or request.earlier is not None:
        return []
    message = f"{quoted_file(request.options.path)} is {kind}, so {listed(given)} under `input` had no effect."
    return [Finding(code="idle_option", kind="information", message=message)]
