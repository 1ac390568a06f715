from datetime import date, datetime

import pytest

HEADER = "@relation r\n@attribute a numeric % size\n@attribute c {u,'5% off'} % {no}\n@data % rows\n"


@pytest.mark.parametrize(
    "rows",
    [
        "1,u % it's checked\n2,'5% off'% twice\n",
        "1\tu\n2\t'5% off'\n",
        "1,\tu\n2\t,\t'5% off'\n",
        "1 u\n2 '5% off'\n",
        "{0\t1} % sparse\n{0 2,\t1 '5% off'}\n",
    ],
)
def test_comments_and_separators(read, rows):
    result = read(HEADER + rows, "d.arff")
    assert (result.columns, result.codes) == ({"a": [1, 2], "c": ["u", "5% off"]}, [])


def test_row_weights_become_a_column(read):
    result = read(HEADER + "1,u,{2.5}\n{0 2}, {3} % note\n3,u\n", "d.arff")
    assert (result.columns["row_weight"], result.loaded.weight) == ([2.5, 3, 1], "row_weight")


@pytest.mark.parametrize(
    ("declared", "cell", "value"),
    [
        ('"MM/dd/yyyy"', "01/02/2024", date(2024, 1, 2)),
        ("yyyyMMdd", "20240102", date(2024, 1, 2)),
        ("\"dd MMM yy 'at' h:mm a\"", "'02 Jan 24 at 1:30 PM'", datetime(2024, 1, 2, 13, 30)),
        ("", "2024-01-02T03:04:05", datetime(2024, 1, 2, 3, 4, 5)),
    ],
)
def test_declared_date_formats(read, declared, cell, value):
    result = read(f"@attribute d date {declared}\n@data\n{cell}\n?\n", "d.arff")
    assert (result.columns, result.codes) == ({"d": [value, None]}, [])


def test_dates_that_do_not_fit_or_were_recorded_as_numbers(read):
    content = "@attribute d date yyyyMMdd\n@data\n20241399\n"
    assert "line 3" in read.refusal(content, "d.arff")
    assert read(content, "d.arff", recorded={"d": "integer"}).columns == {"d": [20241399]}
