import json
from datetime import date, time

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from featsift.errors import InputError
from featsift.reading.load import load_python


def test_plain_parquet_is_not_copied(read, tmp_path):
    file = tmp_path / "d[1].parquet"
    pl.DataFrame({"a": [1]}).write_parquet(file)
    assert read(file).loaded.table.files == [file]


def test_partitioned_folder(read, tmp_path):
    for folder, value in ("year=2023/shop=007", 1), ("year=2024/shop=a%20b", 2.5):
        (tmp_path / "t" / folder).mkdir(parents=True)
        pl.DataFrame({"*": [value], "^a.*$": [-9]}).write_parquet(tmp_path / "t" / folder / "0.parquet")
    (tmp_path / "t" / "_SUCCESS").touch()
    expected = {"*": [1.0, 2.5], "^a.*$": [-9, -9], "year": [2023, 2024], "shop": ["007", "a b"]}
    assert read(tmp_path / "t").columns == read(tmp_path / "t/**/*.parquet").columns == expected
    assert read(tmp_path / "t", null_values=[-9]).columns["^a.*$"] == [None, None]


def test_parquet_files_that_differ(read, tmp_path):
    pl.DataFrame({"a": [1], "b": ["x"]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"a": [2]}).write_parquet(tmp_path / "2.parquet")
    result = read(tmp_path / "*.parquet")
    assert (result.columns, result.codes) == ({"a": [1, 2], "b": ["x", None]}, ["files_differ"])
    pl.DataFrame({"a": ["word"]}).write_parquet(tmp_path / "3.parquet")
    assert "3.parquet" in read.refusal(tmp_path / "*.parquet")


def test_parquet_files_with_different_types_of_text(read, tmp_path):
    for number, dtype in enumerate([pl.Enum(["x"]), pl.Categorical, pl.String]):
        frame = pl.DataFrame({"*": ["x"], "b": [-999.9]}, {"*": dtype, "b": pl.Float32})
        frame.write_parquet(tmp_path / f"{number}.parquet")
    assert read(tmp_path / "*.parquet", null_values=[-999.9]).columns == {"*": ["x"] * 3, "b": [None] * 3}
    assert read(tmp_path / "0.parquet", null_values=["x"]).columns["*"] == [None]


def test_glob_of_csv_files_binds_by_name(read, tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,x\n")
    (tmp_path / "2.csv").write_text("b;a\ny;2.5\n")
    assert read(tmp_path / "*.csv").columns == {"a": [1.0, 2.5], "b": ["x", "y"]}


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_names_that_differ_between_files_only_in_case(read, tmp_path, kind):
    for number, name in enumerate(["Unit price", "unit_price"]):
        getattr(pl.DataFrame({name: [1], "y": [2]}), f"write_{kind}")(tmp_path / f"{number}.{kind}")
    assert "differ only in case" in read.refusal(tmp_path / f"*.{kind}")
    assert read(tmp_path / f"*.{kind}", unused=["Unit price", "unit_price"]).columns["y"] == [2, 2]


def test_paths_that_hold_no_table(read, tmp_path):
    (tmp_path / "sales.csv").write_text("a\n1\n")
    assert 'Did you mean "sales.csv"' in read.refusal(tmp_path / "sale.csv")
    assert "matches no file" in read.refusal(tmp_path / "*.parquet")
    assert "folder" in read.refusal(tmp_path)


@pytest.mark.parametrize("name", ["d.parquet", "d.xlsx", "d.arrow", "d.jsonl", "d.arff"])
@pytest.mark.parametrize(
    "content", [b"", b"not a table at all", b"PAR1\x15junkPAR1", b"PK\x03\x04junk", b"ARROW1\0\0junk"]
)
def test_damaged_files(read, name, content):
    assert name in read.refusal(content, name)


def test_workbook(read, tmp_path):
    file = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("Notes").write_column(0, 0, ["Read me", "Exported today"])
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "Title")
        sheet.write_row(2, 1, ["x", "code", "ok", "day", "at"])
        for row, cells in (3, [1.234567890123e-12, "007", True]), (5, ["NA", "1.10", False]):
            sheet.write_row(row, 1, cells)
            sheet.write_datetime(row, 4, date(2024, 1, row), book.add_format({"num_format": "yyyy-mm-dd"}))
            sheet.write_datetime(row, 5, time(row, 30), book.add_format({"num_format": "hh:mm"}))
    result = read(file, verbatim=["code"])
    assert result.columns == {
        "x": [1.234567890123e-12, None],
        "code": ["007", "1.10"],
        "ok": [True, False],
        "day": [date(2024, 1, 3), date(2024, 1, 5)],
        "at": [time(3, 30), time(5, 30)],
    }
    assert (result.loaded.reading["sheet"], result.loaded.reading["skip_rows"]) == ("Data", 2)
    assert read(file, sheet=2, decimal=",", verbatim=["code"]).columns == result.columns
    assert read.like(result, file, {"x": "float", "code": "text"}).columns == result.columns
    assert 'Did you mean "Data"' in read.refusal(file, sheet="data")


def test_json_lines(read):
    result = read('{"a": 1, "t": [1]}\n\n{"a": NaN, "b": true}\n{"a": 1.234}\n', "d.jsonl")
    assert (result.columns["a"], result.columns["b"]) == ([1.0, None, 1.234], [None, True, None])
    assert result.frame.schema["t"].is_nested()
    assert "line 2" in read.refusal('{"a": 1}\n{"a": \n', "d.jsonl")


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("wrapped", [False, True])
def test_json_array(read, indent, wrapped):
    records = [{"a": 1.5, "b": "x"}, {"c": True, "a": 2}]
    content = json.dumps({"count": 2, "data": records} if wrapped else records, indent=indent)
    assert read(content, "d.json").columns == {"a": [1.5, 2.0], "b": ["x", None], "c": [None, True]}


@pytest.mark.parametrize(
    ("content", "says"), [("[]", "empty"), ('[{"a": 1}, 2]', "record 2"), ('[\n{"a": 1},\n{"a" 2}]', "line 3")]
)
def test_json_arrays_that_hold_no_table(read, content, says):
    assert says in read.refusal(content, "d.json")


@pytest.mark.parametrize(("name", "kind"), [("d.dta", "stata"), ("d.sav", "spss")])
def test_value_labels_and_missing_codes(read, tmp_path, name, kind):
    pyreadstat = pytest.importorskip("pyreadstat")
    columns = {"mouth": [1, 2, 9], "age": [30, 98, 41], "pay": [1.5, 2.5, "a" if kind == "stata" else -1.0]}
    labels = {"mouth": {1: "sound", 2: "missing teeth", 9: "Refused"}, "age": {98: "Don't know", 41: "41 or older"}}
    table, file = pd.DataFrame({**columns, "town": ["a", "", "b"]}), tmp_path / name
    if kind == "stata":
        pyreadstat.write_dta(table, file, variable_value_labels=labels, missing_user_values={"pay": ["a"]})
    else:
        pyreadstat.write_sav(table, file, variable_value_labels=labels, missing_ranges={"pay": [-1.0]})
    result = read(file)
    assert result.columns == {
        "mouth": ["sound", "missing teeth", None],
        "age": [30, None, 41],
        "pay": [1.5, 2.5, None],
        "town": ["a", None, "b"],
    }
    assert [one.columns for one in result.loaded.warnings] == [["mouth", "age"]]
    assert read(file, types={"mouth": "number"}).columns["mouth"] == [1, 2, None]
    assert read.like(result, file, {"age": "text"}).columns["age"] == ["30", None, "41 or older"]
    assert name in read.refusal(file.read_bytes()[:300], name)


def test_sas_transport_file(read, tmp_path):
    pytest.importorskip("pyreadstat").write_xport(pd.DataFrame({"a": [1.5, None], "n": [1, 2]}), tmp_path / "d.xpt")
    assert read(tmp_path / "d.xpt").columns == {"a": [1.5, None], "n": [1, 2]}


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_periods_arrive_as_dates(read, tmp_path, kind):
    table = pd.DataFrame(
        {"m": pd.PeriodIndex(["2024-03", None], freq="M"), "q": pd.period_range("2020Q2", periods=2, freq="Q")}
    )
    getattr(table, f"to_{kind}")(tmp_path / f"d.{kind}")
    for frame in read(tmp_path / f"d.{kind}").frame, load_python(table), load_python(pa.table(table)):
        assert frame.cast(pl.Date).rows() == [(date(2024, 3, 1), date(2020, 4, 1)), (None, date(2020, 7, 1))]


def test_libsvm_index_that_is_too_large(read):
    assert 'line 2: the index "1e30" is no whole number' in read.refusal("1 2:1\n0 1e30:1\n", "d.svm")
    assert "Renumber it" in read.refusal(f"0 {10**30}:1\n", "d.svm")


def test_arff(read):
    header = "% note\n@RELATION r\n@attribute 'a b' real\n@attribute c {0, 1}\n@attribute d string\n@data\n"
    result = read(header + "1.5, 1, 'it\\'s, so'\n?,?,x\n{2 'y z'}\n", "d.arff")
    assert result.columns == {"a b": [1.5, None, 0.0], "c": ["1", None, "0"], "d": ["it's, so", "x", "y z"]}
    assert "line 7" in read.refusal(header + "1,1\n", "d.arff")


def test_python_tables():
    frame = pl.DataFrame({"a": [1, None]})
    assert all(load_python(data).equals(frame) for data in (frame, frame.lazy(), pa.table({"a": [1, None]})))
    table = pd.DataFrame(
        {
            0: pd.array([1, None], "Int64"),
            "c": pd.Categorical([3, None]),
            "o": pd.Series(["x", float("nan")], dtype=object),
        }
    )
    assert load_python(table).to_dict(as_series=False) == {"0": [1, None], "c": ["3", None], "o": ["x", None]}


@pytest.mark.parametrize(
    ("data", "says"),
    [
        ([1], "not list"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), 'both named "1"'),
        (pd.DataFrame({"a": [1, "x"]}), "no one type"),
        (pa.table([[1], [2]], ["a", "a"]), 'both named "a"'),
    ],
)
def test_python_refusals(data, says):
    with pytest.raises(InputError, match=says):
        load_python(data)
