"""What a cell looks like, and the number it stands for."""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featsift.reading.inference.dates import CLOCK, LOCAL_DATE, NAMED_MONTH, YEAR_FIRST, ZONE, parse_clocks, parse_dates
from featsift.reading.options import DecimalMark, ThousandsMark

PADDING = " \t\r\n\0\xa0\u202f\u3000\ufeff"
# These mean missing among numbers, dates and booleans. Among words they may be words.
MARKERS = frozenset(
    {
        *(
            spell(word)
            for word in ("na", "n/a", "n.a.", "null", "none", "nan")
            for spell in (str, str.upper, str.title)
        ),
        *("NaN", "-nan", "NaT", "<NA>", "?", "-", "--", ".", "\u2013", "\u2014", "\\N"),
        *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
    }
)


class Kind(IntEnum):
    EMPTY = 0
    MARKER = auto()
    WORD = auto()
    BOOLEAN = auto()
    WHOLE = auto()  # 12, exactly as an integer prints
    SIGNED = auto()  # +12
    ZERO_PADDED = auto()  # 007
    HUGE = auto()  # beyond 64 bits
    EXPONENT = auto()  # 1e5, inf
    POINT = auto()  # 1.5
    COMMA = auto()  # 1,5
    POINT_OR_GROUP = auto()  # 1.234
    COMMA_OR_GROUP = auto()  # 1,234
    COMMA_GROUPS = auto()  # 1,234,567
    COMMA_GROUPS_POINT = auto()  # 1,234.5
    POINT_GROUPS = auto()
    POINT_GROUPS_COMMA = auto()
    SPACE_GROUPS = auto()
    SPACE_GROUPS_POINT = auto()
    SPACE_GROUPS_COMMA = auto()
    APOSTROPHE_GROUPS = auto()
    APOSTROPHE_GROUPS_POINT = auto()
    DECORATED = auto()  # $12, 12%, (12), 12 kg
    DATE = auto()  # its order is beyond doubt
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    EITHER_FIRST = auto()
    CLOCK = auto()
    CLOCK_OR_DATE = auto()  # 10.03.04
    # Counted besides a date's kind.
    WITH_CLOCK = auto()
    WITH_ZONE = auto()


class NumberForm(NamedTuple):
    whole: bool
    thousands: ThousandsMark | None = None


_EITHER_MARK = {
    Kind.WHOLE: NumberForm(True),
    Kind.SIGNED: NumberForm(True),
    Kind.ZERO_PADDED: NumberForm(True),
    Kind.HUGE: NumberForm(True),
    Kind.EXPONENT: NumberForm(False),
    Kind.SPACE_GROUPS: NumberForm(True, " "),
    Kind.APOSTROPHE_GROUPS: NumberForm(True, "'"),
}
NUMBER_FORMS: dict[DecimalMark, dict[Kind, NumberForm]] = {
    ".": {
        **_EITHER_MARK,
        Kind.POINT: NumberForm(False),
        Kind.POINT_OR_GROUP: NumberForm(False),
        Kind.COMMA_OR_GROUP: NumberForm(True, ","),
        Kind.COMMA_GROUPS: NumberForm(True, ","),
        Kind.COMMA_GROUPS_POINT: NumberForm(False, ","),
        Kind.SPACE_GROUPS_POINT: NumberForm(False, " "),
        Kind.APOSTROPHE_GROUPS_POINT: NumberForm(False, "'"),
    },
    ",": {
        **_EITHER_MARK,
        Kind.COMMA: NumberForm(False),
        Kind.COMMA_OR_GROUP: NumberForm(False),
        Kind.POINT_OR_GROUP: NumberForm(True, "."),
        Kind.POINT_GROUPS: NumberForm(True, "."),
        Kind.POINT_GROUPS_COMMA: NumberForm(False, "."),
        Kind.SPACE_GROUPS_COMMA: NumberForm(False, " "),
    },
}
NUMBER_KINDS = frozenset({*NUMBER_FORMS["."], *NUMBER_FORMS[","]})
DATE_KINDS = frozenset({Kind.DATE, Kind.DAY_FIRST, Kind.MONTH_FIRST, Kind.EITHER_FIRST})

_SIGN, _POWER, _LEAD = "[-+\u2212]?", "(?:[eE][-+]?[0-9]+)", "[1-9][0-9]{0,2}"
_SPACE, _APOSTROPHE, _CURRENCY = "[ \xa0\u202f\u2009]", "['\u2019]", r"\p{Sc}"
_GROUPED = f"{_SIGN}{_LEAD}(?:%s[0-9]{{3}}){{1,5}}"
# Indian figures group by two above the thousands.
_COMMA_GROUPED = f"{_SIGN}{_LEAD}(?:,[0-9]{{2,3}}){{0,4}},[0-9]{{3}}"
_DIGITS = "[0-9][0-9.,]*"
# The first that fits decides. The commonest come first, since each pattern sees only what the earlier ones left.
_PATTERNS = {
    Kind.WHOLE: "0|-?[1-9][0-9]{0,17}",
    Kind.POINT_OR_GROUP: rf"{_SIGN}{_LEAD}\.[0-9]{{3}}",
    Kind.POINT: rf"{_SIGN}(?:[0-9]+\.[0-9]*|\.[0-9]+){_POWER}?",
    Kind.COMMA_OR_GROUP: f"{_SIGN}{_LEAD},[0-9]{{3}}",
    Kind.COMMA: f"{_SIGN}[0-9]*,[0-9]+{_POWER}?",
    Kind.BOOLEAN: "(?i-u:true|false)",
    Kind.EXPONENT: f"{_SIGN}(?:[0-9]+{_POWER}|(?i-u:inf|infinity))",
    Kind.WORD: "[^0-9]*|[A-Za-z]+[0-9-].*",
    Kind.ZERO_PADDED: "0[0-9]{1,17}",
    Kind.SIGNED: f"{_SIGN}[0-9]{{1,18}}",
    Kind.HUGE: f"{_SIGN}[0-9]+",
    Kind.COMMA_GROUPS: _COMMA_GROUPED,
    Kind.COMMA_GROUPS_POINT: rf"{_COMMA_GROUPED}\.[0-9]+",
    Kind.POINT_GROUPS: _GROUPED % r"\.",
    Kind.POINT_GROUPS_COMMA: _GROUPED % r"\." + ",[0-9]+",
    Kind.SPACE_GROUPS: _GROUPED % _SPACE,
    Kind.SPACE_GROUPS_POINT: _GROUPED % _SPACE + r"\.[0-9]+",
    Kind.SPACE_GROUPS_COMMA: _GROUPED % _SPACE + ",[0-9]+",
    Kind.APOSTROPHE_GROUPS: _GROUPED % _APOSTROPHE,
    Kind.APOSTROPHE_GROUPS_POINT: _GROUPED % _APOSTROPHE + r"\.[0-9]+",
    Kind.DATE: f"{YEAR_FIRST}|{NAMED_MONTH}",
    Kind.EITHER_FIRST: LOCAL_DATE,
    Kind.CLOCK_OR_DATE: r"(?:0[1-9]|[12][0-9]|3[01])\.(?:0[1-9]|1[0-2])\.[0-9]{2}",
    Kind.CLOCK: CLOCK,
    Kind.DECORATED: (
        rf"{_SIGN}{_CURRENCY} ?-?{_DIGITS}|\({_CURRENCY}?{_DIGITS}\)|{_DIGITS}-"
        rf"|{_SIGN}{_DIGITS}(?:{_SPACE}?(?:%|{_CURRENCY})|{_SPACE}[\p{{L}}°/²³]{{1,4}})"
    ),
}
Kinds = NDArray[np.uint8]


def cleaned(text: pl.Series, null_values: Sequence[str]) -> pl.Series:
    """Without padding, and null where empty or declared missing."""
    cell = pl.first().str.strip_chars(PADDING)
    missing = [value.strip(PADDING) for value in ("", *null_values)]
    stripped = text.to_frame().select(cell)
    is_missing = pl.first().is_in(missing) if null_values else pl.first().str.len_bytes() == 0
    return stripped.select(pl.when(~is_missing).then(pl.first())).to_series()


def classify(text: pl.Series) -> tuple[Kinds, Kinds]:
    """Each clean cell's kind, and for dates also WITH_CLOCK or WITH_ZONE."""
    kinds, extras = np.zeros(len(text), dtype=np.uint8), np.zeros(len(text), dtype=np.uint8)
    places, rest = text.is_not_null().arg_true().to_numpy(), text.drop_nulls()
    for kind, pattern in _PATTERNS.items():
        if rest.is_empty():
            break
        fits = rest.str.contains(f"^(?:{pattern})$")
        if fits.any():
            mask = fits.to_numpy()
            kinds[places[mask]] = _refined(kind, rest, fits)
            if kind in DATE_KINDS:
                dates = rest.filter(fits)
                clocks = np.where(dates.str.contains(f"[ T](?:{CLOCK})").to_numpy(), Kind.WITH_CLOCK, 0)
                zoned = dates.str.contains(f":[0-9.,]+{ZONE}$").to_numpy()
                extras[places[mask]] = np.where(zoned, Kind.WITH_ZONE, clocks)
            places, rest = places[~mask], rest.filter(~fits)
    kinds[places] = np.where(rest.is_in(list(MARKERS)).to_numpy(), Kind.MARKER, Kind.WORD)
    return kinds, extras


def _refined(kind: Kind, text: pl.Series, fits: pl.Series) -> Kind | NDArray[np.int_]:
    """What a pattern cannot tell: whether a number fits 64 bits, whether a date exists."""
    if kind == Kind.WORD:
        return np.where(text.filter(fits).is_in(list(MARKERS)).to_numpy(), Kind.MARKER, kind)
    if kind == Kind.HUGE:
        cells = text.filter(fits)
        return np.where(cells.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(cells), Kind.WHOLE, kind)
    if kind in (Kind.CLOCK, Kind.CLOCK_OR_DATE):
        return np.where(parse_clocks(text.filter(fits)).is_not_null(), kind, Kind.WORD)
    if kind == Kind.DATE:
        return np.where(parse_dates(text.filter(fits), day_first=True).is_not_null(), kind, Kind.WORD)
    if kind == Kind.EITHER_FIRST:
        cells = text.filter(fits)
        by_day, by_month = (parse_dates(cells, day_first=order) for order in (True, False))
        day, month = by_day.is_not_null().to_numpy(), by_month.is_not_null().to_numpy()
        # Nobody who writes a date with points starts with the month.
        pointed = cells.str.contains(r"^[0-9]+\.").to_numpy()
        return np.select(
            [day & by_day.eq_missing(by_month).to_numpy(), day & month & ~pointed, day, month],
            [Kind.DATE, Kind.EITHER_FIRST, Kind.DAY_FIRST, Kind.MONTH_FIRST],
            Kind.WORD,
        )
    return kind


def parse_numbers(text: pl.Series, dtype: type[pl.DataType], decimal: DecimalMark, plain: bool) -> pl.Series:
    """Null for whatever is no number. `plain` cells need no rewriting first."""
    if not plain:
        group = "," if decimal == "." else "."
        marks = {**dict.fromkeys(f"{group} \xa0\u202f\u2009'\u2019", ""), decimal: ".", "\u2212": "-"}
        text = text.str.replace_many(marks)
    numbers = text.cast(dtype, strict=False)
    return numbers.fill_nan(None) if dtype == pl.Float64 else numbers


def numeric_nulls(null_values: Sequence[str]) -> list[float]:
    """A missing-value code such as -200 also stands for -200.0."""
    return pl.Series(null_values, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()
