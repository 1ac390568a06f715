"""`compare`: say what adding or dropping columns does to the held-out score."""

import json
from argparse import Namespace
from pathlib import Path

from featsift.cli.parameters import overrides_from
from featsift.cli.terminal import say, show_warnings, showing_progress
from featsift.errors import GateError, InputError, quoted
from featsift.pipeline.comparison import compare_lists
from featsift.schemas.manifest import read_manifest
from featsift.spec.entrances import spec_source

JSON_KEYS = ("metric", "base", "changed", "difference", "low", "high")


def handle(options: Namespace) -> None:
    source, base = spec_source(options.source, options.target), options.base and _columns_in(options.base)
    try:
        with showing_progress():
            found, findings = compare_lists(source, overrides_from(options), base, options.add, options.drop)
    except GateError as error:
        show_warnings(error.manifest.warnings)
        raise
    show_warnings(findings)
    if options.json:
        print(json.dumps({key: getattr(found, key) for key in JSON_KEYS}, indent=1))
    else:
        say(found.sentence)


def _columns_in(location: str) -> list[str]:
    if Path(location).suffix.lower() != ".txt":
        return read_manifest(location).selected
    try:
        return [line for line in Path(location).read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    except (OSError, UnicodeError) as error:
        raise InputError(f"base {quoted(location)} cannot be read as UTF-8 text with a column on each line.") from error
