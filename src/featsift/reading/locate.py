"""Which files a path stands for, and what kind they are."""

import fnmatch
import glob
import itertools
import os
import re
from pathlib import Path

from featsift.errors import InputError, suggestion
from featsift.reading.file_names import quoted_file
from featsift.reading.options import Format
from featsift.reading.request import cause
from featsift.reading.table_logs import committed_files, refuse_versioned_tables

_SIGNATURES: dict[bytes, Format] = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "ipc",
    b"\xff\xff\xff\xff": "ipc",
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
    b"<stata_dta": "stata",
    b"$FL2": "spss",
    b"$FL3": "spss",
}
_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "parquet": (".parquet", ".pq", ".parq"),
    "ipc": (".arrow", ".arrows", ".ipc", ".feather"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "arff": (".arff",),
    "libsvm": (".svm", ".libsvm", ".svmlight"),
    "stata": (".dta",),
    "spss": (".sav", ".zsav", ".por"),
    "sas": (".sas7bdat", ".xpt"),
}
# What writers leave beside the data: checksums, files still being written, and the lock file of an open workbook.
_LEFTOVER = re.compile(r"^~\$|(\.(crc|tmp|temp|partial|inprogress|crdownload|_COPYING_)|_\$folder\$)$|\.inprogress\.")


def find_files(path: Path) -> tuple[Path, list[Path]]:
    """The folder below which `key=value` names count as partitions, and the files in order."""
    root, files = _find(path)
    refuse_versioned_tables(file for file in files if format_of(file) == "parquet")
    if files != [path] and not (files := committed_files(files)):
        raise InputError(f"{quoted_file(path)} has no file that its writer committed. Run again once it is written.")
    return root, sorted(files, key=_natural_order)


def _natural_order(file: Path) -> tuple[list[list[str | int]], Path]:
    """Part 2 comes before part 10."""
    pieces = (enumerate(re.split("([0-9]+)", part)) for part in file.parts)
    return [[int(piece) if index % 2 else piece for index, piece in part] for part in pieces], file


def _find(path: Path) -> tuple[Path, list[Path]]:
    try:
        if path.is_dir():
            return path, _parquet_files(path)
        if path.is_file():
            return path.parent, [path]
        if path.exists():
            raise InputError(f"{quoted_file(path)} is a pipe or device, and a table is read twice. Save it to a file.")
        root = next(parent for parent in path.absolute().parents if parent.is_dir())
        pattern = path.absolute().relative_to(root)
        matches = [root / name for name in glob.glob(str(pattern), root_dir=root, recursive=True)]  # noqa: PTH207
        # A hidden name counts where the pattern spells out its first character.
        spelled = [part for part in pattern.parts if part.startswith(("_", "."))]
        matches = [match for match in matches if not _is_leftover(match, root, spelled)]
        files = {match for match in matches if match.is_file()}
        if not files:
            files = {file for match in matches if match.is_dir() for file in _parquet_files(match)}
        if files:
            return root, list(files)
        hint = suggestion(pattern.parts[0], [entry.name for entry in itertools.islice(root.iterdir(), 2000)])
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{quoted_file(path)} cannot be read: {cause(error)}. Check the path.") from error
    fault = "matches no file" if any(char in str(pattern) for char in "*?[") else "does not exist"
    raise InputError(f"{quoted_file(path)} {fault}. {hint if hint.startswith('Did') else 'Check the path.'}")


def _is_hidden(name: str) -> bool:
    """Spark and Hive take such a folder for no data, as with `_temporary`. A partition's key may start with `_`."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _is_leftover(match: Path, root: Path, spelled: list[str]) -> bool:
    *folders, name = parts = match.relative_to(root).parts or ("",)
    # Only a job's own files are skipped for their underscore: someone may well have named a table _2024.csv.
    is_table = match.is_file() and bool(match.suffix) and format_of(match) != "parquet"
    hidden = [part for part in (folders if is_table else parts) if _is_hidden(part)]
    unasked = any(not any(fnmatch.fnmatchcase(part, pattern) for pattern in spelled) for part in hidden)
    return unasked or bool(_LEFTOVER.search(name))


def _parquet_files(folder: Path) -> list[Path]:
    files: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        # A link may lead back up the tree, or to a folder that was read already.
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(
            (name for name in folders if not _is_hidden(name)), key=lambda name: (Path(parent, name).is_symlink(), name)
        )
        found = (Path(parent, name) for name in names if not name.startswith((".", "_")) and not _LEFTOVER.search(name))
        files += [file for file in found if file.is_file() and format_of(file) == "parquet"]
    if not files:
        raise InputError(
            f"{quoted_file(folder)} is a folder with no Parquet files. "
            f"Name a file in it, or give a glob such as {quoted_file(folder / '*.csv')}."
        )
    return files


def first_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(10)
    except OSError as error:
        raise InputError(f"{quoted_file(file)} cannot be read: {cause(error)}. Check its permissions.") from error


def format_of(file: Path) -> Format:
    start = first_bytes(file)
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind
    name = file.name.lower().removesuffix(".gz").removesuffix(".bz2").removesuffix(".xz").removesuffix(".zst")
    return next((kind for kind, suffixes in _SUFFIXES.items() if name.endswith(suffixes)), "csv")
