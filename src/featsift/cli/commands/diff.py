"""`diff`, `verify`, `publish`, `pin` and `prune`."""

import argparse
import json
import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from featsift.cli.terminal import Commands, say
from featsift.errors import counted, quoted

if TYPE_CHECKING:
    from featsift.inspection.diff import Change, Diff

MOST_LINES = 30


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("diff", help="show which columns came and went, and what else changed")
    parser.add_argument("before", metavar="MANIFEST_A")
    parser.add_argument("after", metavar="MANIFEST_B")
    parser.add_argument("--json", action="store_true", help="print all of it as JSON")
    parser.set_defaults(handle=_diff)

    parser = commands.add_parser("verify", help="check a manifest and its files' hashes")
    parser.add_argument("manifest", metavar="MANIFEST")
    parser.set_defaults(handle=_verify)

    parser = commands.add_parser("publish", help="accept a run that a gate held back, or roll back to an older one")
    parser.add_argument("manifest", metavar="RUN_MANIFEST")
    parser.set_defaults(handle=_publish)

    parser = commands.add_parser("pin", help="mark a run so that prune spares it")
    parser.add_argument("manifest", metavar="RUN_MANIFEST")
    parser.add_argument("--remove", action="store_true", help="take the mark away")
    parser.set_defaults(handle=_pin)

    parser = commands.add_parser("prune", help="remove old and abandoned runs")
    parser.add_argument("output", metavar="DIR", help="the output folder")
    parser.add_argument("--keep", metavar="N", type=int, required=True, help="how many of the newest runs to keep")
    parser.set_defaults(handle=_prune)


def _diff(options: argparse.Namespace) -> None:
    from featsift.inspection.diff import diff
    from featsift.schemas.manifest import read_manifest

    found = diff(read_manifest(options.before), read_manifest(options.after))
    if options.json:
        print(json.dumps(json.loads(found.model_dump_json()), indent=1))
    else:
        _print_diff(found)


def _print_diff(found: "Diff") -> None:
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


def _column_line(key: str, change: "Change") -> str:
    return ("new" if change.after else "gone") if key == "present" else _lines({key: change})[0]


def _lines(changes: "dict[str, Change]") -> list[str]:
    def shown(value: object) -> str:
        text = f"{value:.6g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
        return text if len(text) <= 200 else f"{text[:200]}..."

    return [f"{key} {shown(change.before)} -> {shown(change.after)}" for key, change in changes.items()]


def _verify(options: argparse.Namespace) -> None:
    from featsift.inspection.verify import verify
    from featsift.schemas.manifest import read_manifest

    manifest = read_manifest(options.manifest)
    say(f"run {manifest.run_id} is sound: {counted(verify(manifest), 'file')} checked")


def _publish(options: argparse.Namespace) -> None:
    from featsift.schemas.manifest import read_manifest
    from featsift.store.published import publish_by_hand

    manifest, before = publish_by_hand(read_manifest(options.manifest))
    replaced = f" in place of {before.run_id}" if before and before.run_id != manifest.run_id else ""
    say(f"published run {manifest.run_id}{replaced}")
    if _has_prefect_server():
        from featsift.flows.launch import announce_published

        try:
            announce_published(manifest)
        except OSError as error:
            raise OSError(f"the run is published, but no event tells of it: {error}") from error


def _has_prefect_server() -> bool:
    if os.environ.get("PREFECT_API_URL"):
        return True
    home = os.environ.get("PREFECT_HOME", "~/.prefect")
    files = os.environ.get("PREFECT_PROFILES_PATH", f"{home}/profiles.toml"), "prefect.toml", ".env"
    # Prefect takes a second or two to import, so it is asked only where it has settings to read.
    if not any(Path(file).expanduser().is_file() for file in files):
        return False
    import_module("featsift.flows")  # It turns Prefect's telemetry off.
    from prefect.settings import get_current_settings

    return bool(get_current_settings().api.url)


def _pin(options: argparse.Namespace) -> None:
    from featsift.schemas.manifest import read_manifest
    from featsift.store.prune import pin

    manifest = read_manifest(options.manifest)
    pin(manifest, not options.remove)
    say(f"{'unpinned' if options.remove else 'pinned'} run {manifest.run_id}")


def _prune(options: argparse.Namespace) -> None:
    from featsift.store.prune import prune

    found = prune(options.output, options.keep)
    for fate, runs in ("kept", found.kept), ("removed", found.removed):
        for run_id, reason in runs.items():
            say(f"{fate:<8}{run_id}  {reason}")
    say(f"{counted(len(found.removed), 'run')} removed, {len(found.kept):,} kept")
