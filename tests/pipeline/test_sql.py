"""`featsift export --to sql`, run on three real databases and compared with what featsift itself makes."""

import json
import sqlite3
from pathlib import Path

import jinja2
import numpy as np
import polars as pl
import pytest
import sqlglot
from databases import DIALECTS, Database, exported_query, on_duckdb, on_sqlite
from polars.testing import assert_frame_equal
from support import artifact, messy, table

import featsift
from featsift.schemas.manifest import location_of

AWKWARD = ["it's", 'say "hi"', "back\\slash\\", "'; DROP TABLE rows; --", "two\n  lines", "%s ? $1 /* é", "\\'"]
NAMES = {"weak": AWKWARD[0], "strong": AWKWARD[1], "colour": AWKWARD[2], "noise": AWKWARD[3], "shape": AWKWARD[4]}
PCA = {"method": "pca", "components": 4, "standardize": True}
RECIPES = {
    "selection": [{"method": "pearson", "k": 4}],
    "projection": [PCA],
    "chain": [PCA, {"method": "autoencoder", "components": 3}, {"method": "pearson", "k": 3}],
}


def rows(seed):
    frame = messy("regression", seed=seed).drop("void")
    return frame.with_columns(
        id=pl.int_range(pl.len()),
        w=1.0,
        flag=pl.when(pl.col("gappy").is_not_nan()).then(pl.col("echo") > 0),
        tick=pl.col("noise") > 1,
        grade=pl.col("gappy").round() / 10,
        odd=pl.Series(np.random.default_rng(seed).choice(AWKWARD, frame.height)),
    ).rename(NAMES)


@pytest.fixture(scope="module", params=RECIPES)
def manifest(request, tmp_path_factory):
    columns = {"ids": ["id"], "weight": "w", "categorical": ["grade", "count", "tick"], "keep": ["echo"]}
    output = tmp_path_factory.mktemp("out")
    steps = [{"method": "variance"}, *RECIPES[request.param]]
    return featsift.run({"input": rows(0), "target": "y", "columns": columns, "steps": steps, "output": output})


@pytest.fixture(params=DIALECTS)
def exported(request, cli):
    """Gives the result of a manifest's query on a table."""
    database = Database(request, request.param)
    return lambda manifest, frame: database.result(exported_query(cli, manifest, request.param), frame)


def assert_same(found, expected):
    assert_frame_equal(found, expected, check_dtypes=False, rel_tol=1e-11, abs_tol=1e-11)


@pytest.mark.slow
def test_the_query_makes_the_runs_features_and_those_of_new_rows(manifest, exported):
    new = rows(1).with_columns(
        pl.col("odd").replace({"it's": "unheard of", "\\'": None}),
        pl.col("count") * 3,
        pl.when(pl.col("id") % 7 == 0).then(float("-inf")).otherwise("gappy").alias("gappy"),
    )
    found = exported(manifest, pl.concat([rows(0), new]).drop("y", "w"))
    expected = pl.concat([artifact(manifest, "features").drop("y"), manifest.apply(new)]).drop("w")
    assert_same(found, expected)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """More terms than a database allows an expression to be deep."""
    frame = table(np.random.default_rng(0).normal(size=(30, 1050)) + 1e6).cast(pl.Float32)
    steps = [{"method": "pca", "components": 2}]
    return frame, featsift.run({"input": frame, "steps": steps, "output": tmp_path_factory.mktemp("out")})


@pytest.mark.slow
def test_a_thousand_inputs(wide, exported):
    frame, manifest = wide
    assert len(manifest.selected) == 1050
    assert_same(exported(manifest, frame), artifact(manifest, "features"))


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_layers_with_weights_that_have_decayed(run, exported, tmp_path, activation):
    frame = messy("regression")["strong", "weak"] / 1e5
    document = json.loads(Path(location_of(run(frame, {"method": "pca", "components": 2}))).read_text())
    layer = {"activation": activation, "weights": [[1e-320, -2.0], [0.0, 0.0]], "bias": [1e-6, 0.5]}
    document["steps"][0]["op"]["layers"] = [layer]
    (tmp_path / "edited.json").write_text(json.dumps(document))
    manifest = featsift.read_manifest(tmp_path / "edited.json")
    assert_same(exported(manifest, frame), manifest.apply(frame))


def test_codes_for_missing_are_missing(run, exported, tmp_path):
    frame = messy("regression")["strong", "weak", "shape"].fill_null(-200).fill_null("unknown")
    frame.write_csv(tmp_path / "coded.csv")
    source = {"path": str(tmp_path / "coded.csv"), "null_values": ["-200", "unknown"]}
    steps, columns = [{"method": "pca", "components": 2}], {"keep": ["weak"]}
    manifest = featsift.run({"input": source, "steps": steps, "columns": columns, "output": tmp_path / "out"})
    assert_same(exported(manifest, frame), artifact(manifest, "features"))


@pytest.fixture
def export(run, cli):
    def export(*arguments, names=("a", "b")):
        frame = pl.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), list(names), orient="row")
        return cli(
            "export",
            location_of(run(frame, {"method": "variance"}, gates={"allow": ["other_selection"]})),
            "--to",
            "sql",
            *arguments,
        )

    return export


@pytest.mark.parametrize(
    ("given", "parts"),
    [("sales.Churn", ["sales", "Churn"]), ('"a.b"."c""d"', ["a.b", 'c"d']), ('t"; DROP TABLE u', ['t"; DROP TABLE u'])],
)
def test_the_tables_name_stays_a_name(export, given, parts):
    (statement,) = sqlglot.parse(export("--table", given)[1], "duckdb")
    assert [part.name for part in statement.find(sqlglot.exp.Table).parts] == parts


def test_a_missing_column_is_an_error_in_sqlite_too(export):
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        on_sqlite(pl.DataFrame({"a": [1.0]}), export("--table", "rows", "--dialect", "sqlite")[1])


def test_other_dialects_are_marked_and_unknown_ones_refused(export):
    status, query, errors = export("--table", "rows", "--dialect", "bigquery")
    assert (status, "`a`" in query, "untested" in errors) == (0, True, True)
    status, query, errors = export("--table", "rows", "--dialect", "postgress")
    assert (status, query, 'Did you mean "postgres"' in errors) == (2, "", True)
    assert [export("--dialect", name)[0] for name in ("dax", "prql", "tableau", "solr")] == [2] * 4


def test_a_list_has_the_strongest_column_first(run, cli):
    manifest = run(messy("regression")["weak", "noise", "strong", "y"], {"method": "pearson", "k": 2})
    assert manifest.selected == ["weak", "strong"]
    assert cli("export", location_of(manifest), "--to", "list") == (0, "strong\nweak\n", "")


@pytest.mark.parametrize(("model", "call"), [("it's", ("it's",)), ("raw.rows", ("raw", "rows"))])
def test_a_dbt_model_runs_only_its_ref_and_keeps_names_as_text(run, cli, model, call):
    frame = pl.DataFrame({"{{ 1 }}": [1.0, 2.0], "{{{% a %}{#": [3.0, 1.0], "b{\r": [0.0, 1.0]})
    manifest = location_of(run(frame, {"method": "variance"}))
    status, text, _ = cli("export", manifest, "--to", "dbt", "--table", model)
    relation = {call: "rows"}
    query = jinja2.Template(text).render(ref=lambda name: relation[name,], source=lambda *names: relation[names])
    assert status == 0
    assert_same(on_duckdb(frame, query), frame)


def test_names_that_the_database_would_confuse_are_refused(export):
    assert "cannot tell" in export("--table", "rows", names=["age", "Age"])[2]
    assert export("--table", "rows", "--dialect", "postgres", names=["age", "Age"])[0] == 0
    assert "63 bytes" in export("--table", "rows", "--dialect", "postgres", names=["x" * 63 + end for end in "ab"])[2]


def test_without_sqlglot_it_says_what_to_install(export, monkeypatch):
    monkeypatch.setattr("featsift.extras.find_spec", lambda name: None)
    status, _, errors = export("--table", "rows")
    assert (status, "featsift[sql]" in errors) == (2, True)
