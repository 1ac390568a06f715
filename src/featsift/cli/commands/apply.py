"""`apply`: replay a manifest on new data, and check that data."""

from argparse import Namespace

from featsift.cli.terminal import note, say, showing_progress
from featsift.errors import counted
from featsift.execution.dask_setup import dask_setting, on_dask
from featsift.pipeline.apply import apply_to_file
from featsift.schemas.manifest import read_manifest
from featsift.spec.overrides import as_mapping


def handle(options: Namespace) -> None:
    manifest = read_manifest(options.manifest)
    reading = {key.removeprefix("input."): value for key, value in as_mapping(options.set).items()}
    with showing_progress(), on_dask(dask_setting(options.dask)):
        applied = apply_to_file(
            manifest,
            options.data,
            options.output,
            reading,
            checks=options.checks,
            strict=options.strict,
            force=options.force,
        )
    if manifest.reference and manifest.reference.partial and (options.checks or options.strict):
        note("note: this manifest has no reference, so only some checks were made. A new run records one.")
    for line in applied.shown():
        note(f"warning: {line}")
    say(f"{counted(applied.rows, 'row')} of {counted(len(manifest.outputs), 'feature')} written to {options.output}")
