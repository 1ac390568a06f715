"""Settings that answer more than one warning."""

import math
from collections.abc import Iterable
from typing import Any

from featsift.schemas.spec import Spec

Fix = dict[str, Any]


def setting_aside(spec: Spec, name: str, rules: dict[str, Any], share: float) -> Fix:
    """Quarantine the rows that break these rules for one column. `share` is how many of all rows they are."""
    fix: Fix = {f"validation.columns.{name}.{key}": value for key, value in rules.items()}
    if "." in name or "=" in name or not name.isprintable():
        # A dotted key cannot spell this name, so the flag sets the rules of all columns at once.
        every = {other: own.model_dump(exclude_defaults=True) for other, own in spec.validation.columns.items()}
        fix = {"validation.columns": every | {name: every.get(name, {}) | rules}}
    if spec.validation.on_failure != "quarantine":
        fix["validation.on_failure"] = "quarantine"
    if share > spec.validation.max_quarantined:
        fix["validation.max_quarantined"] = math.ceil(100 * share) / 100
    return fix


def ignoring(spec: Spec, names: Iterable[str]) -> Fix | None:
    """Leave these columns out. One that the spec gives a role cannot be ignored as well, so it is not listed."""
    roles = {name for key, name in spec.columns.mentions() if key != "columns.categorical"}
    free = [name for name in names if name not in roles]
    return {"columns.ignore": free} if free else None
