"""Why a column was kept or dropped."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from featsift.errors import InputError
from featsift.replay.chain import input_ranks
from featsift.replay.ops import Project, Select
from featsift.schemas.manifest import Manifest, Step, ranks_by_target
from featsift.store.artifacts import read_table


@dataclass(frozen=True)
class Outcome:
    fate: str
    step: str
    reason: str


def outcomes(manifest: Manifest) -> dict[str, Outcome]:
    """What became of every column, which step decided it, and why."""
    found = dict.fromkeys(strongest_first(manifest), Outcome("kept", "", "no step dropped it"))
    for step in manifest.steps:
        reasons = reasons_of(manifest, step)
        # Going into a projection is no reason for being kept, so an earlier step's reason stands.
        told = [name for name in found if name in reasons and (isinstance(step.op, Select) or not found[name].step)]
        found |= {name: Outcome("kept", step.id, reasons[name]) for name in told}
    for step in manifest.steps:
        for name in step.op.outputs if isinstance(step.op, Project) else ():
            fate = "output" if name in manifest.outputs else "component"
            found[name] = Outcome(fate, step.id, f"made from {len(step.op.inputs):,} columns")  # type: ignore[union-attr]
    found |= {name: Outcome("dropped", why.step, why.reason) for name, why in manifest.dropped.items()}
    found |= dict.fromkeys(manifest.carried, Outcome("carried", "", "an id, group, time or weight; never a candidate"))
    if manifest.target:
        role = Outcome("target", "", f"the column to predict ({manifest.target.task})")
        found |= dict.fromkeys(manifest.target.columns, role)
    return found


def strongest_first(manifest: Manifest) -> list[str]:
    """The selected columns, in the order of the last step that ranked them by what they say of the target."""
    steps = [step for step in manifest.steps if ranks_by_target(step.method, step.op)]
    rankings = (input_ranks(_score_column(manifest, step, "rank"), manifest.origins) for step in reversed(steps))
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
