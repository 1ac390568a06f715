"""What holds for a whole file: its decimal mark, and the order of day and month."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from featsift.reading.inference.cells import DATE_KINDS, NUMBER_FORMS, NUMBER_KINDS, Kind
from featsift.reading.inference.survey import ColumnSurvey
from featsift.reading.options import DecimalMark
from featsift.reading.request import ReadRequest
from featsift.reading.text_table import TextTable

# Up to this share of a column's values may be other than numbers, and it still counts as a column of numbers.
STRAY_SHARE = 0.05
_ONLY_POINT = NUMBER_FORMS["."].keys() - NUMBER_FORMS[","].keys()
_ONLY_COMMA = NUMBER_FORMS[","].keys() - NUMBER_FORMS["."].keys()


@dataclass(frozen=True)
class Conventions:
    """None where neither the options nor the file settle it."""

    decimal: DecimalMark | None
    day_first: bool | None


def find_conventions(columns: Collection[ColumnSurvey], source: TextTable, request: ReadRequest) -> Conventions:
    recorded = request.recorded or {}
    texts = {
        *request.roles.verbatim,
        *request.roles.categorical,
        *(name for name in recorded if recorded[name] == "text"),
    }
    texts.update(name for name, wanted in request.options.types.items() if wanted == "text")
    texts.update(name for name, declared in source.declared.items() if declared == "text")
    used = [column for column in columns if column.name not in texts and not request.ignores(column.name)]
    ignored = [column for column in columns if column.name not in texts and request.ignores(column.name)]
    options, earlier = request.options, request.earlier

    implied: dict[str | None, DecimalMark] = {",": ".", ".": ","}
    # The first evidence that settles a question wins. The training file's conventions outweigh the columns that are
    # not used, but only if this file has the same separator and so probably the same origin.
    evidence = [
        Conventions(options.decimal or implied.get(options.thousands), options.day_first),
        Conventions(_shown_decimal(used, source), _shown_order(used)),
        Conventions(_shown_decimal(ignored, source), _shown_order(ignored)),
    ]
    if earlier is not None:
        same_origin = earlier.separator == source.reading.get("separator")
        evidence.insert(2 if same_origin else 3, Conventions(earlier.decimal, earlier.day_first))
    decimal = next((one.decimal for one in evidence if one.decimal), None)
    return Conventions(decimal, next((one.day_first for one in evidence if one.day_first is not None), None))


def _shown_decimal(columns: Sequence[ColumnSurvey], source: TextTable) -> DecimalMark | None:
    only_point = _ONLY_POINT | {Kind.POINT_OR_GROUP} if source.stores_numbers else _ONLY_POINT
    points = commas = 0
    for column in columns:
        values = column.values
        if values - column.count(NUMBER_KINDS) <= max(STRAY_SHARE * values, values > 2):
            with_point, with_comma = column.count(only_point), column.count(_ONLY_COMMA)
            points += with_point > 0 and with_point >= with_comma
            commas += with_comma > with_point
    return "," if commas > points else "." if points else None


def _shown_order(columns: Sequence[ColumnSurvey]) -> bool | None:
    shown = {order_of(column) for column in columns if column.counts.keys() <= DATE_KINDS} - {None}
    return shown.pop() if len(shown) == 1 else None


def order_of(column: ColumnSurvey) -> bool | None:
    """Whether the column's own dates put the day first, if they show it."""
    if Kind.DAY_FIRST in column.counts or Kind.MONTH_FIRST in column.counts:
        return Kind.DAY_FIRST in column.counts
    return None
