"""The sentences at the top of the page, and each warning's fix as YAML."""

from collections.abc import Iterator, Mapping
from typing import Any

from featsift.errors import counted
from featsift.evaluation.verdict import verdict
from featsift.findings import as_yaml
from featsift.inspection.summary import funnel
from featsift.schemas.manifest import Manifest
from featsift.store.status import RunStatus

# Nogueira, Sechidis and Brown read their index as poor below the first, and as excellent above the second.
UNSTABLE, STABLE = 0.4, 0.75
STATUSES = {
    "published": "The run was published.",
    "superseded": "The run was published, and another has since replaced it.",
    "held": "The run was held, and not published:",
    "overtaken": "The run was not published:",
    "unfinished": "The run did not finish, so it was not published.",
}


def answer(manifest: Manifest) -> list[str]:
    """What was kept, what that cost or gained, and how stable it is."""
    kept = f"{len(manifest.selected):,} of {counted(funnel(manifest)[0].before, 'column')}"
    made = f", and made into {counted(len(manifest.outputs), 'feature')}" * (manifest.outputs != manifest.selected)
    sentences = [f"{kept} {'was' if len(manifest.selected) == 1 else 'were'} kept{made}."]
    found = manifest.evaluation
    if found is None:
        return [*sentences, "What that costs was not measured: set `evaluate: true`."] if manifest.target else sentences
    sentences.append(verdict(found, manifest.warnings) or "No fold could be scored.")
    if found.stability is not None:
        how = "stable" if found.stability >= STABLE else "fairly stable" if found.stability >= UNSTABLE else "unstable"
        doubt = ": other rows would give largely other columns" * (how == "unstable")
        sentences.append(f"The choice is {how} across the folds ({found.stability:.2f}){doubt}.")
    return sentences


def status_sentence(status: RunStatus | None) -> str:
    if status is None:
        return ""
    overridden = " It was accepted by hand, although:" * (
        status.status in ("published", "superseded") and bool(status.reasons)
    )
    return " ".join([STATUSES[status.status] + overridden, *status.reasons])


def fix_as_yaml(fix: Mapping[str, Any]) -> str:
    """The lines to add to a spec file."""
    return "\n".join(line for key, value in fix.items() for line in _lines(key.split("."), value))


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
