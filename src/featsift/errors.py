"""The two errors a user can act on, and the pieces their messages are made of."""

import difflib
import json
from collections.abc import Iterable


class InputError(ValueError):
    """A bad spec, table or manifest. The message says where the problem is and how to fix it."""


class GateError(Exception):
    """The run finished and was kept, but a gate held it back from publishing."""


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer a terminal."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def quoted(name: object) -> str:
    return printable(json.dumps(str(name), ensure_ascii=False))


def listed(names: Iterable[object], most: int = 8) -> str:
    every = list(names)
    shown = ", ".join(quoted(name) for name in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else some of the valid ones."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    if close:
        return f"Did you mean {quoted(by_folded[close[0]])}?"
    return f"Choose from {listed(by_folded.values(), 12)}." if by_folded else "There is none to choose from."
