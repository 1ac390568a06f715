"""`verify`: check a manifest and the files that it names."""

from argparse import Namespace

from featsift.cli.terminal import say
from featsift.errors import counted
from featsift.schemas.manifest import read_manifest
from featsift.store.verify import verify


def handle(options: Namespace) -> None:
    manifest = read_manifest(options.manifest)
    say(f"run {manifest.run_id} is sound: {counted(verify(manifest), 'file')} checked")
