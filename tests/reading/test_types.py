from datetime import UTC, date, datetime, time

import pytest

from featsift.errors import InputError


def table(*cells):
    return "x\ty\n" + "".join(f"{cell}\tz\n" for cell in cells)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cells", "values", "codes"),
    [
        (["1", "NA", "?", "null", " ", "#DIV/0!", "nan"], [1, *[None] * 6], []),
        (["1e3", "inf", "-Inf", "\u22122.5"], [1000.0, float("inf"), float("-inf"), -2.5], []),
        (["1,234.5", "12,34,567"], [1234.5, 1234567.0], []),
        (["1.234,5", "2.000"], [1234.5, 2000.0], []),
        (["007", "12"], ["007", "12"], []),
        (["9223372036854775807", "-3"], [2**63 - 1, -3], []),
        (["99999999999999999999", "1"], ["99999999999999999999", "1"], []),
        (["TRUE", "false", "NA"], [True, False, None], []),
        (["DE", "NA", ""], ["DE", "NA", None], []),
        (["$1,550.29", "-$5", "$-6", "($7.50)", "NA"], [1550.29, -5.0, -6.0, -7.5, None], []),
        (["2.5", "(1,186.76)", "7.25-"], [2.5, -1186.76, -7.25], []),
        (["(1)", "(2)"], ["(1)", "(2)"], ["read_as_text"]),
        (["12%", "-3 %"], [12, -3], []),
        (["1.550,29 €", "1 200,5 €"], [1550.29, 1200.5], []),
        (["USD 5", "USD 7"], [5, 7], []),
        (["36 months", "60 months"], [36, 60], []),
        (["5kg", "6.5 kg"], [5.0, 6.5], []),
        (["$5", "€6"], ["$5", "€6"], ["read_as_text"]),
        (["12%", "0.5", "3%"], ["12%", "0.5", "3%"], ["read_as_text"]),
        (["Zone 1", "Zone 2"], ["Zone 1", "Zone 2"], []),
        (["1B", "2B"], ["1B", "2B"], []),
        (["Jan-2016", "SEPT 2016", "Feb-16", "2016 March"], [date(2016, month, 1) for month in (1, 9, 2, 3)], []),
        (["2016-12", "3/2016", "2020M02"], [date(2016, 12, 1), date(2016, 3, 1), date(2020, 2, 1)], []),
        (["2016Q4", "Q2 2020", "NA"], [date(2016, 10, 1), date(2020, 4, 1), None], []),
        (["Marker 2016", "May"], ["Marker 2016", "May"], []),
        (["0 days 00:33:12.5", "-1 days +23:00:00", "1 day, 0:00:01"], [1992.5, -3600.0, 86401.0], []),
        (["36:00:00", "0:01:00", "PT1H30M", "P1DT2S", "NA"], [129600.0, 60.0, 5400.0, 86402.0, None], []),
        (["2024-02-29", "NA"], [date(2024, 2, 29), None], []),
        (["2023-02-29", "2023-02-28", "2023-02-27"], ["2023-02-29", "2023-02-28", "2023-02-27"], ["read_as_text"]),
        (["2024-01-02T03:04:05.25", "2024/1/3"], [datetime(2024, 1, 2, 3, 4, 5, 250000), datetime(2024, 1, 3)], []),
        (["2024-01-02 05:30+05:30", "2024-01-02T00:00Z"], [datetime(2024, 1, 2, tzinfo=UTC)] * 2, []),
        (["01/02/2024", "13/02/2024"], [date(2024, 2, 1), date(2024, 2, 13)], []),
        (["1/2/24 1:00 PM", "2/13/99 12:00 AM"], [datetime(2024, 1, 2, 13), datetime(1999, 2, 13)], []),
        (["0000-01-01"], ["0000-01-01"], []),
        (["01.02.2024"], [date(2024, 2, 1)], []),
        (["3 Mar 2024", "June 4, 2024"], [date(2024, 3, 3), date(2024, 6, 4)], []),
        (["18.00.00", "10.03.04", "7:05"], [time(18), time(10, 3, 4), time(7, 5)], []),
    ],
)
def test_cells(read, cells, values, codes):
    result = read(table(*cells))
    assert [(value, type(value)) for value in result.columns["x"]] == [(value, type(value)) for value in values]
    assert result.codes == codes


def test_a_few_words_among_numbers(read):
    content = table("1", "2", "3+")
    message = read.refusal(content)
    assert all(part in message for part in ("line 4", '"3+"', "null_values", "columns.categorical"))
    for settled in {"categorical": ["x"]}, {"unused": ["x"]}, {"types": {"x": "text"}}:
        assert read(content, **settled).columns["x"] == ["1", "2", "3+"]
    assert read(content, null_values="3+").columns["x"] == [1, 2, None]


def test_ambiguous_marks(read):
    assert "decimal" in read.refusal(table("1,234"))
    assert "decimal" in read.refusal("a;b;c\n1.5;2.5;3,5\n")
    assert read(table("1,234"), decimal=",").columns["x"] == [1.234]
    assert read(table("1,234"), thousands=",").columns["x"] == [1234]


def test_ambiguous_dates_stop_the_run_only_if_they_are_used(read):
    assert "day_first" in read.refusal(table("01/02/2024"))
    assert "day_first" in read.refusal(table("01/02/2024"), chronological=["x"], uses_dates=False)
    assert read(table("01/02/2024"), uses_dates=False).codes == read(table("01/02/2024"), unused=["x"]).codes == []


def test_verbatim(read):
    result = read("a,b,c,d\n1.50,7,NA,2024-01-01\n2,8,1,2024-01-02\n", verbatim=[*"abcd", "absent"])
    assert result.frame.row(0) == ("1.50", 7, "NA", "2024-01-01")


def test_given_types_and_nulls(read):
    assert read(table("01", "12"), types={"x": "number"}).columns["x"] == [1, 12]
    assert 'Did you mean "x"' in read.refusal(table("1"), types={"X": "text"})
    assert read(table("-200", "-200,0", "1,5"), null_values=[-200]).columns["x"] == [None, None, 1.5]


@pytest.mark.parametrize("cells", [["5%", "7%"], ["Jan-2016", "Feb-2016"], ["25:00:00", "26:00:00"]])
def test_categories_and_columns_recorded_as_text_stay_text(read, cells):
    assert read(table(*cells), categorical=["x"]).columns["x"] == cells
    assert read(table(*cells), recorded={"x": "text"}).columns["x"] == cells


class TestNewData:
    def test_amounts_must_have_the_recorded_unit(self, read):
        earlier, recorded = read(table("$5", "$6")), {"x": "integer"}
        assert read.like(earlier, table("$7", "8"), recorded).columns["x"] == [7, 8]
        with pytest.raises(InputError, match="€7"):
            read.like(earlier, table("€7"), recorded)
        with pytest.raises(InputError, match="12%"):
            read.like(read(table("0.12")), table("12%"), {"x": "float"})

    def test_recorded_types_hold(self, read):
        recorded = {"a": "text", "b": "integer", "c": "float", "d": "integer"}
        result = read("a,b,c,d,e\n1,1.5,NA,007,1\n2,2,,8,2\n3,3,,9,x\n", recorded=recorded)
        assert result.frame.row(0) == ("1", 1.5, None, 7, "1")

    def test_all_faults_come_at_once(self, read):
        message = read.refusal("a,b\nx,y\n", recorded={"a": "float", "b": "integer"})
        assert 'column "a"' in message
        assert 'column "b"' in message

    def test_own_dialect_first_then_the_training_files(self, read):
        earlier, recorded = read("Title\na;b\n1,5;-9\n", null_values=[-9]), {"a": "float", "b": "integer"}
        assert read.like(earlier, "a,b\n2.5,-9\n", recorded).columns == {"a": [2.5], "b": [None]}
        assert read.like(earlier, "a;b\n1,234;1\n", recorded).columns == {"a": [1.234], "b": [1]}
        assert read.like(earlier, "a;b\n1,234;1\n", recorded, overrides={"decimal": "."}).columns["a"] == [1234]
        with pytest.raises(InputError, match="separator"):
            read.like(earlier, "a\n1\n", recorded, overrides={"seperator": ";"})

    @pytest.mark.parametrize("new", ["5,6\n", "5;6\n", "column_1,column_2\n5,6\n"])
    def test_without_a_header(self, read, new):
        earlier, recorded = read("1,2\n3,4\n", header=False), {"column_1": "integer", "column_2": "integer"}
        assert read.like(earlier, new, recorded).columns == {"column_1": [5], "column_2": [6]}

    def test_replay_keeps_what_was_given(self, read):
        content = "x:y\na:b\n1.234:01/02/2024\n"
        earlier = read(content, separator=":", skip_rows=1, decimal=",", day_first=False)
        again = read.like(earlier, content, {"a": "integer", "b": "temporal"})
        assert again.columns == earlier.columns == {"a": [1234], "b": [date(2024, 1, 2)]}
