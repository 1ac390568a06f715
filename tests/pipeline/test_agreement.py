"""A run's features, `featsift apply`, `Manifest.apply` and the exported SQL agree, however the table was written."""

import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from databases import DIALECTS, Database, exported_query
from polars.testing import assert_frame_equal
from support import artifact

import featsift
from featsift.schemas.manifest import location_of

ROWS = 60
MARKERS = ["", "NA", "#N/A", "#DIV/0!", "?", "-", ".", "nan", "NULL"]
PADDING = ["", "", " ", "\t", "\xa0"]
PCA = {"method": "pca", "components": 3, "standardize": True}


def messy_table(seed):
    """Cells as people write them, and the values that they stand for."""
    rng, comma = np.random.default_rng(seed), seed % 3 == 2
    marks = str.maketrans(",.", ".,") if comma else {}

    def amounts(size):
        return (rng.normal(size=ROWS) * size).round(2).tolist()

    def column(values, spell, missing=MARKERS):
        cells = [rng.choice(missing) if rng.random() < 0.15 else None for _ in values]
        text = [spell(value) if cell is None else cell for value, cell in zip(values, cells, strict=True)]
        padded = [rng.choice(PADDING) + one + rng.choice(PADDING) for one in text]
        return padded, [value if cell is None else None for value, cell in zip(values, cells, strict=True)]

    def number(form):
        return lambda value: form(value).translate(marks)

    days = [date(2023, 1, 1) + timedelta(days=int(one)) for one in rng.integers(0, 500, ROWS)]
    moments = [datetime(2023, 1, 1) + timedelta(seconds=int(one)) for one in rng.integers(0, 4e7, ROWS)]
    columns = {
        "plain": column(amounts(9), number(lambda x: str(x).replace("-", rng.choice(["-", "\u2212"])))),
        "count": column(rng.integers(0, 50, ROWS).tolist(), str, [*MARKERS, "-77", "unknown"]),
        "coded": column(amounts(9), number(str), ["-77", "-77.0".translate(marks)]),
        "price": column(amounts(5000), number(lambda x: f"{'-' * (x < 0)}${abs(x):,.2f}")),
        "share": column(amounts(20), number(lambda x: f"{x}%")),
        "owed": column(amounts(9), number(lambda x: rng.choice([f"({-x:.2f})", f"{-x}-"]) if x < 0 else str(x))),
        "dose": column([0.5, *(1 + rng.random(ROWS - 1)).round(2)], number(lambda x: f"{'<' * bool(x < 1)}{x}")),
        "flag": column((rng.random(ROWS) < 0.5).tolist(), lambda x: rng.choice([str.upper, str.lower])(str(x))),
        "town": column(rng.choice(["a", "A", "NA", "it's", "é b"], ROWS).tolist(), str, ["", "unknown"]),
        "day": column(days, str),
        "at": column(moments, lambda x: x.isoformat(rng.choice(["T", " "]))),
    }
    names = [name for name in rng.permutation(list(columns)) if rng.random() < 0.85]
    return [pl.DataFrame({name: columns[name][side] for name in names}, strict=False) for side in (0, 1)]


@pytest.fixture(scope="module", params=range(6))
def case(request, tmp_path_factory):
    """From a CSV file or from text in a Parquet file, with the columns kept as they are or projected."""
    seed, folder = request.param, tmp_path_factory.mktemp("messy")
    raw, meant = messy_table(seed)
    if seed % 2:
        raw = raw.with_columns(pl.col("^town$").str.strip_chars().replace("", None))
        raw.write_parquet(path := folder / "raw.parquet")
    else:
        raw.write_csv(path := folder / "raw.csv", separator=";")
    steps = [{"method": "calendar"}, *[PCA] * (seed >= 3)]
    source = {"path": str(path), "null_values": ["-77", "unknown"]}
    return raw, meant, path, featsift.run({"input": source, "steps": steps, "output": folder / "out"})


def assert_same(found, expected):
    assert_frame_equal(found, expected, check_dtypes=False, rel_tol=1e-9, abs_tol=1e-9)


@pytest.mark.slow
def test_every_replay_in_polars_gives_the_runs_features(case, cli):
    raw, meant, path, manifest = case
    features = artifact(manifest, "features")
    assert manifest.selected == raw.columns
    assert_same(manifest.apply(meant), features)
    assert_frame_equal(manifest.apply(raw), features, check_exact=True)
    assert_same(manifest.apply(raw.lazy()).collect(), features)
    assert_same(pl.DataFrame(manifest.apply(raw.to_pandas())), features)
    raw.write_parquet("text.parquet")
    for data in path, "text.parquet":
        assert cli("apply", location_of(manifest), data, "--output", "new.parquet")[0] == 0
        assert_frame_equal(pl.read_parquet("new.parquet"), features, check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_query_gives_the_runs_features_from_text_and_from_typed_columns(case, cli, request, dialect):
    raw, meant, _, manifest = case
    query, database = exported_query(cli, manifest, dialect), Database(request, dialect)
    for frame in raw, meant:
        assert_same(database.result(query, frame), artifact(manifest, "features"))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_codes_for_missing_in_four_byte_floats(run, cli, request, tmp_path, dialect):
    values = np.random.default_rng(0).normal(50, 5, size=(200, 2))
    values[::9, 0], values[::7, 1] = -999.9, -9999
    frame = pl.DataFrame(values, ["declared", "found"], orient="row").cast(pl.Float32)
    frame.write_parquet(tmp_path / "coded.parquet")
    source = {"path": str(tmp_path / "coded.parquet"), "null_values": [-999.9]}
    manifest = run(None, {"method": "variance"}, input=source, target=None)
    features = artifact(manifest, "features")
    assert features.null_count().row(0) == (23, 29)
    assert (manifest.input.conversions["found"].codes, manifest.format_version) == ((-9999,), 2)
    assert_frame_equal(manifest.apply(frame), features)
    assert cli("apply", location_of(manifest), "coded.parquet", "--output", "new.parquet")[0] == 0
    assert_frame_equal(pl.read_parquet("new.parquet"), features)
    assert_same(Database(request, dialect).result(exported_query(cli, manifest, dialect), frame), features)


@pytest.mark.slow
def test_types_that_only_postgresql_has(run, cli, postgres):
    postgres.execute(
        "DROP TABLE IF EXISTS rows",
        "CREATE TABLE rows AS SELECT (n % 3 * 0.5)::numeric AS grade, n * n * interval '1 month 1.5 seconds' AS wait, "
        "chr(97 + n % 4)::char(3) AS code, (n * n)::text AS digits, n % 2 = 0 AS flag FROM generate_series(1, 30) n",
        "UPDATE rows SET digits = 'NA' WHERE digits = '4'",
    )
    source = {"database": postgres.url, "query": "SELECT * FROM rows"}
    manifest = run(None, PCA, input=source, target=None, columns={"categorical": ["grade"]})
    assert len(manifest.selected) == 5
    found = postgres.execute(exported_query(cli, manifest, "postgres"))
    assert_same(pl.DataFrame(found, manifest.outputs, orient="row"), artifact(manifest, "features"))


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_a_collation_merges_no_levels_and_stray_text_is_no_zero(run, cli, dialect):
    frame = pl.DataFrame({"town": ["a", "A", "b"] * 4, "x": [1.5, None, 4.0, 2.0] * 3, "on": [True, False] * 6})
    manifest = run(frame, PCA)
    stored = frame.with_columns(pl.col("on").cast(pl.String), pl.col("x").cast(pl.String).fill_null("NA"))
    with closing(sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()) as connection:
        connection.execute('CREATE TABLE rows (town TEXT COLLATE NOCASE, x DOUBLE, "on" BOOLEAN)')
        connection.executemany("INSERT INTO rows VALUES (?, ?, ?)", (stored if dialect == "sqlite" else frame).rows())
        found = connection.execute(exported_query(cli, manifest, dialect)).fetchall()
    assert_same(pl.DataFrame(found, manifest.outputs, orient="row"), artifact(manifest, "features"))


@pytest.mark.parametrize("cells", [["13/01/2024", "14/02/2024"], ["Jan-2016", "Feb-2017"], ["51:04:05", "03:00:00"]])
def test_export_names_the_column_that_sql_cannot_convert(run, cli, tmp_path, cells):
    raw = pl.DataFrame({"odd": cells * 5, "x": np.sqrt(range(10))})
    raw.write_csv(tmp_path / "odd.csv")
    manifest = run(None, {"method": "calendar"}, input=str(tmp_path / "odd.csv"), target=None)
    assert_frame_equal(manifest.apply(raw), artifact(manifest, "features"))
    status, query, errors = cli("export", location_of(manifest), "--to", "sql")
    assert (status, query, 'column "odd"' in errors) == (2, "", True)
