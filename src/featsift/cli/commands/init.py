"""`init`: print a commented spec for a table."""

from argparse import Namespace

from featsift.cli.parameters import overrides_from
from featsift.cli.terminal import showing_progress
from featsift.pipeline.starter import starter_spec
from featsift.spec.entrances import refuse_spec, spec_source
from featsift.spec.read import read_spec


def handle(options: Namespace) -> None:
    refuse_spec(options.source)
    overrides = overrides_from(options)
    spec = read_spec(spec_source(options.source, options.target), overrides)
    with showing_progress():
        text = starter_spec(spec if "output" in overrides else spec.model_copy(update={"output": None}))
    print(text, end="")
