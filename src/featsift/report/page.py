"""A manifest as one HTML page that needs no other file and no network."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import Any

import polars as pl
from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup
from pydantic_core import to_json

from featsift.errors import counted, printable, quoted
from featsift.inspection.summary import funnel
from featsift.replay.ops import Project
from featsift.report.columns import Group, column_rows, related_groups
from featsift.report.evaluation import fold_scores, frequencies
from featsift.report.figures import Figure, number
from featsift.report.sources import Sources
from featsift.report.steps import step_figures
from featsift.schemas.manifest import Manifest

HERE = Path(__file__).parent
MOST_FAILURE_LINES = 200
LONGEST_SETTING = 120


def render(manifest: Manifest) -> str:
    """The page. Where an artifact is gone or damaged, it says so and shows the rest."""
    sources, stages = Sources(manifest), funnel(manifest)
    read = {step.id: sources.table(step.artifacts, "scores", f"step {quoted(step.id)}") for step in manifest.steps}
    scores = {step: table for step, table in read.items() if table is not None}
    steps = [
        (step, stage, step_figures(sources, step, read[step.id]))
        for step, stage in zip(manifest.steps, stages[1:], strict=True)
    ]
    columns, groups = _columns(sources, scores)
    page = _template().render(
        manifest=manifest,
        # The folder would tell whoever is sent the page how the sender's disk is laid out.
        source="a table in memory" if manifest.input.path is None else PurePath(manifest.input.path).name,
        stages=stages,
        projecting={step.id for step in manifest.steps if isinstance(step.op, Project)},
        warnings=sorted(manifest.warnings, key=lambda warning: warning.code != "leak"),
        leaks=sum(warning.code == "leak" for warning in manifest.warnings),
        failures=_failures(sources),
        evaluation_figures=_evaluation_figures(sources),
        steps=steps,
        groups=groups,
        columns=columns,
        gaps=sources.gaps,
    )
    # A file's name may hold bytes that are no text at all.
    return page.encode(errors="replace").decode()


def _columns(sources: Sources, scores: dict[str, pl.DataFrame]) -> tuple[list[Any], list[Group]]:
    manifest = sources.manifest
    profile = sources.table(manifest.artifacts, "profile", "validation")
    with sources.optional("the scores in the table of columns"):
        return column_rows(manifest, scores, profile), related_groups(manifest, scores)
    return column_rows(manifest, {}, None), related_groups(manifest, {})


def _failures(sources: Sources) -> list[tuple[Any, ...]]:
    """For each column and rule: how often it failed, and the first row and value that did."""
    table = sources.table(sources.manifest.artifacts, "failures", "validation")
    if table is not None:
        with sources.optional("validation, failures"):
            groups = table.group_by("column", "rule", maintain_order=True).agg(pl.len(), pl.first("row", "value"))
            return groups.head(MOST_FAILURE_LINES).rows()
    return []


def _evaluation_figures(sources: Sources) -> list[Figure]:
    evaluation = sources.manifest.evaluation
    if evaluation is not None:
        with sources.optional("evaluation"):
            return list(filter(None, [fold_scores(evaluation), frequencies(evaluation, sources.manifest.selected)]))
    return []


def _script_data(value: object) -> Markup:
    """JSON that is safe inside a script element: `<`, the only character that could end it, is escaped."""
    return Markup(to_json(value, inf_nan_mode="null").decode().replace("<", "\\u003c"))


def _setting(value: object) -> str:
    text = number(value, 4) if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)
    return printable(text if len(text) <= LONGEST_SETTING else f"{text[:LONGEST_SETTING]}…")


def plotly_js_file() -> Path:
    """The file behind the public `plotly.offline.get_plotlyjs`, which would make every run import Plotly."""
    plotly = find_spec("plotly")
    assert plotly is not None and plotly.origin is not None, "plotly is a dependency"
    return Path(plotly.origin).parent / "package_data" / "plotly.min.js"


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined)
    environment.filters |= {
        "json": _script_data,
        "setting": _setting,
        "thousands": "{:,}".format,
        "score": lambda value: f"{value:.3f}" if value is not None and 0.001 <= abs(value) < 10 else number(value, 4),
    }
    files = {"style": HERE / "report.css", "script": HERE / "report.js", "plotly": plotly_js_file()}
    texts = {name: file.read_text(encoding="utf-8") for name, file in files.items()}
    return environment.from_string((HERE / "report.html").read_text(encoding="utf-8"), {**texts, "counted": counted})
