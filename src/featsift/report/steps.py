"""A step's figures. They follow from the tables that it wrote, so a new method needs no code here."""

from collections.abc import Callable

import polars as pl

from featsift.errors import InputError, quoted
from featsift.replay.ops import Project
from featsift.report import projections, searches, selection
from featsift.report.figures import Figure
from featsift.report.sources import Sources
from featsift.schemas.manifest import Step

DRAWINGS: dict[str, Callable[[pl.DataFrame], Figure | None]] = {
    "path": searches.path,
    "curve": searches.curve,
    "leaderboard": searches.leaderboard,
    "coefficients": selection.coefficients,
    "components": projections.scree,
    "loadings": selection.loadings,
}


def step_figures(sources: Sources, step: Step, scores: pl.DataFrame | None) -> list[Figure]:
    owner = f"step {quoted(step.id)}"
    figures: list[Figure | None] = []
    if not step.artifacts:
        sources.gaps.append(f"{owner}: the manifest names none of its tables, so it has no plots.")
    elif isinstance(step.op, Project):
        with sources.optional(f"{owner}, plot of the rows"):
            figures.append(_plane(sources, step, step.op))
    elif scores is not None:
        with sources.optional(f"{owner}, scores"):
            figures += [selection.importances(scores), selection.ranks(scores)]
    for name, draw in DRAWINGS.items():
        table = sources.table(step.artifacts, name, owner)
        if table is not None and table.height:
            with sources.optional(f"{owner}, {name}"):
                figures.append(draw(table))
    return [figure for figure in figures if figure]


def _plane(sources: Sources, step: Step, op: Project) -> Figure | None:
    manifest = sources.manifest
    if "data" in step.artifacts:
        artifact, components = step.artifacts["data"], op.outputs
    elif "features" in manifest.artifacts:
        artifact, components = manifest.artifacts["features"], [name for name in op.outputs if name in manifest.outputs]
    else:
        raise InputError("a task's manifest has no features yet. Report on the run's own, or set `materialize: true`.")
    if not components:
        return None
    components = components[:2]
    sample, rows = sources.sample(artifact, [*components, *([manifest.target.name] if manifest.target else [])])
    return projections.plane(sample, components, manifest.target, rows)
