"""`explain`: say why each column, or one, was kept or dropped."""

from argparse import Namespace

from featsift.cli.terminal import say
from featsift.errors import printable, quoted
from featsift.inspection.explain import history, outcomes
from featsift.schemas.manifest import Manifest, read_manifest

WIDEST_PADDING = 40


def handle(options: Namespace) -> None:
    manifest = read_manifest(options.manifest)
    if options.column is None:
        _list_columns(manifest)
        return
    outcome, said = history(manifest, options.column)
    by = f" by {outcome.step}" if outcome.fate == "dropped" else ""
    say(f"{quoted(options.column)}: {outcome.fate}{by}: {outcome.reason}")
    for step, reason in said:
        say(f"  {step}: {reason}")
    for warning in manifest.warnings:
        if warning.column == options.column:
            say(f"  warning: {warning.message}")


def _list_columns(manifest: Manifest) -> None:
    """One unbroken line for each column. A rich table would take seconds to lay out 10,000 of them."""
    rows = [("column", "fate", "step", "reason")]
    rows += [(printable(name), found.fate, found.step, found.reason) for name, found in outcomes(manifest).items()]
    widths = [min(max(map(len, column)), WIDEST_PADDING) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip())
