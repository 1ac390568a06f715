"""What a run must meet to be published. Each gate gives its complaint, or nothing."""

from collections.abc import Iterator

from featsift.errors import counted, listed, quoted
from featsift.inspection.summary import jaccard_distance
from featsift.schemas.manifest import Manifest
from featsift.schemas.spec import Gates


def own_faults(gates: Gates, manifest: Manifest) -> Iterator[str]:
    least = gates.min_features
    if len(manifest.outputs) < least:
        step = next((step.id for step in manifest.steps if len(step.op.produces) < least), "validate")
        yield f"step {quoted(step)} left {counted(len(manifest.outputs), 'column')}, and gates.min_features is {least}."
    if gates.min_score is None:
        return
    found = manifest.evaluation
    if found is None or found.score is None:
        yield f"the evaluation gave no score, and gates.min_score is {gates.min_score:g}."
    elif found.score < gates.min_score:
        yield f"{found.metric} is {found.score:.6g} on held-out rows, and gates.min_score is {gates.min_score:g}."


def change_faults(gates: Gates, manifest: Manifest, published: Manifest | None) -> Iterator[str]:
    """Something is published. `published` is None where that cannot be read."""
    if gates.max_change is None:
        return
    if published is None:
        yield "the published manifest cannot be read, so gates.max_change cannot be judged."
    elif (distance := jaccard_distance(published, manifest)) > gates.max_change:
        old, new = set(published.selected), set(manifest.selected)
        moves = {
            "added": [name for name in manifest.selected if name not in old],
            "removed": [name for name in published.selected if name not in new],
        }
        told = "; ".join(f"{word} {listed(names)}" for word, names in moves.items() if names)
        yield (
            f"the selection differs from the published one by {distance:.3g} ({told}), "
            f"and gates.max_change is {gates.max_change:g}."
        )
