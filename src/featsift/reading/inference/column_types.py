"""Decide each column's type from the survey, and say what cannot be decided."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import JsonValue

from featsift.errors import InputError, counted, listed, quoted
from featsift.reading.inference.cells import DATE_KINDS, NUMBER_FORMS, NUMBER_KINDS, Kind
from featsift.reading.inference.conventions import STRAY_SHARE, find_conventions, order_of
from featsift.reading.inference.survey import FEW_WORDS, Column
from featsift.reading.options import DecimalMark
from featsift.reading.request import Request
from featsift.reading.source import Source
from featsift.replay.encoding import NUMERIC_TYPES, ColumnType
from featsift.schemas.manifest import RunWarning

_MAX_FAULTS_SHOWN = 50
_PLAIN_KINDS = {Kind.WHOLE, Kind.ZERO_PADDED}


@dataclass(frozen=True)
class Conversion:
    to: Literal["text", "integer", "float", "boolean", "date", "datetime", "utc", "time", "nested"]
    decimal: DecimalMark = "."
    # Whether the numbers can be cast as they stand.
    plain: bool = True
    day_first: bool = True


TEXT = Conversion("text")


class Verdict:
    """A conversion for every column that stays. With faults, the conversions are only good for carrying on."""

    def __init__(self, columns: Sequence[Column], sources: Sequence[Source], request: Request) -> None:
        self._request, self._source = request, sources[0]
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
        self._marked: list[Column] = []
        self._faults: list[str] = []
        self.warnings: list[RunWarning] = []

        declared: dict[str, ColumnType] = {name: kind for source in sources for name, kind in source.declared.items()}
        named = {name for source in sources for name in source.names if name not in source.unnamed}
        named.update(request.recorded or ())
        self.conversions = {
            column.name: self._judge(column, declared)
            for column in columns
            if column.name in named or column.counts or column.markers
        }
        self._warn_of_markers()

    @property
    def reading(self) -> dict[str, JsonValue]:
        options = self._request.options
        return {
            "decimal": self._decimal,
            "thousands": options.thousands or (next(iter(self._thousands)) if len(self._thousands) == 1 else None),
            "day_first": next(iter(self._orders)) if len(self._orders) == 1 else options.day_first,
        }

    def raise_faults(self) -> None:
        if len(self._faults) > _MAX_FAULTS_SHOWN:
            raise InputError(
                "\n".join(self._faults[:_MAX_FAULTS_SHOWN])
                + f"\n... and {counted(len(self._faults) - _MAX_FAULTS_SHOWN, 'more column')}."
            )
        if self._faults:
            raise InputError("\n".join(self._faults))

    def _judge(self, column: Column, declared: Mapping[str, ColumnType]) -> Conversion:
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
            return Conversion("integer") if kinds <= {Kind.WHOLE} and not column.markers else TEXT
        if kinds == {Kind.BOOLEAN} or (not kinds and wanted == "boolean"):
            return Conversion("boolean")
        if wanted in NUMERIC_TYPES:
            if kinds <= self._forms.keys():
                return self._number(column, wanted)
            self._report_strays(column, required=True)
            return TEXT
        if not kinds:
            return Conversion("datetime" if wanted == "temporal" else "float")
        if kinds <= DATE_KINDS:
            return self._date(column)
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
                    self._read_as_text(column, {Kind.HUGE}, "is too large for an integer", self._as_number(column))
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
        elif 2 * column.count({*NUMBER_KINDS, Kind.DECORATED}) > values or (few and Kind.POINT in kinds):
            self._read_as_text(column, strays, "is no plain number", "If the column holds amounts, mend such cells.")
        elif 2 * column.count(DATE_KINDS) > values:
            self._not_dates(column, kinds - DATE_KINDS, "is no date")
        elif column.markers:
            self._marked.append(column)
        return TEXT

    def _number(self, column: Column, wanted: ColumnType | None) -> Conversion:
        kinds = column.counts.keys()
        if self._conventions.decimal is None:
            self._question_marks(column)
        forms = [self._forms[kind] for kind in kinds]
        self._thousands.update(form.thousands for form in forms if form.thousands)
        whole = wanted not in ("float", "boolean") and Kind.HUGE not in kinds and all(form.whole for form in forms)
        return Conversion("integer" if whole else "float", self._decimal, plain=kinds <= _PLAIN_KINDS)

    def _question_marks(self, column: Column) -> None:
        """Nothing in the file shows its decimal mark, so 1,234 and 1.234 can be read two ways."""
        separator = self._source.reading.get("separator")
        mend = 'Under `input`, set `decimal: ","` or `decimal: "."`.'
        if example := column.examples.get(Kind.COMMA_OR_GROUP):
            start = f"{example.place}: {example.shown} in column {quoted(column.name)}"
            if separator == ",":
                self._warn("ambiguous_number", column, f"{start} was taken to have a thousands mark. {mend}")
            else:
                self._fault(column, f"{start} may have a decimal comma or a thousands mark. {mend}")
        elif separator == ";" and (example := column.examples.get(Kind.POINT_OR_GROUP)):
            start = f"{example.place}: {example.shown} in column {quoted(column.name)}"
            self._warn("ambiguous_number", column, f"{start} was taken to have a decimal point. {mend}")

    def _date(self, column: Column) -> Conversion:
        given, shown = self._request.options.day_first, order_of(column)
        order = given if given is not None else shown if shown is not None else self._conventions.day_first
        if (against := Kind.MONTH_FIRST if order else Kind.DAY_FIRST) in column.counts:
            first = "day" if order else "month"
            return self._not_dates(column, {against}, f"does not put the {first} first (see `input.day_first`)")
        if 0 < column.with_zone < column.values:
            return self._not_dates(column, DATE_KINDS, "starts dates of which only some have a time zone")
        if order is None and (example := column.examples.get(Kind.EITHER_FIRST)):
            start = f"{example.place}: {example.shown} in column {quoted(column.name)} may start with the day or month"
            mend = "Set `input.day_first` to true or false."
            if column.name in self._request.chronological:
                self._fault(column, f"{start}. {mend}")
            else:
                self._warn("ambiguous_date", column, f"{start}, and was read day first. {mend}")
        day_first = order is not False
        if column.counts.keys() != {Kind.DATE}:
            self._orders.add(day_first)
        return Conversion(
            "utc" if column.with_zone else "datetime" if column.with_clock else "date", day_first=day_first
        )

    def _not_dates(self, column: Column, kinds: Collection[Kind], why: str) -> Conversion:
        mend = "Mend it, or add it to `input.null_values`."
        if column.name in self._request.chronological:
            example = column.first(kinds)
            self._fault(column, f"{example.place}: {example.shown} in column {quoted(column.name)} {why}. {mend}")
        else:
            self._read_as_text(column, kinds, why, mend)
        return TEXT

    def _report_strays(self, column: Column, required: bool) -> None:
        strays = column.counts.keys() - self._forms.keys()
        example, count = column.first(strays), column.count(strays)
        among = "" if count == 1 else f" (one of {count:,} such cells)"
        if strays <= NUMBER_KINDS:
            mend = f"Mend it, or set `input.decimal` (now {quoted(self._decimal)}) or `input.thousands`."
        else:
            mend = "Mend it, or add it to `input.null_values` if it means missing."
        if not required:
            mend += " If the values are categories, list the column in `columns.categorical`."
        self._fault(
            column,
            f"{example.place}: column {quoted(column.name)} holds numbers, but has {example.shown}{among}. {mend}",
        )

    @staticmethod
    def _as_number(column: Column) -> str:
        return f"To read rounded numbers, set `input.types` to {{{quoted(column.name)}: number}}."

    def _read_as_text(self, column: Column, kinds: Collection[Kind], why: str, mend: str) -> None:
        example = column.first(kinds)
        message = f"{example.place}: {example.shown} {why}, so column {quoted(column.name)} was read as text. {mend}"
        self._warn("read_as_text", column, message)

    def _warn_of_markers(self) -> None:
        if marked := [column for column in self._marked if not self._request.ignores(column.name)]:
            markers = listed(dict.fromkeys(column.examples[Kind.MARKER].text for column in marked))
            message = (
                f"{markers} stayed as text in {listed([column.name for column in marked], 4)}. "
                "If it means missing there, add it to `input.null_values`."
            )
            column = marked[0].name if len(marked) == 1 else None
            self.warnings.append(RunWarning(code="marker_as_text", column=column, message=message))

    def _warn(self, code: str, column: Column, message: str) -> None:
        if not self._request.ignores(column.name):
            self.warnings.append(RunWarning(code=code, column=column.name, message=message))

    def _fault(self, column: Column, message: str) -> None:
        if not self._request.ignores(column.name):
            self._faults.append(message)
