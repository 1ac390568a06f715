"""`apply`: replay a manifest on new data."""

from argparse import Namespace

from featsift.cli.terminal import say, showing_progress
from featsift.errors import counted
from featsift.pipeline.apply import apply_to_file
from featsift.schemas.manifest import read_manifest
from featsift.spec.read import as_mapping


def handle(options: Namespace) -> None:
    manifest = read_manifest(options.manifest)
    reading = {key.removeprefix("input."): value for key, value in as_mapping(options.set).items()}
    with showing_progress():
        rows = apply_to_file(manifest, options.data, options.output, reading)
    say(f"{counted(rows, 'row')} of {counted(len(manifest.outputs), 'feature')} written to {options.output}")
