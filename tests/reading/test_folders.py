import json

import polars as pl
import pytest


def write(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"a": [value]}).write_parquet(file)


@pytest.mark.parametrize("path", ["t", "t/**/*.parquet", "t/**/*", "t/*"])
def test_what_a_job_leaves_behind_is_not_data(read, tmp_path, path):
    write(tmp_path / "t/_day=1/p.parquet", 1)
    for name in "_temporary/0/p.parquet", ".staging=1/p.parquet", "_day=1/p.parquet.tmp", "_day=1/_p.parquet":
        write(tmp_path / "t" / name, 9)
    for name in "_SUCCESS", "_day=1/p.parquet.crc", "_day=1_$folder$":
        (tmp_path / "t" / name).touch()
    assert read(tmp_path / path).columns["a"] == [1]


def test_a_name_with_an_underscore_can_be_asked_for(read, tmp_path):
    write(tmp_path / "_old/p.parquet", 1)
    (tmp_path / "_2024.csv").write_text("a\n2\n")
    assert read(tmp_path / "_old/*.parquet").columns == read(tmp_path / "_o*/*.parquet").columns == {"a": [1]}
    assert read(tmp_path / "*.csv").columns == {"a": [2]}


@pytest.mark.parametrize("name", ["part-{}.parquet", "month={}/p.parquet"])
def test_parts_come_in_the_order_of_their_numbers(read, tmp_path, name):
    for number in 10, 2, 1:
        write(tmp_path / "t" / name.format(number), number)
    assert read(tmp_path / "t").columns["a"] == read(tmp_path / "t/**/*.parquet").columns["a"] == [1, 2, 10]


def test_linked_partitions_are_read_once(read, tmp_path):
    write(tmp_path / "t/day=1/p.parquet", 1)
    write(tmp_path / "elsewhere/p.parquet", 2)
    (tmp_path / "t/day=2").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "t/current").symlink_to(tmp_path / "t/day=1")
    (tmp_path / "t/day=1/up").symlink_to(tmp_path / "t")
    assert read(tmp_path / "t").columns == {"a": [1, 2], "day": [1, 2]}


@pytest.mark.parametrize("path", ["t", "t/**/*.parquet", "t/data", "t/data/p.parquet", "."])
@pytest.mark.parametrize(
    ("name", "log"),
    [("Delta", "_delta_log/0.json"), ("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")],
)
def test_tables_with_a_log_are_refused(read, tmp_path, path, name, log):
    write(tmp_path / "t/data/p.parquet", 1)
    (tmp_path / "t" / log).parent.mkdir()
    (tmp_path / "t" / log).touch()
    assert f"{name} format" in read.refusal(tmp_path / path)


@pytest.mark.parametrize("path", ["t", "t/*/*.parquet", "t/day=a b"])
def test_a_spark_stream_is_read_by_its_log(read, tmp_path, path):
    for number in range(5):
        write(tmp_path / f"t/day=a b/part-{number}.parquet", number)
    (log := tmp_path / "t/_spark_metadata").mkdir()
    for name, numbers in {"8": [0, 1], "9.compact": [1, 2], "10": [3], ".11.tmp": [4]}.items():
        entries = ({"path": f"hdfs://old/place/day=a%20b/part-{n}.parquet", "action": "add"} for n in numbers)
        (log / name).write_text("\n".join(["v1", *map(json.dumps, entries)]))
    assert read(tmp_path / path).columns["a"] == [1, 2, 3]
    assert read(tmp_path / "t/day=a b/part-4.parquet").columns["a"] == [4]
    (log / "11").write_text("v1\n{")
    assert "cannot be read" in read.refusal(tmp_path / path)


@pytest.mark.parametrize("path", ["t", "t/*.parquet"])
def test_only_what_databricks_committed_is_read(read, tmp_path, path):
    """Job 0 is so old that its markers are gone. Job 2 replaced job 1 and tried a task twice, and job 3 failed."""
    names = [f"part-{task}-tid-{job}-x.parquet" for task, job in enumerate([0, 1, 2, 2, 3])]
    for number, name in enumerate(names):
        write(tmp_path / "t" / name, number)
    (tmp_path / "t/_committed_1").write_text(json.dumps({"added": [names[1]], "removed": []}))
    (tmp_path / "t/_committed_2").write_text(json.dumps({"added": [names[2]], "removed": [names[1]]}))
    (tmp_path / "t/_started_3").touch()
    assert read(tmp_path / path).columns["a"] == [0, 2]
    assert "no file that its writer committed" in read.refusal(tmp_path / "t/*tid-3*")
    write(tmp_path / "t/stray.parquet", 9)
    assert "no _committed_ marker lists it" in read.refusal(tmp_path / path)
