"""Guess the separator of a CSV file."""

import re
from collections.abc import Sequence

from featsift.reading.inference.header import is_number

_SEPARATORS = ",;\t|"
# An atomic group stands for `*+`, which Python 3.11.2 gets wrong after a group.
_QUOTED = re.compile(r'(?<![^,;\t| \n])"(?>(?:[^"]+|"")*)"')
_EXCEL_HINT = re.compile(r'"?sep=([,;\t| :])"?\s*', re.IGNORECASE)


def stated_separator(first_line: str) -> str | None:
    """Excel takes a first line such as `sep=;` for the separator."""
    hint = _EXCEL_HINT.fullmatch(first_line)
    return hint[1] if hint else None


def guess_separator(head: Sequence[str]) -> str:
    lines = [line for line in _QUOTED.sub("text", "".join(head).replace("\r", "\n")).split("\n") if line.strip()]
    # Titles are at the top, so the lower half shows which characters can be the separator.
    lower = lines[len(lines) // 2 :]
    candidates = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in lower) > len(lower)]
    if not candidates:
        cells = [line.split() for line in lower]
        if len({len(row) for row in cells}) == 1 and all(sum(map(is_number, row)) > 1 for row in cells):
            return " "
        return max(_SEPARATORS, key=lines[0].count) if lines else ","
    # Every line from the header down holds the separator, but a decimal comma is not in the header.
    starts = {mark: next(index for index, line in enumerate(lines) if mark in line) for mark in candidates}
    # A separator occurs equally often on all of those lines.
    even = [mark for mark in candidates if len({line.count(mark) for line in lines[starts[mark] :]}) == 1]
    even = [mark for mark in even if starts[mark] == min(starts.values())]
    # Commas can line up by chance, as in `Price, EUR` above `1,5`. The other marks do not.
    candidates = [mark for mark in even if mark != ","] or even or candidates
    # Where that leaves a choice, take the mark that splits most lines as it splits the first. The comma comes last.
    table = lines[min(starts.values()) :]
    agreeing = {mark: sum(line.count(mark) == table[0].count(mark) for line in table) for mark in candidates}
    return max(candidates, key=lambda mark: (agreeing[mark], mark != ","))
