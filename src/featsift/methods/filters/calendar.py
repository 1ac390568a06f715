"""Make candidates of the table's dates."""

from collections.abc import Iterator, Sequence
from itertools import combinations, compress
from typing import Literal

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.projected import after
from featsift.errors import listed
from featsift.methods.base import EVERY_TARGET, Method
from featsift.methods.fit import Fit, selection
from featsift.replay.date_parts import Part
from featsift.replay.ops import DatePart, Derive, Select

# All pairs of up to ten dates. Of more, each date is still paired with the next in time.
MOST_PAIRS = 45
_SUFFIXES: dict[Part, str] = {
    "hour": "hour",
    "weekday": "weekday",
    "day": "day",
    "month": "month",
    "day_of_year": "day_of_year",
    "days": "trend",
}


class Calendar(Method):
    """Makes each date's hour, weekday, day, month, day of the year and trend, and the days between two dates.

    Only the parts that vary are made. Later steps choose among them as among any other columns.
    """

    family = "derive"
    takes_sparse = True
    serves = (*EVERY_TARGET, None)

    method: Literal["calendar"] = "calendar"

    def fewest_kept(self, columns: int) -> int:
        return columns

    def _fit(self, data: Dataset) -> Fit:
        op = calendar_op(data)
        seen, dates = data.only({*data.columns, *data.dates}), set(data.dates)
        made = {date: [part.name for part in op.parts if date in part.inputs] for date in dates}
        reasons = [
            "not a date, so it passes unchanged"
            if name not in dates
            else f"a date, which gives {listed(made[name], 8)}"
            if made[name]
            else "a date of which no part varies"
            for name in seen.columns
        ]
        kept = np.array([name not in dates or bool(made[name]) for name in seen.columns], dtype=bool)
        scores = selection(seen, kept * 1.0, kept, reasons).scores
        return Fit(op if op.parts else Select(columns=op.passes), scores)


def with_date_parts(data: Dataset) -> Dataset:
    """All that the table offers: the dataset as `calendar` would leave it."""
    return after(data, calendar_op(data)) if data.dates else data


def calendar_op(data: Dataset) -> Derive:
    schema, dates = data.table.schema, set(data.dates)
    zones = {name: zone for name in data.dates if (zone := getattr(schema[name], "time_zone", None))}
    passes = [name for name in data.columns if name not in dates or name in data.keep]
    op = Derive(parts=[], zones=zones, passes=passes)
    if not dates:
        return op
    taken = {name.casefold() for name in schema}
    own = _varying(data, op, list(_own_parts(data, taken)))
    # A date that never varies would only give the other date's trend again.
    middles = {part.column: mean for part, mean in own if part.part == "days"}
    between = [
        DatePart(name=_free(f"days_from_{start}_to_{end}", taken), part="days", column=end, since=start)
        for start, end in _pairs(sorted(middles, key=lambda name: (middles[name], name)))
    ]
    return op.model_copy(update={"parts": [part for part, _ in (*own, *_varying(data, op, between))]})


def _own_parts(data: Dataset, taken: set[str]) -> Iterator[DatePart]:
    for name in data.dates:
        for part, suffix in _SUFFIXES.items():
            if part == "hour" or data.table.schema[name] != pl.Time:
                yield DatePart(name=_free(f"{name}_{suffix}", taken), part=part, column=name)


def _pairs(in_time_order: Sequence[str]) -> list[tuple[str, str]]:
    """The nearest in time first. Within a pair they are in order of name, so that new data cannot rename the part."""
    pairs = sorted(combinations(range(len(in_time_order)), 2), key=lambda pair: pair[1] - pair[0])
    names = ((in_time_order[one], in_time_order[two]) for one, two in pairs[: max(MOST_PAIRS, len(in_time_order) - 1)])
    return sorted((min(pair), max(pair)) for pair in names)


def _varying(data: Dataset, op: Derive, parts: list[DatePart]) -> list[tuple[DatePart, float]]:
    """Those that take more than one value, each with its mean."""
    if not parts:
        return []
    made = after(data, op.model_copy(update={"parts": parts, "passes": []}))
    profile, order = made.profile, [made.layout.index[part.name] for part in parts]
    return list(compress(zip(parts, profile.mean[order].tolist(), strict=True), ~profile.constant[order]))


def _free(name: str, taken: set[str]) -> str:
    """The name, made unlike all that are `taken`, to which it is added. Some databases ignore case."""
    while name.casefold() in taken:
        name += "_"
    taken.add(name.casefold())
    return name
