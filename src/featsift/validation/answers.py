"""Changes to the spec that answer more than one finding."""

import math
from collections.abc import Mapping
from typing import Any

from featsift.findings import Answer
from featsift.schemas.spec import Spec, go_together


def giving_a_role(spec: Spec, name: str, **when: str) -> list[Answer]:
    """An answer for each of these keys of `columns` that goes with the roles that the column has already."""
    held = [key for key, column in spec.columns.mentions() if column == name]
    return [
        Answer(when=words, changes={f"columns.{role}": name if role in ("group", "time", "split") else [name]})
        for role, words in when.items()
        if all(go_together(key, f"columns.{role}") for key in held)
    ]


def for_one_column(key: str, given: Mapping[str, Any], name: str, value: Any) -> dict[str, Any]:
    """Set one column's entry of the mapping at `key`, which now holds `given`."""
    if "." in name or "=" in name or name.endswith("+") or name != name.strip() or not name.isprintable():
        # A dotted key cannot spell this name, so the whole mapping is set at once.
        return {key: {**given, name: value}}
    return {f"{key}.{name}": value}


def setting_aside(spec: Spec, share: float) -> dict[str, Any]:
    """Quarantine the rows that fail a rule. `share` is how many of all rows they are."""
    changes: dict[str, Any] = {}
    if spec.validation.on_failure != "quarantine":
        changes["validation.on_failure"] = "quarantine"
    if share > spec.validation.max_quarantined:
        changes["validation.max_quarantined"] = math.ceil(100 * share) / 100
    return changes
