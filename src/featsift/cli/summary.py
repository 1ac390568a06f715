"""What `run` and `select` print when they end."""

import json
import textwrap
from collections.abc import Sequence

import polars as pl

from featsift.cli.terminal import note, print_table, say
from featsift.errors import counted, listed
from featsift.evaluation.verdict import verdict
from featsift.inspection.explain import strongest_first
from featsift.inspection.summary import funnel
from featsift.schemas.manifest import Manifest, location_of
from featsift.store.artifacts import read_table
from featsift.store.output import MANIFEST
from featsift.store.publish_log import published_itself
from featsift.store.published import home_of, parse_published

MOST_COLUMNS = 40


def announce(selected: Sequence[str]) -> None:
    note(f"selected, and not yet scored: {listed(selected, MOST_COLUMNS) or 'nothing'}")


def as_json(manifest: Manifest) -> str:
    result = manifest.model_dump(mode="json", include={"run_id", "selected", "outputs"})
    result |= {key: getattr(manifest.evaluation, key, None) for key in ("score", "baseline_score")}
    return json.dumps(result | {"warnings": [one.model_dump(mode="json") for one in manifest.warnings]}, indent=1)


def summarise(manifest: Manifest) -> None:
    if target := manifest.target:
        classes = f", {len(target.classes)} classes" if target.classes else ""
        guess = " (guessed; `task` overrides it)" if target.guessed else ""
        say(f"{counted(manifest.input.rows, 'row')}; target {listed(target.columns)}: {target.task}{classes}{guess}")
        say()
    rows = [
        [stage.name, f"{stage.before:,}", f"{stage.after:,}", stage.duration, "cached" * stage.cached]
        for stage in funnel(manifest)
    ]
    print_table(["step", "in", "out", "seconds", ""], rows)
    say()
    say(f"selected  {listed(strongest_first(manifest), MOST_COLUMNS)}")
    if manifest.evaluation and (words := verdict(manifest.evaluation, manifest.warnings)):
        for line in textwrap.wrap(words, 100, initial_indent="score     ", subsequent_indent=" " * 10):
            say(line)
    if "frontier" in manifest.artifacts:
        _print_frontier(read_table(manifest, manifest.artifacts["frontier"]), set(manifest.selected))
    folder = location_of(manifest).removesuffix("manifest.json")
    for name in ("features", "report"):
        if name in manifest.artifacts:
            say(f"{name:<10}{folder}{manifest.artifacts[name].path}")
    output = home_of(manifest)
    published = None if published_itself(output, manifest.run_id) else parse_published(output, output.read(MANIFEST))
    if published is None or published.run_id == manifest.run_id:
        say(f"manifest  {output.at(MANIFEST)}")
    else:
        say(f"manifest  {location_of(manifest)}")
        by = "a roll-back to run" if published.rolled_back else "the newer run"
        say(f"not published: overtaken by {by} {published.run_id}")


def _print_frontier(frontier: pl.DataFrame, selected: set[str]) -> None:
    """Each set is told by how it differs from the one before."""
    is_priced, before = any(frontier["cost"]), list[str]()
    say()
    say(f"frontier  columns{'     cost' * is_priced}     score    noise")
    for count, cost, score, noise, names in frontier.drop_nulls("score").iter_rows():
        moves = {
            "+": [name for name in names if name not in before],
            "-": [name for name in before if name not in names],
        }
        told = "  ".join(f"{sign} {listed(moved, 3)}" for sign, moved in moves.items() if moved)
        figures = f"{count:7,}{f' {cost:8g}' * is_priced} {score:9.3f} {f'±{noise:.3f}' if noise else '':>8}"
        say(f"{'  chosen' if set(names) == selected else '':<10}{figures}  {told}")
        before = names
    say()
