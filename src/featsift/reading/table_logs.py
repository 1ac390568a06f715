"""The logs and markers by which a writer says which of a folder's files are the table."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from featsift.errors import InputError
from featsift.reading.file_names import quoted_file

DELTA_LOG, HUDI_LOG, ICEBERG_LOG, STREAM_LOG = "_delta_log", ".hoodie", "metadata", "_spark_metadata"
ICEBERG_FILE = ".metadata.json"
STARTED, COMMITTED = "_started_", "_committed_"


def refuse_versioned_tables(files: Iterable[Path]) -> None:
    for folder in _folders_above(files):
        if name := _versioned_format(folder):
            advice = "Give that folder itself as the input" if name == "Delta" else "Export it as plain Parquet"
            raise InputError(
                f"{quoted_file(folder)} is a table in the {name} format, whose files also hold deleted and outdated "
                f"rows. {advice}."
            )


def committed_files(files: Sequence[Path]) -> list[Path]:
    """Without the files that a Spark job wrote but never committed, and those that a later job replaced."""
    logs = {folder: _streamed_paths(folder) for folder in _folders_above(files) if (folder / STREAM_LOG).is_dir()}
    markers = cache(_Markers)

    def is_committed(file: Path) -> bool:
        for path in (file.absolute(), file.resolve()) if logs else ():
            if folder := next((parent for parent in path.parents if parent in logs), None):
                return path.relative_to(folder).as_posix() in logs[folder]
        return markers(file.parent).is_committed(file)

    return list(filter(is_committed, files))


def _folders_above(files: Iterable[Path]) -> list[Path]:
    parents = {parent for file in files for parent in (file.absolute().parent, file.resolve().parent)}
    return sorted({folder for parent in parents for folder in (parent, *parent.parents)})


def _versioned_format(folder: Path) -> str | None:
    if (folder / DELTA_LOG).is_dir():
        return "Delta"
    if (folder / HUDI_LOG).is_dir():
        return "Hudi"
    return "Iceberg" if any((folder / ICEBERG_LOG).glob(f"*{ICEBERG_FILE}*")) else None


def _streamed_paths(folder: Path) -> set[str]:
    """Every ending of every path in the log of Spark's Structured Streaming, since the folder may have moved."""
    batches = [file for file in (folder / STREAM_LOG).iterdir() if re.fullmatch(r"[0-9]+(\.compact)?", file.name)]
    paths: set[str] = set()
    for batch in sorted(batches, key=lambda file: int(file.stem)):
        if batch.suffix:
            paths.clear()  # A compacted batch repeats all earlier files that still count.
        with _parsing(batch):
            _version, *lines = batch.read_text(encoding="utf-8").splitlines()
            for entry in map(json.loads, filter(None, lines)):
                (paths.discard if entry.get("action") == "delete" else paths.add)(unquote(entry["path"]))
    return {"/".join(parts[start:]) for parts in (path.split("/") for path in paths) for start in range(len(parts))}


class _Markers:
    """Databricks writes `_started_ID` in a folder, then files with `-tid-ID-` in their names, then `_committed_ID`."""

    def __init__(self, folder: Path) -> None:
        self._added: set[str] = set()
        self._removed: set[str] = set()
        commits = sorted(folder.glob(f"{COMMITTED}*[0-9]"))
        for marker in commits:
            with _parsing(marker):
                commit = json.loads(marker.read_bytes())
                self._added.update(commit["added"])
                self._removed.update(commit.get("removed", ()))
        started = {marker.name.removeprefix(STARTED) for marker in folder.glob(f"{STARTED}*[0-9]")}
        self._jobs = started | {marker.name.removeprefix(COMMITTED) for marker in commits}

    def is_committed(self, file: Path) -> bool:
        if not self._jobs or file.name in self._added or file.name in self._removed:
            return file.name not in self._removed
        if job := re.search(r"-tid-([0-9]+)-", file.name):
            # The markers of a job that ended long ago are cleaned away, and its files stay.
            return job[1] not in self._jobs
        raise InputError(
            f"{quoted_file(file)} lies beside a Spark job's markers, but no {COMMITTED} marker lists it. Move it out "
            f"of the folder or, if all files there belong to the table, remove the {STARTED} and {COMMITTED} markers."
        )


@contextmanager
def _parsing(log: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{quoted_file(log)} should list the files that a Spark job committed, but cannot be read. Run again once "
            "the job has ended, or have Spark write the table to a new folder."
        ) from error
