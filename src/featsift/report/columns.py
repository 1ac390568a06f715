"""Every column's fate, and the groups of columns that repeat each other."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from featsift.inspection.explain import outcomes
from featsift.schemas.manifest import Manifest

FATES = ("kept", "output", "component", "dropped", "carried", "target")


def column_rows(manifest: Manifest, scores: Mapping[str, pl.DataFrame], profile: pl.DataFrame | None) -> list[Any]:
    """The rows of the page's table: kept columns first, then those dropped latest, and within a step by rank."""
    said: dict[str, list[tuple[str, str]]] = defaultdict(list)
    standing: dict[tuple[str, str], tuple[int, float | None]] = {}
    for step, table in scores.items():
        for name, reason, rank, score in table[["feature", "reason", "rank", "score"]].iter_rows():
            said[name].append((step, reason))
            standing[step, name] = rank, score
    missing = {} if profile is None else dict(profile[["feature", "missing"]].iter_rows())
    indices = {step.id: index for index, step in enumerate(manifest.steps)}
    leaks = {warning.column for warning in manifest.warnings if warning.code == "leak"}
    rows = []
    for name, outcome in outcomes(manifest).items():
        dropped = manifest.dropped.get(name)
        rank, score = standing.get((outcome.step, name), (0, dropped.score if dropped else None))
        candidate = outcome.fate in ("kept", "dropped")
        row = {
            "name": name,
            "fate": outcome.fate,
            "step": outcome.step,
            "reason": outcome.reason,
            "score": score,
            "missing": missing.get(name),
            "folds": manifest.evaluation.frequency.get(name, 0) if manifest.evaluation and candidate else None,
            "related": dropped.related if dropped else None,
            "leak": name in leaks,
            "said": [entry for entry in said[name] if entry[0] != outcome.step],
        }
        rows.append(((FATES.index(outcome.fate), -indices.get(outcome.step, -1), rank), row))
    return [row for _, row in sorted(rows, key=lambda entry: entry[0])]


@dataclass(frozen=True)
class Group:
    leader: str
    kept: bool  # a later step may have dropped the leader too
    members: list[tuple[str, float | None]]  # each with its correlation, where the step gave one


def related_groups(manifest: Manifest, scores: Mapping[str, pl.DataFrame]) -> list[Group]:
    """Group the dropped columns under the column that each was found to repeat. The largest group is first."""
    closeness = {
        step: dict(table[["feature", "correlation"]].fill_nan(None).iter_rows())
        for step, table in scores.items()
        if "correlation" in table.columns
    }
    members: dict[str, list[tuple[str, float | None]]] = defaultdict(list)
    for name, dropped in manifest.dropped.items():
        if dropped.related is not None:
            members[dropped.related].append((name, closeness.get(dropped.step, {}).get(name)))
    groups = [
        Group(leader, leader not in manifest.dropped, sorted(held, key=lambda member: -abs(member[1] or 0)))
        for leader, held in members.items()
    ]
    return sorted(groups, key=lambda group: (-len(group.members), group.leader))
