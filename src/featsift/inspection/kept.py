"""A kept column as a reviewer needs it: its effect, how surely it was chosen, what it adds, and its stand-ins."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.errors import InputError, counted, quoted
from featsift.evaluation.verdict import as_words
from featsift.inspection.explain import strongest_first
from featsift.schemas.manifest import Manifest
from featsift.store.artifacts import read_table

# Two bins differ where their means are this many standard errors apart.
STANDARD_ERRORS = 2.5


@dataclass(frozen=True)
class Bin:
    bin: str
    ordered: bool  # a range of numbers, as against a level or the missing values
    rows: int
    measure: str
    value: float
    standard_error: float

    @property
    def shown(self) -> str:
        if self.measure.startswith("share"):
            return f"{self.value:.0%}" if not 0 < self.value < 0.1 else f"{self.value:.1%}"
        return f"{self.value:,.0f}" if 1000 <= abs(self.value) < 1e12 else f"{self.value:.3g}"


@dataclass(frozen=True)
class KeptColumn:
    name: str
    bins: list[Bin]
    facts: dict[str, str]  # a sentence under each of a few headings

    @property
    def bars(self) -> list[tuple[Bin, float, float]]:
        """Each bin with where its bar starts and how long it is, as shares of the plot's width. Bars start at 0."""
        values = [0.0, *(one.value for one in self.bins)]
        low, span = min(values), (max(values) - min(values)) or 1.0
        return [(one, (min(one.value, 0) - low) / span, abs(one.value) / span) for one in self.bins]


def kept_columns(manifest: Manifest) -> list[KeptColumn]:
    """Strongest first. What the run's tables do not tell is left out."""
    effects, losses, stand_ins = (_by_feature(manifest, name) for name in ("effects", "left_out", "stand_ins"))
    # A run with no table of stand-ins still knows which columns its steps dropped as repeats.
    repeats = {} if "stand_ins" in manifest.artifacts else repeated_by(manifest)
    found = []
    for name in strongest_first(manifest):
        bins = [Bin(**row) for row in effects.get(name, [])]
        others = [
            f"{quoted(row['stand_in'])} (correlation {row['correlation']:.2f})" for row in stand_ins.get(name, [])
        ]
        facts = {
            "effect": _effect(bins),
            "folds": _folds(manifest, name),
            "without it": "".join(_without(manifest, row["loss"]) for row in losses.get(name, [])),
            "stand-ins": ", ".join(others or map(quoted, repeats.get(name, [])[:5])),
        }
        found.append(KeptColumn(name, bins, {heading: fact for heading, fact in facts.items() if fact}))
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


def _by_feature(manifest: Manifest, artifact: str) -> dict[str, list[dict[str, Any]]]:
    found = defaultdict(list)
    try:
        rows = read_table(manifest, manifest.artifacts[artifact]).to_dicts() if artifact in manifest.artifacts else []
    except InputError:
        rows = []
    for row in rows:
        found[row.pop("feature")].append(row)
    return found


def _effect(bins: list[Bin]) -> str:
    if len(bins) < 2:
        return ""
    values, errors = np.array([[one.value, one.standard_error] for one in bins]).T
    # A bin whose few rows all agree has no error of its own, so none counts as surer than its rows allow.
    rows = np.array([one.rows for one in bins])
    errors = np.maximum(errors, np.sqrt(np.average(errors**2 * rows, weights=rows) / rows))
    higher = values[None, :] - values[:, None] > STANDARD_ERRORS * np.hypot(errors[None, :], errors[:, None])
    subject, ranges = f"the {bins[0].measure}", [at for at, one in enumerate(bins) if one.ordered]
    if not higher.any():
        return f"taken alone, {subject} does not clearly vary with it."
    rises, falls = (np.triu(side[np.ix_(ranges, ranges)]).any() for side in (higher, higher.T))
    if rises != falls:
        first, last = bins[ranges[0]], bins[ranges[-1]]
        return f"{subject} {'rises' if rises else 'falls'} as it grows, from {first.shown} to {last.shown}."
    low = bins[int(np.argmin(np.where(higher.any(axis=1), values, np.inf)))]
    high = bins[int(np.argmax(np.where(higher.any(axis=0), values, -np.inf)))]
    return f"{subject} is highest at {quoted(high.bin)} ({high.shown}), and lowest at {quoted(low.bin)} ({low.shown})."


def _folds(manifest: Manifest, name: str) -> str:
    if manifest.evaluation is None:
        return ""
    folds = len(manifest.evaluation.folds)
    chose = round(manifest.evaluation.frequency.get(name, 0.0) * folds)
    doubt = ", so it may be chance, or one of several that would do" if 2 * chose < folds else ""
    return f"chosen by {chose} of {counted(folds, 'fold')}{doubt}."


def _without(manifest: Manifest, loss: float) -> str:
    metric = as_words(manifest.evaluation.metric) if manifest.evaluation else "the score"
    if loss < 0.0005:
        return f"held-out {metric} does not fall."
    return f"held-out {metric} falls by {loss:.3f}."
