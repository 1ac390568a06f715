"""Decide each column's type from the survey, and say what cannot be decided."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import JsonValue

from featsift.errors import InputError, counted, listed, quoted
from featsift.findings import Finding
from featsift.reading.inference.cells import DATE_KINDS, NUMBER_FORMS, NUMBER_KINDS, TOTAL, Kind
from featsift.reading.inference.conventions import STRAY_SHARE, find_conventions, order_of
from featsift.reading.inference.survey import FEW_WORDS, Column
from featsift.reading.options import DecimalMark
from featsift.reading.request import Request
from featsift.reading.source import Source
from featsift.replay.encoding import NUMERIC_TYPES, ColumnType

Fix = dict[str, JsonValue]
_MAX_ERRORS_SHOWN, _LONGEST_MARKER = 50, 40
_PLAIN_KINDS = {Kind.WHOLE, Kind.ZERO_PADDED}


@dataclass(frozen=True)
class Conversion:
    to: Literal["text", "integer", "float", "boolean", "date", "datetime", "utc", "time", "month", "duration", "nested"]
    decimal: DecimalMark = "."
    # Whether the numbers can be cast as they stand.
    plain: bool = True
    day_first: bool = True
    has_unit: bool = False


TEXT = Conversion("text")


class ColumnTypes:
    """The conversion of every column that is kept. Call `raise_errors` before relying on them."""

    def __init__(self, columns: Collection[Column], sources: Sequence[Source], request: Request) -> None:
        self._request, self._source = request, sources[0]
        self._units: dict[str, str] = {}
        columns = [self._without_unit(column) for column in columns]
        self._conventions = find_conventions(columns, sources[0], request)
        self._decimal: DecimalMark = self._conventions.decimal or "."
        given = request.options.thousands
        self._forms = {
            kind: form
            for kind, form in NUMBER_FORMS[self._decimal].items()
            if given is None or form.thousands in (None, given)
        }
        self._thousands: set[str] = set()
        self._orders: set[bool] = set()
        self._texts_with_markers: list[Column] = []
        self._errors: list[str] = []
        self._unconverted: set[str] = set()
        self.warnings: list[Finding] = []

        declared: dict[str, ColumnType] = {name: kind for source in sources for name, kind in source.declared.items()}
        named = {name for source in sources for name in source.names if name not in source.unnamed}
        named.update(request.recorded or ())
        self.conversions = {
            column.name: self._infer(column, declared)
            for column in columns
            if column.name in named or column.counts or column.has_markers
        }
        self.conversions.update(dict.fromkeys(self._unconverted, TEXT))
        self._warn_of_markers()

    @property
    def reading(self) -> dict[str, JsonValue]:
        options = self._request.options
        return {
            "decimal": self._decimal,
            "thousands": options.thousands or (next(iter(self._thousands)) if len(self._thousands) == 1 else None),
            "day_first": next(iter(self._orders)) if len(self._orders) == 1 else options.day_first,
            "units": {
                **options.units,
                **{name: unit for name, unit in self._units.items() if self.conversions[name].has_unit},
            },
        }

    def raise_errors(self) -> None:
        if self._errors:
            hidden = len(self._errors) - _MAX_ERRORS_SHOWN
            rest = [f"... and {counted(hidden, 'more column')}."] if hidden > 0 else []
            raise InputError("\n".join(self._errors[:_MAX_ERRORS_SHOWN] + rest))

    def _without_unit(self, column: Column) -> Column:
        request, name = self._request, column.name
        expected = request.options.units.get(name)
        # New data must have the recorded unit: 12% is not the 0.12 that a model was fitted on.
        is_other_unit = request.recorded is not None and column.units != {""}
        if column.amounts is None or (expected is None and (name in request.categorical or is_other_unit)):
            return column
        if (numbers := column.without_unit(expected)) is None:
            return column
        (self._units[name],) = column.units
        return numbers

    def _infer(self, column: Column, declared: Mapping[str, ColumnType]) -> Conversion:
        request, name, kinds = self._request, column.name, column.counts.keys()
        given: ColumnType | None = None
        if name in request.options.types:
            given = "text" if request.options.types[name] == "text" else "integer"
        wanted = given or (request.recorded or {}).get(name) or declared.get(name)
        if declared.get(name) == "nested":
            return Conversion("nested")
        if wanted == "text":
            return TEXT
        if name in request.verbatim and not given and wanted not in ("float", "boolean", "temporal"):
            return Conversion("integer") if kinds <= {Kind.WHOLE} and not column.has_markers else TEXT
        if kinds == {Kind.BOOLEAN} or (not kinds and wanted == "boolean"):
            return Conversion("boolean")
        # Durations of under a day look like clock times, and the manifest or a longer one shows that they are not.
        is_duration = Kind.DURATION in kinds or (Kind.CLOCK in kinds and wanted in NUMERIC_TYPES)
        if is_duration and kinds <= {Kind.DURATION, Kind.CLOCK} and name not in request.categorical:
            return Conversion("duration")
        if wanted in NUMERIC_TYPES:
            if kinds <= self._forms.keys():
                return self._number(column, wanted)
            self._report_strays(column, required=True)
            return TEXT
        if not kinds:
            return Conversion("datetime" if wanted == "temporal" else "float")
        if kinds <= DATE_KINDS:
            return self._date(column)
        if kinds == {Kind.MONTH} and name not in request.categorical:
            return Conversion("month")
        if Kind.CLOCK in kinds and kinds <= {Kind.CLOCK, Kind.CLOCK_OR_DATE}:
            return Conversion("time")
        return self._number_or_text(column)

    def _number_or_text(self, column: Column) -> Conversion:
        kinds = column.counts.keys()
        numbers = {kind: self._forms[kind] for kind in kinds if kind in self._forms}
        if all(form.whole for form in numbers.values()):
            if Kind.ZERO_PADDED in kinds:
                return TEXT
            if Kind.HUGE in kinds:
                if len(numbers) == len(kinds):
                    fix: Fix = {"input.types": {**self._request.options.types, column.name: "number"}}
                    advice = "To read rounded numbers, run with:"
                    self._read_as_text(column, {Kind.HUGE}, "is too large for an integer", (advice, fix))
                return TEXT
        if len(numbers) == len(kinds):
            return self._number(column, None)
        if column.name in self._request.categorical:
            return TEXT
        values, count = column.values, column.count(numbers)
        strays = kinds - numbers.keys()
        few = values - count <= STRAY_SHARE * values or len(column.words) <= FEW_WORDS
        if kinds <= NUMBER_KINDS or (few and 2 * count > values):
            self._report_strays(column, required=False)
        elif 2 * column.count({*NUMBER_KINDS, Kind.AMOUNT}) > values or (few and Kind.POINT in kinds):
            self._read_as_text(column, strays, "is no plain number")
        elif 2 * column.count(DATE_KINDS) > values:
            self._not_dates(column, kinds - DATE_KINDS, "is no date")
        elif column.has_markers:
            self._texts_with_markers.append(column)
        return TEXT

    def _number(self, column: Column, wanted: ColumnType | None) -> Conversion:
        kinds = column.counts.keys()
        if self._conventions.decimal is None:
            self._report_ambiguous_marks(column)
        forms = [self._forms[kind] for kind in kinds]
        self._thousands.update(form.thousands for form in forms if form.thousands)
        whole = wanted not in ("float", "boolean") and Kind.HUGE not in kinds and all(form.whole for form in forms)
        plain, has_unit = kinds <= _PLAIN_KINDS, column.name in self._units
        return Conversion("integer" if whole else "float", self._decimal, plain, has_unit=has_unit)

    def _report_ambiguous_marks(self, column: Column) -> None:
        """Nothing in the file shows its decimal mark, so 1,234 and 1.234 can be read two ways."""
        separator = self._source.reading.get("separator")
        advice = 'Under `input`, set `decimal: ","` or `decimal: "."`.'
        comma, point = (column.examples.get(kind) for kind in (Kind.COMMA_OR_GROUP, Kind.POINT_OR_GROUP))
        if comma and separator != "," and not self._source.is_typed:
            self._error(column, f"{column.cite(comma)} may have a decimal comma or a thousands mark. {advice}")
        elif example := comma or (separator == ";" and point):
            mark = "thousands mark" if comma else "decimal point"
            message = f"{column.cite(example)} was taken to have a {mark}. If the decimal mark is a comma, run with:"
            self._warn("ambiguous_number", column, message, {"input.decimal": ","})

    def _date(self, column: Column) -> Conversion:
        given, shown = self._request.options.day_first, order_of(column)
        order = given if given is not None else shown if shown is not None else self._conventions.day_first
        if (against := Kind.MONTH_FIRST if order else Kind.DAY_FIRST) in column.counts:
            first = "day" if order else "month"
            return self._not_dates(column, {against}, f"does not put the {first} first (see `input.day_first`)")
        if 0 < column.with_zone < column.values:
            return self._not_dates(column, DATE_KINDS, "starts dates of which only some have a time zone")
        if order is None and (example := column.examples.get(Kind.EITHER_FIRST)):
            start = f"{column.cite(example)} may start with the day or month"
            if column.name in self._request.chronological:
                self._error(column, f"{start}. Set `input.day_first` to true or false.")
            else:
                message = f"{start}, and was read day first. If the month comes first, run with:"
                self._warn("ambiguous_date", column, message, {"input.day_first": False})
        day_first = order is not False
        if column.counts.keys() != {Kind.DATE}:
            self._orders.add(day_first)
        return Conversion(
            "utc" if column.with_zone else "datetime" if column.with_clock else "date", day_first=day_first
        )

    def _not_dates(self, column: Column, kinds: Collection[Kind], why: str) -> Conversion:
        advice = "Fix it, or add it to `input.null_values`."
        if column.name in self._request.chronological:
            self._error(column, f"{column.cite(column.first(kinds))} {why}. {advice}")
        else:
            self._read_as_text(column, kinds, why)
        return TEXT

    def _report_strays(self, column: Column, required: bool) -> None:
        strays = column.counts.keys() - self._forms.keys()
        example, count = column.first(strays), column.count(strays)
        among = "" if count == 1 else f" (one of {count:,} such cells)"
        if strays <= NUMBER_KINDS:
            advice = f"Fix it, or set `input.decimal` (now {quoted(self._decimal)}) or `input.thousands`."
        elif unit := _only_unit(column):
            advice = f"If all its numbers are in {quoted(unit)}, name that unit in `input.units`."
        else:
            advice = "Fix it, or add it to `input.null_values` if it means missing."
        if example.row == 0 and count == 1 and strays == {Kind.WORD} and "header" in self._source.reading:
            advice += " If that row holds units or descriptions, set `input.skip_rows_after_header` to 1."
        if count == 1 and TOTAL.fullmatch(example.text):
            advice = "If that row sums up the others, delete it."
        if not required:
            advice += " If the values are categories, list the column in `columns.categorical`."
        self._error(
            column,
            f"{example.location}: column {quoted(column.name)} holds numbers, but has {example.shown}{among}. {advice}",
        )

    def _read_as_text(
        self, column: Column, kinds: Collection[Kind], why: str, remedy: tuple[str, Fix] | None = None
    ) -> None:
        example, (advice, fix) = column.first(kinds), remedy or self._remedy(column)
        start = f"{example.location}: {example.shown} {why}, so column {quoted(column.name)} was read as text."
        self._warn("read_as_text", column, f"{start} {advice}", fix)

    def _remedy(self, column: Column) -> tuple[str, Fix]:
        """The likeliest setting for a column that is nearly numbers or dates, and a sentence that leads up to it."""
        options = self._request.options
        if unit := _only_unit(column):
            fix: Fix = {"input.units": {**options.units, column.name: unit}}
            return f"If all its numbers are in {quoted(unit)}, run with:", fix
        if 0 < len(column.words) <= FEW_WORDS and max(map(len, column.words)) <= _LONGEST_MARKER:
            fix = {"input.null_values": [*options.null_values, *sorted(column.words)]}
            return f"If {listed(sorted(column.words))} means missing, run with:", fix
        return "Fix such cells or, if the values are categories, run with:", {"columns.categorical": [column.name]}

    def _warn_of_markers(self) -> None:
        if marked := [column for column in self._texts_with_markers if not self._request.ignores(column.name)]:
            markers = list(dict.fromkeys(column.examples[Kind.MARKER].text for column in marked))
            message = (
                f"{listed(markers)} stayed as text in {listed([column.name for column in marked], 4)}. "
                "If it means missing there, run with:"
            )
            column = marked[0].name if len(marked) == 1 else None
            fix: Fix = {"input.null_values": [*self._request.options.null_values, *markers]}
            self.warnings.append(Finding(code="marker_as_text", column=column, message=message, fix=fix))

    def _warn(self, code: str, column: Column, message: str, fix: Fix) -> None:
        if not self._request.ignores(column.name):
            self.warnings.append(Finding(code=code, column=column.name, message=message, fix=fix))

    def _error(self, column: Column, message: str) -> None:
        request, name = self._request, column.name
        needs_type = request.recorded is not None or name in request.options.types or name in request.chronological
        if self._source.is_typed and not needs_type:
            self._unconverted.add(name)
            message += " Until then it is read as text. To keep it so, run with:"
            self._warn("read_as_text", column, message, {"columns.categorical": [name]})
        elif not request.ignores(name):
            self._errors.append(message)


def _only_unit(column: Column) -> str:
    """The unit of a column of numbers in which only some cells have one. Otherwise empty."""
    fits = len(column.units) == 1 and column.counts.keys() <= {*NUMBER_KINDS, Kind.AMOUNT}
    return next(iter(column.units)) if fits else ""
