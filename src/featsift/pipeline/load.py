"""The load stage: open the table, settle the target, and write what was found."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from featsift.findings import Finding
from featsift.pipeline.input.fingerprint import Watch, frame_fingerprint
from featsift.pipeline.input.opening import Opened, open_watched
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.run import Run
from featsift.reading.load import Loaded, infer_frame, load_file
from featsift.reading.table import FrameTable, Table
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
        source = describe(spec, in_memory(run.frame, spec), None, run.run_id, run.started)
    builder = source.builder
    builder = replace(builder, source=builder.source.model_copy(update={"date": run.date}), flow_run_id=run.flow_run_id)
    if run.published_is_damaged:
        message = "the published manifest could not be read. A run that replaces it keeps a copy beside it."
        builder = builder.plus([Finding(code="published_unreadable", message=message)])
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


def in_memory(frame: pl.DataFrame, spec: Spec | None = None) -> Opened:
    """The frame with the types that a file would give it. The spec says which columns have roles."""
    roles = {} if spec is None else _roles(spec)
    typed, reading, warnings = infer_frame(frame, **roles)
    return Opened(Loaded(FrameTable(typed), [], reading, warnings), frame_fingerprint(frame), Watch({}))


def describe(spec: Spec, opened: Opened, path: str | None, run_id: str, started: datetime) -> Source:
    """All of loading that writes nothing."""
    loaded, table = opened.loaded, opened.loaded.table
    spec = with_patterns_expanded(spec, list(table.schema))
    target = find_target(spec, table)
    types = {name: column_type(dtype) for name, dtype in table.schema.items()}
    columns = [InputColumn(name=name, type=kind) for name, kind in types.items()]
    source = Input(path=path, rows=table.rows, fingerprint=opened.fingerprint, columns=columns, reading=loaded.reading)
    builder = ManifestBuilder(spec, run_id, source, types, target, started)
    ignored = {name: "listed in columns.ignore" for name in spec.columns.ignore if name in builder.candidates}
    ignored |= {name: "listed in columns.protected" for name in spec.columns.protected if name in builder.candidates}
    return Source(table, builder.without("load", ignored).plus(loaded.warnings), opened.watch)


def open_input(spec: Spec, scratch: Path) -> Loaded:
    return _opened(spec, scratch).loaded


def _roles(spec: Spec) -> dict[str, Any]:
    """What the spec says about columns that bears on how they are read."""
    columns = spec.columns
    labels = spec.target_columns if spec.task == "classification" else []
    texts = [name for name, rules in spec.validation.columns.items() if rules.type == "text"]
    return {
        "verbatim": [*columns.ids, *([] if columns.group is None else [columns.group])],
        "categorical": [*columns.categorical, *labels, *texts],
        "unused": list(columns.ignore),
        "chronological": [] if columns.time is None else [columns.time],
    }


def _opened(spec: Spec, scratch: Path, day: str | None = None) -> Opened:
    named = [*spec.target_columns, *(name for _, name in spec.columns.mentions())]
    named += [*spec.validation.columns, *spec.validation.required]

    def read(path: str, objects: Mapping[Path, S3Object]) -> Loaded:
        return load_file(
            spec.input.model_copy(update={"path": path}), scratch, named=named, objects=objects, **_roles(spec)
        )

    labels = [*_roles(spec)["verbatim"], *spec.columns.categorical]
    labels += [name for name, kind in spec.input.types.items() if kind == "text"]
    return open_watched(spec.input, scratch, read, day=day, labels=labels)


def find_target(spec: Spec, table: Table) -> TargetRecord | None:
    check_roles(spec, table)
    return None if spec.target is None else describe_target(spec, target_values(spec, table))
