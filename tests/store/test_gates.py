"""The gates on warnings and on the evaluation, and what a held run says."""

import ast
import json
import shlex
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import featsift
from featsift import GateError, InputError
from featsift.schemas.evaluation import Evaluation
from featsift.spec.finding_codes import FINDINGS


def codes(manifest):
    return {warning.code for warning in manifest.warnings}


def test_a_question_holds_the_run_before_its_steps_until_it_is_answered(job, cli):
    before = job.run()
    job.frame.with_columns(copy=pl.col("y"), twice=2 * pl.col("y")).write_parquet(job.data)
    with pytest.raises(GateError, match=r"'columns.ignore\+': \['copy'\]") as held:
        job.run(report=True)
    manifest, folder = held.value.manifest, job.folder(held.value.manifest)
    assert (manifest.steps, manifest.selected, job.published.run_id) == ([], [], before.run_id)
    assert json.loads((folder / "status.json").read_text()) == {"status": "held", "reasons": held.value.reasons}
    assert "--known copy" in (folder / "report.html").read_text()
    assert (cli("verify", folder)[0], cli("publish", folder)[0]) == (0, 2)
    status, _, errors = cli("run", job.spec, "--direct", "--ignore", "copy")
    assert (status, "--known twice" in errors, "--known copy" in errors) == (3, True, False)
    assert cli("run", job.spec, "--direct", "--ignore", "copy", "--known", "twice")[0] == 0
    assert "twice" in job.published.selected and not job.published.warnings


NIGHTS = {
    "a column is gone": ("column_lost", lambda frame: frame.drop("x01")),
    "a column is empty": ("column_lost", lambda frame: frame.with_columns(x01=pl.when(pl.col("id") < 4).then("x01"))),
    "a column is shuffled": ("score_fell", lambda frame: frame.with_columns(pl.col("x00").shuffle(0))),
    "most rows are gone": ("rows_fell", lambda frame: frame.head(190)),
}


@pytest.mark.slow
@pytest.mark.parametrize("night", NIGHTS)
def test_a_bad_night_is_held_unless_the_spec_changed_or_allows_it(job, night):
    code, ruin = NIGHTS[night]
    settings = {"evaluate": {"model": "linear"}, "columns.known": ["x0*"]}
    good = job.run(**settings)
    ruin(job.frame).write_parquet(job.data)
    with pytest.raises(GateError) as held:
        job.run(**settings)
    assert code in codes(held.value.manifest) and job.published.run_id == good.run_id
    shutil.copytree(job.out, job.home / "copy")
    assert code not in codes(job.run(3, **settings, output=job.home / "copy"))
    assert code in codes(job.run(**settings, gates={"allow": sorted(codes(held.value.manifest))}))


@pytest.mark.slow
def test_the_spec_that_select_writes_passes_a_new_season_and_holds_a_lost_column(job, cli):
    steps = ("--set", "steps=[{method: pearson, k: 2}]", "--set", "report=false")
    assert cli("select", job.data, "-t", "y", "--ignore", "id", "-o", "o", *steps)[0] == 0
    season = job.frame.sample(fraction=1, shuffle=True, seed=0).with_columns(pl.col("x01") + 2, pl.col("y") + 16)
    pl.concat([job.frame, season]).sample(fraction=1, shuffle=True, seed=0).write_parquet(job.data)
    assert cli("run", "o/spec.yaml", "--direct")[0] == 0
    assert "drifted" in codes(featsift.read_manifest("o"))
    assert cli("publish", min(Path("o/runs").iterdir()))[0] == 0
    job.frame.drop("x00").write_parquet(job.data)
    status, _, errors = cli("run", "o/spec.yaml", "--direct")
    assert (status, "column_lost" in errors) == (3, True)


@pytest.mark.slow
def test_a_selection_that_predicts_nothing_is_held(job):
    job.frame.with_columns(pl.col("y").shuffle(0)).write_parquet(job.data)
    with pytest.raises(GateError, match="no_signal"):
        job.run(evaluate=True)
    assert job.run(evaluate=True, gates={"allow": "no_signal"}).run_id == job.published.run_id


def test_data_that_changed_since_the_published_run_is_held(job):
    gates = {"warnings": ["drifted", "more_missing"], "max_change": 0}
    job.run(gates=gates)
    job.frame.sample(300, seed=0).write_parquet(job.data)
    job.run(gates=gates)
    job.frame.with_columns(pl.col("x00") * 30).write_parquet(job.data)
    with pytest.raises(GateError, match='the warning "drifted" about "x00", which'):
        job.run(gates=gates)


def test_a_kept_proxy_for_a_protected_column_can_hold_the_run(job):
    job.frame.with_columns(kept=pl.col("x00") > 0, dropped=pl.col("x05") > 0).write_parquet(job.data)
    gates = {"warnings": ["proxy"]}
    job.run(gates=gates, **{"columns.protected": ["dropped"], "columns.ignore": ["kept"]})
    with pytest.raises(GateError, match='the warning "proxy" about "x00"'):
        job.run(gates=gates, **{"columns.protected": ["kept", "dropped"]})


def test_an_unknown_code_is_refused(job):
    with pytest.raises(InputError, match=r'gates: .* "drift"\. Did you mean "drifted"'):
        job.run(gates={"warnings": ["leak", "drift"]})


@pytest.mark.parametrize(
    ("gates", "figures", "fault"),
    [
        ({"min_score": 0.5}, {"score": 0.5}, None),
        ({"min_score": 0.5}, {"score": 0.49}, "r2 is 0.49"),
        ({"min_score": 0.5}, {}, "gave no score"),
        ({"max_score_loss": 0.1}, {"score": 0.7, "baseline_score": 0.8}, None),
        ({"max_score_loss": 0.1}, {"score": 0.69, "baseline_score": 0.8}, "0.11 below the 0.8 of all columns"),
        ({"max_score_loss": 0}, {"score": -1.0, "baseline_score": -2.0}, None),
        ({"max_score_loss": 0.1}, {"score": 0.7}, "no scores to compare"),
        ({"min_stability": 0.6}, {"stability": 0.6}, None),
        ({"min_stability": 0.6}, {"stability": 0.59}, "stability over the folds is 0.59"),
        ({"min_stability": 0}, {}, "gave no stability"),
    ],
)
def test_the_gates_on_the_evaluation(job, gates, figures, fault):
    run = job.fitted(evaluate=True, gates=gates)
    blank = dict.fromkeys(("score", "spread", "baseline_score", "baseline_spread", "stability"))
    evaluation = Evaluation(metric="r2", model="linear", frequency={}, folds=[], **blank | figures)
    run.builder = replace(run.builder, evaluation=evaluation)
    if fault:
        with pytest.raises(GateError, match=fault):
            run.publish()
    else:
        run.publish()
    assert (job.out / "manifest.json").exists() == (fault is None)


def test_a_held_run_ends_with_a_command_that_works(job, cli):
    def advice(*changes):
        flags = [word for change in changes for word in ("--set", change)]
        status, _, errors = cli("run", job.spec, "--direct", "--output", "my out", *flags)
        command = shlex.split(errors.splitlines()[-1].split(": featsift ")[1])
        assert (status, cli(*command)[0]) == (3, 0)
        return errors

    assert "featsift publish" in advice("gates.min_features=3")
    empty = advice("steps=[{method: lasso, alpha: 1e6}]")
    assert "nothing was found" in empty and "featsift publish" not in empty


@pytest.mark.parametrize("change", [{"name": "credit"}, {"target": "x00"}, {"input": "other.parquet"}])
def test_another_target_or_table_does_not_replace_a_selection(job, change):
    job.frame.rename(lambda name: name.replace("x", "z")).write_parquet(job.home / "other.parquet")
    job.run()
    assert "other_selection" not in codes(job.run(3))
    with pytest.raises(GateError) as held:
        job.run(**change)
    (warning,) = [one for one in held.value.manifest.warnings if one.code == "other_selection"]
    assert '"job" (target "y"' in warning.message
    assert "other_selection" not in codes(job.run(**change, **warning.answers[0].changes))


def test_select_leaves_another_selections_spec_alone(job, cli):
    steps = ("--set", "steps=[{method: pearson, k: 2}]", "--set", "evaluate=false", "--set", "report=false")
    cli("select", job.data, "-t", "y", "-o", "o", *steps)
    written = Path("o/spec.yaml").read_text()
    status, _, errors = cli("select", job.data, "-t", "x05", "-o", "o", *steps)
    assert (status, "--output" in errors, Path("o/spec.yaml").read_text()) == (3, True, written)


def test_select_writes_its_spec_even_when_it_is_held(job, cli):
    steps = ("--set", "steps=[{method: pearson, k: 2}]", "--set", "evaluate=false", "--set", "report=false")
    assert cli("select", job.data, "--target", "y", "--output", "o", *steps, "--set", "gates.min_features=3")[0] == 3
    assert cli("run", "o/spec.yaml", "--direct", "--set", "gates.min_features=2")[0] == 0


@pytest.mark.slow
def test_every_code_in_the_source_is_listed_with_its_kind():
    files = [file for package in ("", "schemas") for file in Path(featsift.__path__[0], package).rglob("*.py")]
    calls = [node for file in files for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Call)]
    found = defaultdict(set)
    for call in (call for call in calls if ast.unparse(call.func) == "Finding"):
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        if isinstance(given.get("code"), ast.Constant):
            kinds = [node.value for node in ast.walk(given["kind"]) if isinstance(node, ast.Constant)]
            found[given["code"].value].update(kinds)
    listed = {code: kind for kind, codes in FINDINGS.items() for code in codes}
    assert found.keys() == listed.keys()
    assert [code for code, kind in listed.items() if found[code] and kind not in found[code]] == []
