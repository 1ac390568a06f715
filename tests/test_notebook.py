"""`featsift.select` and `featsift.compare`, as a notebook uses them."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from support import messy

import featsift
from featsift import FeatsiftWarning, GateError

FRAME = messy("regression", rows=300).drop("flat", "void", "echo")
ANOVA = [{"method": "anova", "k": 3}]


@pytest.fixture(scope="module")
def found():
    return featsift.select(FRAME.rename({"noise": "<b>"}).to_pandas(), "y", ignore=["g*"], keep="<b>", max_k=4)


@pytest.mark.slow
def test_it_gives_the_commands_answer_and_writes_nothing(cli, tmp_path):
    result = featsift.select(FRAME, "y", ignore=["g*"], max_k=2)
    assert not list(tmp_path.iterdir())
    FRAME.write_parquet("data.parquet")
    said = json.loads(cli("select", "data.parquet", "-t", "y", "--ignore", "g*", "--max-k", 2, "--json")[1])
    assert (result.columns, result.manifest.evaluation.score) == (said["selected"], pytest.approx(said["score"]))
    assert result.explain("strong") == cli("explain", "runs/data", "strong")[1].rstrip()
    assert isinstance(result.to_frame(), pl.DataFrame)


@pytest.mark.slow
def test_the_result_is_short_to_read_and_needs_no_file(found):
    again = pickle.loads(pickle.dumps(found))
    assert again.columns == ["weak", "strong", "colour", "<b>"]
    assert "held-out" in repr(again) and len(repr(again)) < 1000 and len(repr(again.manifest)) < 1000
    assert "&lt;b&gt;" in again._repr_html_() and "<b>" not in again._repr_html_()
    assert "columns.ignore" in again.explain("gappy")
    table = again.to_frame().set_index("column")
    assert table.index[0] == "strong"
    assert 0 < table["low"]["strong"] < table["loss"]["strong"] < table["high"]["strong"]
    assert isinstance(again.frontier, pd.DataFrame)


@pytest.mark.slow
@pytest.mark.parametrize("convert", [pl.DataFrame, pl.DataFrame.to_pandas], ids=["polars", "pandas"])
def test_the_transformer_feeds_lightgbm_and_never_fits_again(found, convert):
    table = FRAME.rename({"noise": "<b>"})
    pipeline = clone(make_pipeline(found.transformer(), LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1)))
    pipeline = pickle.loads(pickle.dumps(pipeline.fit(convert(table.drop("y")), table["y"].to_numpy())))
    predicted, is_red = pipeline.predict(convert(table)), (table["colour"] == "red").to_numpy()
    assert np.corrcoef(predicted, table["y"])[0, 1] > 0.9
    # A batch with one level, and with only the selected columns in another order.
    np.testing.assert_array_equal(
        pipeline.predict(convert(table.filter(is_red)[found.columns[::-1]])), predicted[is_red]
    )
    unrelated = found.transformer().fit(convert(table), np.arange(300))
    assert list(unrelated.transform(convert(table)).columns) == found.columns


def test_a_run_from_the_command_line_loads_as_a_transformer(run, tmp_path):
    run(FRAME.with_row_index("id"), {"method": "pearson", "k": 1}, columns={"ids": ["id"]})
    transformer = featsift.read_manifest(tmp_path / "out").transformer()
    assert transformer.transform(FRAME.with_row_index("id")).equals(FRAME[["strong"]])


def test_integer_labels_come_back_as_they_were():
    frame = FRAME["noise", "strong", "weak", "y"].to_pandas().set_axis([7, 5, 3, 0], axis=1)
    result = featsift.select(frame, 0, ignore=[3], steps=[{"method": "pearson"}], k=1, evaluate=False)
    assert result.columns == [5] == result.to_frame()["column"][:1].tolist()
    assert result.explain(3).startswith('"3": dropped')
    np.testing.assert_array_equal(result.transformer().transform(frame), frame[result.columns])


def test_a_question_raises_with_the_keywords_that_answer_it():
    leaky = FRAME.with_columns(copy=2 * pl.col("y"))
    with pytest.raises(GateError, match=r"(?s)leak.*ignore=\['copy'\].*known=\['copy'\]"):
        featsift.select(leaky, "y", steps=ANOVA)
    assert "copy" in featsift.select(leaky, "y", steps=ANOVA, known=["copy"], evaluate=False).columns


def test_a_finding_is_a_warning_at_the_callers_line():
    gappy = FRAME.with_columns(y=pl.when(pl.int_range(300) > 5).then("y"))
    with pytest.warns(FeatsiftWarning, match="missing_target") as caught:
        featsift.select(gappy, "y", steps=ANOVA, evaluate=False)
    assert caught[0].filename == __file__


@pytest.mark.slow
def test_an_output_is_published_and_my_model_judges(tmp_path):
    result = featsift.select(FRAME, "y", model=Ridge(), output=tmp_path)
    assert featsift.read_manifest(tmp_path).selected == result.columns
    assert result.manifest.evaluation.model.startswith("Ridge()")
    assert list(Path(tmp_path).rglob("report.html"))


def test_dir_shows_the_public_names():
    assert {"select", "compare", "run", "Selector", "read_manifest", "FeatsiftWarning"} <= set(dir(featsift))
    assert all(getattr(featsift, name) for name in dir(featsift))


@pytest.mark.slow
def test_compare_gives_the_same_figures_in_python_and_from_each_kind_of_base(cli, run):
    result = featsift.compare(FRAME, "y", base=["strong"], add="colour")
    assert 0 < result.low < result.difference < result.high
    assert result.difference == pytest.approx(result.changed - result.base)
    assert repr(result) == result.sentence
    FRAME.write_parquet("data.parquet")
    Path("list.txt").write_text("\ufeffstrong\r\n\r\n")
    run(FRAME, {"method": "pearson", "k": 1})
    for base in "list.txt", "out":
        said = json.loads(cli("compare", "data.parquet", "-t", "y", "--base", base, "--add", "col*", "--json")[1])
        assert said == pytest.approx({key: getattr(result, key) for key in said})
        assert list(said) == ["metric", "base", "changed", "difference", "low", "high"]


def test_compare_drops_a_family_and_asks_only_about_the_columns_that_it_uses():
    leaky, families = FRAME.with_columns(copy=2 * pl.col("y")), {"feed": ["strong", "weak"]}
    assert featsift.compare(leaky, "y", base=FRAME.columns[:-1], drop="feed", families=families).high < -0.3
    with pytest.raises(GateError, match="leak"):
        featsift.compare(leaky, "y", add="noise")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "needs a column to add or to drop"),
        ({"add": "strang"}, 'Did you mean "strong"'),
        ({"add": "y"}, "cannot be a feature"),
        ({"base": ["strong"], "add": "strong"}, "the base has"),
        ({"base": ["strong"], "drop": "weak"}, "the base does not have"),
    ],
)
def test_a_comparison_that_makes_no_sense_is_refused(given, message):
    with pytest.raises(featsift.InputError, match=message):
        featsift.compare(FRAME, "y", **given)
