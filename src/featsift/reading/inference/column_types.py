"""Decide each column's type from the survey, and say what cannot be decided."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial

from pydantic import JsonValue

from featsift.errors import InputError, counted, listed, quoted
from featsift.findings import Answer, Finding
from featsift.reading.inference.cells import DATE_KINDS, NUMBER_FORMS, NUMBER_KINDS, Kind
from featsift.reading.inference.conventions import STRAY_SHARE, find_conventions, order_of
from featsift.reading.inference.doubts import DATE_ORDERS, DECIMAL_MARKS, Doubt, answers_for_strays, as_categories
from featsift.reading.inference.survey import FEW_WORDS, ColumnSurvey
from featsift.reading.options import DecimalMark
from featsift.reading.request import ReadRequest
from featsift.reading.text_table import TextTable
from featsift.replay.conversion.record import Conversion, ReadAs
from featsift.replay.encoding import NUMERIC_TYPES, ColumnType

_MOST_ERRORS_SHOWN = 50
_FEW_LEVELS = 15
# PC 17599, V45 or 12A, but not 1.5 (est).
_CODE = re.compile(r"[^\W\d].*[0-9].*|[0-9]+[-/]?[A-Za-z][A-Za-z0-9]?")


class ColumnTypes:
    """The conversion of every column that is kept. Call `raise_errors` before relying on them."""

    def __init__(self, columns: Collection[ColumnSurvey], sources: Sequence[TextTable], request: ReadRequest) -> None:
        self._request, self._source = request, sources[0]
        self._units: dict[str, str] = {}
        # A wide table has few different conversions, so each is made once.
        stored = "text" if sources[0].is_typed else "cells"
        self._to = cache(partial(Conversion, stored=stored, null_values=request.options.null_values))
        self._with_limits: set[str] = set()
        columns = [self._without_limits(self._without_unit(column)) for column in columns]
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
        self.conversions.update(dict.fromkeys(self._unconverted, self._to(to="text")))
        if bounded := [name for name, how in self.conversions.items() if how.bounds and not request.ignores(name)]:
            message = f"some cells of {listed(bounded, 4)} give only a limit, as <0.5 does. Each was read as its limit."
            self.warnings.append(Finding(code="limits_as_numbers", kind="handled", columns=bounded, message=message))

    @property
    def reading(self) -> dict[str, JsonValue]:
        options = self._request.options
        return {
            "decimal": self._decimal,
            "thousands": options.thousands or (next(iter(self._thousands)) if len(self._thousands) == 1 else None),
            "day_first": next(iter(self._orders)) if len(self._orders) == 1 else options.day_first,
            "units": {
                **options.units,
                **{name: unit for name, unit in self._units.items() if self.conversions[name].unit is not None},
            },
        }

    def raise_errors(self) -> None:
        if self._errors:
            hidden = len(self._errors) - _MOST_ERRORS_SHOWN
            rest = [f"... and {counted(hidden, 'more column')}."] if hidden > 0 else []
            raise InputError("\n".join(self._errors[:_MOST_ERRORS_SHOWN] + rest))

    def _without_unit(self, column: ColumnSurvey) -> ColumnSurvey:
        request, name = self._request, column.name
        expected = request.options.units.get(name)
        # New data must have the recorded unit: 12% is not the 0.12 that a model was fitted on.
        is_other_unit = request.recorded is not None and column.units != {""}
        if column.amounts is None or (expected is None and (name in request.roles.categorical or is_other_unit)):
            return column
        if (numbers := column.without_unit(expected)) is None:
            return column
        (self._units[name],) = column.units
        return numbers

    def _without_limits(self, column: ColumnSurvey) -> ColumnSurvey:
        """A measurement may give <0.5 for what is too small to detect. With few numbers, >3 is a category."""
        limits, request = column.limits, self._request
        if limits is None or column.name in request.roles.categorical or not limits.counts.keys() <= NUMBER_KINDS:
            return column
        is_number = request.options.types.get(column.name) == "number" or request.recorded is not None
        if not is_number and len(column.numbers_seen(NUMBER_KINDS)) <= _FEW_LEVELS:
            return column
        self._with_limits.add(column.name)
        return column.unwrapped(Kind.BOUND, limits)

    def _infer(self, column: ColumnSurvey, declared: Mapping[str, ColumnType]) -> Conversion:
        request, name, kinds = self._request, column.name, column.counts.keys()
        given: ColumnType | None = None
        if name in request.options.types:
            given = "text" if request.options.types[name] == "text" else "integer"
        wanted = given or (request.recorded or {}).get(name) or declared.get(name)
        if declared.get(name) == "nested":
            return self._to(to="nested")
        if wanted == "text":
            return self._to(to="text")
        if name in request.roles.verbatim and not given and wanted not in ("float", "boolean", "temporal"):
            return self._to(to="integer") if kinds <= {Kind.WHOLE} and not column.has_markers else self._to(to="text")
        if kinds == {Kind.BOOLEAN} or (not kinds and wanted == "boolean"):
            return self._to(to="boolean")
        # Durations of under a day look like clock times, and the manifest or a longer one shows that they are not.
        is_duration = Kind.DURATION in kinds or (Kind.CLOCK in kinds and wanted in NUMERIC_TYPES)
        if is_duration and kinds <= {Kind.DURATION, Kind.CLOCK} and name not in request.roles.categorical:
            return self._to(to="duration")
        if wanted in NUMERIC_TYPES:
            if kinds <= self._forms.keys():
                return self._number(column, wanted)
            self._refuse(self._strays(column, may_be_text=False))
            return self._to(to="text")
        if not kinds:
            return self._to(to="datetime" if wanted == "temporal" else "float")
        if kinds <= DATE_KINDS:
            return self._date(column)
        if kinds == {Kind.MONTH} and name not in request.roles.categorical:
            return self._to(to="month")
        if Kind.CLOCK in kinds and kinds <= {Kind.CLOCK, Kind.CLOCK_OR_DATE}:
            return self._to(to="time", iso=column.in_iso_form == column.values)
        return self._number_or_text(column)

    def _number_or_text(self, column: ColumnSurvey) -> Conversion:
        kinds = column.counts.keys()
        numbers = {kind: self._forms[kind] for kind in kinds if kind in self._forms}
        are_whole = all(form.whole for form in numbers.values())
        if are_whole and Kind.HUGE in kinds and column.count({Kind.HUGE}) <= STRAY_SHARE * column.values:
            types = {**self._request.options.types, column.name: "number"}
            answers = [
                Answer(when="To read rounded numbers", changes={"input.types": {**types}}),
                as_categories(column),
            ]
            self._ask(Doubt(column, {Kind.HUGE}, "is too large for an integer", answers, ""))
        if are_whole and (Kind.ZERO_PADDED in kinds or Kind.HUGE in kinds):
            return self._to(to="text")
        if len(numbers) == len(kinds):
            return self._number(column, None)
        if column.name not in self._request.roles.categorical:
            self._check_is_text(column, numbers.keys(), are_whole)
        return self._to(to="text")

    def _check_is_text(self, column: ColumnSurvey, numbers: Collection[Kind], are_whole: bool) -> None:
        """Stop or ask where reading a column as text would throw a measurement or a date away."""
        kinds, values, count = column.counts.keys(), column.values, column.count(numbers)
        has_few_words = len(column.words) <= FEW_WORDS
        if kinds <= NUMBER_KINDS or values - count <= STRAY_SHARE * values:
            self._refuse(self._strays(column))
        elif has_few_words and 2 * count > values:
            # A target or a weight must not turn into categories unnoticed.
            if column.name in self._request.roles.named or not (are_whole and _has_few_levels(column)):
                self._refuse(self._strays(column))
        elif 2 * column.count(DATE_KINDS) > values:
            self._not_dates(column, kinds - DATE_KINDS, "is no date")
        elif 2 * column.count({*NUMBER_KINDS, Kind.AMOUNT}) > values:
            if not _holds_labels(column, are_whole):
                self._ask(self._strays(column))
        elif has_few_words and len(column.words) > 1 and 0 < count <= min(STRAY_SHARE * values, _FEW_LEVELS):
            message = (
                f"{column.first(numbers).location} has the first stray number in column {quoted(column.name)}, which "
                f"holds words. It has {count:,} in all: {listed(column.numbers_seen(numbers), FEW_WORDS)}. "
                "Each is read as a category of its own. Correct or empty those cells if they are mistakes."
            )
            self._note(Finding(code="stray_numbers", kind="information", column=column.name, message=message))
        elif has_few_words and not are_whole and len(column.numbers_seen(numbers)) > FEW_WORDS:
            self._ask(self._strays(column))

    def _number(self, column: ColumnSurvey, wanted: ColumnType | None) -> Conversion:
        kinds = column.counts.keys()
        self._check_marks(column)
        forms = [self._forms[kind] for kind in kinds]
        self._thousands.update(form.thousands for form in forms if form.thousands)
        whole = wanted not in ("float", "boolean") and Kind.HUGE not in kinds and all(form.whole for form in forms)
        return self._to(
            to="integer" if whole else "float",
            decimal=self._decimal,
            grouped=any(form.thousands for form in forms),
            unit=self._units.get(column.name),
            bounds=column.name in self._with_limits,
        )

    def _check_marks(self, column: ColumnSurvey) -> None:
        """1,234 and 1.234 can each be read two ways, unless the options, the file or the column show which."""
        kinds, options, separator = column.counts.keys(), self._request.options, self._source.reading.get("separator")
        marked = kinds & {Kind.COMMA_OR_GROUP, Kind.POINT_OR_GROUP}
        if not marked or options.decimal or options.thousands or not kinds <= {*marked, Kind.WHOLE, Kind.SIGNED}:
            return
        is_unshown = self._conventions.decimal is None
        # Beside 973, the mark in 1.025 separates thousands, whatever the other columns have. A lone 999 is a code.
        wholes = {abs(number) for number in column.whole_numbers_seen()}
        hundreds = sum(100 <= number < 999 for number in wholes) if max(wholes, default=0) < 1000 else 0
        fault = "may have a decimal mark or a thousands mark"
        if any(not self._forms[kind].whole for kind in marked):
            if self._source.stores_numbers or self._request.recorded is not None:
                return
            if is_unshown and (separator == ";" or hundreds):
                self._refuse(Doubt(column, marked, fault, DECIMAL_MARKS, ""))
            elif hundreds and 2 * hundreds >= len(wholes):
                answer = Answer(when="If they are fractions", changes={"input.decimal": self._decimal})
                advice = "If they are thousands, remove that mark from the column."
                self._refuse(Doubt(column, marked, f"{fault}, beside whole hundreds", [answer], advice))
        else:
            # Those who separate cells by commas have a decimal point, and their whole numbers bear that out.
            is_borne_out = Kind.WHOLE in kinds and (separator == "," or self._source.is_typed)
            if is_unshown and not is_borne_out and self._units.get(column.name) not in ("$", "£"):
                self._refuse(Doubt(column, marked, fault, DECIMAL_MARKS, ""))

    def _date(self, column: ColumnSurvey) -> Conversion:
        given, shown, roles = self._request.options.day_first, order_of(column), self._request.roles
        order = given if given is not None else shown if shown is not None else self._conventions.day_first
        if (against := Kind.MONTH_FIRST if order else Kind.DAY_FIRST) in column.counts:
            first = "day" if order else "month"
            return self._not_dates(column, {against}, f"does not put the {first} first (see `input.day_first`)")
        if 0 < column.with_zone < column.values:
            return self._not_dates(column, DATE_KINDS, "starts dates of which only some have a time zone")
        if order is None and Kind.EITHER_FIRST in column.counts:
            if roles.uses_dates or self._request.asks_for(column.name):
                self._refuse(Doubt(column, {Kind.EITHER_FIRST}, "may start with the day or the month", DATE_ORDERS, ""))
        elif column.counts.keys() != {Kind.DATE}:
            self._orders.add(order is not False)
        to: ReadAs = "utc" if column.with_zone else "datetime" if column.with_clock else "date"
        return self._to(to=to, day_first=order is not False, iso=column.in_iso_form == column.values)

    def _not_dates(self, column: ColumnSurvey, kinds: Collection[Kind], fault: str) -> Conversion:
        orders_rows = column.name in self._request.roles.chronological
        doubt = Doubt(column, kinds, fault, answers_for_strays(column, self._request.options, not orders_rows))
        (self._refuse if orders_rows else self._ask)(doubt)
        return self._to(to="text")

    def _strays(self, column: ColumnSurvey, may_be_text: bool = True) -> Doubt:
        strays = column.counts.keys() - self._forms.keys()
        answers = answers_for_strays(column, self._request.options, may_be_text)
        if strays <= NUMBER_KINDS:
            advice = f"Fix it, or set `input.decimal` (now {quoted(self._decimal)}) or `input.thousands`."
            return Doubt(column, strays, "has other marks than the file's numbers", answers, advice)
        first = column.first(strays)
        is_unit = column.count(strays) == 1 and first.row == 0 and not re.search("[0-9]{2}", first.text)
        if is_unit and "header" in self._source.reading:
            when = "If that row holds units or descriptions"
            answers.insert(0, Answer(when=when, changes={"input.skip_rows_after_header": 1}))
        return Doubt(column, strays, "is no plain number", answers)

    def _note(self, finding: Finding) -> None:
        if not self._request.ignores(finding.columns[0]):
            self.warnings.append(finding)

    def _ask(self, doubt: Doubt) -> None:
        # New data has its types from the manifest.
        if doubt.column.name not in self._request.roles.categorical and self._request.recorded is None:
            self._note(doubt.as_question(self._request.has_options))

    def _refuse(self, doubt: Doubt) -> None:
        """A typed table was read with certainty, so there the column can stay text, and is asked about."""
        request, name = self._request, doubt.column.name
        needs_type = request.recorded is not None or name in {*request.options.types, *request.roles.chronological}
        if self._source.is_typed and not needs_type:
            self._unconverted.add(name)
            self._ask(doubt)
        elif not request.ignores(name):
            self._errors.append(doubt.as_error())


def _holds_labels(column: ColumnSurvey, are_whole: bool) -> bool:
    """Whether a column that is mostly numbers has codes among them, as tickets do, or only a few different ones."""
    if Kind.AMOUNT in column.counts and column.count({Kind.AMOUNT}) > column.count({Kind.WORD}):
        return False
    if 2 * sum(bool(_CODE.fullmatch(word)) for word in column.words) > len(column.words):
        return True
    return are_whole and _has_few_levels(column)


def _has_few_levels(column: ColumnSurvey) -> bool:
    """Whether a few numbers recur, as do the grades K, 1, 2 and 3. As categories they lose little."""
    levels = len(column.numbers_seen(NUMBER_KINDS))
    return levels <= _FEW_LEVELS and column.values >= 10 * levels
