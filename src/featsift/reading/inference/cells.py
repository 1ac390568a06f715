"""What a cell looks like."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import polars as pl

from featsift.reading.options import DecimalMark, ThousandsMark
from featsift.replay.conversion import amounts, dates
from featsift.replay.conversion.values import BOUND, MARKERS

_SIGN, _POWER, _LEAD = amounts.SIGN, "(?:[eE][-+]?[0-9]+)", "[1-9][0-9]{0,2}"
_SPACE, _APOSTROPHE = amounts.SPACE, "['\u2019]"
_GROUPED = f"{_SIGN}{_LEAD}(?:%s[0-9]{{3}}){{1,5}}"
# Indian figures group by two above the thousands.
_COMMA_GROUPED = f"{_SIGN}{_LEAD}(?:,[0-9]{{2,3}}){{0,4}},[0-9]{{3}}"


class NumberForm(NamedTuple):
    whole: bool
    thousands: ThousandsMark | None = None


_WHOLE, _FRACTION = NumberForm(True), NumberForm(False)


@dataclass(frozen=True, eq=False)
class _Form:
    pattern: str = ""
    # What such a cell is in a file whose decimal mark is a point, and in one with a comma. None if it is no number.
    with_point: NumberForm | None = None
    with_comma: NumberForm | None = None


class Kind(Enum):
    """A cell has the first kind whose pattern fits it. The commonest come first, which leaves less for the others."""

    WHOLE = _Form("0|-?[1-9][0-9]{0,17}", _WHOLE, _WHOLE)
    POINT_OR_GROUP = _Form(rf"{_SIGN}{_LEAD}\.[0-9]{{3}}", _FRACTION, NumberForm(True, "."))  # 1.234
    POINT = _Form(rf"{_SIGN}(?:[0-9]+\.[0-9]*|\.[0-9]+){_POWER}?", _FRACTION)
    COMMA_OR_GROUP = _Form(f"{_SIGN}{_LEAD},[0-9]{{3}}", NumberForm(True, ","), _FRACTION)  # 1,234
    COMMA = _Form(f"{_SIGN}[0-9]*,[0-9]+{_POWER}?", None, _FRACTION)
    BOOLEAN = _Form("(?i-u:true|false)")
    EXPONENT = _Form(f"{_SIGN}(?:[0-9]+{_POWER}|(?i-u:inf|infinity))", _FRACTION, _FRACTION)
    MARKER = _Form("|".join(map(pl.escape_regex, sorted(MARKERS))))
    MONTH = _Form(dates.MONTH)  # Jan-2016
    DURATION = _Form(dates.DURATION)
    AMOUNT = _Form(amounts.PATTERN)  # $12, 12%, (12), 12 kg
    BOUND = _Form(f"{BOUND.removeprefix('^')}{_SIGN}[0-9.,]*[0-9]{_POWER}?")  # <0.5
    WORD = _Form("[^0-9]*|[A-Za-z]+[0-9-].*")  # and any cell that fits no pattern
    ZERO_PADDED = _Form("0[0-9]{1,17}", _WHOLE, _WHOLE)
    SIGNED = _Form(f"{_SIGN}[0-9]{{1,18}}", _WHOLE, _WHOLE)  # +12
    HUGE = _Form(f"{_SIGN}[0-9]+", _WHOLE, _WHOLE)  # beyond 64 bits
    COMMA_GROUPS = _Form(_COMMA_GROUPED, NumberForm(True, ","))  # 1,234,567
    COMMA_GROUPS_POINT = _Form(rf"{_COMMA_GROUPED}\.[0-9]+", NumberForm(False, ","))  # 1,234.5
    POINT_GROUPS = _Form(_GROUPED % r"\.", None, NumberForm(True, "."))
    POINT_GROUPS_COMMA = _Form(_GROUPED % r"\." + ",[0-9]+", None, NumberForm(False, "."))
    SPACE_GROUPS = _Form(_GROUPED % _SPACE, NumberForm(True, " "), NumberForm(True, " "))
    SPACE_GROUPS_POINT = _Form(_GROUPED % _SPACE + r"\.[0-9]+", NumberForm(False, " "))
    SPACE_GROUPS_COMMA = _Form(_GROUPED % _SPACE + ",[0-9]+", None, NumberForm(False, " "))
    APOSTROPHE_GROUPS = _Form(_GROUPED % _APOSTROPHE, NumberForm(True, "'"), NumberForm(True, "'"))
    APOSTROPHE_GROUPS_POINT = _Form(_GROUPED % _APOSTROPHE + r"\.[0-9]+", NumberForm(False, "'"))
    DATE = _Form(dates.with_time(f"{dates.YEAR_FIRST}|{dates.NAMED_MONTH}"))  # day and month cannot be confused
    EITHER_FIRST = _Form(dates.with_time(dates.LOCAL_DATE))  # 01/02/2024
    DAY_FIRST = _Form()  # 13/02/2024. `_refined` tells this and the next from EITHER_FIRST.
    MONTH_FIRST = _Form()
    CLOCK_OR_DATE = _Form(r"(?:0[1-9]|[12][0-9]|3[01])\.(?:0[1-9]|1[0-2])\.[0-9]{2}")  # 10.03.04
    CLOCK = _Form(dates.CLOCK)


NUMBER_FORMS: dict[DecimalMark, dict[Kind, NumberForm]] = {
    ".": {kind: kind.value.with_point for kind in Kind if kind.value.with_point},
    ",": {kind: kind.value.with_comma for kind in Kind if kind.value.with_comma},
}
NUMBER_KINDS = frozenset({*NUMBER_FORMS["."], *NUMBER_FORMS[","]})
_LETTERS = "^[A-Za-z][^0-9]*$"
_SPECIAL_WORDS = "|".join(kind.value.pattern for kind in (Kind.BOOLEAN, Kind.EXPONENT, Kind.MARKER))
DATE_KINDS = frozenset({Kind.DATE, Kind.DAY_FIRST, Kind.MONTH_FIRST, Kind.EITHER_FIRST})


def classify(text: pl.Series, index: pl.Series | None = None) -> Iterator[tuple[Kind, pl.DataFrame]]:
    """The filled cells by kind, as frames of their `index` and `text`. A kind may come more than once."""
    rest = text.to_frame("text").with_row_index() if index is None else pl.DataFrame({"index": index, "text": text})
    rest = rest.drop_nulls()
    # Where there are words, setting the plainest aside spares them a dozen patterns.
    if rest["text"].gather_every(rest.height // 100 + 1).str.contains(_LETTERS).sum() > 10:
        is_word = rest["text"].str.contains(_LETTERS)
        different = rest["text"].filter(is_word).unique()
        special = different.filter(different.str.contains(f"^(?:{_SPECIAL_WORDS})$"))
        is_word = is_word & ~rest["text"].is_in(special.implode()) if len(special) else is_word
        yield Kind.WORD, rest.filter(is_word)
        rest = rest.filter(~is_word)
    for kind in Kind:
        if (
            rest.height
            and kind.value.pattern
            and (fits := rest["text"].str.contains(f"^(?:{kind.value.pattern})$")).any()
        ):
            cells, rest = rest.filter(fits), rest.filter(~fits)
            for refined, applies in _refined(kind, cells["text"]):
                yield refined, cells.filter(applies)
    yield Kind.WORD, rest


def _refined(kind: Kind, text: pl.Series) -> list[tuple[Kind, pl.Series | bool]]:
    """Split cells by what a pattern cannot tell: whether a number fits 64 bits, and whether a date exists."""
    if kind == Kind.HUGE:
        fits = text.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(text)
        return [(Kind.WHOLE, fits), (kind, ~fits)]
    if kind in (Kind.CLOCK, Kind.CLOCK_OR_DATE, Kind.DATE):
        parsed = dates.parse_dates(text, day_first=True) if kind == Kind.DATE else dates.parse_clocks(text)
        return [(kind, parsed.is_not_null()), (Kind.WORD, parsed.is_null())]
    if kind == Kind.EITHER_FIRST:
        by_day, by_month = (dates.parse_dates(text, day_first=order) for order in (True, False))
        day, month, differ = by_day.is_not_null(), by_month.is_not_null(), by_day.ne_missing(by_month)
        # Nobody who writes a date with points starts with the month.
        either = day & month & ~text.str.contains(r"^[0-9]+\.")
        return [
            (Kind.DATE, day & ~differ),
            (kind, differ & either),
            (Kind.DAY_FIRST, differ & day & ~either),
            (Kind.MONTH_FIRST, month & ~day),
            (Kind.WORD, ~day & ~month),
        ]
    return [(kind, True)]
