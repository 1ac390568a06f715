"""What a run must meet to be published. Each gate gives its complaint, or nothing."""

from collections.abc import Iterator

from featsift.errors import counted, listed, quoted
from featsift.findings import Finding, questions
from featsift.inspection.summary import jaccard_distance
from featsift.schemas.evaluation import Evaluation
from featsift.schemas.manifest import Manifest
from featsift.schemas.spec import Gates
from featsift.spec.finding_codes import HELD_BY_DEFAULT


def own_faults(gates: Gates, manifest: Manifest) -> Iterator[str]:
    if asked := questions(manifest.warnings):
        yield from (f"the question {quoted(one.code)}{_about([one])} has no answer." for one in asked)
        return
    least = gates.min_features
    if len(manifest.outputs) < least:
        step = next((step.id for step in manifest.steps if len(step.op.produces) < least), "validate")
        left = f"step {quoted(step)} left {counted(len(manifest.outputs), 'column')}"
        yield f"{'' if manifest.outputs else 'nothing was found: '}{left}, and gates.min_features is {least}."
    for code in dict.fromkeys([*gates.warnings, *(code for code in HELD_BY_DEFAULT if code not in gates.allow)]):
        if found := [warning for warning in manifest.warnings if warning.code == code]:
            why = "which gates.warnings lists" if code in gates.warnings else "and gates.allow does not list it"
            yield f"the run has the warning {quoted(code)}{_about(found)}, {why}."
    yield from _evaluation_faults(gates, manifest.evaluation)


def _about(findings: list[Finding]) -> str:
    columns = dict.fromkeys(column for finding in findings for column in finding.columns)
    return f" about {listed(columns)}" if columns else ""


def _evaluation_faults(gates: Gates, found: Evaluation | None) -> Iterator[str]:
    """A gate whose figure is missing holds the run, since nothing shows that it is met."""
    if (least := gates.min_score) is not None:
        if found is None or found.score is None:
            yield f"the evaluation gave no score, and gates.min_score is {least:g}."
        elif found.score < least:
            yield f"{found.metric} is {found.score:.6g} on held-out rows, and gates.min_score is {least:g}."
    if (most := gates.max_score_loss) is not None:
        if found is None or found.score is None or found.baseline_score is None:
            yield f"the evaluation gave no scores to compare, and gates.max_score_loss is {most:g}."
        # Rounded, so that a loss of exactly the limit passes whatever the last bits are.
        elif (loss := round(found.baseline_score - found.score, 12)) > most:
            yield (
                f"{found.metric} is {found.score:.6g} on held-out rows, which is {loss:.3g} below the "
                f"{found.baseline_score:.6g} of all columns, and gates.max_score_loss is {most:g}."
            )
    if (least := gates.min_stability) is not None:
        if found is None or found.stability is None:
            yield f"the evaluation gave no stability, and gates.min_stability is {least:g}."
        elif found.stability < least:
            yield f"the stability over the folds is {found.stability:.6g}, and gates.min_stability is {least:g}."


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
