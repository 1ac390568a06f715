import io
import json
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from support import messy

from featsift.cli import terminal
from featsift.execution import progress

EXAMPLES = Path(__file__).parents[1] / "data"


@pytest.fixture
def data(tmp_path):
    frame = messy("classification").with_columns(id=pl.int_range(160).cast(pl.String).str.zfill(4))
    frame.rename({"echo": "[red]\x1b[2J"}).write_csv(tmp_path / "data.csv")
    return "data.csv"


def published(folder):
    return json.loads(Path(folder, "manifest.json").read_text())


def test_a_table_and_a_target_are_enough_and_init_prints_that_spec(cli, data):
    status, out, _ = cli("run", data, "--target", "y", "--direct")
    assert status == 0
    assert "classification, 3 classes (guessed" in out
    assert [line.split()[:3] for line in out.splitlines()[3:6]] == [
        ["validate", "11", "10"],
        ["variance", "10", "8"],
        ["correlation", "8", "7"],
    ]
    assert Path(out.splitlines()[-1].split()[1]) == Path("runs/data/manifest.json").resolve()
    Path("spec.yaml").write_text(cli("init", data, "--target", "y")[1])
    assert cli("run", "spec.yaml", "--direct", "--output", "other")[0] == 0
    quick, spelled = published("runs/data"), published("other")
    assert [step["method"] for step in quick["steps"]] == ["variance", "correlation", "logistic"]
    assert [(step["params"], step["op"]) for step in quick["steps"]] == [
        (step["params"], step["op"]) for step in spelled["steps"]
    ]


@pytest.mark.parametrize("name", ["no", "a: b", "1e3", "007", "Höhe #1", "null"])
def test_init_quotes_any_name(cli, name):
    messy("regression").select("strong", pl.col("y").alias(name)).write_parquet("my data.parquet")
    Path("spec.yaml").write_text(cli("init", "my data.parquet", "--target", name)[1])
    assert cli("run", "spec.yaml", "--direct", "--output", "out", "--set", "report=false")[0] == 0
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
    cli("run", data, "--target", "y", "--direct", "--output", "out", "--set", "report=false")
    assert cli("explain", "out/manifest.json", "flat")[1].startswith('"flat": dropped by variance: constant')
    assert [line.split(":")[0].strip() for line in cli("explain", "out", "strong")[1].splitlines()] == [
        '"strong"',
        "variance",
        "correlation",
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


def test_help_imports_only_the_standard_library():
    script = (
        "import sys; before = set(sys.modules); from featsift.cli import main\n"
        "try: main(['--help'])\n"
        "finally: print({name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert out.splitlines()[-1] == "{'featsift'}"


@pytest.mark.parametrize("spec", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_runs_with_no_warning(cli, spec):
    assert cli("run", spec, "--direct", "--output", "out")[0] == 0
    assert published("out")["outputs"]
    assert published("out")["warnings"] == []


@pytest.mark.parametrize("target", ["diabetes progression", "breast_cancer diagnosis"])
def test_the_default_steps_and_their_check_wait_for_no_heavy_import(tmp_path, target):
    name, column = target.split()
    command = ["run", str(EXAMPLES / f"{name}.csv"), "--target", column, "--direct", "--output", str(tmp_path)]
    assert {"sklearn", "pandera", "prefect", "lightgbm", "plotly"}.isdisjoint(imported_by(command))


def test_select_on_classes_waits_for_no_heavy_import(tmp_path):
    command = ["select", str(EXAMPLES / "wine.csv"), "--target", "cultivar", "--output", str(tmp_path)]
    assert {"sklearn", "pandera", "prefect", "lightgbm"}.isdisjoint(imported_by([*command, "--set", "cv.folds=2"]))


def imported_by(command):
    script = f"import sys; from featsift.cli import main; assert main({command}) == 0; print(*sys.modules)"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
