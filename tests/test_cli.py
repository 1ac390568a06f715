import io
import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from support import messy

import featsift
from featsift.cli import arguments, terminal
from featsift.execution import progress

EXAMPLES = Path(__file__).parents[1] / "data"


@pytest.fixture
def data(tmp_path):
    frame = messy("classification").with_columns(id=pl.int_range(160).cast(pl.String).str.zfill(4))
    frame.rename({"echo": "[red]\x1b[2J"}).write_csv(tmp_path / "data.csv")
    return "data.csv"


def published(folder):
    return json.loads(Path(folder, "manifest.json").read_text())


@pytest.mark.slow
def test_every_entrance_takes_the_same_steps_and_flags(cli, data):
    flags = ("-t", "y", "--ignore", "g*", "--ignore", "count", "--keep", "noise", "--set", "evaluate=false")
    status, out, _ = cli("run", data, *flags, "--direct")
    assert status == 0
    assert "classification, 3 classes (guessed" in out
    assert f"manifest  {Path('runs/data/manifest.json').resolve()}" in out
    Path("init.yaml").write_text(cli("init", data, *flags)[1])
    Path("bare.yaml").write_text("{input: data.csv, columns: {ignore: [count]}}")
    assert cli("select", data, *flags, "-o", "select")[0] == 0
    assert cli("run", "init.yaml", "--direct", "-o", "init")[0] == 0
    assert cli("run", "bare.yaml", *flags[:4], *flags[6:], "--direct", "-o", "bare")[0] == 0
    assert cli("run", "select/spec.yaml", "--direct", "-o", "again")[0] == 0
    first, *others = map(published, ("runs/data", "select", "init", "bare", "again"))
    assert [step["method"] for step in first["steps"]] == ["calendar", "variance", "duplicates", "auto"]
    assert "noise" in first["selected"]
    assert {name for name, why in first["dropped"].items() if why["step"] == "load"} == {"gappy", "count"}
    for other in others:
        assert (other["selected"], other["dropped"]) == (first["selected"], first["dropped"])


@pytest.mark.slow
def test_json_is_all_that_is_on_stdout_and_quiet_prints_nothing(cli, data):
    steps = ("--set", "steps=[{method: anova, k: 5}]", "--k", 2, "--set", "report=false")
    status, out, err = cli("select", data, "-t", "y", *steps, "--metric", "accuracy", "--json")
    result, manifest = json.loads(out), published("runs/data")
    assert (status, list(result)) == (0, ["run_id", "selected", "outputs", "score", "baseline_score", "warnings"])
    assert result["selected"] == manifest["selected"] == ["strong", "colour"]
    assert (result["score"], manifest["evaluation"]["metric"]) == (manifest["evaluation"]["score"], "accuracy")
    assert 'selected, and not yet scored: "strong", "colour"' in err
    assert cli("select", data, "-t", "y", *steps, "--quiet") == (0, "", "")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--set", "k=12"], "Use --k or --set steps.auto.k=12"),
        (["--set", "folds=3"], "Use --set cv.folds=3"),
        (["--set", "steps=[{method: variance}]", "--budget", "3"], 'no step of the spec takes "budget"'),
        (["--ignore", "tmp_*"], 'the pattern "tmp_*" matches no column'),
        (["--gap", "soon"], "a duration such as 30d"),
        (["--group", "shape", "--known", "shape"], "is in both"),
    ],
)
def test_a_flag_that_cannot_be_followed_says_why(cli, data, flags, words):
    status, _, err = cli("select", data, "-t", "y", *flags)
    assert (status, words in err) == (2, True), err


def test_a_huge_name_is_shortened_in_a_message(cli, data):
    status, _, err = cli("select", data, "-t", "y" * 50_000)
    assert status == 2 and len(err) < 1000


def test_the_version_is_the_packages(cli, capsys):
    with pytest.raises(SystemExit):
        cli("--version")
    assert capsys.readouterr().out == f"featsift {featsift.__version__}\n"


@pytest.mark.slow
def test_the_examples_in_the_help_work(cli):
    Path("data").symlink_to(EXAMPLES)
    for example in arguments.EXAMPLES.values():
        assert cli(*shlex.split(example))[0] == 0, example


@pytest.mark.slow
def test_the_shell_can_complete_a_flag(tmp_path):
    line = {"COMP_LINE": "featsift select --ma", "COMP_POINT": "20"}
    asking = {"_ARGCOMPLETE": "1", "_ARGCOMPLETE_STDOUT_FILENAME": str(tmp_path / "words"), **line}
    subprocess.run([sys.executable, "-m", "featsift"], env=os.environ | asking, check=True)
    assert (tmp_path / "words").read_text().split() == ["--max-k"]


@pytest.mark.parametrize("name", ["no", "a: b", "1e3", "007", "Höhe #1", "null"])
def test_init_quotes_any_name(cli, name):
    messy("regression").select("strong", pl.col("y").alias(name)).write_parquet("my data.parquet")
    Path("spec.yaml").write_text(cli("init", "my data.parquet", "--target", name)[1])
    assert cli("run", "spec.yaml", "--direct", "-o", "out", "--set", "report=false", "--set", "evaluate=false")[0] == 0
    assert published("out")["target"]["name"] == name


def test_apply_writes_what_the_run_wrote_and_spares_its_input(cli, data):
    Path("spec.yaml").write_text("{input: data.csv, target: y, columns: {ids: id}, steps: [{method: lda}]}")
    cli("run", "spec.yaml", "--direct", "--output", "out")
    assert cli("apply", "out/manifest.json", data, "--output", "new/features.parquet")[0] == 0
    written = pl.read_parquet(Path("out", published("out")["artifacts"]["features"]["path"]))
    assert pl.read_parquet("new/features.parquet").equals(written.drop("y"))
    assert written["id"][7] == "0007"
    status, _, err = cli("apply", "out/manifest.json", "new/features.parquet", "--output", "new/features.parquet")
    assert (status, "is the input" in err) == (2, True)


def test_explain_gives_each_steps_reason_and_keeps_names_as_text(cli, data):
    Path("spec.yaml").write_text("{input: data.csv, target: y, steps: [{method: variance}, {method: logistic}]}")
    cli("run", "spec.yaml", "--direct", "--output", "out")
    assert cli("explain", "out/manifest.json", "flat")[1].startswith('"flat": dropped by variance: constant')
    assert [line.split(":")[0].strip() for line in cli("explain", "out", "strong")[1].splitlines()] == [
        '"strong"',
        "variance",
        "logistic",
    ]
    every = cli("explain", "out/manifest.json")[1]
    assert len(every.splitlines()) == 13
    assert "\x1b" not in every
    assert "[red]\\x1b[2J" in every
    status, _, err = cli("explain", "out/manifest.json", "stron")
    assert (status, 'Did you mean "strong"?' in err) == (2, True)


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ("steps.lasso.alpah=1", 2, 'Did you mean "alpha"'),
        ("input=gone.csv", 2, "gone.csv"),
        ("target=Y", 2, 'Did you mean "y"'),
        ("steps.lasso.alpha=9", 3, '"lasso"'),
    ],
)
def test_a_failed_run_leaves_the_published_manifest(cli, data, change, status, words):
    Path("spec.yaml").write_text("{input: data.csv, output: out, target: y, steps: [{method: lasso}, {method: pca}]}")
    cli("run", "spec.yaml", "--direct")
    before = published("out")
    found, out, err = cli("run", "spec.yaml", "--direct", "--set", change)
    assert (found, out, published("out")) == (status, "", before)
    assert words in err
    assert len(list(Path("out/runs").iterdir())) == (2 if status == 3 else 1)


def test_long_work_shows_progress_on_stderr(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "QUIET_SECONDS", 0)
    with terminal.showing_progress(), progress.working("lasso", 0), progress.working("folds", 4) as advance:
        advance(1)
        for _ in range(600):
            if err := capsys.readouterr().err:
                break
            time.sleep(0.05)
    assert err.startswith("lasso: folds 25%")


def test_progress_is_redrawn_on_a_terminal_with_labels_as_text(monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "QUIET_SECONDS", 0)
    with terminal.showing_progress(), progress.working("[red]\x1b[2J", 4) as advance:
        advance(1)
        for _ in range(600):
            if "25%" in screen.getvalue():
                break
            time.sleep(0.05)
    assert "[red]\\x1b[2J 25%" in screen.getvalue()


def test_a_table_keeps_long_names_whole_and_as_text(capsys):
    name = "[bold] :smile: " + "long " * 60 + "\x1b[2J"
    terminal.print_table(["step", "in"], [[name, "12"]])
    assert capsys.readouterr().out.splitlines()[1] == name.replace("\x1b", "\\x1b") + "  12"


@pytest.mark.slow
def test_help_imports_only_the_standard_library():
    script = (
        "import sys; before = set(sys.modules); from featsift.cli import main\n"
        "try: main(['--help'])\n"
        "finally: print({name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert out.splitlines()[-1] == "{'featsift'}"


@pytest.mark.slow
@pytest.mark.parametrize("spec", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_runs_with_no_warning(cli, spec):
    assert cli("run", spec, "--direct", "--output", "out")[0] == 0
    assert published("out")["outputs"]
    assert published("out")["warnings"] == []
