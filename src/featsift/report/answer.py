"""The sentences at the top of the page, and a finding's answers as YAML."""

from collections.abc import Iterator, Mapping
from typing import Any

from featsift.errors import counted, listed
from featsift.evaluation.verdict import HELD_OUT_ROWS, verdict
from featsift.findings import as_yaml, questions
from featsift.inspection.summary import funnel
from featsift.schemas.manifest import Manifest, recorded
from featsift.store.status import RunStatus

# Nogueira, Sechidis and Brown read their index as poor below the first, and as excellent above the second.
UNSTABLE, STABLE = 0.4, 0.75
ROLES = {
    "split": "The rows are divided by {}.",
    "time": "Folds train on the past, by {}.",
    "group": "Predictions are for new values of {}, so no fold splits one.",
    "known": "Known when predictions are made: {}.",
    "ignore": "Left out by the spec: {}.",
    "keep": "Kept by the spec: {}.",
}
STATUSES = {
    "published": "The run was published.",
    "superseded": "The run was published, and another has since replaced it.",
    "held": "The run was held, and not published:",
    "overtaken": "The run was not published:",
    "unfinished": "The run did not finish, so it was not published.",
}


def answer(manifest: Manifest) -> list[str]:
    """What was kept, what that cost or gained, and how stable it is."""
    if asked := questions(manifest.warnings):
        return [f"Nothing was selected, because the table raises {counted(len(asked), 'question')}."]
    kept = f"{len(manifest.selected):,} of {counted(funnel(manifest)[0].before, 'column')}"
    made = f", and made into {counted(len(manifest.outputs), 'feature')}" * (manifest.outputs != manifest.selected)
    sentences = [f"{kept} {'was' if len(manifest.selected) == 1 else 'were'} kept{made}."]
    found = manifest.evaluation
    if found is None:
        return [*sentences, "What that costs was not measured: set `evaluate: true`."] if manifest.target else sentences
    # The verdict comes first, since it starts with any reason to distrust the score.
    sentences.insert(0, verdict(found, manifest.warnings) or "No fold could be scored.")
    if found.stability is not None:
        how = "stable" if found.stability >= STABLE else "fairly stable" if found.stability >= UNSTABLE else "unstable"
        doubt = ": other rows would give largely other columns" * (how == "unstable")
        sentences.append(f"The choice is {how} across the folds ({found.stability:.2f}){doubt}.")
    return sentences


def settled(manifest: Manifest) -> list[str]:
    """How the rows were held out, and what the spec says in answer to the questions that a table can raise."""
    lines = []
    if (found := manifest.evaluation) is not None:
        rows = f"{HELD_OUT_ROWS[found.folds_kind or 'shuffled']}: {sum(fold.rows for fold in found.folds):,} rows"
        lines.append(f"Scored on {rows} in {counted(len(found.folds), 'fold')}, which had no say in the selection.")
    for role, words in ROLES.items():
        if names := recorded(manifest, "columns", role):
            lines.append(words.format(listed([names] if isinstance(names, str) else names)))
    return lines


def status_sentence(status: RunStatus | None) -> str:
    if status is None:
        return ""
    overridden = " It was accepted by hand, although:" * (
        status.status in ("published", "superseded") and bool(status.reasons)
    )
    return " ".join([STATUSES[status.status] + overridden, *status.reasons])


def changes_as_yaml(changes: Mapping[str, Any]) -> str:
    """The lines to add to a spec file."""
    return "\n".join(line for key, value in changes.items() for line in _lines(key.split("."), value))


def _lines(path: list[str], value: Any) -> Iterator[str]:
    if path[0] == "steps" and len(path) == 2 and value is None:
        yield f"# remove the step {path[1]}"
        return
    if path[0] == "steps" and len(path) > 2:
        yield f"# in the step {path[1]}"
        path = path[2:]
    for depth, key in enumerate(path[:-1]):
        yield f"{'  ' * depth}{as_yaml(key)}:"
    yield f"{'  ' * (len(path) - 1)}{as_yaml(path[-1])}: {as_yaml(value)}"
