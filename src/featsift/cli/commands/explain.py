"""`explain`: say why each column, or one, was kept or dropped."""

from argparse import Namespace

from featsift.cli.terminal import note, say
from featsift.errors import counted, printable, quoted
from featsift.inspection.explain import history, outcomes
from featsift.inspection.kept import KeptColumn, kept_columns, stand_in_of
from featsift.schemas.manifest import Manifest, read_manifest

WIDEST_PADDING, BAR_WIDTH = 40, 24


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
    for kept in kept_columns(manifest) if outcome.fate == "kept" else ():
        if kept.name == options.column:
            _describe(manifest, kept)
    last = stand_in_of(manifest, options.column)
    if last is not None and last != manifest.dropped[options.column].related:
        say(f"  that column in turn gave way to {quoted(last)}")
    for warning in manifest.warnings:
        if warning.column == options.column:
            say(f"  warning: {warning.message}")


def _describe(manifest: Manifest, kept: KeptColumn) -> None:
    width = min(max((len(one.bin) for one in kept.bins), default=0), WIDEST_PADDING)
    for heading, fact in kept.facts.items():
        say(f"  {heading}: {fact}")
        for one, start, length in kept.bars if heading == "effect" else ():
            bar = " " * round(BAR_WIDTH * start) + "#" * round(BAR_WIDTH * length)
            say(f"    {one.bin:<{width}}  {bar:<{BAR_WIDTH}} {one.shown:>8}  {counted(one.rows, 'row')}")
    if manifest.target and manifest.evaluation is None:
        note("To see how surely it is chosen and what it adds, run with: --set evaluate=true")


def _list_columns(manifest: Manifest) -> None:
    """One unbroken line for each column. A rich table would take seconds to lay out 10,000 of them."""
    rows = [("column", "fate", "step", "reason")]
    rows += [(printable(name), found.fate, found.step, found.reason) for name, found in outcomes(manifest).items()]
    widths = [min(max(map(len, column)), WIDEST_PADDING) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip())
