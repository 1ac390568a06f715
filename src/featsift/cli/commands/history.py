"""`history`: list an output's runs, and the log of what was published."""

import json
from argparse import Namespace
from collections.abc import Iterator

from featsift.cli.terminal import note, print_table, say
from featsift.errors import quoted
from featsift.inspection.history import History, PastRun, history
from featsift.schemas.manifest import Manifest
from featsift.spec.read import absolute


def handle(options: Namespace) -> None:
    found = history(absolute(options.output))
    for fault in found.faults:
        note(f"warning: {fault}")
    if options.json:
        print(json.dumps([_as_json(run) for run in found.runs], indent=1))
    else:
        _print_history(found)


def _as_json(run: PastRun) -> dict[str, object]:
    selected = run.manifest.selected if run.manifest else []
    score = run.manifest.evaluation.score if run.manifest and run.manifest.evaluation else None
    return {"run_id": run.run_id, "status": run.status.status, "selected": selected, "score": score}


def _print_history(found: History) -> None:
    print_table(["run", "status", "score", "selected", "change"], list(_rows(found.runs)))
    if complaints := [(run, reason) for run in found.runs for reason in run.status.reasons]:
        say()
        for run, reason in complaints:
            say(f"{run.run_id}  {'overtaken' if run.status.status == 'overtaken' else 'held'}: {reason}")
    if found.log:
        say()
    for entry in found.log:
        why = f": {quoted(entry.reason)}" if entry.reason else ""
        how = ", by hand" if entry.by_hand else ""
        say(f"{entry.time:%Y-%m-%d %H:%M:%S %Z}  {entry.kind:<8}  {entry.run_id}  {entry.user}{how}{why}")


def _rows(runs: list[PastRun]) -> Iterator[list[str]]:
    before: Manifest | None = None
    for run in runs:
        if run.manifest is None:
            yield [run.run_id, run.status.status, "", "", ""]
            continue
        found, selected = run.manifest.evaluation, set(run.manifest.selected)
        score = f"{found.metric} {found.score:.3f}" if found and found.score is not None else ""
        change = ""
        if before is not None:
            change = f"+{len(selected.difference(before.selected)):,} -{len(set(before.selected) - selected):,}"
        yield [run.run_id, run.status.status, score, f"{len(selected):,}", change]
        before = run.manifest
