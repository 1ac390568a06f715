"""Which files a path stands for, and what kind they are."""

import glob
import itertools
import os
from pathlib import Path

from featsift.errors import InputError, quoted, suggestion
from featsift.reading.options import Format
from featsift.reading.request import cause

_SIGNATURES: dict[bytes, Format] = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "ipc",
    b"\xff\xff\xff\xff": "ipc",
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
}
_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "parquet": (".parquet", ".pq", ".parq"),
    "ipc": (".arrow", ".arrows", ".ipc", ".feather"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "arff": (".arff",),
}


def find_files(path: Path) -> tuple[Path, list[Path]]:
    """The folder below which `key=value` names count as partitions, and the files, sorted."""
    try:
        if path.is_dir():
            return path, _parquet_files(path)
        if path.is_file():
            return path.parent, [path]
        if path.exists():
            raise InputError(f"{quoted(path)} is a pipe or a device, and a table is read twice. Save it to a file.")
        root = next(parent for parent in path.absolute().parents if parent.is_dir())
        pattern = path.absolute().relative_to(root)
        matches = [root / name for name in glob.glob(str(pattern), root_dir=root, recursive=True)]  # noqa: PTH207
        files = {match for match in matches if match.is_file() and not _is_marker(match)}
        if not files:
            files = {file for match in matches if match.is_dir() for file in _parquet_files(match)}
        if files:
            return root, sorted(files)
        hint = suggestion(pattern.parts[0], [entry.name for entry in itertools.islice(root.iterdir(), 2000)])
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{quoted(path)} cannot be read: {cause(error)}. Check the path.") from error
    fault = "matches no file" if any(char in str(pattern) for char in "*?[") else "does not exist"
    raise InputError(f"{quoted(path)} {fault}. {hint if hint.startswith('Did') else 'Check the path.'}")


def _is_marker(file: Path) -> bool:
    """Spark and Hadoop leave files such as _SUCCESS beside the data."""
    return file.name.startswith("_") and not file.suffix


def _parquet_files(folder: Path) -> list[Path]:
    if (folder / "_delta_log").is_dir():
        raise InputError(
            f"{quoted(folder)} is a Delta table, whose files also hold deleted rows. Export it as plain Parquet."
        )
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if "=" in name or not name.startswith((".", "_"))]
        found = (Path(parent, name) for name in names if not name.startswith((".", "_")))
        files += [file for file in found if file.is_file() and format_of(file) == "parquet"]
    if not files:
        raise InputError(
            f"{quoted(folder)} is a folder with no Parquet files. "
            f"Name a file in it, or give a glob such as {quoted(folder / '*.csv')}."
        )
    return sorted(files)


def first_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(10)
    except OSError as error:
        raise InputError(f"{quoted(file)} cannot be read: {cause(error)}. Check its permissions.") from error


def format_of(file: Path) -> Format:
    start = first_bytes(file)
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind
    name = file.name.lower().removesuffix(".gz").removesuffix(".bz2").removesuffix(".xz")
    return next((kind for kind, suffixes in _SUFFIXES.items() if name.endswith(suffixes)), "csv")
