"""The errors and the warning that a user can act on, and the pieces their messages are made of."""

import difflib
import json
import re
from collections.abc import Iterable
from typing import Any

# In characters. Paths are quoted too, and nearly all are shorter than this.
LONGEST_QUOTE = 300


class InputError(ValueError):
    """A bad spec, table or manifest. The message says where the problem is and how to fix it."""


class GateError(Exception):
    """The work is done, but a gate held its result back.

    For a run, `manifest` is the run's own, with its warnings, and `reasons` has each gate's complaint.
    """

    def __init__(self, message: str = "", manifest: Any = None, reasons: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.manifest, self.reasons = manifest, list(reasons)


class FeatsiftWarning(UserWarning):
    """A finding, as Python hears of it."""


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer a terminal."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def quoted(name: object) -> str:
    text = str(name)
    if len(text) > LONGEST_QUOTE:
        text = f"{text[: LONGEST_QUOTE // 2]}…{text[-LONGEST_QUOTE // 4 :]}"
    return printable(json.dumps(text, ensure_ascii=False))


def listed(names: Iterable[object], most: int = 8) -> str:
    every = list(names)
    shown = ", ".join(quoted(name) for name in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, choices: Iterable[str], most: int = 12) -> str:
    """A sentence that offers the valid name of which this is a misspelling, or else some of the valid ones."""
    every = list(dict.fromkeys(choices))
    by_spelling = {_spelling(choice): choice for choice in every}
    for close in difflib.get_close_matches(_spelling(name), by_spelling, n=10, cutoff=0.5):
        if _is_misspelling(_spelling(name), close):
            return f"Did you mean {quoted(by_spelling[close])}?"
    return f"Choose from {listed(every, most)}." if every else "There is none to choose from."


def _spelling(name: str) -> str:
    """Without the differences of case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold()) or name


def _is_misspelling(typed: str, valid: str) -> bool:
    numbers = [[digits.lstrip("0") for digits in re.findall(r"\d+", name)] for name in (typed, valid)]
    if all(numbers) and numbers[0] != numbers[1]:
        return False  # sensor_12 and sensor_13 are two columns, however alike their names.
    shorter, longer = sorted((typed, valid), key=len)
    if len(shorter) >= 4 and longer.startswith(shorter):
        return True
    # Two letters that are swapped cost a short name much of its likeness.
    least = 0.6 if sorted(typed) == sorted(valid) else 0.8
    return difflib.SequenceMatcher(None, typed, valid).ratio() >= least
