"""What to say of a column that is nearly numbers or dates, and the settings that would settle it.

A finding goes into manifests and reports, so it cites a cell by its line. Only an error quotes the cell.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from featsift.errors import listed, quoted
from featsift.findings import Answer, Finding, as_flags
from featsift.reading.inference.cells import NUMBER_KINDS, Kind
from featsift.reading.inference.survey import FEW_WORDS, ColumnSurvey
from featsift.reading.options import InputOptions

_MARKER_LIKE = re.compile(r"[^@]{1,30}")


@dataclass(frozen=True)
class Doubt:
    column: ColumnSurvey
    # The kinds of the cells that are at fault, and what is wrong with them, as in "is no number".
    kinds: Collection[Kind]
    fault: str
    answers: Sequence[Answer]
    advice: str = "Fix such cells."

    def as_error(self) -> str:
        example = self.column.first(self.kinds)
        start = f"{example.location}: {example.shown} in column {quoted(self.column.name)}{self._among} {self.fault}."
        answers = (f"  {answer.when}:  {as_flags(answer.changes)}" for answer in self.answers)
        return "\n".join([f"{start} {self.advice}".rstrip(), *answers])

    def as_question(self, has_options: bool) -> Finding:
        """A table in memory has no `input` options."""
        name, words = self.column.name, self.column.words
        # Words that recur are markers. One that stands alone may be someone's name.
        may_name = self.column.count({Kind.WORD}) >= 2 * len(words)
        answers = [
            answer
            for answer in self.answers
            if (has_options or not any(key.startswith("input.") for key in answer.changes))
            and (may_name or "input.null_values" not in answer.changes)
        ]
        message = (
            f"{self.column.first(self.kinds).location}: a cell of column {quoted(name)}{self._among} {self.fault}, so "
            f"the column would be read as text. {self.advice if has_options else 'Convert it before you pass it.'}"
        )
        answers.append(Answer(when="To leave the column out", changes={"columns.ignore": [name]}))
        return Finding(code="read_as_text", kind="question", column=name, message=message.rstrip(), answers=answers)

    @property
    def _among(self) -> str:
        count = self.column.count(self.kinds)
        return "" if count == 1 else f" (one of {count:,})"


def answers_for_strays(column: ColumnSurvey, options: InputOptions, may_be_text: bool) -> list[Answer]:
    answers, words = [], sorted(column.words)
    if len(column.units) == 1 and column.counts.keys() <= {*NUMBER_KINDS, Kind.AMOUNT} and (unit := min(column.units)):
        units = {**options.units, column.name: unit}
        answers.append(Answer(when=f"If all its numbers are in {quoted(unit)}", changes={"input.units": {**units}}))
    if 0 < len(words) <= FEW_WORDS and all(map(_MARKER_LIKE.fullmatch, words)):
        when = f"If {listed(words)} means missing, in every column"
        answers.append(Answer(when=when, changes={"input.null_values": [*options.null_values, *words]}))
    return [*answers, as_categories(column)] if may_be_text else answers


def as_categories(column: ColumnSurvey) -> Answer:
    return Answer(when="If the values are categories", changes={"columns.categorical": [column.name]})


DECIMAL_MARKS = (
    Answer(when="If the decimal mark is a point", changes={"input.decimal": "."}),
    Answer(when="If the decimal mark is a comma", changes={"input.decimal": ","}),
)
DATE_ORDERS = (
    Answer(when="If the day comes first", changes={"input.day_first": True}),
    Answer(when="If the month comes first", changes={"input.day_first": False}),
)
