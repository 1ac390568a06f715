from datetime import datetime
from decimal import Decimal

import numpy as np
import pandera.polars as pa
import polars as pl
import pytest
from pandera.errors import SchemaErrors
from support import dataset

from featsift import InputError
from featsift.reading.table import FrameTable
from featsift.replay import contracts
from featsift.replay.rules import LONGEST_LEVEL, ColumnRules
from featsift.spec.read import check_spec
from featsift.validation import table_check

PLAIN = pl.DataFrame({"a": np.sin(np.arange(40.0)), "y": np.cos(np.arange(40.0))})


def failing_rows(column, **rules):
    return contracts.failures_in(column.to_frame("a"), {"a": ColumnRules(**rules)})["row"].to_list()


@pytest.mark.parametrize("dtype", [pl.Float16, pl.Float32, pl.Float64])
def test_a_rules_numbers_are_rounded_as_the_columns_were(dtype):
    column = pl.Series([0.1, 0.2, -0.0, None, 0.3, 0.7], dtype=dtype)
    assert failing_rows(column, allowed=[0.1, "0.2", 0, "other"]) == [5, 6]
    assert failing_rows(column, min=0.1, max=0.3) == [3, 6]


def test_allowed_takes_decimals_booleans_and_large_integers_exactly():
    assert failing_rows(pl.Series([Decimal("0.10"), Decimal("0.11")]), allowed=[0.1]) == [2]
    assert failing_rows(pl.Series([True, False]), allowed=[1]) == [2]
    assert failing_rows(pl.Series([True, False]), allowed=[False]) == [1]
    assert failing_rows(pl.Series([2**60, 2**60 + 1]), allowed=[2**60]) == [2]


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([[1], [2], None, None, [1]]),
        pl.Series([[["a"]], [["b"]], None, None, [["a"]]]),
        pl.Series([[1, 1], [1, 2], None, None, [1, 1]], dtype=pl.Array(pl.Int64, 2)),
        pl.Series([{"k": [1]}, {"k": [2]}, None, None, {"k": [1]}]),
        pl.Series([b"\xff", b"b", None, None, b"\xff"]),
    ],
)
def test_unique_takes_nested_values(column):
    assert failing_rows(column, unique=True) == [5]


def test_one_batch_is_checked_from_its_first_row():
    rules = {"a": ColumnRules(max=1), "b": ColumnRules(type="number"), "c": ColumnRules()}
    found = contracts.failures_in(pl.DataFrame({"a": [1, 2], "b": ["x", "y"]}), rules, first_row=11)
    assert found.drop("value").rows() == [(None, "b", "type number"), (None, "c", "required"), (12, "a", "max 1")]


def test_failures_are_those_of_panderas_report_on_its_own_column_checks(monkeypatch):
    validate, reports = pa.DataFrameSchema.validate, []

    def recording(schema, frame, **options):
        try:
            return validate(schema, frame, **options)
        except SchemaErrors as errors:
            reports.append(errors.failure_cases["schema_context", "check", "index"].rows())
            errors.failure_cases = errors.failure_cases.tail(-1)
            raise

    monkeypatch.setattr(pa.DataFrameSchema, "validate", recording)
    assert failing_rows(pl.Series([5, 0, 7, -2]), min=0, max=1) == [1, 3]
    least, most = ("Column", "greater_than_or_equal_to(0)"), ("Column", "less_than_or_equal_to(1)")
    assert reports == [[(*least, 3), (*most, 0), (*most, 2)]]


@pytest.mark.parametrize("most_at_once", [0, 10**6])
def test_a_table_with_no_rules_goes_through_pandera_whatever_its_size(monkeypatch, most_at_once):
    monkeypatch.setattr("featsift.pipeline.validate.MOST_VALUES_CHECKED_AT_ONCE", most_at_once)
    monkeypatch.setenv("PANDERA_VALIDATION_ENABLED", "False")
    spoilt = PLAIN.with_columns(pl.Series("*", [1.0, np.nan, -np.inf, 2.0] * 10))
    with pytest.raises(InputError, match=r'column "\*" fails finite: 10 rows, first row 3'):
        dataset(spoilt)
    monkeypatch.setattr(pa.DataFrameSchema, "validate", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        dataset(PLAIN)


def test_rules_are_kept_apart_where_columns_fill_several_schemas(monkeypatch):
    monkeypatch.setattr(contracts, "SCHEMA_COLUMNS", 2)
    frame = pl.DataFrame({name: [0, at] for at, name in enumerate(["a", "^a.*$", "*", "0", ""])})
    found = contracts.failures_in(frame, {name: ColumnRules(max=1.5) for name in frame.columns})
    assert found.rows() == [(2, "*", "max 1.5", "2"), (2, "0", "max 1.5", "3"), (2, "", "max 1.5", "4")]


def test_bounds_take_dates_zones_and_missing_values():
    moments = pl.Series([datetime(2025, 1, 1, 23), datetime(2025, 1, 2, 1), None])
    assert failing_rows(moments.dt.replace_time_zone("Asia/Tokyo"), min="2025-01-02") == [1]
    assert failing_rows(moments.dt.date(), max="2025-01-01", nullable=False) == [2, 3]
    assert failing_rows(pl.Series([np.nan, 3.0, 10.0]), min=0, max=9) == [3]
    assert failing_rows(pl.Series([[1], None]), nullable=False) == [2]
    assert failing_rows(pl.Series(["a", "b", None], dtype=pl.Categorical), allowed=["a"]) == [2]


@pytest.mark.parametrize(
    ("schema", "rows"),
    [
        ("{'a1': Column(int, Check.lt(50))}, drop_invalid_rows=True", [2, 3, 6]),
        ("{'a1': Column(int, Check.lt(50), drop_invalid_rows=True)}", [2, 3, 6]),
        ("{'a1': Column(int, Check.lt(50, n_failure_cases=1))}", [2, 3, 6]),
        ("checks=Check(lambda data: data.lazyframe.select(pl.col('a1') < 50), n_failure_cases=1)", [2, 3, 6]),
        ("{'^a.$': Column(int, unique=True)}", [5, 6]),
        ("{'a.': Column(int, unique=True, regex=True)}", [5, 6]),
        ("{'tags': Column(unique=True)}", [4]),
        ("unique=['a1', 'a2']", []),
        ("unique=[['a1', 'absent'], ['tags']]", [4, 6]),
    ],
)
def test_no_option_of_ones_own_schema_lets_a_failing_row_through(tmp_path, monkeypatch, schema, rows):
    monkeypatch.setattr("featsift.dataset.gather.batch_rows", lambda _: 3)
    imports = "import polars as pl\nfrom pandera.polars import Check, Column, DataFrameSchema\n"
    (tmp_path / "rules.py").write_text(f"{imports}SCHEMA = DataFrameSchema({schema})")
    columns = {"a1": [1, 60, 70, 2, 3, 60], "a2": [1, 2, 3, 4, 1, 6], "tags": [[1], [2], [3], [1], [5], [6]]}
    spec = check_spec({"input": "", "validation": {"schema": f"{tmp_path}/rules.py:SCHEMA"}})
    assert table_check.check_table(spec, FrameTable(pl.DataFrame(columns)), [])["row"].to_list() == rows


def test_a_huge_cell_reaches_no_manifest_report_or_message(run, tmp_path):
    frame = PLAIN.with_columns(
        note=pl.Series(["z" * 500_000, *["short", "brief", "curt"] * 13]),
        fits=pl.Series(["w" * LONGEST_LEVEL, "v"] * 20),
    )
    manifest = run(frame, {"method": "pca"}, report=True)
    assert list(manifest.dropped) == ["note"]
    assert "500,000 characters, and the limit for a level is 1,000" in manifest.dropped["note"].reason
    assert not any(b"z" * 1001 in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    for spec in {"columns": {"keep": ["note"]}}, {"target": "note"}:
        with pytest.raises(InputError, match=r"500,000 characters, and the limit.{,200}$"):
            dataset(frame, **spec)
    assert contracts.failures_in(frame, {"note": ColumnRules(allowed=[])})["value"].str.len_chars().max() == 1000


@pytest.mark.parametrize(
    ("y", "spec"),
    [
        (["a"] * 20 + ["b"] * 20, {}),
        ([1.5] * 20 + [2.5] * 20, {}),
        ([0] * 20 + [3] * 20, {"task": "count"}),
        ([0] * 20 + [1] * 20, {"target": ["a", "y"]}),
        ([0] * 20 + [1] * 20, {"target": {"time": "days", "event": "y"}}),
    ],
)
def test_weights_of_zero_are_blamed_where_they_leave_one_value(y, spec):
    frame = PLAIN.with_columns(y=pl.Series(y), w=pl.Series([1] * 20 + [0] * 20), days=pl.col("a") + 2)
    with pytest.raises(InputError, match='"w" is 0 on every row where target "y" is not'):
        dataset(frame, columns={"weight": "w"}, **spec)


def test_text_stays_an_id_though_a_few_values_repeat():
    frame = PLAIN.with_columns(
        title=pl.Series([f"t{row % 37}" for row in range(40)]), pair=pl.Series([f"p{row // 2}" for row in range(40)])
    )
    assert dataset(frame).columns == ("a", "pair")
    assert "title" in dataset(frame, columns={"keep": ["title"]}).columns
