"""`run`: select columns, and print a summary of the run."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import featsift
from featsift.cli.parameters import flow_parameters, overrides_of
from featsift.cli.summary import summarise
from featsift.cli.terminal import showing_progress
from featsift.errors import InputError, quoted
from featsift.reading.database_url import is_database
from featsift.schemas.manifest import Manifest, read_manifest
from featsift.spec.read import Overrides, absolute, quick_spec


def handle(options: Namespace) -> None:
    overrides = overrides_of(options)
    suffix = "" if is_database(options.source) else Path(options.source).suffix.lower()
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


def _as_flow(spec: str | dict[str, Any], overrides: Overrides) -> Manifest:
    parameters = flow_parameters(spec, overrides)
    from featsift.cli.launch import run_selection  # noqa: PLC0415

    return read_manifest(run_selection(parameters))
