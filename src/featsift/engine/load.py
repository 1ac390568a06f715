"""The load task: open the table, settle the target, and write what was found."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from featsift.encoding import column_type
from featsift.engine.ledger import Ledger
from featsift.engine.roles import check_roles, describe_target
from featsift.engine.run import Run
from featsift.engine.specs import check_spec
from featsift.reading.load import Loaded, load_file
from featsift.schemas.manifest import Input, Manifest, Target
from featsift.schemas.spec import Spec, default_steps
from featsift.table import FrameTable, Table


def load(run: Run) -> Manifest:
    spec = run.spec
    if run.frame is None:
        loaded = open_input(spec, run.folder.scratch)
        path, fingerprint = spec.input.path, file_fingerprint(loaded.files)
    else:
        loaded = Loaded(FrameTable(run.frame), [], {}, [])
        path, fingerprint = None, frame_fingerprint(run.frame)
    run.table = table = loaded.table
    target = find_target(spec, table)
    source = Input(path=path, rows=table.rows, fingerprint=fingerprint, columns=[], reading=loaded.reading)
    types = {name: column_type(dtype) for name, dtype in table.schema.items()}
    run.ledger = Ledger(with_steps(spec, target), run.run_id, source, types, target, run.started, run.flow_run_id)
    run.ledger.warnings += loaded.warnings
    roles = {name: key.removeprefix("columns.") for key, name in [*spec.columns.mentions(), ("target", spec.target)]}
    columns = pl.DataFrame(
        {"column": list(types), "type": list(types.values()), "role": [roles.get(name, "candidate") for name in types]}
    )
    run.ledger.artifacts["columns"] = run.folder.write_table("00-load/columns.parquet", columns)
    return run.folder.write_manifest(run.ledger.manifest(), "00-load")


def open_input(spec: Spec, scratch: Path) -> Loaded:
    roles = spec.columns
    labels = [spec.target] if spec.target is not None and spec.task == "classification" else []
    return load_file(
        spec.input,
        scratch,
        verbatim=[*roles.ids, *([] if roles.group is None else [roles.group])],
        categorical=[*roles.categorical, *labels],
        unused=roles.ignore,
    )


def find_target(spec: Spec, table: Table) -> Target | None:
    check_roles(spec, table)
    return None if spec.target is None else describe_target(spec, table.read([spec.target])[spec.target])


def with_steps(spec: Spec, target: Target | None) -> Spec:
    """The spec, with the default pipeline where it lists no steps."""
    if spec.steps is not None:
        return spec
    default = check_spec({"input": "", "target": spec.target, "steps": default_steps(target.task if target else None)})
    return spec.model_copy(update={"steps": default.steps})


def file_fingerprint(files: Sequence[Path]) -> str:
    """One file's SHA-256, or that of several files' digests and their paths below the folder that holds them all."""
    digests = []
    for path in files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    if len(files) == 1:
        return digests[0]
    home = next(parent for parent in files[0].parents if all(path.is_relative_to(parent) for path in files))
    lines = [f"{digest} {path.relative_to(home).as_posix()}\n" for digest, path in zip(digests, files, strict=True)]
    return hashlib.sha256("".join(lines).encode(errors="surrogateescape")).hexdigest()


def frame_fingerprint(frame: pl.DataFrame) -> str:
    digest = hashlib.sha256(repr(list(frame.schema.items())).encode())
    digest.update(frame.hash_rows(0).to_numpy().tobytes())
    return digest.hexdigest()
