"""`select`: run the recommended steps on a table, and write the spec that repeats them."""

from argparse import Namespace
from pathlib import Path

import featsift
from featsift.cli.parameters import overrides_of
from featsift.cli.summary import summarise
from featsift.cli.terminal import note, say, showing_progress
from featsift.errors import GateError, InputError, quoted
from featsift.pipeline.starter import RECOMMENDED, selected_spec
from featsift.reading.database_url import is_database
from featsift.schemas.manifest import Manifest
from featsift.schemas.spec import Spec
from featsift.spec.read import absolute, quick_spec, read_spec
from featsift.store.published import home_of

SPEC_FILE, EARLIER_SPEC_FILE = "spec.yaml", "spec.earlier.yaml"


def handle(options: Namespace) -> None:
    if not is_database(options.data) and Path(options.data).suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"{quoted(options.data)} is a spec, not a table. Give it to `featsift run`.")
    document, overrides = quick_spec(absolute(options.data), options.target) | RECOMMENDED, overrides_of(options)
    spec = read_spec(document, overrides)
    try:
        with showing_progress():
            manifest = featsift.run(document, overrides)
    except GateError as error:
        _write_spec(spec, error.manifest)
        raise
    summarise(manifest)
    _write_spec(spec, manifest)


def _write_spec(spec: Spec, manifest: Manifest) -> None:
    output, text = home_of(manifest), selected_spec(spec, manifest).encode()
    earlier = output.read(SPEC_FILE)
    # The user may have edited it.
    if earlier not in (None, text):
        output.write(EARLIER_SPEC_FILE, earlier)
    output.write(SPEC_FILE, text)
    say(
        f"spec      {output.at(SPEC_FILE)}"
        + f" (the one before is {EARLIER_SPEC_FILE})" * (earlier not in (None, text))
    )
    if spec.input.has_password:
        note("note: the spec leaves the password out. To run it, set PGPASSWORD, or use ~/.pgpass.")
