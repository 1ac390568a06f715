"""Delta tables on a disk, and on a moto server on loopback."""

import json
import struct
import zlib
from datetime import date, datetime

import polars as pl
import pytest
from buckets import Bucket, moto_server
from deltalake import DeltaTable, write_deltalake

from featsift import InputError

FIRST = pl.DataFrame(
    {
        "id": range(12),
        "y": [number % 5 / 2 for number in range(12)],
        "at": datetime(2024, 1, 1, 12),
        "shop": ["a b", "50%/x=é", None, "007"] * 3,
        "day": [date(2024, 1, 1), date(2024, 1, 2)] * 6,
    }
)
ADDED = FIRST.with_columns(pl.col("id") + 12, extra=1.5)
NEWEST = pl.concat([FIRST, ADDED], how="diagonal").filter(pl.col("id") >= 3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lake") / "my churn"
    write_deltalake(folder, FIRST.to_arrow(), partition_by=["shop", "day"])
    write_deltalake(folder, ADDED.to_arrow(), mode="append", schema_mode="merge")
    DeltaTable(folder).create_checkpoint()
    DeltaTable(folder).delete("id < 3")
    return folder


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with moto_server(tmp_path_factory.mktemp("aws")) as client:
        yield client


@pytest.fixture(scope="module", params=["disk", pytest.param("S3", marks=pytest.mark.slow)])
def table(request, folder):
    return str(folder) if request.param == "disk" else uploaded(folder, request.getfixturevalue("client"))


def uploaded(folder, client):
    bucket = Bucket(client)
    for file in filter(lambda file: file.is_file(), folder.rglob("*")):
        bucket.put(f"churn/{file.relative_to(folder)}", file.read_bytes())
    return f"{bucket.url}/churn/"


def test_each_version_has_its_own_rows(rows, table):
    assert rows(table).sort("id").equals(NEWEST)
    assert rows({"path": table, "version": 0}).sort("id").equals(FIRST)
    with pytest.raises(InputError, match=r"the newest of .* is 2"):
        rows({"path": table, "version": 3})


def test_the_manifest_records_the_version(run, cli, table, folder):
    newest, named = (run(source, {"method": "variance"}) for source in (table, {"path": str(folder), "version": 2}))
    assert (newest.input.path, newest.input.reading["version"], newest.input.rows) == (table, 2, 21)
    assert named.input.fingerprint == newest.input.fingerprint
    assert "24 rows" in cli("apply", "out", table, "--output", "new.parquet", "--set", "input.version=1")[1]


@pytest.mark.parametrize("inside", ["**/*.parquet", "shop=007"])
def test_the_files_are_not_read_without_the_log(rows, table, inside):
    with pytest.raises(InputError, match="Give that folder itself"):
        rows(f"{table.rstrip('/')}/{inside}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "log"),
    [("Delta", "_delta_log/0.json"), ("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/x.properties")],
)
def test_no_path_on_s3_reaches_the_files_of_a_table_with_a_log(rows, client, name, log):
    bucket = Bucket(client)
    for key in "lake/table=a/day=1/a.parquet", "lake/table=b/day=1/a.parquet":
        bucket.put(key, FIRST["id", "y"])
    bucket.put(f"lake/table=b/{log}", b"{}")
    for path in "", "*/*/*.parquet", "**/a.parquet", "*/day=1", "table=b/d*/*", "table=b/day=1/a.parquet":
        with pytest.raises(InputError, match=f'"{bucket.url}/lake/table=b" is a table in the {name} format'):
            rows(f"{bucket.url}/lake/{path}")
    assert rows(f"{bucket.url}/lake/*=a/*/*.parquet").height == 12


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping(rows, tmp_path, mode):
    frame = FIRST.with_columns(nested=pl.concat_list(pl.struct("id", "y")))
    settings = {"delta.columnMapping.mode": mode}
    write_deltalake(tmp_path / "t", frame.to_arrow(), configuration=settings, partition_by=["day"])
    log = tmp_path / "t/_delta_log" / f"{0:020}.json"
    log.write_text(log.read_text().replace(r"\"name\":\"at\"", r"\"name\":\"renamed\""))
    assert rows(str(tmp_path / "t")).sort("id").equals(frame.rename({"at": "renamed"}))


def rewritten(folder, change):
    """Change the one file that the first commit adds, in ways that deltalake does not write."""
    log = folder / "_delta_log" / f"{0:020}.json"
    actions = [json.loads(line) for line in log.read_text().splitlines()]
    (add,) = [action["add"] for action in actions if "add" in action]
    add |= change(add)
    log.write_text("\n".join(map(json.dumps, actions)))


@pytest.mark.parametrize("place", ["disk", pytest.param("S3", marks=pytest.mark.slow)])
def test_deletion_vectors(rows, tmp_path, request, place):
    folder, deleted, count = tmp_path / "my t", [1, 4, 65_535], 70_000
    frame = pl.DataFrame({"id": range(count), "shop": "50% a"})
    write_deltalake(folder, frame, configuration={"delta.enableDeletionVectors": "true"}, partition_by=["shop"])
    # As Delta's protocol lays it out: its own header, then one Roaring bitmap that has one array of row numbers.
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHI3H", 12346, 1, 0, 2, 16, *deleted)
    content = struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (folder / "deletion_vector_00000000-0000-0000-0000-000000000000.bin").write_bytes(content)
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "sizeInBytes": len(bitmap), "cardinality": 3}
    rewritten(folder, lambda _: {"deletionVector": vector})
    table = str(folder) if place == "disk" else uploaded(folder, request.getfixturevalue("client"))
    assert rows(table).equals(frame.filter(~pl.col("id").is_in(deleted)))


@pytest.mark.slow
def test_absolute_paths(rows, tmp_path, client):
    folder, elsewhere = tmp_path / "clone", tmp_path / "the original.parquet"
    write_deltalake(folder, FIRST.to_arrow())
    rewritten(folder, lambda add: {"path": (folder / add["path"]).rename(elsewhere).as_uri()})
    assert rows(str(folder)).equals(FIRST)
    with pytest.raises(InputError, match="cannot reach"):
        rows(uploaded(folder, client))
    url = Bucket(client).put("original.parquet", elsewhere.read_bytes())
    rewritten(folder, lambda _: {"path": url.replace("s3:", "s3a:")})
    assert rows(uploaded(folder, client)).equals(FIRST)


def test_appended_rows_come_last_and_faults_are_named(rows, tmp_path):
    for number in range(6):
        write_deltalake(table := str(tmp_path / "t"), FIRST[number].to_arrow(), mode="append")
    assert rows(table).equals(FIRST.head(6))
    with pytest.raises(InputError, match="is for a Delta table"):
        rows({"path": str(tmp_path), "version": 0})
    DeltaTable(table).delete()
    with pytest.raises(InputError, match=r"version 6 of .* has no rows"):
        rows(table)
    DeltaTable(table).vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(InputError, match="VACUUM"):
        rows({"path": table, "version": 0})
    (tmp_path / "t/_delta_log" / f"{1:020}.json").write_text("{broken")
    with pytest.raises(InputError, match="cannot be read in the Delta format"):
        rows(table)
