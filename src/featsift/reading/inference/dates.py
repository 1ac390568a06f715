"""Dates and clock times in text."""

import polars as pl

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"(?i:(?:{'|'.join(_MONTHS)})[a-z]{{0,6}})"
_HALF_DAY = "(?: ?[AaPp][Mm])"
CLOCK = rf"[0-9]{{1,2}}:[0-9]{{2}}(?::[0-9]{{2}}(?:[.,][0-9]{{1,9}})?)?{_HALF_DAY}?|[0-9]{{2}}\.[0-9]{{2}}\.[0-9]{{2}}"
ZONE = " ?(?:Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)"
_TIME = f"(?:(?:T|,? +)(?:{CLOCK})(?:{ZONE})?)?"
YEAR_FIRST = rf"[0-9]{{4}}(?:-[0-9]{{1,2}}-|/[0-9]{{1,2}}/|\.[0-9]{{2}}\.)[0-9]{{1,2}}{_TIME}"
NAMED_MONTH = rf"(?:[0-9]{{1,2}}[ -]{_MONTH}[ -](?:[0-9]{{2}}){{1,2}}|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}}){_TIME}"
LOCAL_DATE = r"[0-9]{1,2}(?:/[0-9]{1,2}/(?:[0-9]{2}){1,2}|-[0-9]{1,2}-[0-9]{4}|\.[0-9]{1,2}\.[0-9]{4})" + _TIME

_CLOCK_PARTS = (
    r"(?<hour>[0-9]+)[:.](?<minute>[0-9]+)(?:[:.](?<second>[0-9]+)(?:[.,](?<fraction>[0-9]+))?)?"
    " ?(?:(?<half>[AaPp])[Mm])?"
)
_DATE_PARTS = (
    "^(?<first>[0-9]+|[A-Za-z]+)[-/. ](?<middle>[0-9]+|[A-Za-z]+),?[-/. ](?<last>[0-9]+)"
    f"(?:[T, ]+{_CLOCK_PARTS} ?(?:Z|UTC|(?<sign>[-+])(?<zone_hours>[0-9]{{2}}):?(?<zone_minutes>[0-9]{{2}})?)?)?$"
)
# As in POSIX, a two-digit year below this is in the 2000s.
_PIVOT_YEAR = 69


def _number(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)


def _microseconds() -> pl.Expr:
    """Since midnight; null for a time that no clock shows."""
    hour, minute, second = (_number(part).fill_null(0) for part in ("hour", "minute", "second"))
    half = pl.col("half").str.to_lowercase()
    valid = (hour < pl.when(half.is_null()).then(24).otherwise(13)) & (minute < 60) & (second < 60)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p").cast(pl.Int64))
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    return pl.when(valid).then(((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction)


def parse_clocks(text: pl.Series) -> pl.Series:
    parts = text.str.extract_groups(f"^{_CLOCK_PARTS}$").struct.unnest()
    return parts.select(pl.when(pl.col("hour").is_not_null()).then(_microseconds() * 1000).cast(pl.Time)).to_series()


def parse_dates(text: pl.Series, *, day_first: bool) -> pl.Series:
    """As date-times, in UTC where the text has an offset; null for whatever is no date."""
    parts = text.str.extract_groups(_DATE_PARTS).struct.unnest()
    first, middle, last = pl.col("first"), pl.col("middle"), pl.col("last")
    year_first = (first.str.len_bytes() == 4) & _number("first").is_not_null()
    month_first = _number("first").is_null() | (~year_first & _number("middle").is_not_null() & (not day_first))
    parts = parts.with_columns(
        year=pl.when(year_first).then(first).otherwise(last),
        month=pl.when(month_first).then(first).otherwise(middle).str.head(3).str.to_lowercase(),
        day=pl.when(year_first).then(last).when(month_first).then(middle).otherwise(first),
    )
    century = pl.when(pl.col("year").str.len_bytes() > 2).then(0).when(_number("year") < _PIVOT_YEAR).then(2000)
    month = pl.col("month").replace({name: str(number) for number, name in enumerate(_MONTHS, 1)})
    date = pl.concat_str(_number("year") + century.otherwise(1900), month, "day", separator="-")
    zone = _number("zone_hours").fill_null(0) * 60 + _number("zone_minutes").fill_null(0)
    offset = pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone) * 60_000_000
    midnight = date.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us")).cast(pl.Int64)
    moment = (midnight + _microseconds() - offset).cast(pl.Datetime("us"))
    # Polars has a year 0, but Python cannot hold it.
    return parts.select(pl.when(moment.dt.year().is_between(1, 9999)).then(moment)).to_series()
