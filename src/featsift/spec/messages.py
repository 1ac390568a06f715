"""Turn Pydantic's errors about a spec into messages that say where the problem is and how to fix it."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from featsift.errors import InputError, counted, printable, quoted, suggestion
from featsift.methods.registry import METHODS
from featsift.passwords import without_passwords

# What a value should be, by the type of Pydantic's error. The fields come from the error's context.
LIMITS = {
    "greater_than": "above {gt}",
    "greater_than_equal": "{ge} or more",
    "less_than": "below {lt}",
    "less_than_equal": "{le} or less",
    "multiple_of": "a multiple of {multiple_of}",
    "finite_number": "a finite number",
    "string_too_short": "text that is not empty",
    "string_too_long": "at most {max_length} characters long",
}
# The same for a value of the wrong type, by the first word of the error's type.
TYPES = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text",
    "tuple": "a list",
    "list": "a list",
    "dict": "a mapping of keys",
    "model": "a mapping of keys",
}
# The keys whose text must match a pattern.
FORMS = {
    "id": "at most 64 letters, digits, _ and -, and not start with -",
    "schema": "written as file.py:NAME or module:NAME",
    "gap": "a number, or a duration such as 30d, 12h or 3mo",
    "dask": "a count of workers, or an address such as tcp://HOST:8786",
    "estimator": "written as module:NAME, such as sklearn.svm:SVR",
}


def spec_error(error: ValidationError, document: Any, source: str) -> InputError:
    faults: dict[str, list[ErrorDetails]] = {}
    for fault in error.errors():
        where = _where(document, fault["loc"], missing=fault["type"] == "missing")
        faults.setdefault(where, []).append(fault)
    lines = []
    for where, found in faults.items():
        # If a key takes several types, Pydantic gives an error for each. The most deeply nested is the useful one.
        if not any(other.startswith((f"{where}.", f"{where}[")) for other in faults):
            what = _what(found, key=where.rpartition(".")[2])
            lines.append(f"{where}: {what}" if where else what)
    return InputError(f"{source}: {lines[0]}" if len(lines) == 1 else "\n  ".join([f"{source}:", *lines[:20]]))


def _where(document: Any, location: tuple[int | str, ...], missing: bool) -> str:
    """The error's location as the user wrote it, without the type names that Pydantic adds for a union."""
    words, node = "", document
    for depth, part in enumerate(location):
        if isinstance(node, list | tuple) and isinstance(part, int) and part < len(node):
            node = node[part]
            name = node.get("id") or node.get("method") if isinstance(node, dict) else None
            words += f"[{part + 1}]" if name is None else f"[{part + 1}] ({str(name)[:64]})"
        elif isinstance(node, dict) and (part in node or (missing and depth == len(location) - 1)):
            node = node.get(part)
            words += f".{part}"
    return printable(words.removeprefix("."))


def _what(faults: list[ErrorDetails], key: str) -> str:
    """One message for all of a key's errors. A value of a right type that breaks a limit says the most."""
    for fault in faults:
        if message := _broken_rule(fault, key):
            return message
    expected = dict.fromkeys(one for fault in faults for one in _expected(fault))
    if TYPES["float"] in expected:
        expected.pop(TYPES["int"], None)
    given = faults[0]["input"]
    if not expected:
        return f"cannot be {_shown(given)}. Remove it, or give another value."
    *others, last = expected
    message = f"should be {', '.join(others)}{' or ' * bool(others)}{last}, but is {_shown(given)}."
    choices = [choice.strip('"') for choice in expected if choice.startswith('"')]
    hint = suggestion(given, choices) if isinstance(given, str) else ""
    return f"{message} {hint}" if hint.startswith("Did") else message


def _broken_rule(fault: ErrorDetails, key: str) -> str | None:
    kind, given, context = fault["type"], fault["input"], fault.get("ctx", {})
    if kind == "union_tag_invalid":
        return f"unknown method {quoted(context['tag'])}. {suggestion(context['tag'], METHODS)}"
    if kind in ("union_tag_not_found", "model_attributes_type"):
        return "a step is a mapping that names its method, such as {method: variance}."
    if kind == "missing":
        return "this key is needed. Add it."
    if kind == "value_error":
        return printable(str(context["error"]))
    if kind == "too_long":
        return f"lists more than {counted(context['max_length'], 'item')}, which is the limit."
    if kind == "too_short":
        return f"should list at least {counted(context['min_length'], 'item')}."
    if kind == "string_pattern_mismatch":
        return f"should be {FORMS.get(key, 'written in another form')}, but is {_shown(given)}."
    if kind in LIMITS:
        limit = LIMITS[kind].format_map({name: f"{value:.12g}" for name, value in context.items()})
        return f"should be {limit}, but is {_shown(given)}."
    return None


def _expected(fault: ErrorDetails) -> list[str]:
    if fault["type"] == "literal_error":
        # Pydantic gives the choices only as a sentence: 'a', 'b' or 'c'.
        choices = fault["ctx"]["expected"].replace(" or ", ", ").split(", ")
        return [quoted(choice[1:-1]) if choice[0] in "'\"" else choice.lower() for choice in choices]
    expected = TYPES.get(fault["type"].split("_")[0])
    return [expected] if expected else []


def _shown(value: Any) -> str:
    """A value in YAML's terms."""
    if isinstance(value, Mapping | list | tuple):
        return "a mapping" if isinstance(value, Mapping) else "a list"
    if value is None or isinstance(value, bool):
        return "empty" if value is None else str(value).lower()
    return quoted(without_passwords(value)[:60]) if isinstance(value, str) else printable(str(value)[:60])
