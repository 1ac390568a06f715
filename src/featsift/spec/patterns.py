"""Shell patterns in a spec's lists of columns."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from featsift.errors import InputError, quoted
from featsift.schemas.spec import Columns, Spec, TimeToEvent, go_together
from featsift.spec.read import check_spec

LISTS = ("ids", "ignore", "keep", "known", "categorical", "protected")


def with_patterns_expanded(spec: Spec, names: Sequence[str]) -> Spec:
    """The spec with each pattern replaced by those of the table's columns that it matches."""
    present = set(names)

    def is_pattern(entry: str) -> bool:
        return entry not in present and any(mark in entry for mark in "*?[")

    targets = [] if isinstance(spec.target, TimeToEvent) else spec.target_columns
    entries = [*targets, *(name for _, name in spec.columns.mentions()), *spec.validation.required]
    if not any(map(is_pattern, entries)):
        return spec
    roles: dict[str, list[str]] = {}
    for key, name in [*(("target", name) for name in spec.target_columns), *spec.columns.mentions()]:
        roles.setdefault(name, []).append(key)

    def expanded(key: str, given: Iterable[str]) -> list[str]:
        found = []
        for entry in given:
            matches = [name for name in names if fnmatchcase(name, entry)] if is_pattern(entry) else [entry]
            if not matches:
                raise InputError(f"{key}: the pattern {quoted(entry)} matches no column. Correct it, or take it out.")
            # A column that is named outright keeps that role: `ignore: ["*_id"]` spares the target "class_id".
            found += [
                name
                for name in matches
                if name == entry or all(go_together(key, other) for other in roles.get(name, ()))
            ]
        return list(dict.fromkeys(found))

    target: Any = expanded("target", targets) if targets else spec.target
    roles |= {name: ["target"] for name in target} if targets else {}
    given = spec.columns
    columns: dict[str, Any] = {key: expanded(f"columns.{key}", getattr(given, key)) for key in LISTS}
    for key in "sets", "families":
        columns[key] = {name: expanded(f"columns.{key}", members) for name, members in getattr(given, key).items()}
    priced = sorted(given.costs, key=lambda entry: not is_pattern(entry))  # A column's own cost comes last, and wins.
    columns["costs"] = {
        name: given.costs[entry]
        for entry in priced
        for name in ([entry] if entry in given.families else expanded("columns.costs", [entry]))
    }
    required = expanded("validation.required", spec.validation.required)
    document = dict(spec) | {
        "target": target,
        "columns": {key: getattr(given, key) for key in Columns.model_fields} | columns,
        "validation": spec.validation.model_copy(update={"required": tuple(required)}),
    }
    return check_spec(document, "the spec, with its patterns spelled out")
