"""Changes to a spec by dotted keys, as `--set` gives them."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from featsift.errors import InputError, quoted, suggestion
from featsift.findings import as_yaml
from featsift.flags import FLAGS, typed
from featsift.methods.registry import METHODS
from featsift.passwords import without_passwords
from featsift.reading.database_url import is_database
from featsift.reading.options import InputOptions
from featsift.schemas.spec import Columns, CrossValidation, Evaluate, Gates, Spec, step_ids, with_default_steps
from featsift.settings import Settings, as_list
from featsift.spec.yaml_loader import parse_yaml

Overrides = Mapping[str, Any] | Sequence[str]
SECTIONS: dict[str, type[Settings]] = {
    "columns": Columns,
    "cv": CrossValidation,
    "evaluate": Evaluate,
    "gates": Gates,
    "input": InputOptions,
}


def with_overrides(document: dict[str, Any], overrides: Overrides | None) -> dict[str, Any]:
    changes = as_mapping(overrides)
    # The default steps depend on whether there is a target, so changes to single steps come last.
    for key in sorted(changes, key=lambda key: key.startswith("steps.")):
        document = with_default_steps(document) if key.startswith("steps.") else document
        document = _with_value(document, key.split("."), changes[key], key)
    for key in changes:
        _refuse_misplaced(key, changes[key], document)
    return document


def _refuse_misplaced(key: str, value: Any, document: Mapping[str, Any]) -> None:
    """Point from a key that was given on its own, such as `k`, to its place in the spec."""
    if key in Spec.model_fields:
        return
    homes = [f"steps.{step}" for step in _steps_that_take(key, with_default_steps(document)["steps"])[-1:]]
    homes += [name for name, section in SECTIONS.items() if key in section.model_fields]
    if homes:
        text = as_yaml(without_passwords(value))
        ways = [f"--set {shlex.quote(f'{home}.{key}={text}')}" for home in homes]
        flag = [typed(key)] if key in FLAGS else []
        raise InputError(f"{quoted(key)} is not a key at the top of a spec. Use {' or '.join([*flag, *ways])}")


def _ids_of(steps: Sequence[Any]) -> list[str]:
    given = [step if isinstance(step, Mapping) else {} for step in steps]
    return step_ids([(str(step.get("method")), step.get("id") and str(step["id"])) for step in given])


def _steps_that_take(parameter: str, steps: Any) -> list[str]:
    if not isinstance(steps, list | tuple):
        return []
    methods = [METHODS.get(str(step.get("method"))) if isinstance(step, Mapping) else None for step in steps]
    return [name for name, one in zip(_ids_of(steps), methods, strict=True) if one and parameter in one.model_fields]


def as_mapping(overrides: Overrides | None) -> dict[str, Any]:
    """Overrides are dotted keys with values, or `KEY=VALUE` texts whose values are YAML."""
    if overrides is None or isinstance(overrides, Mapping):
        return dict(overrides or {})
    found: dict[str, Any] = {}
    for key, value in map(_key_and_value, overrides):
        earlier = found.pop(key, None)  # They are applied in order, so a repeated key moves to the end.
        found[key] = [*as_list(earlier), *as_list(value)] if key.endswith("+") else value
    return found


def lost_overrides(overrides: Overrides | None) -> list[str]:
    """A warning for each `KEY=VALUE` text whose value a later one replaces."""
    if overrides is None or isinstance(overrides, Mapping):
        return []
    earlier: dict[str, Any] = {}
    warnings = []
    for key, value in map(_key_and_value, overrides):
        if key in earlier and not key.endswith("+") and (lost := earlier[key]) != value:
            before, after = map(as_yaml, without_passwords([lost, value]))
            message = f"--set gives {quoted(key)} twice, so {before} is replaced by {after}."
            if isinstance(lost, list) and isinstance(value, list):
                value = [*lost, *(item for item in value if item not in lost)]
                message += f" To have both, give it once: --set {shlex.quote(f'{key}={as_yaml(value)}')}"
            warnings.append(message)
        for inner in [other for other in earlier if other.startswith(f"{key}.")]:
            del earlier[inner]
            warnings.append(f"--set {quoted(key)} replaces the earlier --set {quoted(inner)}. To have both, swap them.")
        earlier[key] = value
    return warnings


def _key_and_value(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    flag = f"--set {quoted(without_passwords(text))}"
    if not equals or "://" in key:
        raise InputError(f"{flag} should be KEY=VALUE, such as cv.folds=10.")
    # YAML would misread SQL and passwords, which are full of its own marks, such as : and #.
    is_text = key.strip() in ("input.query", "input.database") or is_database(value)
    is_yaml = value.strip() in ("", "null") or value.startswith(("'", '"'))
    return key.strip(), value if is_text and not is_yaml else parse_yaml(value, flag)


def _with_value(node: Any, path: list[str], value: Any, key: str) -> Any:
    """A copy of `node` with `value` set at `path`."""
    if not path:
        return value
    head, rest = path[0], path[1:]
    if len(rest) > 10:
        raise InputError(f"--set {quoted(key)} goes deeper than any spec does.")
    if isinstance(node, list | tuple):
        ids = _ids_of(node)
        if head == "*" and rest:
            if not (taking := _steps_that_take(rest[0], node)):
                raise InputError(f"no step of the spec takes {quoted(rest[0])}. Add one that does, such as `auto`.")
            head = taking[-1]
        if head not in ids:
            raise InputError(f"--set {quoted(key)}: no step has the id {quoted(head)}. {suggestion(head, ids)}")
        if not rest and value is None:
            return [step for name, step in zip(ids, node, strict=True) if name != head]
        return [
            _with_value(step, rest, value, key) if name == head else step for name, step in zip(ids, node, strict=True)
        ]
    node = node if isinstance(node, Mapping) else {}
    if not rest and head.endswith("+"):
        head = head.removesuffix("+")
        value = [*as_list(node.get(head)), *(one for one in as_list(value) if one not in as_list(node.get(head)))]
    inner = node.get(head)
    if rest and head == "input" and isinstance(inner, str):
        inner = {"path": inner}
    return {**node, head: _with_value(inner, rest, value, key)}
