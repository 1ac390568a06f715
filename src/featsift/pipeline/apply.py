"""Replay a manifest on a table, and check the new data in the same pass."""

import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from featsift.dataset.gather import Batch, for_each_batch
from featsift.dataset.rows import RowRange
from featsift.errors import GateError, InputError, counted, quoted
from featsift.execution.progress import working
from featsift.findings import Finding
from featsift.pipeline.input.fetching import DOWNLOADS
from featsift.pipeline.input.opening import open_watched
from featsift.reading.load import Loaded, input_options, load_like
from featsift.reading.table import Table
from featsift.remote import SCHEME, S3Object, is_remote, s3
from featsift.replay.chain import Replay
from featsift.replay.checks import Checker, Examined
from featsift.schemas.manifest import Manifest, binding, expectations, read_manifest, recorded
from featsift.spec.dates import dated_input
from featsift.spec.read import absolute, with_absolute_location
from featsift.store.files import replacing_durably, write_batches
from featsift.store.output import RUNS
from featsift.store.run_folder import RUN_ID
from featsift.store.untouchable import in_run_folder

MOST_SHOWN = 20


@dataclass(frozen=True)
class Applied:
    rows: int
    warnings: list[Finding]

    def shown(self) -> list[str]:
        """The warnings as lines for a terminal or a log."""
        lines = [f"{warning.code}: {warning.message}" for warning in self.warnings[:MOST_SHOWN]]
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
    day: str | None = None,
) -> Applied:
    """Write the carried columns and outputs of `data` to the Parquet file `output`, and its warnings to `checks`.

    `data` is a path or a database's URL, and `options` are the keys of a spec's `input`, which may name the
    table instead. `day` stands for `{date}` there.
    With `strict`, a warning raises `GateError`, and `output` is left as it was.
    """
    source = with_absolute_location(input_options((options or {}) | ({} if data is None else {"path": data})))
    source = source if day is None else dated_input(source, day)
    types = {column.name: column.type for column in manifest.input.columns}
    if Path(output).suffix.lower() in (".csv", ".tsv", ".xlsx", ".json") or _is_folder(output):
        raise InputError(f"output {quoted(output)} should be the name of a Parquet file, such as features.parquet.")
    targets = {"output": output}
    if checks is not None:
        _check_name_of_checks(checks)
        targets["checks"] = checks
    for role, name in targets.items():
        target = absolute(name)
        if re.search(f"/{RUNS}/{RUN_ID}/", target) if is_remote(target) else in_run_folder(Path(target)):
            raise InputError(f"{role} {quoted(name)} is inside a run's folder, which never changes. Name another.")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)

        def read(path: str, objects: Mapping[Path, S3Object]) -> Loaded:
            return load_like(
                path, scratch, manifest.input.reading, types, options, verbatim=_labels(manifest), objects=objects
            )

        labels = [*_labels(manifest), *(name for name, kind in types.items() if kind == "text")]
        opened = open_watched(source, scratch, read, day=day, labels=labels)
        table = opened.loaded.table
        for role, name in targets.items():
            target = absolute(name)
            # Where the file would be, had it been among the objects that were downloaded.
            local = scratch / DOWNLOADS / target.removeprefix(SCHEME) if is_remote(target) else Path(target)
            if local.exists() and any(local.samefile(file) for file in opened.loaded.files):
                raise InputError(
                    f"{role} {quoted(name)} is the input, whose other columns would be lost. Name another."
                )
        replay, carried = binding(manifest, table.schema)
        checker = Checker(expectations(manifest), table.schema, table.rows)
        with _writing("output", output, scratch) as file:
            write_batches(file, _replayed(table, replay, carried, checker))
            opened.watch.check()
            applied = Applied(table.rows, list(checker.findings()))
            if checks is not None:
                with _writing("checks", checks, scratch) as report:
                    report.write_text(_as_json(applied), encoding="utf-8")
            if strict and applied.warnings:
                count = counted(len(applied.warnings), "warning")
                summary = f"the new data raised {count}, so nothing was written to {quoted(output)}."
                raise GateError("\n  ".join([summary, *applied.shown()]), reasons=applied.shown())
    return applied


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
    warnings = [warning.model_dump(include={"code", "column", "message"}) for warning in applied.warnings]
    return json.dumps({"rows": applied.rows, "warnings": warnings}, indent=1, ensure_ascii=False) + "\n"


def _labels(manifest: Manifest) -> list[str]:
    """The carried columns that are names, not amounts: an id that was 7 in training may be 007 or A7 now."""
    amounts = [recorded(manifest, "columns", role) for role in ("weight", "time", "exposure")]
    return [name for name in manifest.carried if name not in amounts]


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


def _replayed(table: Table, replay: Replay, carried: list[str], checker: Checker) -> Iterator[pl.DataFrame]:
    columns = replay.reads(carried)
    if not table.rows:
        yield replay.eager(table.read(columns), carried)
    with working("replaying", table.rows) as advance:
        work = partial(_replay_batch, replay, carried, checker)
        for made, examined, rows in for_each_batch(table, columns, RowRange(0, table.rows), work):
            checker.add(examined)
            yield made
            advance(rows)


def _replay_batch(
    replay: Replay, carried: list[str], checker: Checker, batch: Batch
) -> tuple[pl.DataFrame, Examined, int]:
    return replay.eager(batch.frame, carried), checker.examine(batch.frame, batch.indices.start), len(batch.rows)
