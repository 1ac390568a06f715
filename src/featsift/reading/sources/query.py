"""The text of `input.query`."""

import re
from collections import Counter
from collections.abc import Iterable

from featsift.errors import InputError, listed, quoted

DATE = "{date}"
# Just enough of SQL to tell a query's own words from its comments and quoted text.
_PIECES = re.compile(
    r"""(?P<date>(?:\bdate\s*)?'\{date\}'(?!')|\{date\})
    |(?P<comment>--[^\n]*|/\*.*?\*/)
    |(?P<quoted>\be'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|"[^"]*"|`[^`]*`|(?P<tag>\$\w*\$).*?(?P=tag))
    |(?P<end>;)
    |[\w$]+|.""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


def statement(query: str, parameter: str) -> str:
    """The query with `parameter` for each `{date}`, and with no comment or semicolon, so that it can be nested."""
    pieces, ended = [], False
    for piece in _PIECES.finditer(query):
        kind, text = piece.lastgroup, piece[0]
        if kind == "quoted" and DATE in text:
            raise InputError(
                f"input.query: {DATE} is a parameter, so it cannot be a part of {quoted(text)}. "
                f"Put it outside the quotes, as in: day < {DATE}"
            )
        if ended and kind not in ("comment", "end") and text.strip():
            raise InputError("input.query has more than one statement. Give a single SELECT.")
        ended = ended or kind == "end"
        pieces.append(parameter if kind == "date" else " " if kind in ("comment", "end") else text)
    return "".join(pieces).strip()


def uses_date(query: str) -> bool:
    return any(piece.lastgroup == "date" for piece in _PIECES.finditer(query))


def check_names(names: Iterable[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"input.query gives more than one column the name {listed(twice)}. Rename one with AS.")
