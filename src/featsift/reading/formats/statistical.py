"""Stata, SPSS and SAS files, which pyreadstat reads whole. It makes the values that a file declares missing null."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from featsift.errors import InputError, listed
from featsift.findings import Finding
from featsift.reading.file_names import quoted_file
from featsift.reading.options import Format
from featsift.reading.request import ReadRequest, cause
from featsift.replay.encoding import as_levels

_READERS: dict[str, Any] = {
    "stata": pyreadstat.read_dta,
    "spss": pyreadstat.read_sav,
    ".por": pyreadstat.read_por,
    "sas": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}
# Surveys often label a code such as -9 or 98 without declaring it missing.
_NO_ANSWER = re.compile(
    r"(?:^|/| or )[\W\d]*(missing( data| value)?|refus(ed|al)( to answer)?|do(n.?t| not) know|dk|unknown|inap\w*"
    r"|no (answer|response)|n/a|not (applicable|answered|asked|ascertained|stated))\W*(?:$|/| or )",
    re.IGNORECASE,
)


def read_statistical(file: Path, kind: Format, request: ReadRequest) -> tuple[pl.DataFrame, list[Finding]]:
    read, encoding = _READERS.get(file.suffix.lower(), _READERS[kind]), request.options.encoding
    # The file states its encoding, so only one that was chosen overrides it.
    chosen = {} if encoding == "utf-8" or read is pyreadstat.read_por else {"encoding": encoding}
    try:
        frame, about = read(str(file), output_format="polars", **chosen)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(
            f"{quoted_file(file)} cannot be read as {kind}: {cause(error)}. "
            "Write it again, or set `input.encoding` or `input.format`."
        ) from error
    columns, coded = [], []
    for column in frame:
        labels = about.variable_value_labels.get(column.name, {})
        columns.append(decoded := _decoded(column, labels, request))
        if labels and decoded.count() < column.count() and not request.ignores(column.name):
            coded.append(column.name)
    message = f"codes with a label such as Refused or Don't know were read as missing in {listed(coded, 4)}."
    findings = [Finding(code="no_answer_codes", kind="handled", columns=coded, message=message)] if coded else []
    return pl.DataFrame(columns), findings


def _decoded(column: pl.Series, labels: Mapping[Any, str], request: ReadRequest) -> pl.Series:
    """Categories where every value has a label. Otherwise numbers, without the codes for no answer."""
    if not column.dtype.is_numeric():
        # These formats store missing text as empty.
        return column.replace("", None) if column.dtype == pl.String else column
    name, numbers = column.name, column.cast(pl.Float64).fill_nan(None)
    labels = {float(code): label for code, label in labels.items() if not isinstance(code, str)}
    recorded = (request.recorded or {}).get(name)
    if labels:
        no_answer = [code for code, label in labels.items() if _NO_ANSWER.search(label)]
        numbers = numbers.replace(no_answer, [None] * len(no_answer)) if no_answer else numbers
        is_label = recorded == "text" if recorded else numbers.count() and numbers.is_in(list(labels)).all()
        if is_label and request.options.types.get(name) != "number" and name not in request.roles.chronological:
            return numbers.replace_strict(labels, default=as_levels(numbers)).cast(pl.Categorical)
    # SPSS and SAS store every number as a float.
    is_whole = recorded != "float" and numbers.count() and ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
    return numbers.cast(pl.Int64) if is_whole else numbers
