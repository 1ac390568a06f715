"""A manifest as one HTML page that needs no other file and no network."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path, PurePath
from typing import Any, get_args

import polars as pl
from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup
from plotly.offline import get_plotlyjs
from pydantic_core import to_json

from featsift.errors import counted, printable, quoted
from featsift.evaluation.verdict import as_words
from featsift.findings import FindingKind, as_flags, evidence
from featsift.inspection.explain import ranking_steps
from featsift.inspection.kept import KeptColumn, kept_columns
from featsift.inspection.summary import funnel
from featsift.replay.ops import Project
from featsift.report.answer import answer, changes_as_yaml, settled, status_sentence
from featsift.report.columns import Group, column_rows, related_groups
from featsift.report.evaluation import fold_scores, frequencies, frontier
from featsift.report.figures import Figure, number
from featsift.report.sources import Sources
from featsift.report.steps import step_figures
from featsift.schemas.manifest import Manifest, Step
from featsift.store.status import RunStatus

HERE = Path(__file__).parent
MOST_FAILURE_LINES = 200
LONGEST_SETTING = 120


def render(manifest: Manifest, status: RunStatus | None = None) -> str:
    """The page. Where an artifact is gone or damaged, it says so and shows the rest."""
    sources, stages = Sources(manifest), funnel(manifest)
    read = {step.id: sources.table(step.artifacts, "scores", f"step {quoted(step.id)}") for step in manifest.steps}
    scores = {step: table for step, table in read.items() if table is not None}
    steps = [
        (step, stage, _given(manifest, step), step_figures(sources, _as_given(manifest, step), read[step.id]))
        for step, stage in zip(manifest.steps, stages[1:], strict=True)
    ]
    columns, groups = _columns(sources, scores)
    page = _template().render(
        manifest=manifest,
        answer=answer(manifest),
        status=status,
        kept=_kept(sources),
        # The folder would tell whoever is sent the page how the sender's disk is laid out.
        source="a table in memory" if manifest.input.path is None else PurePath(manifest.input.path).name,
        stages=stages,
        projecting={step.id for step in manifest.steps if isinstance(step.op, Project)},
        findings={kind: [one for one in manifest.warnings if one.kind == kind] for kind in get_args(FindingKind)},
        settled=settled(manifest),
        is_ranked=bool(ranking_steps(manifest)),
        failures=_failures(sources),
        evaluation_figures=_evaluation_figures(sources),
        steps=steps,
        groups=groups,
        columns=columns,
        gaps=sources.gaps,
    )
    # A file's name may hold bytes that are no text at all.
    return page.encode(errors="replace").decode()


def _given(manifest: Manifest, step: Step) -> Mapping[str, Any]:
    """The step's parameters as the spec had them, before the step filled in those that were left out."""
    steps = manifest.provenance.spec.get("steps")
    listed = [one for one in steps if isinstance(one, dict)] if isinstance(steps, list) else []
    return next((one for one in listed if one.get("id") == step.id), step.params)


def _as_given(manifest: Manifest, step: Step) -> Step:
    """With its size as the user gave it, and not as the step settled it."""
    given = _given(manifest, step)
    return step.model_copy(update={"params": {**step.params, **{key: given.get(key) for key in ("k", "components")}}})


def _kept(sources: Sources) -> list[KeptColumn]:
    with sources.optional("the kept columns"):
        return kept_columns(sources.manifest)
    return []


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
            selected = sources.manifest.selected
            table = sources.table(sources.manifest.artifacts, "frontier", "evaluation")
            by_size = frontier(table, evaluation, selected) if table is not None and table.height > 1 else None
            by_fold = [fold_scores(evaluation), frequencies(evaluation, selected)] if len(evaluation.folds) > 1 else []
            return list(filter(None, [by_size, *by_fold]))
    return []


def _script_data(value: object) -> Markup:
    """JSON that is safe inside a script element: `<`, the only character that could end it, is escaped."""
    return Markup(to_json(value, inf_nan_mode="null").decode().replace("<", "\\u003c"))


def _score(value: float | None, beside: float | None = None) -> str:
    """A spread is written to the digits of the score `beside` it, so that rounding error does not show."""
    size = value if beside is None else beside
    return f"{value:.3f}" if value is not None and size is not None and 0.001 <= abs(size) < 10 else number(value, 4)


def _with_code(text: str) -> Markup:
    """Our own sentences, with what they put in backticks set as code."""
    parts = enumerate(text.split("`"))
    return Markup("").join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in parts)


def _setting(value: object) -> str:
    text = number(value, 4) if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)
    return printable(text if len(text) <= LONGEST_SETTING else f"{text[:LONGEST_SETTING]}…")


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined)
    environment.filters |= {
        "json": _script_data,
        "setting": _setting,
        "thousands": "{:,}".format,
        "score": _score,
        "words": as_words,
        "yaml": changes_as_yaml,
        "flags": as_flags,
        "evidence": evidence,
        "status": status_sentence,
        "code": _with_code,
    }
    files = {"style": HERE / "report.css", "script": HERE / "report.js"}
    texts = {name: file.read_text(encoding="utf-8") for name, file in files.items()}
    return environment.from_string(
        (HERE / "report.html").read_text(encoding="utf-8"), {**texts, "plotly": get_plotlyjs(), "counted": counted}
    )
