"""Totals and repeated headers."""

import numpy as np
import polars as pl
import pytest

from featsift.reading.load import infer_frame

ROWS = "".join(f"{day},{day * 7 % 11 + 0.25},{day * 5 % 13}\n" for day in range(1, 11))
CLEAN = "id,a,b\n" + ROWS


@pytest.mark.parametrize(
    "content",
    [
        CLEAN + "Total,57.5,67\n",
        CLEAN + "Gesamt,57.5,67\n",
        CLEAN + ",57.5,67\n",
        CLEAN + ",57.5,\n",
        CLEAN + "Total,57.5,6.7\n",
        "id,a,b\nAll,57.5,67\n" + ROWS,
    ],
)
def test_a_row_of_sums_is_left_out(read, content):
    result, clean = read(content), read(CLEAN)
    assert (result.frame.schema, result.columns) == (clean.frame.schema, clean.columns)
    assert [(one.code, one.kind) for one in result.loaded.warnings] == [("totals_row", "handled")]
    assert read(content, totals_row=False, categorical=["id"]).frame.height == 11


def test_typed_tables_lose_it_too(read, tmp_path):
    frame = pl.read_csv((CLEAN + "Total,57.5,67\n").encode())
    frame.write_parquet(tmp_path / "d.parquet")
    for table in read(tmp_path / "d.parquet").loaded.table, infer_frame(frame, totals_row=None).table:
        assert table.read(frame.columns).equals(frame.head(10))
    assert infer_frame(frame).table.rows == 11


def test_a_long_table_loses_it_too():
    values = np.random.default_rng(0).normal(5, 1, (70_000, 2))
    assert infer_frame(pl.DataFrame(np.vstack([values, values.sum(axis=0)])), totals_row=None).table.rows == 70_000


def test_new_data_loses_it_only_if_the_training_file_had_one(read):
    content, recorded = CLEAN + "Total,57.5,67\n", {"a": "float", "b": "integer"}
    assert read.like(read(content), content, recorded).frame.height == 10
    assert read.like(read(content), CLEAN, recorded).frame.height == 10
    assert read.like(read(CLEAN), content, recorded).frame.height == 11


def test_a_total_that_does_not_add_up_is_asked_about(read):
    content = "firm,n\nShell,1\nBP,2\nTotal,9\n"
    (question,) = read(content).loaded.warnings
    assert question.kind == "question"
    results = [read(content, totals_row=answer.changes["input.totals_row"]) for answer in question.answers]
    assert [(result.columns["n"], result.codes) for result in results] == [([1, 2], []), ([1, 2, 9], [])]


def test_no_row_is_left_out_by_chance():
    random = np.random.default_rng(0)
    for _ in range(60):
        shape = random.integers(3, 60), random.integers(1, 5)
        sparse, heavy = random.poisson(0.2, shape), random.pareto(1, shape)
        for values in random.integers(-3, 4, shape), sparse, heavy, random.normal(size=shape):
            assert infer_frame(pl.DataFrame(values), totals_row=None).table.rows == shape[0]


@pytest.mark.parametrize("top", ["", "\ufeff", "North,,\n", "North\n\n", "Site,North\nBy,me\n"])
def test_a_repeated_header_is_left_out_with_its_title(read, top):
    result = read(top + CLEAN + top + CLEAN)
    assert (result.columns, result.codes) == (read(CLEAN + ROWS).columns, ["repeated_header"])


@pytest.mark.parametrize(
    "second", ["id,b,a\n1,2,3\n", "id,a,b,c\n1,2,3,4\n", "South\nid,a,b\n1,2,3\n", "South,,\nid,a,b\n1,2,3\n"]
)
def test_a_header_that_is_not_certain_gives_one_message(read, second):
    message = read.refusal(CLEAN + second)
    assert message.count("repeats the header") == 1
    assert "\n" not in message


def test_cells_that_equal_column_names_are_data(read):
    assert read("city,Rome,Oslo\nRome,0,5\nOslo,5,0\n").frame.height == 2
    assert read("0,1,2\n0,1,2\n5,4,3\n").frame.height == 2
