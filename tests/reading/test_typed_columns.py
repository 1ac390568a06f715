"""Columns that arrive with a type: in Parquet, in Arrow files and in memory."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

from featsift.reading import table as tables
from featsift.reading.load import infer_frame, load_python
from featsift.reading.request import ColumnRoles

TEXTS = {
    "charges": ["29.85", " ", "1889.5"],
    "price": ["$1,550.29", "$3", "NA"],
    "*": ["true", "FALSE", None],
    "day": ["13/02/2024", "01/02/2024", None],
    "zip": ["007", "120", "300"],
    "word": ["a", "b", "c"],
}


@pytest.fixture(params=["resident", "streamed"])
def saved(request, tmp_path, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(tables, "RESIDENT_CELLS", 0)

    def save(columns, name="d.parquet", **options):
        pq.write_table(pa.table(columns), tmp_path / name, **options)
        return tmp_path / name

    return save


def inferred(frame, **roles):
    loaded = infer_frame(frame, ColumnRoles(**roles))
    return loaded.table.read(frame.columns), loaded.reading, loaded.warnings


def test_one_answer_whichever_way_the_text_comes_in(read, saved):
    expected = read(pl.DataFrame(TEXTS).write_csv())
    assert expected.columns["charges"] == [29.85, None, 1889.5]
    assert read(saved(TEXTS)).columns == expected.columns
    for data in pl.DataFrame(TEXTS), pd.DataFrame(TEXTS), pa.table(TEXTS):
        frame, reading, warnings = inferred(load_python(data))
        assert (frame.to_dict(as_series=False), warnings) == (expected.columns, [])
        assert reading.items() <= expected.loaded.reading.items()


def test_text_that_a_csv_file_would_be_refused_for_is_asked_about(read, saved):
    columns = {"a": ["1", "2", "3+"]}
    frame, _, warnings = inferred(pl.DataFrame(columns))
    assert (frame["a"].to_list(), [one.code for one in warnings]) == (columns["a"], ["read_as_text"])
    assert read(saved(columns)).codes == ["read_as_text"]
    assert read(saved(columns), null_values=["3+"]).columns == {"a": [1, 2, None]}
    assert inferred(pl.DataFrame(columns), categorical=["a"])[2] == []


def test_text_that_was_meant_as_text_stays(read, saved):
    file = saved({"code": ["10", "20"], "size": ["1.5", "2.5"]})
    assert read(file).columns == {"code": ["10", "20"], "size": [1.5, 2.5]}
    assert read(file, types={"code": "number", "size": "text"}).columns == {"code": [10, 20], "size": ["1.5", "2.5"]}
    digits = pl.DataFrame({"code": ["10", None], "count": ["10", " "], "marked": ["10", "NA"]})
    assert inferred(digits)[0].row(0) == read(saved(digits.to_arrow(), "2.parquet")).frame.row(0) == ("10", 10, 10)
    assert inferred(pl.DataFrame({"a": ["1.5"]}, {"a": pl.Categorical}))[0]["a"].to_list() == ["1.5"]


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_what_pandas_noted_is_honoured(read, tmp_path, kind):
    frame, file = pd.DataFrame({"a": [1.5, 2.5], "c": pd.Categorical([3, 7])}, index=[9, 4]), tmp_path / f"d.{kind}"
    write = pq.write_table if kind == "parquet" else feather.write_feather
    write(pa.table(frame), file)
    assert read(file).columns == load_python(frame).to_dict(as_series=False) == {"a": [1.5, 2.5], "c": ["3", "7"]}
    assert load_python(pa.table(frame)).columns == ["a", "c"]
    write(pa.table(frame.rename_axis("id")), file)
    assert "id" not in read(file).columns
    assert read(file, named=["id"]).columns["id"] == [9, 4]


def test_manifests_of_the_first_release_get_the_types_that_they_recorded(read, tmp_path):
    columns = {"c": pd.Categorical([3]), "wait": [timedelta(1)], "key": [Decimal(10**22)], "charges": ["1.5"]}
    pd.DataFrame(columns).to_parquet(tmp_path / "d.parquet", index=True)
    recorded = {"c": "integer", "wait": "temporal", "key": "float", "charges": "text", "__index_level_0__": "integer"}
    result = read.as_recorded({"format": "parquet", "null_values": []}, tmp_path / "d.parquet", recorded)
    assert result.frame.row(0) == (3, timedelta(1), Decimal(10**22), "1.5", 0)


@pytest.mark.parametrize(
    ("array", "values"),
    [
        (pa.array([timedelta(seconds=1.5), None]), [1.5, None]),
        (pa.array([0], pa.timestamp("us", "+05:30")), [datetime(1970, 1, 1, tzinfo=UTC)]),
        (pa.array([2**60 + 1], pa.decimal128(38, 0)), [2**60 + 1]),
        (pa.array([10**22 + 1], pa.decimal128(38, 0)), [str(10**22 + 1)]),
        (pa.array([Decimal("1.5")], pa.decimal256(20, 2)), [Decimal("1.5")]),
        (pa.array([Decimal("1.5"), 0], pa.decimal256(76, 38)), [1.5, 0.0]),
        (pa.array([2**60 + 1, 0], pa.decimal256(76, 38)), [2**60 + 1, 0]),
    ],
)
def test_arrow_types(read, saved, tmp_path, capfd, array, values):
    feather.write_feather(pa.table({"x": array}), tmp_path / "d.arrow")
    in_memory = inferred(load_python(pa.table({"x": array})))[0]["x"].to_list()
    for found in read(saved({"x": array})).columns["x"], read(tmp_path / "d.arrow").columns["x"], in_memory:
        assert [(value, type(value)) for value in found] == [(value, type(value)) for value in values]
    assert not capfd.readouterr().err


def test_long_decimal_keys_stay_apart(read, saved):
    file = saved({"key": pa.array([10**22, 10**22 + 1], pa.decimal128(38, 9))})
    result = read(file, verbatim=["key"])
    assert (result.columns["key"], result.codes) == ([str(10**22), str(10**22 + 1)], [])


@pytest.mark.usefixtures("saved")
def test_128_bit_integers(read, tmp_path):
    pl.DataFrame({"a": [1], "b": [2**100]}, {"a": pl.Int128, "b": pl.Int128}).write_parquet(tmp_path / "d.parquet")
    assert read(tmp_path / "d.parquet").columns == {"a": [1], "b": [str(2**100)]}


def test_int96_dates_far_ahead(read, saved):
    file = saved({"end": [datetime(9999, 12, 31)]}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(file).columns == {"end": [datetime(9999, 12, 31)]}


def test_integers_in_one_file_and_floats_in_another(read, saved, tmp_path):
    saved({"id": [2**60 + 1], "x": [1]}, "1.parquet")
    saved({"id": [2.0, float("nan")], "x": [0.5, 1.0]}, "2.parquet")
    assert read(tmp_path / "*.parquet").columns == {"id": [2**60 + 1, 2, None], "x": [1.0, 0.5, 1.0]}
    saved({"id": [0.5], "x": [0.5]}, "3.parquet")
    assert "too long" in read.refusal(tmp_path / "*.parquet")


@pytest.mark.parametrize("resident_cells", [1000, 0])
def test_columns_of_every_type_come_back_whole_from_the_typed_copy(read, tmp_path, monkeypatch, resident_cells):
    monkeypatch.setattr(tables, "RESIDENT_CELLS", resident_cells)
    monkeypatch.setattr("featsift.reading.formats.columnar.block_rows", lambda width: 1)
    others = pl.DataFrame(
        {
            "^a.*$": [1.5, None, 3.0],
            "small": pl.Series([1, None, 3], dtype=pl.Int8),
            "flag": [True, None, False],
            "long text": ["more than twelve bytes long", None, "b"],
            "category": pl.Series(["x", "y", None], dtype=pl.Categorical),
            "moment": [datetime(2024, 1, 2, tzinfo=UTC), None, datetime(2025, 1, 2, tzinfo=UTC)],
            "amount": [Decimal("1.25"), None, Decimal("2.50")],
            "list": [["a"], [], None],
            "bytes": [b"\xff", None, b""],
            "nothing": [None] * 3,
        }
    )
    others = pl.concat([others] * 3)
    others.with_columns(price=pl.lit("$1.50")).write_parquet(tmp_path / "d.parquet")
    table = read(tmp_path / "d.parquet").loaded.table
    assert len(table.files) == 3
    assert_frame_equal(table.read(others.columns[::-1]), others[:, ::-1])
    found = pl.concat(table.batches(["price", "small"], 2, 3, 8))
    assert found.rows() == [(1.5, value) for value in others["small"][3:8]]
