"""`prune`: remove old and abandoned runs."""

from argparse import Namespace

from featsift.cli.terminal import say
from featsift.errors import counted
from featsift.store.prune import prune


def handle(options: Namespace) -> None:
    found = prune(options.output, options.keep)
    for fate, runs in ("kept", found.kept), ("removed", found.removed):
        for run_id, reason in runs.items():
            say(f"{fate:<8}{run_id}  {reason}")
    say(f"{counted(len(found.removed), 'run')} removed, {len(found.kept):,} kept")
