"""Every column's fate, and the groups of columns that repeat each other."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from featsift.inspection.explain import outcomes, repeated_by, stand_in_of
from featsift.report.measures import measure_of
from featsift.schemas.manifest import Manifest

FATES = ("kept", "dropped", "output", "component", "part", "carried", "target")


def column_rows(manifest: Manifest, scores: Mapping[str, pl.DataFrame], profile: pl.DataFrame | None) -> list[Any]:
    """The rows of the page's table, most important first: the kept columns by strength, then those dropped latest."""
    said: dict[str, list[tuple[str, str]]] = defaultdict(list)
    standing: dict[tuple[str, str], tuple[int, float | None]] = {}
    for step, table in scores.items():
        for name, reason, rank, score in table[["feature", "reason", "rank", "score"]].iter_rows():
            said[name].append((step, reason))
            standing[step, name] = rank, score
    missing = {} if profile is None else dict(profile[["feature", "missing"]].iter_rows())
    indices = {step.id: index for index, step in enumerate(manifest.steps)}
    measures = {step.id: measure_of(step, scores.get(step.id), manifest.target is not None) for step in manifest.steps}
    leaks = {warning.column for warning in manifest.warnings if warning.code == "leak"}
    rows, found = [], manifest.evaluation
    frequency = found.frequency if found is not None and len(found.folds) > 1 else None
    for position, (name, outcome) in enumerate(outcomes(manifest).items()):
        dropped = manifest.dropped.get(name)
        rank, score = standing.get((outcome.step, name), (0, dropped.score if dropped else None))
        candidate = outcome.fate in ("kept", "dropped")
        row = {
            "name": name,
            "fate": outcome.fate,
            "step": outcome.step,
            "reason": outcome.reason,
            "score": score,
            "measure": measures.get(outcome.step) if candidate else None,
            "missing": missing.get(name),
            "folds": frequency.get(name, 0) if frequency is not None and candidate else None,
            "related": stand_in_of(manifest, name),
            "leak": name in leaks,
            "said": [entry for entry in said[name] if entry[0] != outcome.step],
        }
        # `outcomes` lists the kept columns strongest first.
        order = (-indices.get(outcome.step, -1), rank) if dropped else (0, position)
        rows.append(((FATES.index(outcome.fate), *order), row))
    ordered = [row for _, row in sorted(rows, key=lambda entry: entry[0])]
    return [row | {"rank": at + 1 if row["fate"] in FATES[:2] else None} for at, row in enumerate(ordered)]


@dataclass(frozen=True)
class Group:
    leader: str
    kept: bool  # a later step may have dropped the leader too
    members: list[tuple[str, float | None]]  # each with its correlation with the leader, where a step gave that


def related_groups(manifest: Manifest, scores: Mapping[str, pl.DataFrame]) -> list[Group]:
    """Group the dropped columns under the column that each was found to repeat. Kept columns' groups come first."""
    closeness = {
        step: dict(table[["feature", "correlation"]].fill_nan(None).iter_rows())
        for step, table in scores.items()
        if "correlation" in table.columns
    }
    groups = []
    for leader, names in repeated_by(manifest).items():
        whys = [(name, manifest.dropped[name]) for name in names]
        members = [
            (name, closeness.get(why.step, {}).get(name) if why.related == leader else None) for name, why in whys
        ]
        groups.append(Group(leader, leader not in manifest.dropped, sorted(members, key=lambda one: -abs(one[1] or 0))))
    return sorted(groups, key=lambda group: (not group.kept, -len(group.members), group.leader))
