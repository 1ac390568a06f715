"""Delta tables on a disk, and on a moto server on loopback."""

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


@pytest.fixture(scope="module", params=["disk", "S3"])
def table(request, folder):
    if request.param == "disk":
        return str(folder)
    bucket = Bucket(request.getfixturevalue("client"))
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


def test_a_table_whose_folder_is_named_like_a_partition_is_refused_on_s3(rows, client):
    bucket = Bucket(client)
    bucket.put("table=orders/day=1/a.parquet", FIRST), bucket.put("table=orders/_delta_log/0.json", b"{}")
    with pytest.raises(InputError, match="Give that folder itself"):
        rows(f"{bucket.url}/table=orders/*/*.parquet")


def test_every_table_below_folders_named_like_partitions_is_refused_on_s3(rows, client):
    bucket = Bucket(client)
    bucket.put("env=dev/orders/a.parquet", FIRST), bucket.put("env=prod/orders/a.parquet", FIRST)
    bucket.put("env=prod/orders/_delta_log/0.json", b"{}")
    with pytest.raises(InputError, match="Give that folder itself"):
        rows(f"{bucket.url}/*/orders/*.parquet")


@pytest.mark.parametrize(("name", "log"), [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/x.properties")])
@pytest.mark.parametrize("path", ["t", "t/data/*.parquet", "*/data", "t/data/a.parquet"])
def test_other_table_formats_are_refused_on_s3(rows, client, name, log, path):
    bucket = Bucket(client)
    bucket.put("t/data/a.parquet", FIRST), bucket.put(f"t/{log}", b"{}")
    with pytest.raises(InputError, match=f'"{bucket.url}/t" is a table in the {name} format'):
        rows(f"{bucket.url}/{path}")


@pytest.mark.parametrize(
    ("setting", "said"),
    [({"delta.enableDeletionVectors": "true"}, "deletion vectors"), ({"delta.columnMapping.mode": "name"}, "mapping")],
)
def test_features_that_are_not_read_are_named(rows, tmp_path, setting, said):
    write_deltalake(tmp_path / "t", FIRST["id", "y"].to_arrow(), configuration=setting)
    with pytest.raises(InputError, match=said):
        rows(str(tmp_path / "t"))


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
