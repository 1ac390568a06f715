"""`explain`: say why each column, or one, was kept or dropped."""

from argparse import Namespace

from featsift.cli.terminal import note, say
from featsift.errors import printable
from featsift.inspection.explain import outcomes
from featsift.inspection.explanations import WIDEST_PADDING, Explanations
from featsift.schemas.manifest import Manifest, read_manifest


def handle(options: Namespace) -> None:
    manifest = read_manifest(options.manifest)
    if options.column is None:
        _list_columns(manifest)
        return
    for line in Explanations(manifest).of(options.column):
        say(line)
    if options.column in manifest.selected and manifest.target and manifest.evaluation is None:
        note("To see how surely it is chosen and what it adds, run with: --set evaluate=true")


def _list_columns(manifest: Manifest) -> None:
    """One unbroken line for each column. A rich table would take seconds to lay out 10,000 of them."""
    rows = [("column", "fate", "step", "reason")]
    rows += [(printable(name), found.fate, found.step, found.reason) for name, found in outcomes(manifest).items()]
    widths = [min(max(map(len, column)), WIDEST_PADDING) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip())
