"""`init`: print a commented spec for a table."""

from argparse import Namespace

from featsift.cli.terminal import showing_progress
from featsift.pipeline.starter import starter_spec


def handle(options: Namespace) -> None:
    with showing_progress():
        spec = starter_spec(options.data, options.target, options.set)
    print(spec, end="")
