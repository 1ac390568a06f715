"""`prune`: remove old and abandoned runs."""

from argparse import Namespace
from datetime import timedelta

from featsift.cli.terminal import say
from featsift.errors import InputError, counted
from featsift.store.prune import prune

MOST_HOURS = 100_000


def handle(options: Namespace) -> None:
    if not 0 <= options.abandoned_after <= MOST_HOURS:
        raise InputError(
            f"--abandoned-after should be from 0 to {MOST_HOURS:,} hours, not {options.abandoned_after:g}."
        )
    found = prune(options.output, options.keep, timedelta(hours=options.abandoned_after))
    for fate, runs in ("kept", found.kept), ("removed", found.removed):
        for run_id, reason in runs.items():
            say(f"{fate:<8}{run_id}  {reason}")
    say(f"{counted(len(found.removed), 'run')} removed, {len(found.kept):,} kept")
