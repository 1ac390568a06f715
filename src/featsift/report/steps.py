"""A step's figures. They follow from the tables that it wrote."""

from collections.abc import Callable

import polars as pl

from featsift.errors import InputError, quoted
from featsift.replay.ops import Project
from featsift.report import projections, searches, selection
from featsift.report.figures import Figure
from featsift.report.measures import measure_of
from featsift.report.sources import Sources
from featsift.schemas.manifest import Step

TABLES = ("path", "curve", "coefficients", "components", "loadings")


def step_figures(sources: Sources, step: Step, scores: pl.DataFrame | None) -> list[Figure]:
    owner = f"step {quoted(step.id)}"
    figures: list[Figure | None] = []
    if not step.artifacts:
        sources.gaps.append(f"{owner}: the manifest names none of its tables, so it has no plots.")
    elif isinstance(step.op, Project):
        with sources.optional(f"{owner}, plot of the rows"):
            figures.append(_plane(sources, step, step.op))
    # These have no scores to plot: a column is a date, or a copy, or it is not.
    elif scores is not None and step.method not in ("calendar", "duplicates"):
        with sources.optional(f"{owner}, scores"):
            measure = measure_of(step, scores, sources.manifest.target is not None)
            figures += [selection.best_columns(scores, measure), selection.around_the_cut(scores, measure)]
            figures.append(selection.ranks(scores, measure))
    tables = {name: sources.table(step.artifacts, name, owner) for name in TABLES}
    components = tables["components"]
    drawings: dict[str, Callable[[pl.DataFrame], Figure | None]] = {
        "path": lambda table: searches.path(table, step),
        "curve": lambda table: searches.curve(table, step),
        "coefficients": selection.coefficients,
        "components": lambda table: projections.scree(table, step),
        "loadings": lambda table: selection.loadings(table, None if components is None else list(components["share"])),
    }
    for name, draw in drawings.items():
        table = tables[name]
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
    # Of several targets, the first gives the colours.
    components, target = components[:2], manifest.target and (manifest.target.parts or [manifest.target])[0]
    sample, rows = sources.sample(artifact, [*components, *([target.name] if target else [])])
    return projections.plane(sample, components, target, rows)
