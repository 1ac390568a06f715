"""Dates and clock times in text.

Polars parses them. The patterns only say which cells are worth trying, because its formats are lenient: they would
take the version number 1.2.3 for a date.
"""

import polars as pl

_MONTH = "(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})"
CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-5][0-9](?:[.,][0-9]{1,9})?)?(?: ?[AaPp][Mm])?|[0-9]{2}\.[0-9]{2}\.[0-5][0-9]"
ZONE = " ?(?:Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)"
_TIME = f"(?:(?:T|,? +)(?<clock>{CLOCK})(?<zone>{ZONE})?)?"
YEAR_FIRST = r"[0-9]{4}(?:-[0-9]{1,2}-|/[0-9]{1,2}/|\.[0-9]{2}\.)[0-9]{1,2}"
NAMED_MONTH = f"[0-9]{{1,2}}[ -]{_MONTH}[ -](?:[0-9]{{2}}){{1,2}}|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}}"
LOCAL_DATE = r"[0-9]{1,2}(?:/[0-9]{1,2}/(?:[0-9]{2}){1,2}|-[0-9]{1,2}-[0-9]{4}|\.[0-9]{1,2}\.[0-9]{4})"


def with_time(date: str) -> str:
    """The pattern of such a date, with or without a clock time and a zone."""
    return f"(?<date>{date}){_TIME}"


def parse_clocks(text: pl.Series) -> pl.Series:
    """Null for whatever is no time of day."""
    clock = text.str.replace_many({" ": "", ",": "."}).str.replace("(?i)^0?0(:.*[ap]m)$", "12$1")
    formats = ("%H:%M:%S%.f", "%H:%M", "%H.%M.%S", "%I:%M:%S%.f%p", "%I:%M%p")
    return pl.select(pl.coalesce(clock.str.to_time(form, strict=False) for form in formats)).to_series()


def parse_dates(text: pl.Series, *, day_first: bool) -> pl.Series:
    """As date-times, in UTC where the text has an offset. Null for whatever is no date."""
    parts = text.str.extract_groups(f"^{with_time(f'{YEAR_FIRST}|{NAMED_MONTH}|{LOCAL_DATE}')}$").struct.unnest()
    # One separator, and three letters for a month. POSIX reads the year 69 as 1969, and Polars as 2069.
    date = pl.col("date").str.replace_all("[/., ]+", "-").str.replace("([A-Za-z]{3})[A-Za-z]+", "$1")
    parts = parts.with_columns(date.str.replace("-69$", "-1969"), time=parse_clocks(parts["clock"]))
    order = "%d-%m" if day_first else "%m-%d"
    formats = (f"{order}-%y", f"{order}-%Y", "%d-%b-%y", "%d-%b-%Y", "%b-%d-%Y")
    year_last = pl.coalesce(pl.col("date").str.to_date(form, strict=False) for form in formats)
    year_first = pl.col("date").str.to_date("%Y-%m-%d", strict=False)
    day = pl.when(pl.col("date").str.contains("^[0-9]{4}")).then(year_first).otherwise(year_last)
    clock = pl.when(pl.col("clock").is_null()).then(pl.time(0)).otherwise("time")
    zone = pl.col("zone").str.strip_chars().replace("UTC", "Z").fill_null("Z")
    to_utc = ("1970-01-01 00:00" + zone).str.to_datetime("%F %R%#z", strict=False).dt.epoch("us")
    moment = day.dt.combine(clock, "us") + to_utc.cast(pl.Duration("us"))
    # Polars has a year 0, but Python cannot hold it.
    return parts.select(pl.when(moment.dt.year().is_between(1, 9999)).then(moment)).to_series()
