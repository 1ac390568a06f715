"""`run`: select columns, and print the result. Given a table, also write the spec that repeats the run."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from featsift.cli.parameters import flow_parameters, overrides_from
from featsift.cli.summary import announce, as_json, summarise
from featsift.cli.terminal import note, say, show_warnings, showing_progress
from featsift.errors import GateError
from featsift.pipeline.direct import run_direct, selection_listener
from featsift.pipeline.publishing.review import is_other_selection
from featsift.pipeline.starter import selected_spec
from featsift.schemas.manifest import Manifest, read_manifest
from featsift.schemas.spec import Spec
from featsift.spec.entrances import spec_source
from featsift.spec.read import read_spec
from featsift.store.output import MANIFEST
from featsift.store.published import home_of, parse_published

SPEC_FILE, EARLIER_SPEC_FILE = "spec.yaml", "spec.earlier.yaml"


def handle(options: Namespace) -> None:
    source, overrides = spec_source(options.source, options.target), overrides_from(options)
    held = None
    try:
        with nullcontext() if options.quiet else _showing_work():
            manifest = run_direct(source, overrides) if options.direct else _as_flow(source, overrides, options.quiet)
    except GateError as error:
        manifest, held = error.manifest, error
    if held or not options.quiet:
        show_warnings(manifest.warnings)
    in_words = not (options.json or options.quiet)
    if options.json:
        print(as_json(manifest))
    if in_words and not held:
        summarise(manifest)
    if isinstance(source, dict):
        _write_spec(read_spec(source, overrides), manifest, in_words)
    if held:
        raise held


@contextmanager
def _showing_work() -> Iterator[None]:
    token = selection_listener.set(announce)
    try:
        with showing_progress():
            yield
    finally:
        selection_listener.reset(token)


def _as_flow(source: str | dict[str, Any], overrides: dict[str, Any], quiet: bool) -> Manifest:
    parameters = flow_parameters(source, overrides)
    # Only now, so that neither `--direct` nor a bad spec waits for Prefect.
    from featsift.cli.launch import run_selection  # noqa: PLC0415

    return read_manifest(run_selection(parameters, quiet))


def _write_spec(spec: Spec, manifest: Manifest, tell: bool) -> None:
    output = home_of(manifest)
    published = parse_published(output, output.read(MANIFEST))
    if manifest.target is None or (published is not None and is_other_selection(manifest, published)):
        return  # The spec that is there repeats the published selection, and a schedule may be serving it.
    text, earlier = selected_spec(spec, manifest.target).encode(), output.read(SPEC_FILE)
    moved = ""
    if earlier is not None and earlier != text:  # The user may have edited it.
        output.write(EARLIER_SPEC_FILE, earlier)
        moved = f" (the one before is {EARLIER_SPEC_FILE})"
    output.write(SPEC_FILE, text)
    if tell:
        say(f"spec      {output.at(SPEC_FILE)}{moved}")
    if tell and spec.input.has_password:
        note("note: the spec leaves the password out. To run it, set PGPASSWORD, or use ~/.pgpass.")
