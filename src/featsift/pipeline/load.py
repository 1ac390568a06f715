"""The load stage: open the table, settle the target, and write what was found."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import polars as pl

from featsift.errors import InputError, listed, quoted
from featsift.findings import Answer, Finding
from featsift.pipeline.input.fingerprint import Watch, frame_fingerprint
from featsift.pipeline.input.opening import Opened, open_watched
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.run import Run
from featsift.reading.load import Loaded, infer_frame, load_file
from featsift.reading.request import NO_ROLES, ColumnRoles
from featsift.reading.table import Table
from featsift.remote import S3Object
from featsift.replay.encoding import column_type
from featsift.schemas.manifest import Input, InputColumn, TargetRecord
from featsift.schemas.spec import Spec
from featsift.spec.patterns import with_patterns_expanded
from featsift.validation.roles import check_roles, describe_target
from featsift.validation.streaming import target_values


@dataclass(frozen=True)
class Source:
    table: Table
    builder: ManifestBuilder
    watch: Watch  # over the files that the table goes on reading


def load(run: Run) -> Source:
    spec = run.spec
    if run.frame is None:
        opened = _opened(spec, run.folder.scratch, run.date)
        source = describe(spec, opened, spec.input.location, run.run_id, run.started)
    else:
        source = describe(spec, in_memory(run.frame, spec, spec.input.totals_row), None, run.run_id, run.started)
    builder = source.builder
    builder = replace(builder, source=builder.source.model_copy(update={"date": run.date}), flow_run_id=run.flow_run_id)
    if run.published_is_damaged:
        message = "the published manifest could not be read. A run that replaces it keeps a copy beside it."
        builder = builder.plus([Finding(code="published_unreadable", kind="information", message=message)])
    spec, types = builder.spec, builder.types
    roles = {name: key.removeprefix("columns.") for key, name in spec.columns.mentions()}
    roles = {name: role for name, role in roles.items() if role not in ("families", "costs")}
    roles |= dict.fromkeys(spec.target_columns, "target")
    columns = pl.DataFrame(
        {"column": list(types), "type": list(types.values()), "role": [roles.get(name, "candidate") for name in types]}
    )
    builder = builder.plus(artifacts={"columns": run.folder.write_table("00-load/columns.parquet", columns)})
    run.folder.write_manifest(builder.manifest(), "00-load")
    return replace(source, builder=builder)


def in_memory(frame: pl.DataFrame, spec: Spec | None = None, totals_row: bool | None = False) -> Opened:
    """The frame with the types that a file would give it. By default it keeps every row, as a caller's folds need."""
    loaded = infer_frame(frame, NO_ROLES if spec is None else _roles(spec), totals_row)
    return Opened(loaded, frame_fingerprint(frame), Watch({}))


def describe(spec: Spec, opened: Opened, path: str | None, run_id: str, started: datetime) -> Source:
    """All of loading that writes nothing."""
    loaded, table = opened.loaded, opened.loaded.table
    spec = with_patterns_expanded(spec, list(table.schema))
    spec, weighting = _with_own_weights(spec, loaded.weight)
    target = find_target(spec, table)
    types = {name: column_type(dtype) for name, dtype in table.schema.items()}
    columns = [InputColumn(name=name, type=kind) for name, kind in types.items()]
    source = Input(
        path=path,
        rows=table.rows,
        fingerprint=opened.fingerprint,
        columns=columns,
        reading=loaded.reading,
        conversions=loaded.conversions,
    )
    builder = ManifestBuilder(spec, run_id, source, types, target, started)
    if not builder.candidates and spec.columns.time is None:
        raise InputError(
            f"the table has no column to select from: it has only {listed(types)}. "
            "Check the input, and `input.separator` if it should have more columns."
        )
    ignored = {name: "listed in columns.ignore" for name in spec.columns.ignore if name in builder.candidates}
    ignored |= {name: "listed in columns.protected" for name in spec.columns.protected if name in builder.candidates}
    return Source(table, builder.without("load", ignored).plus([*loaded.warnings, *weighting]), opened.watch)


def _with_own_weights(spec: Spec, column: str | None) -> tuple[Spec, list[Finding]]:
    """A file's own row weights are used, unless the spec gives them another role or has other weights."""
    columns = spec.columns
    if column is None or column in (name for _, name in columns.mentions()):
        return spec, []
    if columns.weight is not None or columns.frequency is not None:
        return spec.model_copy(update={"columns": columns.model_copy(update={"ignore": (*columns.ignore, column)})}), []
    message = f"the file's rows have weights, which are used as column {quoted(column)}."
    answer = Answer(when="To count every row alike", changes={"columns.ignore": [column]})
    finding = Finding(code="file_weights", kind="handled", column=column, message=message, answers=[answer])
    return spec.model_copy(update={"columns": columns.model_copy(update={"weight": column})}), [finding]


def open_input(spec: Spec, scratch: Path) -> Loaded:
    return _opened(spec, scratch).loaded


def _roles(spec: Spec) -> ColumnRoles:
    columns = spec.columns
    labels = spec.target_columns if spec.task == "classification" else []
    texts = [name for name, rules in spec.validation.columns.items() if rules.type == "text"]
    named = {*spec.target_columns, *(name for _, name in columns.mentions())}
    return ColumnRoles(
        verbatim={*columns.ids, *filter(None, [columns.group, columns.split])},
        categorical={*columns.categorical, *labels, *texts},
        unused=set(columns.ignore),
        chronological=set(filter(None, [columns.time])),
        named={*named, *spec.validation.columns, *spec.validation.required},
        uses_dates=any(step.method == "calendar" for step in spec.steps or ()),
        with_patterns_expanded=lambda names: _roles(with_patterns_expanded(spec, names)),
    )


def _opened(spec: Spec, scratch: Path, day: str | None = None) -> Opened:
    roles = _roles(spec)

    def read(path: str, objects: Mapping[Path, S3Object]) -> Loaded:
        return load_file(spec.input.model_copy(update={"path": path}), scratch, roles, objects)

    labels = [*roles.verbatim, *spec.columns.categorical]
    labels += [name for name, kind in spec.input.types.items() if kind == "text"]
    return open_watched(spec.input, scratch, read, day=day, labels=labels)


def find_target(spec: Spec, table: Table) -> TargetRecord | None:
    check_roles(spec, table)
    return None if spec.target is None else describe_target(spec, target_values(spec, table))
