"""Each warning about the data fires on its fault, stays quiet on the look-alikes, and has a fix that works."""

import runpy
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import dataset, fit, table

from featsift.dataset.nested import training_sets
from featsift.schemas.manifest import read_manifest

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/false_alarms.py"))
ROWS = 400


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def plain(rng):
    x = rng.normal(size=(ROWS, 4))
    return table(x, x[:, 0] + x[:, 1] + rng.normal(size=ROWS))


def warnings(frame, **spec):
    return BENCHMARK["warnings_of"](frame, **{"target": "y", **spec})


def found(frame, **spec):
    return [(warning.code, warning.column) for warning in warnings(frame, **spec)]


def starting_with(values, *first):
    return np.concatenate([first, values[len(first) :]])


def test_clean_tables_are_seldom_warned_of():
    tables = map(BENCHMARK["clean_table"], range(5000, 5060))
    assert sum(bool(warnings(frame, **spec)) for frame, spec, _ in tables) <= 2


@pytest.mark.parametrize("value", [1, 1.0, True, "x"])
def test_a_box_that_is_ticked_or_blank_is_not_constant(run, plain, rng, value):
    ticked = rng.random(ROWS) < 0.3
    frame = plain.with_columns(
        tick=pl.Series([value if one else None for one in ticked]),
        stuck=pl.Series([None, *[7.5] * (ROWS - 1)]),
        y=pl.col("y") + 3 * ticked,
    )
    manifest = run(frame, steps=None)
    assert "tick" in manifest.selected
    assert manifest.dropped["stuck"].step == "variance"


@pytest.mark.parametrize(
    ("code", "column"),
    [
        ("outlier", lambda z: starting_with(z, 1e5)),
        ("outlier", lambda z: starting_with(z, -300, 500, 410)),
        ("outlier", lambda z: starting_with(np.round(170 + 10 * z), 17000)),
        ("outlier", lambda z: starting_with(np.exp(z), 1e5)),
        ("outlier", lambda z: starting_with(z > 0, 1e4)),
        ("outlier", lambda z: starting_with(z, 1e40)),
        ("sentinel", lambda z: starting_with(np.round(40 + 9 * z), *[-999] * 30)),
        ("sentinel", lambda z: starting_with(np.round(45 + 9 * z), *[-1] * 30)),
        ("sentinel", lambda z: starting_with(np.round(40 + 9 * z), *[999, 998] * 5)),
        ("sentinel", lambda z: starting_with(np.exp(10 + z), *[-99] * 30)),
        ("sentinel", lambda z: starting_with(np.round(3 + z).clip(1, 5), *[9] * 30)),
        ("sentinel", lambda z: starting_with(z, *[-200] * 300)),
        ("sentinel", lambda z: starting_with(z, *[12345] * 20)),
        ("sentinel", lambda z: starting_with(z > 0, *[99] * 20)),
        (None, lambda z: np.exp(3 * z)),
        (None, lambda z: starting_with(100 + z, *[0] * 300)),
        (None, lambda z: starting_with(0 * z, 5000, 120, 9)),
        (None, lambda z: starting_with(0 * z, 1, 1, 1)),
        (None, lambda z: starting_with(0 * z, *[1] * 60, *np.linspace(0.02, 0.2, 20))),
        (None, lambda z: np.minimum(np.round(900 + 80 * z), 999)),
    ],
)
def test_far_values_are_told_from_heavy_tails(plain, rng, code, column):
    assert found(plain.with_columns(odd=column(rng.normal(size=ROWS)))) == ([(code, "odd")] if code else [])


def test_a_small_code_is_not_made_missing_where_another_column_holds_it(plain, rng):
    frame = plain.with_columns(rating=starting_with(rng.integers(1, 6, ROWS), *[9] * 20))
    assert [one.fix for one in warnings(frame)] == [{"input.null_values": [9]}]
    assert [one.fix for one in warnings(frame.with_columns(month=rng.integers(1, 13, ROWS)))] == [
        {"validation.columns.rating.max": 5, "validation.on_failure": "quarantine"}
    ]


def test_a_far_value_in_the_target_is_named_too(plain):
    assert found(plain.with_columns(y=starting_with(plain["y"], 1e6))) == [("outlier", "y")]


def walks(rng):
    series = rng.normal(size=(ROWS, 4)).cumsum(axis=0)
    return table(series[:, :3], series[:, 3])


def test_series_are_warned_of_until_time_is_named(rng):
    frame = walks(rng)
    assert found(frame) == [("ordered_rows", "y")]
    assert found(frame.with_columns(pl.col("y").diff(20).fill_null(0) > 0)) == [("ordered_rows", "y")]
    timed = frame.with_columns(hour=np.arange(ROWS) / 4)
    assert [warning.fix for warning in warnings(timed)] == [{"columns.time": "hour"}]
    assert found(timed, columns={"time": "hour"}) == found(frame[rng.permutation(ROWS)]) == []


@pytest.mark.parametrize("keys", [["y"], ["x00"], ["band"], ["band", "x00"]])
@pytest.mark.parametrize("labels", [False, True])
def test_a_sorted_file_is_no_series_and_has_no_groups(plain, keys, labels):
    y = 3 * pl.col("x00") + pl.col("x03") / 2
    frame = plain.with_columns(
        y=y > 0 if labels else y, near=pl.col("x00") + pl.col("x02") / 2, band=(4 * pl.col("x00")).cast(pl.Int64)
    )
    assert [code for code, _ in found(frame.sort(keys)) if code != "leak"] == []


@pytest.mark.parametrize("label", [int, "person {}".format])
def test_a_column_whose_runs_fix_the_target_is_asked_about(plain, rng, label):
    person = np.arange(ROWS) // 10
    frame = plain.with_columns(
        person=pl.Series([label(one) for one in person]), y=rng.normal(size=40)[person] + rng.normal(0, 0.3, ROWS)
    )
    assert [(one.code, one.fix) for one in warnings(frame)] == [("grouped_rows", {"columns.group": "person"})]
    assert found(frame, columns={"group": "person"}) == found(frame.with_columns(plain["y"])) == []


@pytest.mark.parametrize("step", [1, 7])
def test_ids_handed_out_by_class_are_named_after_shuffling(plain, rng, step):
    number = rng.permutation(ROWS)
    frame = plain.with_columns(record=1000 + step * number, y=(number < ROWS / 2) ^ (rng.random(ROWS) < 0.1))
    assert found(frame) == [("leak", "record")]
    assert found(frame.with_columns(record=rng.permutation(ROWS))) == []
    assert found(frame.with_columns(record=(1000 * (number + rng.normal(0, 50, ROWS))).astype(int))) == []


def test_the_guess_of_the_task_is_doubted_for_counts_but_not_for_labels(plain, rng):
    x, rank = plain["x00"].to_numpy(), plain["y"].rank().to_numpy().astype(int) - 1
    counts = plain.with_columns(y=rng.poisson(np.exp(0.5 + x / 2)))
    assert [(one.code, one.column, one.fix) for one in warnings(counts)] == [("task_doubtful", "y", {"task": "count"})]
    assert dataset(counts).target.record.task == "classification"
    assert "task_doubtful" not in dict(found(counts, task="classification"))
    assert [one.fix for one in warnings(plain.with_columns(y=20 + rank // 20))] == [{"task": "regression"}]
    assert [one.fix for one in warnings(plain.with_columns(y=rank // 5))] == [{"task": "classification"}]
    for labels in 1 + rank // 80, rng.permutation(20)[rank // 20]:
        assert found(plain.with_columns(y=labels)) == []


def oversampled(rng, x):
    y = np.arange(len(x)) < len(x) // 10
    rows = rng.permutation(np.concatenate([np.arange(len(x)), rng.choice(np.flatnonzero(y), len(x))]))
    return table(x[rows], y[rows]), rows


@pytest.mark.parametrize("whole", [False, True])
def test_copies_stay_in_one_fold_at_every_depth(rng, monkeypatch, whole):
    frame, original = oversampled(rng, rng.integers(0, 6, (ROWS, 8)) if whole else rng.normal(size=(ROWS, 3)))
    frame = frame.with_row_index()
    assert found(frame) == [("repeated_rows", None)]
    data = dataset(frame)
    nested = training_sets(data)
    monkeypatch.setattr("featsift.dataset.nested.FEWEST_ROWS", 0)
    for one in data, *nested, *training_sets(data), data.subset(np.arange(0, len(frame), 2)):
        assert len(one.splits) == 5
        for split in one.splits:
            train, test = (original[one.rows.index[side]] for side in one.folds.indices(split))
            assert not set(train) & set(test)
            assert min(test) < ROWS // 10 <= max(test)
    assert fit(data, "knockoffs").scores.height == len(data.columns)


def test_rows_that_repeat_by_chance_are_divided_as_usual(rng):
    flags = rng.integers(0, 2, (ROWS, 6))
    products = rng.normal(size=(30, 5))[rng.integers(30, size=ROWS)]
    one_hot = np.hstack([np.eye(8)[rng.integers(8, size=ROWS)] for _ in range(3)])
    noisy = rng.random(ROWS) < 0.5
    for frame in table(flags, flags.sum(axis=1) > 2), table(products, noisy), table(one_hot, noisy):
        assert dataset(frame).rows.copies is None


@pytest.mark.parametrize(
    ("target", "leak"),
    [
        ("survival", pl.col("died").replace_strict({True: "closed", False: "open"})),
        ("survival", pl.when("died").then("x03")),
        ("survival", pl.col("days").log()),
        ("count", pl.col("claims") * 100 + pl.col("x03").sin()),
        ("count", pl.col("claims").sign() * pl.col("x03").exp()),
        ("count", pl.col("claims") / pl.col("years")),
        ("several", pl.col("days") / 365),
        ("several", pl.col("died") + pl.col("x03").abs() / 5),
    ],
)
def test_leaks_are_found_for_every_kind_of_target(plain, rng, target, leak):
    risk, years = np.exp(plain["x00"].to_numpy() / 2), rng.uniform(0.5, 2, ROWS)
    frame = plain.with_columns(
        days=rng.exponential(1 / risk), died=rng.random(ROWS) < 0.3, claims=rng.poisson(risk * years), years=years
    )
    spec = {
        "survival": {"target": {"time": "days", "event": "died"}},
        "count": {"target": "claims", "task": "count", "columns": {"exposure": "years"}},
        "several": {"target": ["y", "days", "died"]},
    }[target]
    assert found(frame, **spec) == []
    assert found(frame.with_columns(leak=leak), **spec) == [("leak", "leak")]


def test_one_of_several_targets_that_is_a_sum_is_found(plain):
    frame = plain.with_columns(total=pl.col("x02") + pl.col("x03"))
    assert found(frame, target=["y", "total"]) == [("leak", "x02"), ("leak", "x03")]


@pytest.mark.parametrize(
    ("private", "kept"),
    [
        (lambda z: z, lambda z: z),
        (lambda z: z, lambda z: z * z),
        (lambda z: z * z, lambda z: z),
        (lambda z: np.where(z > 0, "f", "m"), lambda z: z),
        (lambda z: np.abs(z) > 1, lambda z: z),
        (lambda z: z, lambda z: np.array(list("cadb"))[np.digitize(z, [-1, 0, 1])]),
        (lambda z: np.array(list("xyz"))[np.digitize(z, [0, 1.5])], lambda z: np.where(z > 1.5, "p", "q")),
        (lambda z: z > 0, lambda z: np.where(z > 0, np.nan, 1 + z % 0.01)),
    ],
)
def test_a_proxy_is_named_whatever_the_types_and_the_curve(plain, rng, private, kept):
    z = rng.normal(size=ROWS)
    frame, columns = plain.with_columns(private=private(z)), {"protected": ["private"]}
    (warning,) = warnings(frame.with_columns(kept=kept(z + rng.normal(0, 0.2, ROWS))), columns=columns)
    assert (warning.code, warning.column, warning.fix) == ("proxy", "kept", {"columns.ignore": ["kept"]})
    assert found(frame.with_columns(kept=kept(rng.permutation(z))), columns=columns) == []


def test_a_proxys_strength_is_its_correlation_where_that_is_straight(rng):
    z, noise, y = rng.normal(size=(3, 5000))
    frame = pl.DataFrame({"age": z, "clear": 0.7 * z + 0.51**0.5 * noise, "faint": 0.2 * z + noise, "y": y})
    (warning,) = warnings(frame, columns={"protected": ["age"]})
    assert float(warning.message.split("strength of ")[1][:4]) == pytest.approx(0.7, abs=0.04)


def test_the_rows_of_a_group_count_once_towards_a_proxy(rng):
    person = np.arange(ROWS) // 16
    frame = table(rng.normal(size=(25, 5))[person], rng.normal(size=ROWS)).with_columns(person=person, sex=person % 2)
    assert found(frame, columns={"protected": ["sex"], "group": "person"}) == []


@pytest.mark.parametrize(
    ("code", "spoil"),
    [
        ("leak", lambda frame, _: frame.with_columns(y=pl.col("x00") + pl.col("x01"))),
        ("outlier", lambda frame, _: frame.with_columns(pl.Series("it's 1.5", starting_with(frame["x02"], 1e5)))),
        ("sentinel", lambda frame, _: frame.with_columns(x02=starting_with(frame["x02"], *[-999.9] * 9))),
        ("repeated_rows", lambda frame, _: pl.concat([frame, frame[:200]])),
        ("ordered_rows", lambda _, rng: walks(rng).with_row_index("day")),
        ("task_doubtful", lambda frame, rng: frame.with_columns(y=rng.poisson(np.exp(1 + frame["x00"] / 2)))),
        ("small_class", lambda frame, _: frame.with_columns(y=np.array(["c", *"ab" * ROWS][:ROWS]))),
        ("small_class", lambda frame, _: frame.with_columns(y=np.array([*"ccc", *"ab" * ROWS][:ROWS]))),
    ],
)
def test_pasting_the_end_of_a_warning_settles_it(cli, plain, rng, code, spoil):
    spoil(plain, rng).write_csv("data.csv")
    Path("spec.yaml").write_text("input: data.csv\ntarget: y\noutput: out\nsteps: [{method: variance}]")

    def messages(*flags):
        assert cli("run", "spec.yaml", "--direct", *flags)[0] == 0
        return [one.message for one in read_manifest("out/manifest.json").warnings if one.code == code]

    message = messages()[0]
    assert messages(*shlex.split(message[message.index("--set") :])) == []


@pytest.mark.parametrize(
    ("code", "step"),
    [
        ("k_not_met", "{method: pearson, k: 9}"),
        ("k_not_met", "{method: forward, k: 9}"),
        ("k_not_met", "{method: auto, k: 9}"),
        ("fewer_components", "{method: pca, components: 9}"),
        ("target_not_met", "{method: forward, target_score: 0.999}"),
        ("target_drifts", "{method: variance}, {method: drift}"),
    ],
)
def test_pasting_the_end_of_a_steps_warning_settles_it(cli, plain, code, step):
    plain.sort("y").write_csv("data.csv")
    Path("spec.yaml").write_text(f"input: data.csv\ntarget: y\noutput: out\nsteps: [{step}]")
    assert cli("run", "spec.yaml", "--direct")[0] == 0
    (message,) = [one.message for one in read_manifest("out").warnings if one.code == code]
    assert cli("run", "spec.yaml", "--direct", *shlex.split(message[message.index("--set") :]))[0] == 0
    assert code not in [one.code for one in read_manifest("out").warnings]


def test_a_warning_that_no_setting_settles_ends_in_its_gate(cli, plain):
    plain.with_columns(y=pl.when(pl.col("x03") < 1).then("y")).write_csv("data.csv")
    Path("spec.yaml").write_text("input: data.csv\ntarget: y\noutput: out\ngates: {warnings: [leak]}\nsteps: []")
    assert cli("run", "spec.yaml", "--direct")[0] == 0
    (warning,) = (first := read_manifest("out")).warnings
    assert warning.fix == {"gates.warnings": ["leak", "missing_target"]}
    status, _, err = cli("run", "spec.yaml", "--direct", *shlex.split(warning.message.partition("runs: ")[2]))
    assert status != 0 and "missing_target" in err and "To hold such runs" not in err
    assert read_manifest("out").run_id == first.run_id
