"""Dates, clock times and durations in text.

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
_YEAR, _MONTH_NUMBER = "(?:19|20)[0-9]{2}", "(?:0[1-9]|1[0-2])"
_MONTH_NAME = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|(?:nov|dec)(?:ember)?)"
)
# Jan-2016, Jan-16, 2016 Jan, 01/2016, 2016-01, 2016M01, and quarters: Q1 2016, 2016Q1.
MONTH = (
    f"{_MONTH_NAME}(?:[.,]?[-/ ]?{_YEAR}|(?:-| ?')[0-9]{{2}})|(?:[1-9]|{_MONTH_NUMBER})/{_YEAR}|{_MONTH_NUMBER}-{_YEAR}"
    f"|{_YEAR}(?:[-/ ]{_MONTH_NAME}|[-/M]{_MONTH_NUMBER}|[- ]?Q[1-4])|Q[1-4][-/ ]{_YEAR}"
)
_SECONDS = r"(?<seconds>[0-9]+(?:\.[0-9]+)?)"
_SPELLED_DURATION = (
    rf"(?:(?<days>-?[0-9]+) days?,? \+?|(?<minus>-))?(?<hours>[0-9]+)[:.](?<minutes>[0-5][0-9])(?:[:.]{_SECONDS})?"
)
_ISO_DURATION = f"(?<minus>-)?P(?:(?<days>-?[0-9]+)D)?T(?:(?<hours>[0-9]+)H)?(?:(?<minutes>[0-9]+)M)?(?:{_SECONDS}S)?"
# 2 days 03:04:05, 51:04:05 and PT51H4M5S. Under 24 hours, 03:04:05 is a clock time unless its column has longer ones.
DURATION = (
    r"(?:-?[0-9]+ days?,? \+?[0-9]{1,2}|2[4-9]|[3-9][0-9]|[0-9]{3,}|-[0-9]+):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?"
    r"|-?P(?:-?[0-9]+D)?T(?:[0-9]+H(?:[0-9]+M)?|[0-9]+M|(?:[0-9]+H)?(?:[0-9]+M)?[0-9]+(?:\.[0-9]+)?S)"
)
# The forms that every database reads alike.
_ISO_CLOCK = r"[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?"
ISO = f"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(?:[T ]{_ISO_CLOCK}(?:Z|[-+][0-9]{{2}}:[0-9]{{2}})?)?|{_ISO_CLOCK}"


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


def parse_months(text: pl.Series) -> pl.Series:
    """The first day of each month or quarter."""
    cell = pl.first().str.to_lowercase()
    # Without the year, what is left is a month's name, a month's number, or q and a quarter's number.
    rest = cell.str.replace(f"{_YEAR}|[0-9]{{2}}$", "").str.extract("[a-z]{3}|q[1-4]|[0-9]+", 0)
    month = rest.replace({"q1": "1", "q2": "4", "q3": "7", "q4": "10"})
    date = "1-" + month + "-" + cell.str.extract(f"{_YEAR}|[0-9]{{2}}$", 0).replace("69", "1969")
    formats = ("%d-%b-%y", "%d-%b-%Y", "%d-%m-%Y")
    return text.to_frame("text").select(pl.coalesce(date.str.to_date(one, strict=False) for one in formats)).to_series()


def parse_durations(text: pl.Series) -> pl.Series:
    """In seconds. pandas and Python put the sign on the days alone: -1 days +23:00:00 is minus one hour."""
    seconds = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
    total = pl.sum_horizontal(
        (pl.col(part).cast(pl.Float64) * size for part, size in seconds.items()), ignore_nulls=True
    ) * pl.when(pl.col("minus") == "-").then(-1).otherwise(1)
    value = pl.when(pl.any_horizontal(pl.col(list(seconds)).is_not_null())).then(total)
    spelled, iso = (
        text.str.replace(r",([0-9])", ".$1").str.extract_groups(f"^(?:{pattern})$").struct.unnest().select(value)
        for pattern in (_SPELLED_DURATION, _ISO_DURATION)
    )
    return spelled.to_series().fill_null(iso.to_series())
