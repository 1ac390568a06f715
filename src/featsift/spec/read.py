"""From a spec file or mapping, with overrides, to a checked spec whose paths are absolute."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import SecretStr, ValidationError

from featsift.errors import InputError, quoted, suggestion
from featsift.findings import as_yaml
from featsift.passwords import without_passwords
from featsift.reading.database_url import SQLITE, is_database
from featsift.reading.options import InputOptions
from featsift.remote import URL, is_remote
from featsift.schemas.spec import Spec, step_ids, with_default_steps
from featsift.settings import as_list
from featsift.spec.finding_codes import FINDING_CODES
from featsift.spec.messages import spec_error
from featsift.spec.yaml_loader import parse_yaml, read_yaml

SpecSource = str | os.PathLike[str] | Mapping[str, Any]
Overrides = Mapping[str, Any] | Sequence[str]


def read_spec(source: SpecSource, overrides: Overrides | None = None) -> Spec:
    """Relative paths start at the spec file, or for a mapping at the working folder."""
    if isinstance(source, Mapping):
        document, home, origin = dict(source), Path.cwd(), "spec"
    elif isinstance(source, str) and (URL.match(source) or is_database(source)):
        raise InputError(f"{quoted(without_passwords(source))} is no spec file. For a table, add --target COLUMN.")
    else:
        file = Path(source).expanduser().absolute()
        document, home, origin = read_yaml(file), file.parent, f"spec {quoted(source)}"
        if not isinstance(document, dict):
            raise InputError(
                f"{origin} should be a mapping with keys such as input, target and steps. "
                "For a table with no spec, add --target COLUMN."
            )
        document.setdefault("name", file.stem)
    changes = as_mapping(overrides)
    # The default steps depend on whether there is a target, so changes to single steps come last.
    for key in sorted(changes, key=lambda key: key.startswith("steps.")):
        document = with_default_steps(document) if key.startswith("steps.") else document
        document = _with_value(document, key.split("."), changes[key], key)
    return _with_absolute_paths(check_spec(document, origin), home)


def check_spec(document: Mapping[str, Any], source: str = "spec") -> Spec:
    plain = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in document.items()}
    try:
        spec = Spec.model_validate(plain)
    except ValidationError as error:
        raise spec_error(error, plain, source) from None
    for code in (*spec.gates.warnings, *spec.gates.allow):
        if code not in FINDING_CODES:
            hint = suggestion(code, FINDING_CODES, most=len(FINDING_CODES))
            raise InputError(f"{source}: gates: no finding has the code {quoted(code)}. {hint}")
    return spec


def quick_spec(data: str, target: str) -> dict[str, Any]:
    """The spec for a run that was given only a table and a target."""
    if is_database(data):
        stem = re.split(r"[.?]", re.split("[/@]", without_passwords(data).partition("?")[0])[-1])[0].strip("${}")
    else:
        stem = Path(without_passwords(data).rstrip("/")).name.split(".")[0]
    return {"name": stem or "featsift", "input": data, "target": target, "report": True}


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
        raise InputError(f"{flag} should be KEY=VALUE, such as steps.lasso.alpha=0.3.")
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
        steps = [step if isinstance(step, dict) else {} for step in node]
        ids = step_ids([(str(step.get("method")), step.get("id") and str(step["id"])) for step in steps])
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


def _with_absolute_paths(spec: Spec, home: Path) -> Spec:
    output = spec.output or f"runs/{folder_name(spec.name)}"
    update: dict[str, Any] = {
        "input": with_absolute_location(spec.input, home),
        "output": absolute(output, home),
    }
    module, _, name = (spec.validation.pandera_schema or "").rpartition(":")
    if module.endswith(".py"):
        update["validation"] = spec.validation.model_copy(update={"pandera_schema": f"{absolute(module, home)}:{name}"})
    return spec.model_copy(update=update)


def with_absolute_location(options: InputOptions, home: Path | None = None) -> InputOptions:
    if options.database is None:
        is_remote(path := absolute(options.path, home))  # Refuses any other URL, which may hold a password.
        return options.model_copy(update={"path": path})
    file = options.location.removeprefix(SQLITE)
    if file == options.location or file.startswith("${"):
        return options
    return options.model_copy(update={"database": SecretStr(SQLITE + absolute(file, home))})


def folder_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:100]


def absolute(path: str, home: Path | None = None) -> str:
    """Make a path absolute, starting from `home` or the working folder. A URL stays as it is."""
    if "\0" in path:
        raise InputError(f"the path {quoted(without_passwords(path))} holds a null character.")
    if URL.match(path) or is_database(path):
        return path
    return os.path.normpath((home or Path.cwd()).resolve() / os.path.expanduser(path))  # noqa: PTH111
