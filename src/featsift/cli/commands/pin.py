"""`pin`: protect a run from `prune`."""

from argparse import Namespace

from featsift.cli.terminal import say
from featsift.schemas.manifest import read_manifest
from featsift.store.prune import pin


def handle(options: Namespace) -> None:
    manifest = read_manifest(options.manifest)
    pin(manifest, not options.remove)
    say(f"{'unpinned' if options.remove else 'pinned'} run {manifest.run_id}")
