import contextlib
import csv
import io
from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featsift.errors import InputError

pytestmark = pytest.mark.slow
quick = settings(max_examples=80, derandomize=True, database=None, deadline=None)
WORDS = st.text("xyé ,;|\t\"'\n", max_size=5).map(lambda middle: f"w{middle}z")
VALUES = [
    st.integers(-(10**12), 10**12),
    st.integers(-(10**9), 10**9).map(lambda number: number / 4 + 0.0625),
    st.booleans(),
    st.dates(date(1950, 1, 1), date(2100, 1, 1)),
    WORDS,
]


@st.composite
def tables(draw):
    height = draw(st.integers(1, 6))
    # A full column, because a row without any value is no row.
    columns = {"row": [number + 0.25 for number in range(height)]}
    for name in draw(st.lists(WORDS, min_size=1, max_size=4, unique=True)):
        values = draw(st.sampled_from(VALUES))
        columns[name] = [draw(values), *(draw(st.none() | values) for _ in range(height - 1))]
    return pl.DataFrame(columns)


@quick
@given(
    tables(),
    st.sampled_from(",;\t|"),
    st.sampled_from([".", ","]),
    st.sampled_from(["", ",", " "]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff", "A title\n\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["", "NA", "?", " "]),
)
def test_delimited(read_many, table, separator, decimal, thousands, line_end, start, quoting, missing):
    marks = str.maketrans({".": decimal, ",": "." if thousands == decimal else thousands})

    def written(value, dtype):
        if value is None:
            return "" if dtype == pl.String else missing
        return f"{value:,}".translate(marks) if dtype.is_numeric() else str(value)

    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows([table.columns, *(map(written, row, table.dtypes) for row in table.rows())])
    frame = read_many((start + text.getvalue()).replace("\n", line_end)).frame
    # A line end inside a quoted cell or name is read as it was written.
    table = table.with_columns(pl.col(pl.String).str.replace_all("\n", line_end))
    table = table.rename(lambda name: name.replace("\n", line_end))
    assert (frame.schema, frame.rows()) == (table.schema, table.rows())


@quick
@given(tables(), st.sampled_from(["parquet", "ipc", "ipc_stream", "ndjson", "excel"]))
def test_other_formats(read_many, table, kind):
    file = read_many.folder / f"table.{kind}"
    getattr(table, f"write_{kind}")(file)
    frame = read_many(file).frame
    assert (frame.schema, frame.rows()) == (table.schema, table.rows())


@settings(quick, max_examples=200)
@given(st.text('ab1.,;" \t\n#/:-{}', max_size=30), st.sampled_from([None, False]))
def test_any_text_gives_a_table_or_a_message(read_many, text, header):
    with contextlib.suppress(InputError):
        frame = read_many(text, header=header).frame
        assert frame.height <= len(text.splitlines()) - (header is None)
