import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import artifact, messy, table

from featsift import InputError, read_manifest
from featsift.schemas.manifest import location_of

FRAME = messy("regression").with_columns(id=pl.int_range(160).cast(pl.String).str.zfill(4))
STEPS = [{"method": "pearson", "k": 3, "materialize": True}, {"method": "pca", "components": 2}]


@pytest.fixture
def manifest(run):
    return run(FRAME, *STEPS, columns={"ids": ["id"]})


def test_every_task_writes_parquet_and_a_manifest_that_replays(manifest):
    folder = Path(location_of(manifest)).parent
    tasks = sorted(folder.glob("0*"))
    assert [task.name for task in tasks] == ["00-load", "01-validate", "02-pearson", "03-pca"]
    for task, width in zip(tasks, (11, 11, 4, 3), strict=True):
        stored = read_manifest(task / "manifest.json")
        assert stored.apply(FRAME).shape == (160, width)
        assert list(task.glob("*.parquet"))
        assert all((task / one.path).is_file() for part in (stored, *stored.steps) for one in part.artifacts.values())
    assert_frame_equal(read_manifest(tasks[2]).apply(FRAME), artifact(manifest, "data", 0).drop("y"))


def test_replay_binds_by_name_and_needs_only_the_selected(manifest):
    assert manifest.selected == ["weak", "strong", "colour"]
    new = FRAME.select(pl.col("colour").cast(pl.Categorical), "strong", "weak", pca_1=0)
    assert_frame_equal(manifest.apply(new), artifact(manifest, "features")["pca_1", "pca_2"], check_exact=True)
    assert manifest.apply(FRAME.with_columns(pl.col("strong").cast(pl.Int8))[:0].lazy()).collect().columns == [
        "id",
        "pca_1",
        "pca_2",
    ]


def test_a_lazy_frame_is_not_read_until_collected(manifest):
    read = []
    replayed = manifest.apply(FRAME.lazy().map_batches(lambda frame: read.append(1) or frame, schema=FRAME.schema))
    assert not read
    assert (
        replayed.filter(pl.col("id") == "0003").select("pca_2").collect().item()
        == artifact(manifest, "features")["pca_2"][3]
    )


def test_every_missing_or_mistyped_column_is_reported_at_once(manifest):
    with pytest.raises(InputError) as raised:
        manifest.apply(FRAME.rename({"weak": "Weak"}).with_columns(strong=pl.date(2024, 1, 1), colour=1))
    for words in (
        '"weak" is missing. Did you mean "Weak"',
        '"strong" is temporal, but was float',
        '"colour" is integer',
    ):
        assert words in str(raised.value)


@pytest.mark.parametrize("steps", [STEPS[:1], STEPS])
def test_names_like_patterns_are_text(run, steps):
    frame = FRAME.rename({"id": "^id.*$"})
    frame.columns = ["*", "^s.*$", *frame.columns[2:]]
    manifest = run(frame, *steps, columns={"ids": ["^id.*$"]})
    assert manifest.selected == ["*", "^s.*$", "colour"]
    written = artifact(manifest, "features")
    assert manifest.apply(frame.lazy()).collect().rows() == written[written.columns[:-1]].rows()


def test_a_reader_replays_unknown_methods_and_names_what_it_cannot(manifest, tmp_path):
    document, file = manifest.model_dump(mode="json"), tmp_path / "edited.json"
    document["steps"][0] |= {"method": "from_the_future", "novelty": 1}
    file.write_text(json.dumps(document))
    assert read_manifest(file).apply(FRAME).equals(manifest.apply(FRAME))
    document["steps"][0]["op"]["kind"] = "warp"
    for edited, words in (
        (document, 'kind "warp"'),
        ({"format_version": 7}, "format_version 7"),
        ([], "no format_version"),
        (manifest.model_dump(mode="json") | {"reference": {"rows": 1, "columns": {"x": {}}}}, 'describes "x"'),
    ):
        file.write_text(json.dumps(edited))
        with pytest.raises(InputError, match=words):
            read_manifest(file)


def test_a_pandas_table_comes_back_with_its_index_and_types(run):
    manifest = run(FRAME, *STEPS, columns={"ids": ["id"], "keep": ["count"]})
    given = FRAME.to_pandas().astype({"count": "Int16", "colour": "category"}).set_axis([7, 3] * 80)
    made = manifest.apply(given.assign(other=[object()] * 160))
    assert (made.index.tolist(), made["count"].dtype) == ([7, 3] * 80, "Int16")
    assert_frame_equal(pl.DataFrame(made.reset_index(drop=True)), manifest.apply(FRAME), check_dtypes=False)
    no_colour = manifest.apply(FRAME.with_columns(colour=None))
    assert manifest.apply(given.assign(colour=float("nan")))["pca_1"].tolist() == no_colour["pca_1"].to_list()
    with pytest.raises(InputError, match=r'"strong" is missing\. Did you mean "Strong"'):
        manifest.apply(given.rename(columns={"strong": "Strong"}))
    with pytest.raises(InputError, match='more than one column named "strong"'):
        manifest.apply(given.rename(columns={"noise": "strong"}))


def test_an_arrow_table_comes_back_as_one(manifest):
    table = FRAME.to_arrow()
    for given in table, table.to_batches()[0]:
        made = manifest.apply(given)
        assert (type(made), made.schema.field("id").type) == (type(given), table.schema.field("id").type)
        assert pl.DataFrame(made).equals(manifest.apply(FRAME))
    with pytest.raises(InputError, match="Polars, pandas or Arrow table, not dict"):
        manifest.apply({"strong": [1]})


def test_text_that_the_run_read_as_numbers_is_read_so_again(run, tmp_path):
    written = ["1.200,50 €", " ", "3,25 €", "NA", "17,00 €", "-4,50 €"] * 5
    frame = pl.DataFrame({"^price$": written, "x": range(30)})
    frame.write_csv(tmp_path / "prices.csv", separator=";")
    manifest = run(None, {"method": "variance"}, input=str(tmp_path / "prices.csv"), target=None)
    expected = [1200.5, None, 3.25, None, 17, -4.5] * 5
    assert artifact(manifest, "features")["^price$"].to_list() == expected
    for made in manifest.apply(frame), manifest.apply(frame.lazy()).collect(), manifest.apply(frame.to_arrow()):
        assert pl.DataFrame(made)["^price$"].to_list() == expected
    for unclear in "1.5 €", "ask", "1,5 $":
        with pytest.raises(InputError, match=re.escape(f'holds "{unclear}"')):
            manifest.apply(pl.DataFrame({"^price$": [unclear], "x": [1]}))


def test_a_column_that_was_there_in_training_is_not_offered_for_a_missing_one(run):
    frame = FRAME.rename({"noise": "stronger"})
    with pytest.raises(InputError, match=r'"strong" is missing\.$'):
        run(frame.drop("id"), STEPS[0]).apply(frame.drop("strong"))


def test_a_pandas_table_keeps_its_integer_column_names(run):
    given = FRAME["strong", "weak", "colour"].to_pandas().set_axis([0, 1, 2], axis=1)
    made = run(given, {"method": "pca", "components": 1}, columns={"keep": ["1"]}).apply(given)
    assert (made.columns.tolist(), made[1].equals(given[1])) == ([1, "pca_1"], True)


def test_whole_numbers_in_text_may_gain_fractions_and_categories_stay_categories(run, tmp_path):
    pl.DataFrame({"age": range(30, 0, -1), "town": ["a", "b"] * 15}).write_csv(tmp_path / "ages.csv")
    manifest = run(None, {"method": "variance"}, input=str(tmp_path / "ages.csv"), target=None)
    new = pl.DataFrame({"age": ["28.5", "#N/A"], "town": pl.Series([" a", ""], dtype=pl.Categorical)})
    expected = pl.DataFrame({"age": [28.5, None], "town": pl.Series(["a", None], dtype=pl.Categorical)})
    assert_frame_equal(manifest.apply(new), expected)
    assert_frame_equal(manifest.apply(new.lazy()).filter(pl.col("town") == "a").collect(), expected[:1])
    assert manifest.apply(new.to_pandas())["town"].cat.categories.tolist() == ["a"]


def test_a_manifest_prints_in_a_few_lines(run):
    manifest = run(table(np.random.default_rng(0).normal(size=(30, 200))), {"method": "variance"})
    assert (str(manifest) == repr(manifest), len(repr(manifest)) < 300) == (True, True)
    assert 'selected 200 of 200: "x000"' in repr(manifest)


def test_what_an_earlier_release_did_not_record_is_settled_on_reading(run, tmp_path):
    raw = pl.DataFrame({"price": ["$1", "$2", "-9"] * 10, "town": [" a", "b", "b"] * 10})
    raw.write_csv(tmp_path / "raw.csv")
    source = {"path": str(tmp_path / "raw.csv"), "null_values": ["-9"]}
    manifest = run(None, {"method": "variance"}, input=source, target=None)
    document = manifest.model_dump(mode="json")
    del document["input"]["conversions"]
    document["warnings"] = [{"code": "old", "message": "Run with: --set seed=1", "fix": {"seed": 1}}]
    (tmp_path / "old.json").write_text(json.dumps(document))
    old = read_manifest(tmp_path / "old.json")
    assert old.apply(raw[:3]).rows() == [(1, "a"), (2, "b"), (None, "b")]
    assert [answer.changes for answer in old.warnings[0].answers] == [{"seed": 1}]
