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


def funnel(manifest: Manifest) -> list[Stage]:
    """How many columns went into validation and each step, and how many came out."""
    lost = Counter(dropped.step for dropped in manifest.dropped.values())
    count = len(manifest.selected) + len(manifest.dropped) - lost["load"]
    stages = [Stage("validate", count, count - lost["validate"])]
    for step in manifest.steps:
        stages.append(Stage(step.id, stages[-1].after, len(step.op.produces), step.seconds, step.cached))
    return stages
