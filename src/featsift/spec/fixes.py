"""A warning's fix, written so that it can be pasted as it stands."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from featsift.errors import printable
from featsift.schemas.manifest import RunWarning
from featsift.schemas.spec import Spec


def with_fix(warning: RunWarning, spec: Spec) -> RunWarning:
    """The warning, with its `fix` as flags at the end of its message."""
    message, fix = warning.message, dict[str, Any](warning.fix or {})
    for key, value in fix.items():
        # `--set` replaces a list, so the flag must repeat the columns that the spec lists already.
        if key.startswith("columns.") and isinstance(value, list):
            fix[key] = list(dict.fromkeys([*getattr(spec.columns, key.removeprefix("columns.")), *value]))
    if not fix and _should_offer_gate(warning, spec):
        message, fix = f"{message} To hold such runs:", {"gates.warnings": [*spec.gates.warnings, warning.code]}
    return warning.model_copy(update={"fix": fix, "message": f"{message} {as_flags(fix)}"}) if fix else warning


def _should_offer_gate(warning: RunWarning, spec: Spec) -> bool:
    """Where no setting removes the cause, the user can still keep such a run from being published."""
    ends_in_a_flag = re.search(r": --(set|output) ", warning.message)
    # A `Selector` has no output, so it has nothing to hold back.
    return not ends_in_a_flag and spec.output is not None and warning.code not in spec.gates.warnings


def as_flags(fix: Mapping[str, Any]) -> str:
    return " ".join(f"--set {shlex.quote(f'{key}={as_yaml(value)}')}" for key, value in fix.items())


def as_yaml(value: Any) -> str:
    """On one line, with quotes only where a name needs them."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_yaml(key)}: {as_yaml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_yaml, value)) + "]"
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z_/]([\w ./-]*\w)?", value)
    if plain and value.lower() not in ("true", "false", "null", "yes", "no", "on", "off"):
        return str(value)
    # JSON is YAML too, and Python's escapes for unprintable characters are YAML's.
    return printable(json.dumps(value, ensure_ascii=False))
