"""`diff`: show what changed between two runs."""

import json
from argparse import Namespace

from featsift.cli.terminal import say
from featsift.errors import quoted
from featsift.inspection.diff import Change, Diff, diff
from featsift.schemas.manifest import read_manifest

MOST_LINES = 30


def handle(options: Namespace) -> None:
    found = diff(read_manifest(options.before), read_manifest(options.after))
    if options.json:
        print(json.dumps(json.loads(found.model_dump_json()), indent=1))
    else:
        _print_diff(found)


def _print_diff(found: Diff) -> None:
    say(f"{found.run_ids.before} -> {found.run_ids.after}")
    moves = f"{len(found.added):,} added, {len(found.removed):,} removed (Jaccard distance {found.change:.3g})"
    say(f"selected: {moves if found.change else 'no change'}")
    for sign, moved in ("+", found.added), ("-", found.removed):
        for name, move in moved.items():
            say(f"  {sign} {quoted(name)}")
            for when, outcome in ("was", move.before), ("now", move.after):
                say(f"      {when} {outcome.fate}{f' by {outcome.step}' * bool(outcome.step)}: {outcome.reason}")
    columns = [
        f"column {quoted(name)}: {_column_line(key, change)}"
        for name, changes in found.columns.items()
        for key, change in changes.items()
    ]
    sections = {
        "data": [*_lines(found.data), *columns],
        "spec": _lines(found.spec),
        "results": _lines(found.results),
        "versions": _lines(found.versions),
    }
    for title, lines in sections.items():
        say(f"{title}:{'' if lines else ' no change'}")
        for line in lines[:MOST_LINES]:
            say(f"  {line}")
        if len(lines) > MOST_LINES:
            say(f"  and {len(lines) - MOST_LINES:,} more, which --json lists")


def _column_line(key: str, change: Change) -> str:
    return ("new" if change.after else "gone") if key == "present" else _lines({key: change})[0]


def _lines(changes: dict[str, Change]) -> list[str]:
    def shown(value: object) -> str:
        text = f"{value:.6g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
        return text if len(text) <= 200 else f"{text[:200]}..."

    return [f"{key} {shown(change.before)} -> {shown(change.after)}" for key, change in changes.items()]
