"""A run says when its selection costs accuracy or has no signal, and says nothing when it is sound."""

import shlex

import numpy as np
import polars as pl
import pytest
import yaml
from support import dataset, table

import featsift
from featsift.dataset.sampling import stratified
from featsift.evaluation.verdict import verdict
from featsift.spec.read import as_mapping


def rows(shape, seed=0, count=600):
    """x00 acts in a line, and x01 and x02 as `shape` says. The rest is noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 7))
    hidden = {"line": x[:, 1], "curve": 1.5 * np.abs(x[:, 1]) ** 1.5, "product": 1.5 * x[:, 1] * x[:, 2]}[shape]
    return table(x, 2 * x[:, 0] + hidden + 0.5 * rng.normal(size=count))


def warnings(manifest, code):
    return [warning for warning in manifest.warnings if warning.code == code]


@pytest.mark.parametrize(("shape", "lost"), [("curve", ["x01"]), ("product", ["x01", "x02"])])
def test_what_a_linear_step_lost_is_named_and_the_fix_works(run, shape, lost):
    step = {"method": "pearson", "threshold": 0.3}
    (warning,) = warnings(run(rows(shape), step, evaluate=True), "signal_lost")
    assert warning.column in lost
    flag, setting = shlex.split(warning.message[warning.message.index("--set") :])
    assert (flag, sorted(as_mapping([setting])["columns.keep"])) == ("--set", lost)
    assert not run(rows(shape), step, evaluate=True, columns={"keep": lost}).warnings


def test_signal_that_is_only_in_missingness_is_named(run):
    frame = rows("line").with_columns(y=pl.col("x00") + 2.0 * (pl.col("x03") > 0))
    frame = frame.with_columns(x04=pl.when(pl.col("x03") > 0).then("x04")).drop("x03")
    (warning,) = warnings(run(frame, {"method": "pearson", "k": 1}, evaluate=True), "signal_lost")
    assert warning.column == "x04"


def test_many_small_linear_effects_are_missed_by_the_linear_judge(run):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 40))
    manifest = run(table(x, x.sum(axis=1) + rng.normal(size=200)), {"method": "pearson", "k": 25}, evaluate=True)
    (warning,) = warnings(manifest, "signal_lost")
    assert "R squared" in warning.message
    assert warning.column in manifest.dropped
    assert "a loss of" in verdict(manifest.evaluation) and "beyond noise" in verdict(manifest.evaluation)


@pytest.mark.parametrize("seed", range(4))
def test_a_sound_selection_raises_nothing(run, seed):
    frame = rows("line", seed, 150 * (seed + 1))
    frame = frame.with_columns(pl.col("y") > 0) if seed % 2 else frame
    assert not run(frame, {"method": "anova", "k": 2}, evaluate=True).warnings


@pytest.mark.parametrize(("shape", "named"), [("curve", ["x01"]), ("line", [])])
def test_a_run_with_no_steps_is_checked_quickly(tmp_path, shape, named):
    manifest = featsift.run({"input": rows(shape), "target": "y", "output": tmp_path})
    assert [warning.column for warning in warnings(manifest, "signal_lost")] == named
    assert manifest.evaluation is None


def test_noise_has_no_signal(run):
    frame = rows("line").with_columns(pl.col("y").shuffle(1))
    manifest = run(frame, {"method": "pearson", "k": 2}, evaluate=True)
    assert [warning.code for warning in manifest.warnings] == ["no_signal"]
    assert "not clearly better than predicting a constant" in verdict(manifest.evaluation)


def test_a_judge_that_cannot_see_the_signal_is_blamed(run):
    frame = rows("line").with_columns(y=pl.col("x01").abs() + pl.col("x06") / 10).drop("x06")
    (warning,) = run(frame, {"method": "mutual_info", "k": 1}, evaluate=True).warnings
    assert (warning.code, warning.fix) == ("no_signal", {"evaluate.model": "gbdt"})


@pytest.mark.parametrize(("shape", "model"), [("line", "linear"), ("product", "gbdt")])
def test_the_judge_suits_the_table(run, shape, model):
    found = run(rows(shape), {"method": "variance"}, evaluate={"model": "auto"}).evaluation
    assert {found.model, *(fold.model for fold in found.folds)} == {model}


def test_a_rare_class_is_judged_by_how_it_is_ranked(run):
    frame = rows("line").with_columns(pl.col("x00") + 2 * pl.col("x06"), y=pl.col("y") > 3.5).drop("x06")
    manifest = run(frame, {"method": "anova", "k": 2}, evaluate={"model": "auto"})
    assert (manifest.evaluation.metric, manifest.warnings) == ("roc_auc", [])


def test_a_sample_keeps_the_proportions_and_loses_no_rare_class():
    data = dataset(table(np.arange(20_000)[:, None] % 7, np.repeat([0, 1, 2], [15_000, 4_994, 6])))
    assert np.bincount(data.target.values[stratified(data, np.arange(20_000), 1000)]).tolist() == [750, 249, 6]


def test_select_prints_a_verdict_and_writes_a_spec_that_run_takes(cli, tmp_path):
    rows("curve", count=400).rename({"x01": "no: 1"}).write_csv(tmp_path / "my table.csv")
    status, out, errors = cli("select", "my table.csv", "--target", "y", "--output", "out", "--set", "report=false")
    assert status == 0 and "warning" not in errors
    assert 'selected  "x00", "no: 1"\n' in out
    assert "with all columns" in " ".join(out.split())
    first, spec = featsift.read_manifest(tmp_path / "out"), tmp_path / "out/spec.yaml"
    assert "leak" in yaml.safe_load(spec.read_text())["gates"]["warnings"]

    assert cli("run", spec, "--direct")[0] == 0
    again = featsift.read_manifest(tmp_path / "out")
    assert again.run_id != first.run_id
    assert (again.selected, again.evaluation) == (first.selected, first.evaluation)


def test_select_spares_an_edited_spec_and_leaves_out_a_gate_that_would_hold_it(cli, tmp_path):
    rows("line", count=100).with_columns(leak=pl.col("y") * 2).write_parquet(tmp_path / "data.parquet")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/spec.yaml").write_text("# mine")
    quick = ["--set", "report=false", "--set", "evaluate=false"]
    assert cli("select", "data.parquet", "--target", "y", "--output", "out", *quick)[0] == 0
    assert (tmp_path / "out/spec.earlier.yaml").read_text() == "# mine"
    assert "leak" not in yaml.safe_load((tmp_path / "out/spec.yaml").read_text())["gates"]["warnings"]
    assert cli("run", "out/spec.yaml", "--direct")[0] == 0
