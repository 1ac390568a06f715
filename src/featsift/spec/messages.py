"""Turn Pydantic's errors about a spec into messages that say where the problem is and how to fix it."""

from typing import Any

from pydantic import ValidationError

from featsift.errors import InputError, printable, quoted, suggestion
from featsift.methods.registry import METHODS


def spec_error(error: ValidationError, document: Any, source: str) -> InputError:
    faults: dict[str, list[str]] = {}
    for fault in error.errors():
        where = _where(document, fault["loc"], missing=fault["type"] == "missing")
        faults.setdefault(where, []).append(_what(fault["type"], fault["msg"], fault["input"], fault.get("ctx", {})))
    lines = []
    for where, found in faults.items():
        # If a key takes several types, Pydantic gives an error for each. The most deeply nested is the useful one.
        if not any(other.startswith(f"{where}.") for other in faults):
            precise = [what for what in found if "should be a valid" not in what]
            lines.append(f"{where}: {(precise or found)[0]}" if where else found[0])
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


def _what(kind: str, message: str, given: Any, context: dict[str, Any]) -> str:
    if kind == "union_tag_invalid":
        return f"unknown method {quoted(context['tag'])}. {suggestion(context['tag'], METHODS)}"
    if kind in ("union_tag_not_found", "model_attributes_type"):
        return "a step is a mapping that names its method, such as {method: variance}."
    if kind == "missing":
        return "this key is needed. Add it."
    if kind == "value_error":
        return printable(message.removeprefix("Value error, "))
    expected = {"model_type": "a valid mapping of keys", "tuple_type": "a valid list"}.get(kind)
    message = f"should be {expected}" if expected else message.removeprefix("Input ")
    return f"{printable(message)}, but is {printable(repr(given)[:60])}."
