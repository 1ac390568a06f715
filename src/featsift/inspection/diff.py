"""What changed between two runs: the selection, the data and the spec."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, JsonValue

from featsift.errors import InputError
from featsift.inspection.explain import Outcome, outcomes, reasons_of
from featsift.inspection.summary import jaccard_distance
from featsift.schemas.manifest import Manifest
from featsift.store.artifacts import read_table

# Smaller movements than these are not worth a line.
MEAN_SHIFT, SPREAD_RATIO, MISSING_SHIFT = 0.25, 1.5, 0.05
ABSENT = Outcome("absent", "", "not in the table")


class Move(BaseModel):
    before: Outcome
    after: Outcome


class Change(BaseModel):
    before: JsonValue
    after: JsonValue


class Diff(BaseModel):
    run_ids: Change
    change: float
    added: dict[str, Move]
    removed: dict[str, Move]
    data: dict[str, Change]
    columns: dict[str, dict[str, Change]]
    spec: dict[str, Change]
    results: dict[str, Change]
    versions: dict[str, Change]


def diff(before: Manifest, after: Manifest) -> Diff:
    spec = _changes(_spec(before), _spec(after))
    results = _changes(_results(before), _results(after), shared_only=True)
    data = _changes(_data(before), _data(after))
    if before.provenance.versions != after.provenance.versions:
        data.pop("fingerprint", None)  # Releases make it in different ways, so it compares only within one.
    return Diff(
        run_ids=Change(before=before.run_id, after=after.run_id),
        change=jaccard_distance(before, after),
        added={name: Move(before=out, after=kept) for name, kept, out in _only_in(after, before)},
        removed={name: Move(before=kept, after=out) for name, kept, out in _only_in(before, after)},
        data=data,
        columns=_column_changes(before, after),
        spec=spec,
        results={key: found for key, found in results.items() if spec.get(key) != found},
        versions=_changes(before.provenance.versions, after.provenance.versions),
    )


def _only_in(one: Manifest, other: Manifest) -> Iterator[tuple[str, Outcome, Outcome]]:
    """Each column that only `one` selects, with both runs' outcomes. If possible, both are from the same step."""
    ours, theirs, shared = outcomes(one), outcomes(other), set(other.selected)
    reasons = {step.id: reasons_of(one, step) for step in one.steps}
    for name in one.selected:
        if name not in shared:
            out = theirs.get(name, ABSENT)
            reason = reasons.get(out.step, {}).get(name)
            yield name, ours[name] if reason is None else Outcome("kept", out.step, reason), out


def _changes(before: Mapping[str, Any], after: Mapping[str, Any], shared_only: bool = False) -> dict[str, Change]:
    keys = [key for key in {**before, **after} if not shared_only or (key in before and key in after)]
    return {
        key: Change(before=before.get(key), after=after.get(key)) for key in keys if before.get(key) != after.get(key)
    }


def _flat(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Flatten nested mappings into dotted keys, as `--set` takes them."""
    for key, value in document.items():
        if isinstance(value, Mapping) and value:
            yield from _flat(value, f"{prefix}{key}.")
        elif value != {}:
            yield f"{prefix}{key}", value


def _data(manifest: Manifest) -> dict[str, Any]:
    target = manifest.target.model_dump(mode="json", exclude={"guessed"}) if manifest.target else {}
    return dict(_flat({**manifest.input.model_dump(mode="json", exclude={"columns"}), "target": target}))


def _spec(manifest: Manifest) -> dict[str, Any]:
    spec = dict(manifest.provenance.spec)
    listed = spec.pop("steps", None)
    steps = {str(step.get("id")): step for step in listed if isinstance(step, dict)} if isinstance(listed, list) else {}
    flat = dict(_flat({**spec, "steps": steps}))
    ignored = {"input.path", *(f"steps.{name}.id" for name in steps)}
    return {key: value for key, value in flat.items() if key not in ignored} | {"steps": list(steps)}


def _results(manifest: Manifest) -> dict[str, Any]:
    """What the run computed: the parameters that steps chose, the scores and the number of outputs."""
    scores = manifest.evaluation.model_dump(include={"score", "baseline_score"}) if manifest.evaluation else {}
    steps = {step.id: step.params for step in manifest.steps}
    return dict(_flat({"steps": steps, "evaluation": scores, "outputs": len(manifest.outputs)}))


def _column_changes(before: Manifest, after: Manifest) -> dict[str, dict[str, Change]]:
    old, new = _columns(before), _columns(after)
    found = {}
    for name in old | new:
        if name not in old or name not in new:
            found[name] = {"present": Change(before=name in old, after=name in new)}
        elif moved := {
            key: moved
            for key, moved in _changes(old[name], new[name], shared_only=True).items()
            if _is_notable(key, old[name], new[name])
        }:
            found[name] = moved
    return found


def _is_notable(key: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    if key == "missing":
        return bool(abs(new[key] - old[key]) >= MISSING_SHIFT)
    if key not in ("mean", "std"):
        return True
    low, high = sorted((old.get("std", 0), new.get("std", 0)))
    # Rounding alone can move a constant column's mean and spread, and that is no change.
    rounding = 1e-9 * abs(old.get("mean", 0))
    if key == "std":
        return bool(high > SPREAD_RATIO * low + rounding)
    return bool(abs(new[key] - old[key]) > MEAN_SHIFT * old.get("std", 0) + rounding)


def _columns(manifest: Manifest) -> dict[str, dict[str, Any]]:
    """Each input column's type and statistics. The statistics are left out if the run's tables cannot be read."""
    target = manifest.target.columns if manifest.target else []
    found: dict[str, dict[str, Any]] = {
        name: {} for name in [*manifest.selected, *manifest.dropped, *manifest.carried, *target]
    }
    for column in manifest.input.columns:
        found.setdefault(column.name, {})["type"] = column.type
    for row in _rows(manifest, "columns", ["column", "type"]):
        found.setdefault(row.pop("column"), {}).update(row)
    for row in _rows(manifest, "profile", ["feature", "missing", "levels", "mean", "std"]):
        row["missing"] /= max(manifest.input.rows, 1)
        facts = found.setdefault(row.pop("feature"), {})
        facts.update({key: value for key, value in row.items() if value is not None})
    return found


def _rows(manifest: Manifest, name: str, columns: list[str]) -> list[dict[str, Any]]:
    if name not in manifest.artifacts:
        return []
    try:
        table = read_table(manifest, manifest.artifacts[name])
    except InputError:
        return []
    return table[columns].to_dicts() if set(columns) <= set(table.columns) else []
