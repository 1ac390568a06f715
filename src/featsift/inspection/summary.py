"""A run at a glance."""

from collections import Counter
from dataclasses import dataclass

from featsift.schemas.manifest import Manifest


@dataclass(frozen=True)
class Stage:
    name: str
    before: int
    after: int
    seconds: float | None = None
    cached: bool = False

    @property
    def duration(self) -> str:
        return "" if self.seconds is None else f"{self.seconds:.2f}"


def jaccard_distance(before: Manifest, after: Manifest) -> float:
    """How far apart two selections are: 0 if they are the same, and 1 if they share no column."""
    old, new = set(before.selected), set(after.selected)
    return len(old ^ new) / max(len(old | new), 1)


def funnel(manifest: Manifest) -> list[Stage]:
    """How many columns went into validation and each step, and how many came out."""
    lost = Counter(dropped.step for dropped in manifest.dropped.values())
    count = len(manifest.selected) + len(manifest.dropped) - lost["load"]
    stages = [Stage("validate", count, count - lost["validate"])]
    for step in manifest.steps:
        stages.append(Stage(step.id, stages[-1].after, len(step.op.produces), step.seconds, step.cached))
    return stages
