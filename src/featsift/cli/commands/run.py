"""`run`: select columns, and print a summary of the run."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import featsift
from featsift.cli.summary import summarise
from featsift.cli.terminal import showing_progress
from featsift.deferred import deferred
from featsift.errors import InputError, quoted
from featsift.execution.dask_setup import check_dask
from featsift.schemas.manifest import Manifest, read_manifest
from featsift.spec.read import Overrides, absolute, as_mapping, quick_spec, read_spec

launch = deferred("featsift.cli.launch")


def handle(options: Namespace) -> None:
    overrides = overrides_of(options)
    suffix = Path(options.source).suffix.lower()
    spec: str | dict[str, Any] = options.source
    if options.target is not None and suffix in (".yaml", ".yml"):
        overrides["target"] = options.target
    elif options.target is not None:
        spec = quick_spec(absolute(options.source), options.target)
    elif suffix in (".csv", ".tsv", ".gz", ".parquet", ".xlsx", ".arrow", ".feather", ".jsonl", ".arff", ".data"):
        raise InputError(f"{quoted(options.source)} is a table, not a spec. Add --target COLUMN.")
    with showing_progress():
        manifest = featsift.run(spec, overrides) if options.direct else _as_flow(spec, overrides)
    summarise(manifest)


def overrides_of(options: Namespace) -> dict[str, Any]:
    """The changes to the spec that `--set` and `--output` ask for."""
    return as_mapping(options.set) | ({} if options.output is None else {"output": absolute(options.output)})


def _as_flow(spec: str | dict[str, Any], overrides: Overrides) -> Manifest:
    parameters = flow_parameters(spec, overrides)
    return read_manifest(launch.run_selection(parameters))


def flow_parameters(spec: str | dict[str, Any], overrides: Overrides | None) -> dict[str, Any]:
    """The parameters for `featsift-select`. A bad spec is refused here, before Prefect is even imported."""
    checked = read_spec(spec, overrides)
    check_dask(checked.dask)
    if isinstance(spec, str) and not Path(spec := absolute(spec)).is_file():
        # A pipe cannot be read a second time.
        return {"spec": checked.model_dump(mode="json", by_alias=True, exclude_unset=True)}
    return {"spec": spec, "overrides": as_mapping(overrides)}
