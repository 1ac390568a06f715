"""The load task: open the table, settle the target, and write what was found."""

from pathlib import Path

import polars as pl

from featsift.pipeline.fingerprint import frame_fingerprint
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.opening import Opened, open_watched
from featsift.pipeline.run import Run
from featsift.reading.load import Loaded, load_file
from featsift.reading.table import FrameTable, Table
from featsift.replay.encoding import column_type
from featsift.schemas.manifest import Input, Manifest, RunWarning, TargetRecord
from featsift.schemas.spec import Spec, default_steps
from featsift.spec.read import check_spec
from featsift.validation.roles import check_roles, describe_target


def load(run: Run) -> Manifest:
    spec = run.spec
    if run.frame is None:
        opened = _opened(spec, run.folder.scratch)
        loaded, path, fingerprint, run.watch = opened.loaded, spec.input.path, opened.fingerprint, opened.watch
    else:
        loaded = Loaded(FrameTable(run.frame), [], {}, [])
        path, fingerprint = None, frame_fingerprint(run.frame)
    run.table = table = loaded.table
    target = find_target(spec, table)
    source = Input(
        path=path, rows=table.rows, fingerprint=fingerprint, columns=[], reading=loaded.reading, date=run.date
    )
    types = {name: column_type(dtype) for name, dtype in table.schema.items()}
    run.builder = ManifestBuilder(
        with_steps(spec, target), run.run_id, source, types, target, run.started, run.flow_run_id
    )
    run.builder.warnings += loaded.warnings
    if run.found_damage:
        message = "the published manifest could not be read. A run that replaces it keeps a copy beside it."
        run.builder.warnings.append(RunWarning(code="published_unreadable", message=message))
    roles = {name: key.removeprefix("columns.") for key, name in [*spec.columns.mentions(), ("target", spec.target)]}
    columns = pl.DataFrame(
        {"column": list(types), "type": list(types.values()), "role": [roles.get(name, "candidate") for name in types]}
    )
    run.builder.artifacts["columns"] = run.folder.write_table("00-load/columns.parquet", columns)
    return run.folder.write_manifest(run.builder.manifest(), "00-load")


def open_input(spec: Spec, scratch: Path) -> Loaded:
    return _opened(spec, scratch).loaded


def _opened(spec: Spec, scratch: Path) -> Opened:
    roles = spec.columns
    labels = [spec.target] if spec.target is not None and spec.task == "classification" else []

    def read(path: str) -> Loaded:
        return load_file(
            spec.input.model_copy(update={"path": path}),
            scratch,
            verbatim=[*roles.ids, *([] if roles.group is None else [roles.group])],
            categorical=[*roles.categorical, *labels],
            unused=roles.ignore,
            chronological=[] if roles.time is None else [roles.time],
        )

    return open_watched(spec.input.path, scratch, read, shared=spec.dask is not None)


def find_target(spec: Spec, table: Table) -> TargetRecord | None:
    check_roles(spec, table)
    return None if spec.target is None else describe_target(spec, table.read([spec.target])[spec.target])


def with_steps(spec: Spec, target: TargetRecord | None) -> Spec:
    """The spec, with the default pipeline where it lists no steps."""
    if spec.steps is not None:
        return spec
    default = check_spec({"input": "", "target": spec.target, "steps": default_steps(target.task if target else None)})
    return spec.model_copy(update={"steps": default.steps})
