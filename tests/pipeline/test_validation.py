import datetime as dt

import numpy as np
import polars as pl
import pytest
from support import artifact, dataset, messy, table

from featsift import InputError
from featsift.dataset import gather, levels
from featsift.spec.read import check_spec
from featsift.validation import unusable as screening
from featsift.validation.findings.leaks import find_leaks

FRAME = messy("regression", rows=60).select("strong", "weak", "colour", "count", "y")


def spoil(frame, **cells):
    """Each keyword names a column, and gives its new values by row."""
    return frame.with_columns(frame[name].clone().scatter(list(new), list(new.values())) for name, new in cells.items())


def warned(manifest, code):
    return [warning.column for warning in manifest.warnings if warning.code == code]


def leaks_in(frame):
    return [finding.column for finding in find_leaks(dataset(frame), check_spec({"input": "", "target": "y"}))]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(gather, "BATCH_CELLS", 1)
    monkeypatch.setattr(gather, "FEWEST_BATCH_ROWS", 25)


def test_all_failures_are_reported_at_once_and_written(run, tmp_path):
    frame = spoil(FRAME, strong={3: np.nan, 40: 99.0, 41: -np.inf}, colour={59: "mauve"}).with_columns(
        pl.Series("^c.*$", [*range(59), 0]), half=pl.Series([1.0] * 59 + [1.7])
    )
    rules = {
        "strong": {"nullable": False, "max": 10},
        "colour": {"allowed": ["red", "green", "blue"]},
        "^c.*$": {"unique": True, "min": 0},
        "half": {"type": "integer"},
        "count": {"type": "text"},
    }
    with pytest.raises(InputError) as raised:
        run(frame, validation={"columns": rules, "required": ["color"], "min_rows": 100})
    (file,) = (tmp_path / "out").rglob("failures.parquet")
    assert set(pl.read_parquet(file).drop("value").iter_rows()) == {
        (None, None, "min_rows 100"),
        (None, "color", "required"),
        (None, "count", "type text"),
        (4, "strong", "nullable: false"),
        (41, "strong", "max 10"),
        (42, "strong", "finite"),
        (60, "colour", "allowed"),
        (60, "^c.*$", "unique"),
        (60, "half", "type integer"),
    }
    assert 'column "colour" fails allowed: 1 row, first row 60 ("mauve")' in str(raised.value)
    assert 'Did you mean "colour"?' in str(raised.value)
    assert not (tmp_path / "out/manifest.json").exists()


def test_rules_that_hold_pass_missing_values_by(run):
    frame = FRAME.with_columns(
        tenth=pl.Series([0.1, float("nan"), None] * 20, dtype=pl.Float32),
        whole=pl.Series([1.0, 10.0, None] * 20),
        day=dt.date(2025, 1, 31),
    )
    rules = {
        "tenth": {"min": 0, "max": 0.1, "type": "number"},
        "whole": {"type": "integer", "allowed": [1, 10]},
        "day": {"min": "2025-01-01"},
        "weak": {"unique": True},
    }
    assert artifact(run(frame, validation={"columns": rules}), "failures").is_empty()


def test_quarantine_sets_rows_aside_up_to_its_share(run):
    frame = spoil(FRAME, strong={5: 99.0, 30: np.inf}, y={50: -np.inf})
    validation = {"columns": {"strong": {"max": 10}}, "on_failure": "quarantine"}
    manifest = run(frame, {"method": "variance"}, validation=validation)
    assert artifact(manifest, "quarantine").equals(frame[[5, 30, 50]])
    clean = frame[[row for row in range(60) if row not in (5, 30, 50)]]
    assert artifact(manifest, "features").equals(clean)
    assert artifact(manifest, "scores", 0).filter(feature="strong")["score"].item() == pytest.approx(
        clean["strong"].var(0)
    )
    with pytest.raises(InputError, match=r"5\.0% of the rows, and validation\.max_quarantined allows 1\.0%"):
        run(frame, validation={**validation, "max_quarantined": 0.01})


def test_the_users_own_schema_is_checked_across_batches(run, tmp_path):
    (tmp_path / "rules.py").write_text(
        "import pandera.polars as pa\n"
        "class Rows(pa.DataFrameModel):\n"
        "    strong: float = pa.Field(le=10, unique=True)\n"
    )
    frame = spoil(FRAME, strong={0: 1.0, 30: 99.0, 59: 1.0})
    manifest = run(frame, validation={"schema": f"{tmp_path}/rules.py:Rows", "on_failure": "quarantine"})
    assert artifact(manifest, "failures")["row", "column"].rows() == [(31, "strong"), (60, "strong")]
    with pytest.raises(InputError, match='Did you mean "Rows"'):
        run(frame, validation={"schema": f"{tmp_path}/rules.py:Row"})


@pytest.mark.parametrize(
    ("frame", "spec", "message"),
    [
        (spoil(FRAME, strong={7: np.inf}), {}, '"strong" fails finite: 1 row, first row 8'),
        (spoil(FRAME, strong={7: 1e300}), {}, '"strong" fails finite'),
        (spoil(FRAME, y={7: np.inf}), {}, '"y" fails finite'),
        (FRAME.with_columns(y=1.5), {}, 'target "y" is constant'),
        (FRAME.with_columns(y=pl.lit(None, pl.Float64)), {}, 'target "y" has 0 values'),
        (FRAME.with_columns(y="n" + pl.col("y").cast(pl.String)), {}, "no class has two rows"),
        (FRAME.with_columns(y="colour"), {"task": "regression"}, 'target "y" is text'),
        (FRAME, {"columns": {"weight": "strong"}}, '"strong" fails columns.weight'),
        (FRAME, {"columns": {"weight": "colour"}}, 'columns.weight: column "colour" is text'),
        (FRAME.with_columns(w=0), {"columns": {"weight": "w"}}, "above 0 on fewer than 2 rows"),
        (FRAME, {"columns": {"time": "colour"}}, "whose order is not clear"),
        (FRAME, {"columns": {"group": "weak"}}, '"weak" fails columns.group'),
        (FRAME, {"columns": {"keep": ["Strong "]}}, 'columns.keep: .* Did you mean "strong"'),
        (FRAME[:0], {}, "no rows"),
        (table(np.ones((2002, 1)), np.arange(2002) // 2), {"task": "classification"}, "1,001 classes, and the limit"),
    ],
)
def test_what_breaks_selection_is_refused_with_no_rules(run, frame, spec, message):
    with pytest.raises(InputError, match=message):
        run(frame, **spec)


def test_rows_with_no_target_are_written_but_not_fitted(run):
    frame = spoil(FRAME, y={0: np.nan, 1: np.nan}, strong={0: 1e6})
    manifest = run(frame, {"method": "pearson", "k": 1})
    assert (manifest.selected, artifact(manifest, "features").height) == (["strong"], 60)
    assert manifest.warnings[0].message.startswith("2 rows")


@pytest.mark.parametrize(
    ("y", "task", "classes"),
    [
        (["b", "a"] * 30, "classification", ["a", "b"]),
        ([True, False] * 30, "classification", [False, True]),
        ([10.0, 9.0, None] * 20, "classification", [9, 10]),
        (list(range(12)) * 5, "classification", list(range(12))),
        (list(range(15)) * 4, "regression", None),
        ([0.5, 1.5] * 30, "regression", None),
    ],
)
def test_the_task_is_guessed_and_recorded(run, y, task, classes):
    target = run(FRAME.with_columns(y=pl.Series(y))).target
    assert (target.task, target.classes, target.guessed) == (task, classes, True)


def test_a_small_class_warns_and_the_run_goes_on(run):
    manifest = run(spoil(messy("classification"), y={0: "rare"}), {"method": "logistic"})
    assert warned(manifest, "small_class") == ["y"]
    assert "strong" in manifest.selected


def test_what_cannot_be_a_feature_is_dropped_unless_kept(run):
    odd = {
        "name": [f"n{row}" for row in range(60)],
        "number": range(100, 160),
        "day": [dt.date(2025, 1, 1) + dt.timedelta(row % 9) for row in range(60)],
        "tags": [[row] for row in range(60)],
    }
    frame = FRAME.hstack(pl.DataFrame({**odd, "ramp": np.arange(60.0), "shuffled": np.arange(60) * 7 % 60}))
    assert {name: why.step for name, why in run(frame).dropped.items()} == dict.fromkeys(odd, "validate")
    manifest = run(frame, {"method": "lasso"}, {"method": "pca"}, columns={"keep": list(odd)})
    assert artifact(manifest, "features")[list(odd)].equals(frame[list(odd)])


def test_too_many_levels_are_refused_but_an_id_is_still_only_dropped(run, monkeypatch):
    monkeypatch.setattr(levels, "MOST_LEVELS", 10)
    monkeypatch.setattr(screening, "MOST_LEVELS", 10)
    assert "code" in run(FRAME.with_columns(code=pl.Series([f"c{row}" for row in range(60)]))).dropped
    with pytest.raises(InputError, match='"code" has 30 levels, and the limit is 10'):
        run(FRAME.with_columns(code=pl.Series([f"c{row % 30}" for row in range(60)])))


def test_a_failing_value_that_may_name_a_person_is_only_in_the_failures_file(run, tmp_path):
    frame = FRAME.with_columns(mail=pl.Series([f"quux{row % 40}@example.org" for row in range(60)]))
    for rules in {"unique": True}, {"allowed": ["nobody"]}:
        with pytest.raises(InputError, match='column "mail" fails') as raised:
            run(frame, validation={"columns": {"mail": rules}})
        assert "quux" not in str(raised.value)
    assert all("quux" in pl.read_parquet(file)["value"][0] for file in tmp_path.rglob("failures.parquet"))


@pytest.mark.parametrize(
    ("task", "leak"),
    [
        ("regression", pl.col("y") * 1.2 + pl.col("noise").sin() / 20),
        ("regression", (pl.col("y") / 2).exp()),
        ("classification", pl.col("y") + "!"),
        ("classification", pl.col("y").rank("dense") + pl.col("noise").abs().clip(0, 0.9)),
    ],
)
def test_a_column_that_all_but_gives_the_target_is_asked_about(task, leak):
    assert leaks_in(messy(task)) == []
    assert leaks_in(messy(task).with_columns(leak=leak)) == ["leak"]


def test_a_column_present_for_one_class_only_is_asked_about():
    frame = messy("classification").with_columns(y=pl.col("y") == "top")
    assert leaks_in(frame.with_columns(refund=pl.when("y").then("noise"))) == ["refund"]


@pytest.mark.parametrize(
    ("rows", "high", "leaks"), [(300, 500, ["x01", "x04"]), (300, 5, ["x01", "x04"]), (16, 500, [])]
)
def test_an_exact_sum_is_asked_about_only_with_rows_to_spare(rows, high, leaks):
    x = np.random.default_rng(0).integers(0, high, (rows, 8))
    assert leaks_in(table(x, x[:, 1] + x[:, 4])) == leaks
