"""`select`: `run` on a table, without Prefect."""

from argparse import Namespace

from featsift.cli.commands import run
from featsift.spec.entrances import refuse_spec


def handle(options: Namespace) -> None:
    refuse_spec(options.source)
    run.handle(Namespace(**vars(options), direct=True))
