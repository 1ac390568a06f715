"""Replay a manifest on a table, and check the new data in the same pass."""

import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from featsift.dataset.gather import Batch, for_each_batch
from featsift.dataset.rows import RowRange
from featsift.errors import GateError, InputError, counted, listed, quoted
from featsift.execution.progress import working
from featsift.findings import MOST_SHOWN, Finding, questions
from featsift.pipeline.input.fetching import DOWNLOADS
from featsift.pipeline.input.opening import Opened, open_watched
from featsift.reading.load import Loaded, input_options, load_like
from featsift.reading.locate import find_files
from featsift.reading.options import InputOptions
from featsift.reading.table import Table
from featsift.remote import SCHEME, S3Object, is_remote, s3
from featsift.replay.binding import Binding
from featsift.replay.checks import Checker, Examined
from featsift.replay.encoding import column_type
from featsift.schemas.manifest import Manifest, binding, carried_labels, expectations, read_manifest, types_of
from featsift.spec.dates import dated_input
from featsift.spec.read import absolute, with_absolute_location
from featsift.store.files import replacing_durably, write_batches
from featsift.store.output import RUNS
from featsift.store.run_folder import RUN_ID
from featsift.store.untouchable import in_run_folder

_OTHER_FORMATS = (".tsv", ".xlsx", ".json", ".gz", ".bz2", ".xz", ".zst", ".zip")


@dataclass(frozen=True)
class Applied:
    rows: int
    warnings: list[Finding]

    def shown(self) -> list[str]:
        """The warnings as lines for a terminal or a log. Those that show the data to be broken come first."""
        ordered = sorted(self.warnings, key=lambda warning: warning.kind != "question")
        lines = [f"{warning.code}: {warning.message}" for warning in ordered[:MOST_SHOWN]]
        if (more := len(self.warnings) - MOST_SHOWN) > 0:
            lines.append(f"and {more:,} more. `--checks FILE.json` lists them all.")
        return lines


def apply_to_file(
    manifest: Manifest,
    data: str | None,
    output: str,
    options: dict[str, object] | None = None,
    *,
    checks: str | None = None,
    strict: bool = False,
    force: bool = False,
    day: str | None = None,
) -> Applied:
    """Write the carried columns and outputs of `data` to the Parquet or CSV file `output`, and warnings to `checks`.

    `data` is a path or a database's URL, and `options` are the keys of a spec's `input`, which may name the
    table instead. `day` stands for `{date}` there.
    Broken data raises `GateError` and leaves `output` as it was, unless `force`. With `strict`, so does any warning.
    """
    if strict and force:
        raise InputError("strict and force do not go together. Leave one out.")
    source = with_absolute_location(input_options((options or {}) | ({} if data is None else {"path": data})))
    source = source if day is None else dated_input(source, day)
    targets = {"output": output} | ({} if checks is None else {"checks": checks})
    _check_names(targets)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        opened = _opened(manifest, source, options or {}, scratch, day)
        for role, name in targets.items():
            _refuse_as_input(role, name, source.path, opened.loaded.files, scratch)
        table = opened.loaded.table
        bound = binding(_with_null_values(manifest, source), table.schema)
        checker = Checker(expectations(manifest), bound.schema, table.rows)
        with _writing("output", output, scratch) as file:
            write = _write_csv if output.lower().endswith(".csv") else write_batches
            write(file, _replayed(table, bound, checker))
            opened.watch.check()
            handled = [finding for finding in opened.loaded.warnings if finding.kind == "handled"]
            applied = Applied(table.rows, [*handled, *checker.findings()])
            if checks is not None:
                with _writing("checks", checks, scratch) as report:
                    report.write_text(_as_json(applied), encoding="utf-8")
            if not force:
                _hold_back(applied, output, strict)
    return applied


def _opened(
    manifest: Manifest, source: InputOptions, options: Mapping[str, object], scratch: Path, day: str | None
) -> Opened:
    types, verbatim = types_of(manifest), carried_labels(manifest)

    def read(path: str, objects: Mapping[Path, S3Object]) -> Loaded:
        return load_like(path, scratch, manifest.input.reading, types, options, verbatim=verbatim, objects=objects)

    labels = [*verbatim, *(name for name, kind in types.items() if kind == "text")]
    return open_watched(source, scratch, read, day=day, labels=labels)


def _with_null_values(manifest: Manifest, source: InputOptions) -> Manifest:
    """Those that are given for the new data take the place of the run's."""
    if "null_values" not in source.model_fields_set:
        return manifest
    given = {"null_values": source.null_values}
    conversions = {name: one.model_copy(update=given) for name, one in manifest.input.conversions.items()}
    return manifest.model_copy(update={"input": manifest.input.model_copy(update={"conversions": conversions})})


def _hold_back(applied: Applied, output: str, strict: bool) -> None:
    if questions(applied.warnings):
        fault, advice = "is broken", ["To write the features all the same, run with: --force"]
    elif strict and applied.warnings:
        fault, advice = f"raised {counted(len(applied.warnings), 'warning')}", []
    else:
        return
    summary = f"the new data {fault}, so nothing was written to {quoted(output)}."
    raise GateError("\n  ".join([summary, *applied.shown(), *advice]), reasons=applied.shown())


def _check_names(targets: Mapping[str, str]) -> None:
    if Path(output := targets["output"]).suffix.lower() in _OTHER_FORMATS or _is_folder(output):
        raise InputError(f"output {quoted(output)} should name a Parquet or CSV file, such as features.parquet.")
    if "checks" in targets:
        _check_name_of_checks(targets["checks"])
    for role, name in targets.items():
        target = absolute(name)
        if re.search(f"/{RUNS}/{RUN_ID}/", target) if is_remote(target) else in_run_folder(Path(target)):
            raise InputError(f"{role} {quoted(name)} is inside a run's folder, which never changes. Name another.")


def _refuse_as_input(role: str, name: str, path: str, files: Sequence[Path], scratch: Path) -> None:
    target = absolute(name)
    # Where the file would be, had it been among the objects that were downloaded.
    local = scratch / DOWNLOADS / target.removeprefix(SCHEME) if is_remote(target) else Path(target)
    if local.exists() and any(local.samefile(file) for file in files):
        raise InputError(f"{role} {quoted(name)} is the input, or a part of it, which would be lost. Name another.")
    if path and is_remote(path) == is_remote(target) and _would_be_read(target, path, scratch / f"{role}.trial"):
        raise InputError(
            f"{role} {quoted(name)} would be read as part of {quoted(path)} the next time. Name a place outside it."
        )


def _would_be_read(target: str, path: str, trial: Path) -> bool:
    """Asks the reader itself, in a copy of the folders that holds only a stand-in for the target."""
    if not is_remote(path) and Path(path).is_file():
        return False
    names = (one.removeprefix(SCHEME) if is_remote(one) else Path(one).resolve().as_posix() for one in (target, path))
    stand_in, pattern = (trial / os.path.normpath(f"/{one}").lstrip("/") for one in names)
    try:
        stand_in.parent.mkdir(parents=True)
        stand_in.write_bytes(b"text" if target.lower().endswith((".csv", ".json")) else b"PAR1\x15")
        return stand_in in find_files(pattern)[1]
    except (InputError, OSError):
        return False


def _is_folder(name: str) -> bool:
    return name.endswith("/") if is_remote(name) else Path(absolute(name)).is_dir()


def _check_name_of_checks(checks: str) -> None:
    if _is_folder(checks) or Path(checks).suffix.lower() != ".json":
        raise InputError(f"checks {quoted(checks)} should be the name of a JSON file, such as checks.json.")
    try:
        read_manifest(absolute(checks))
    except InputError:
        return
    raise InputError(f"checks {quoted(checks)} is a manifest, which would be lost. Name another.")


def _as_json(applied: Applied) -> str:
    warnings = [warning.model_dump(include={"code", "kind", "column", "message"}) for warning in applied.warnings]
    return json.dumps({"rows": applied.rows, "warnings": warnings}, indent=1, ensure_ascii=False) + "\n"


@contextmanager
def _writing(role: str, name: str, scratch: Path) -> Iterator[Path]:
    """Yield a file to write. It takes the place of the file or object `name` if the block ends without an error."""
    target = absolute(name)
    written = scratch / f"{role}.upload" if is_remote(target) else Path(target)
    try:
        with replacing_durably(written) as file:
            file.touch()  # Polars would report a refusal in a type of its own.
            yield file
    except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(f"{role} {quoted(name)} cannot be written: {error.strerror}. Name another.") from None
    if is_remote(target):
        try:
            with s3(target) as files:
                files.put_file(str(written), target)
        except FileNotFoundError:
            raise InputError(f"{role} {quoted(name)}: there is no such bucket. Create it first.") from None


def _write_csv(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    with path.open("wb") as file:
        for number, batch in enumerate(batches):
            if unfit := [one.name for one in batch if column_type(one.dtype) == "nested" or one.dtype == pl.Duration]:
                raise InputError(f"a CSV file cannot hold the values of {listed(unfit)}. Write a Parquet file.")
            batch.write_csv(file, include_header=number == 0)


def _replayed(table: Table, bound: Binding, checker: Checker) -> Iterator[pl.DataFrame]:
    with working("replaying", table.rows) as advance:
        work = partial(_replay_batch, bound, checker)
        for made, examined, rows in for_each_batch(table, bound.columns, RowRange(0, table.rows), work):
            checker.add(examined)
            yield made
            advance(rows)


def _replay_batch(bound: Binding, checker: Checker, batch: Batch) -> tuple[pl.DataFrame, Examined, int]:
    frame = bound.converted(batch.frame)
    return bound.replay.eager(frame, bound.carried), checker.examine(frame, batch.indices.start), len(batch.rows)
