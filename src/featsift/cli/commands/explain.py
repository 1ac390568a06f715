"""`explain`: say why each column, or one, was kept or dropped."""

from argparse import Namespace
from collections.abc import Sequence

from featsift.cli.terminal import note, say
from featsift.errors import printable
from featsift.inspection.explain import outcomes
from featsift.inspection.explanations import WIDEST_PADDING, Explanations
from featsift.inspection.kept import family_rows
from featsift.schemas.manifest import read_manifest


def handle(options: Namespace) -> None:
    manifest = read_manifest(options.manifest)
    if options.by:
        _print_rows([("family", "kept", "without it"), *family_rows(manifest)])
        return
    if options.column is None:
        every = [(name, found.fate, found.step, found.reason) for name, found in outcomes(manifest).items()]
        _print_rows([("column", "fate", "step", "reason"), *every])
        return
    for line in Explanations(manifest).of(options.column):
        say(line)
    if options.column in manifest.selected and manifest.target and manifest.evaluation is None:
        note("To see how surely it is chosen and what it adds, run with: --set evaluate=true")


def _print_rows(table: Sequence[Sequence[str]]) -> None:
    """One unbroken line for each row. A rich table would take seconds to lay out 10,000 of them."""
    rows = [list(map(printable, row)) for row in table]
    widths = [min(max(map(len, column)), WIDEST_PADDING) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip())
