"""The text of `input.query`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

from featsift.errors import InputError, listed, quoted

Dialect = Literal["postgresql", "sqlite"]

DATE = "{date}"
_QUOTED: dict[Dialect, str] = {
    "postgresql": r"\be'(?:[^'\\]|\\.|'')*'|(?P<tag>\$\w*\$).*?(?P=tag)",
    "sqlite": r"`[^`]*`|\[[^]]*\]",
}
# Just enough of SQL to tell a query's own words from its comments and quoted text.
_PIECES = {
    dialect: re.compile(
        r"""(?P<date>(?:\bdate\s*)?'\{date\}'(?!')|\{date\})|(?P<comment>--[^\n]*|/\*)|(?P<end>;)"""
        rf"""|(?P<quoted>'(?:[^']|'')*'|"[^"]*"|{own})|[\w$]+|.""",
        re.DOTALL | re.IGNORECASE,
    )
    for dialect, own in _QUOTED.items()
}
# PostgreSQL's comments nest, and SQLite's do not.
_COMMENT_MARKS = {"postgresql": re.compile(r"/\*|\*/"), "sqlite": re.compile(r"\*/|\Z")}


def statement(query: str, dialect: Dialect, parameter: str) -> str:
    """The query with `parameter` for each `{date}`, and with no comment or semicolon, so that it can be nested."""
    pieces, ended = [], False
    for kind, text in _pieces(query, dialect):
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
    """In either dialect, since a URL that comes from the environment does not show which it is."""
    return any(kind == "date" for dialect in _PIECES for kind, _ in _pieces(query, dialect))


def _pieces(query: str, dialect: Dialect) -> Iterator[tuple[str | None, str]]:
    position = 0
    while piece := _PIECES[dialect].match(query, position):
        end = _comment_end(query, piece.end(), dialect) if piece[0] == "/*" else piece.end()
        # A comment that never ends is passed on, for the server to complain of.
        yield (None if end is None else piece.lastgroup), query[position:end]
        position = end or len(query)


def _comment_end(query: str, start: int, dialect: Dialect) -> int | None:
    depth = 1
    for mark in _COMMENT_MARKS[dialect].finditer(query, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return None


def check_names(names: Iterable[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"input.query gives more than one column the name {listed(twice)}. Rename one with AS.")
