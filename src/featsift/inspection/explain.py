"""Why a column was kept or dropped."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from featsift.errors import InputError, listed, quoted
from featsift.replay.chain import input_ranks
from featsift.replay.ops import Project
from featsift.schemas.manifest import Manifest, Step, ranks_by_target
from featsift.store.artifacts import read_table

CARRIED = "it has a role, such as id, group, time or weight, and is passed on unchanged"


@dataclass(frozen=True)
class Outcome:
    fate: str
    step: str
    reason: str


def outcomes(manifest: Manifest) -> dict[str, Outcome]:
    """What became of every column, which step decided it, and why."""
    found = dict.fromkeys(strongest_first(manifest), Outcome("kept", "", "no step dropped it"))
    found |= {part: Outcome("part", "", f"made from {listed(dates)}") for part, dates in manifest.origins.items()}
    for step in manifest.steps:
        reasons = reasons_of(manifest, step)
        # Going into a projection is no reason for being kept, so an earlier step's reason stands.
        for name in found.keys() & reasons.keys():
            if not (isinstance(step.op, Project) and found[name].step):
                found[name] = Outcome(found[name].fate, step.id, reasons[name])
    for step in manifest.steps:
        if isinstance(step.op, Project):
            found |= dict.fromkeys(
                step.op.outputs, Outcome("component", step.id, f"made from {len(step.op.inputs):,} columns")
            )
    found |= {name: replace(found[name], fate="output") for name in manifest.outputs if found[name].fate != "kept"}
    found |= _kept_dates(manifest, found)
    found |= {name: Outcome("carried", "", CARRIED) for name in manifest.carried if name not in manifest.selected}
    found |= _dropped(manifest)
    if manifest.target:
        role = Outcome("target", "", f"the column to predict ({manifest.target.task})")
        found |= dict.fromkeys(manifest.target.columns, role)
    return found


def _kept_dates(manifest: Manifest, found: Mapping[str, Outcome]) -> dict[str, Outcome]:
    parts = defaultdict(list)
    for part, dates in manifest.origins.items():
        for date in dates if part in manifest.outputs else ():
            parts[date].append(part)
    return {date: Outcome("kept", found[own[0]].step, f"a date, kept for {listed(own)}") for date, own in parts.items()}


def _dropped(manifest: Manifest) -> dict[str, Outcome]:
    """A reason that names a column which was dropped too goes on to name a kept one, or to say that there is none."""
    nearest = sorted(
        (abs(row["correlation"]), row["stand_in"], kept)
        for kept, rows in rows_by(manifest, "stand_ins").items()
        for row in rows
    )
    stand_ins, found = {name: kept for _, name, kept in nearest}, {}
    for name, why in manifest.dropped.items():
        reason = why.reason
        if why.related in manifest.dropped:
            last = stand_ins.get(name) or stand_in_of(manifest, name)
            instead = "no kept column" if last is None or last in manifest.dropped else f"the kept {quoted(last)}"
            reason += f"; that was dropped too, and {instead} stands in for it"
        found[name] = Outcome("dropped", why.step, reason)
    return found


def stand_in_of(manifest: Manifest, name: str) -> str | None:
    """The column that a dropped one was found to repeat. If that was dropped for repeating a third, the third."""
    seen = [name]
    while (why := manifest.dropped.get(seen[-1])) and why.related is not None and why.related not in seen:
        seen.append(why.related)
    return seen[-1] if len(seen) > 1 else None


def repeated_by(manifest: Manifest) -> dict[str, list[str]]:
    """For each column at the end of such a chain, the dropped columns that lead to it."""
    found = defaultdict(list)
    for name in manifest.dropped:
        if (last := stand_in_of(manifest, name)) is not None:
            found[last].append(name)
    return found


def rows_by(manifest: Manifest, artifact: str, key: str = "feature") -> dict[str, list[dict[str, Any]]]:
    """One of the run's tables, grouped by a column. Empty where the run has no such table, or it is gone."""
    found = defaultdict(list)
    with suppress(InputError):
        for row in (
            read_table(manifest, manifest.artifacts[artifact]).to_dicts() if artifact in manifest.artifacts else ()
        ):
            found[row.pop(key)].append(row)
    return found


def ranking_steps(manifest: Manifest) -> list[Step]:
    """Those whose ranks say how much a column tells about the target, the most telling first."""
    selecting = [step for step in reversed(manifest.steps) if ranks_by_target(step.method, step.op)]
    # A discriminant's loadings come from the target too, though they share the credit among columns that overlap.
    return selecting + [step for step in manifest.steps if step.method == "lda"]


def strongest_first(manifest: Manifest) -> list[str]:
    """The selected columns, by the last step that ranked them by the target. With none, in the table's order."""
    rankings = (
        input_ranks(_score_column(manifest, step, "rank"), manifest.origins) for step in ranking_steps(manifest)
    )
    return by_last_ranking(manifest.selected, rankings)


def by_last_ranking(selected: list[str], rankings: Iterable[Mapping[str, int]]) -> list[str]:
    """`rankings` come last step first. One that ranks components, and not these columns, is passed over."""
    ranks = next((ranks for ranks in rankings if ranks.keys() >= set(selected)), None)
    return selected if ranks is None else sorted(selected, key=ranks.__getitem__)


def reasons_of(manifest: Manifest, step: Step) -> dict[str, str]:
    """The step's reason for each column."""
    return _score_column(manifest, step, "reason")


def without_files(manifest: Manifest, scores: Mapping[str, pl.DataFrame] | None = None) -> Manifest:
    """A manifest that stands alone: in place of its score tables, it holds the reasons for what was kept.

    `scores` has each step's table by its id, where there never were any files.
    """
    kept, steps = {*manifest.selected, *manifest.outputs}, []
    for step in manifest.steps:
        table = read_table(manifest, step.artifacts["scores"]) if scores is None else scores[step.id]
        reasons = {name: reason for name, reason in table.sort("rank")[["feature", "reason"]].rows() if name in kept}
        steps.append(step.model_copy(update={"artifacts": {}, "reasons": reasons}))
    return Manifest(**dict(manifest) | {"steps": steps, "artifacts": {}})


def _score_column(manifest: Manifest, step: Step, name: str) -> dict[str, Any]:
    """Empty if the manifest was copied without its score tables."""
    if "scores" not in step.artifacts:
        reasons = step.reasons or {}
        return dict(reasons) if name == "reason" else {feature: rank for rank, feature in enumerate(reasons, 1)}
    try:
        scores = read_table(manifest, step.artifacts["scores"])
    except InputError:
        return {}
    return dict(scores[["feature", name]].iter_rows()) if {"feature", name} <= set(scores.columns) else {}
