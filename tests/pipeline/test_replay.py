import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import artifact, messy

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
        manifest.apply(FRAME.rename({"weak": "Weak"}).with_columns(pl.col("strong").cast(pl.String), colour=1))
    for words in ('"weak" is missing. Did you mean "Weak"', '"strong" is text, but was float', '"colour" is integer'):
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


def test_replay_imports_neither_prefect_nor_scikit_learn(manifest):
    program = (
        "import sys, polars, featsift\n"
        "featsift.read_manifest(sys.argv[1]).apply(polars.DataFrame({'weak': 1, 'strong': 2, 'colour': 'red'}))\n"
        "print({'prefect', 'sklearn', 'scipy', 'pandera'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, location_of(manifest)], text=True) == "set()\n"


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
    for unclear in "1.5 €", "ask":
        with pytest.raises(InputError, match=f'holds "{unclear}"'):
            manifest.apply(pl.DataFrame({"^price$": [unclear], "x": [1]}))


def test_a_column_that_was_there_in_training_is_not_offered_for_a_missing_one(run):
    frame = FRAME.rename({"noise": "stronger"})
    with pytest.raises(InputError, match=r'"strong" is missing\.$'):
        run(frame.drop("id"), STEPS[0]).apply(frame.drop("strong"))
