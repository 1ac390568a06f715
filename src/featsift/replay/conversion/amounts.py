"""Numbers written with a unit, such as $1,550.29, 12% or 5 kg."""

import polars as pl

SIGN, SPACE = "[-+\u2212]?", "[ \xa0\u202f\u2009]"
_DIGITS = f"[.,]?[0-9](?:[0-9.,'\u2019]|{SPACE}[0-9])*"
# A word before a number is usually a label, as in "Zone 1", so only currencies count there.
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr\.?|Rs\.?)"
# Letters that touch a number are usually a code, as in "3B", so only common units count there.
_TOUCHING = r"%|\u2030|\p{Sc}|°[CF]?|kg|mg|g|lbs?|oz|km|cm|mm|ml|ms|min|[kMGT]B|kWh?|[kMG]?Hz"
_APART = r"[\p{L}°/²³]{1,4}|(?:year|month|week|hour|minute|second|mile)s"
_AMOUNT = f"{_CURRENCY}{SPACE}?-?{_DIGITS}|{_DIGITS}(?:{SPACE}?(?:{_TOUCHING})|{SPACE}(?:{_APART}))"
# Accountants write a negative amount in brackets, or with its minus sign last.
PATTERN = rf"{SIGN}(?:{_AMOUNT})|\((?:{_AMOUNT}|{_DIGITS})\)|{_CURRENCY}{SPACE}?\({_DIGITS}\)|{_DIGITS}-"


def unit_of(text: pl.Expr) -> pl.Expr:
    return text.str.replace(_DIGITS, "").str.replace_all(f"[-+\u2212()]|{SPACE}", "")


def without_unit(text: pl.Series) -> pl.Series:
    """The number in each amount, still as text, with its sign. Other cells stay as they are."""
    cell = pl.first()
    sign = pl.when(cell.str.contains("[-\u2212(]")).then(pl.lit("-")).otherwise(pl.lit(""))
    number = pl.when(cell.str.contains(f"^(?:{PATTERN})$")).then(sign + cell.str.extract(_DIGITS, 0)).otherwise(cell)
    return text.to_frame("text").select(text=number).to_series()
