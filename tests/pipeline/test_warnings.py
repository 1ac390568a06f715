"""Each finding about the data fires on its fault, stays quiet on the look-alikes, and has answers that end it."""

import re
import runpy
import shlex
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import artifact, dataset, table

from featsift import InputError
from featsift.findings import as_flags
from featsift.pipeline.load import describe, in_memory
from featsift.pipeline.validate import validate_table
from featsift.schemas.manifest import read_manifest
from featsift.spec.read import check_spec

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/false_alarms.py"))
ROWS = 400
LINEAR = [{"method": "pearson", "k": 2}]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def plain(rng):
    x = rng.normal(size=(ROWS, 4))
    return table(x, x[:, 0] + x[:, 1] + rng.normal(size=ROWS))


def warnings(frame, **spec):
    return BENCHMARK["findings_of"](frame, **{"target": "y", **spec})


def changes(finding):
    return [answer.changes for answer in finding.answers]


def found(frame, **spec):
    return [(warning.code, warning.column) for warning in warnings(frame, **spec)]


def starting_with(values, *first):
    return np.concatenate([first, values[len(first) :]])


@pytest.mark.slow
def test_clean_tables_are_seldom_warned_of():
    tables = map(BENCHMARK["clean_table"], range(5000, 5030))
    assert sum(bool(warnings(frame, **spec)) for frame, spec, _ in tables) <= 1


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
        ("outlier", lambda z: starting_with(z > 0, 1e4)),
        ("outlier", lambda z: starting_with(z, 1e40)),
        ("sentinel", lambda z: starting_with(np.round(40 + 9 * z), *[-999] * 30)),
        ("sentinel", lambda z: starting_with(z, -9999)),
        ("sentinel", lambda z: starting_with(np.exp(10 + z), *[-99] * 30)),
        ("far_value", lambda z: starting_with(np.round(40 + 9 * z), *[999, 998] * 5)),
        ("far_value", lambda z: starting_with(z, *[-200] * 100)),
        ("far_value", lambda z: starting_with(z > 0, *[99] * 20)),
        (None, lambda z: np.exp(3 * z)),
        (None, lambda z: starting_with(100 + z, *[0] * 300)),
        (None, lambda z: starting_with(0 * z, 5000, 120, 9)),
        (None, lambda z: starting_with(0 * z, *[1] * 60, *np.linspace(0.02, 0.2, 20))),
        (None, lambda z: np.minimum(np.round(900 + 80 * z), 999)),
    ],
)
def test_far_values_are_named_only_where_they_matter(plain, code, column):
    telling, idle = (plain.with_columns(pl.Series(name, column(plain[name].to_numpy()))) for name in ("x00", "x03"))
    assert found(telling, steps=LINEAR) == ([(code, "x00")] if code else [])
    assert found(idle, steps=LINEAR) == ([(code, "x03")] if code == "sentinel" else [])
    assert found(telling) == ([(code, "x00")] if code == "sentinel" else [])


def test_a_usual_code_is_missing_in_the_fit_the_output_and_the_replay(run, plain):
    frame = plain.with_columns(x00=starting_with(plain["x00"], *[-999] * 9), y=starting_with(plain["y"], -9999))
    manifest = run(frame, *LINEAR)
    assert manifest.selected == ["x00", "x01"]
    assert artifact(manifest, "features")["x00"].null_count() == manifest.apply(frame)["x00"].null_count() == 9
    assert np.array_equal(dataset(frame).target.values, plain["y"][1:])
    assert dataset(frame, validation={"missing_codes": {"x00": []}}).profile.low[0] == -999


def test_a_usual_code_is_no_class_and_no_count(plain):
    frame = plain.with_columns(y=starting_with(plain["y"] > 0, *[-999] * 9).astype(int))
    assert dataset(frame).target.class_names == [0, 1]
    assert len(dataset(frame, task="count").rows) == ROWS - 9


def test_a_code_is_missing_in_however_many_columns_hold_it(rng, monkeypatch):
    monkeypatch.setattr("featsift.validation.findings.suspects.MOST_SUSPECTS", 3)
    x = rng.normal(size=(ROWS, 12))
    x[:20, :5], x[:20, 5:10] = -999, 500
    (finding,) = warnings(table(x, rng.normal(size=ROWS)))
    assert (finding.code, finding.kind, len(finding.columns)) == ("sentinel", "handled", 10)


def test_a_cap_on_long_tailed_amounts_is_real_though_two_columns_share_it(plain, rng):
    gain = starting_with(rng.exponential(5000, ROWS).round() * (rng.random(ROWS) < 0.1), *[99999] * 5)
    frame = plain.with_columns(gain=gain, loss=rng.permutation(gain), y=pl.col("y") + np.minimum(gain, 30000) / 5000)
    assert found(frame, steps=LINEAR) == []


def test_an_outlier_is_left_out_of_the_fit_and_stays_in_the_output(run, plain):
    manifest = run(plain.with_columns(x00=starting_with(plain["x00"], 1e5)), *LINEAR)
    assert manifest.selected == ["x00", "x01"]
    assert artifact(manifest, "features")["x00"][0] == 1e5
    wild = plain.with_columns(y=starting_with(plain["y"], 1e6))
    assert ("outlier", "y") in found(wild) and len(dataset(wild).rows) == ROWS - 1
    flag = starting_with(np.zeros(ROWS), 1, 1, 1, 1)
    assert found(plain.with_columns(flag=flag, y=pl.col("y") + flag * pl.Series(np.linspace(100, 9000, ROWS)))) == []


def test_a_spec_that_never_looks_at_the_target_is_asked_nothing_about_it(plain):
    for frame in plain.with_columns(copy="y"), plain.with_columns(y=starting_with(plain["y"], *[5000] * 9)):
        assert found(frame, steps=[{"method": "variance"}]) == []
        assert [one.kind for one in warnings(frame, steps=[{"method": "variance"}], evaluate=True)] == ["question"]


@pytest.mark.parametrize(
    ("rules", "message"),
    [({"x0": [1]}, 'no column "x0". Did you mean'), ({"word": [1]}, 'column "word" is text')],
)
def test_declared_codes_need_a_column_of_numbers(plain, rules, message):
    with pytest.raises(InputError, match=message):
        dataset(plain.with_columns(word=pl.lit("a")), validation={"missing_codes": rules})


def walks(rng):
    series = rng.normal(size=(ROWS, 4)).cumsum(axis=0)
    return table(series[:, :3], series[:, 3])


def days(numbers):
    return pl.Series(np.datetime64("2020-01-01") + numbers)


def sides(data, values):
    """For each split, these values on its training rows and on its held-out rows."""
    return [[values[data.rows.index[side]] for side in data.folds.indices(split)] for split in data.splits]


def test_series_with_no_date_are_held_out_in_blocks(rng):
    frame = walks(rng)
    assert found(frame) == [("ordered_rows", "y")]
    assert all(np.ptp(test) == len(test) - 1 for _, test in sides(dataset(frame), np.arange(ROWS)))
    assert found(frame.with_columns(pl.col("y").diff(20).fill_null(0) > 0)) == [("ordered_rows", "y")]
    timed = frame.with_columns(hour=np.arange(ROWS) / 4)
    assert [changes(warning) for warning in warnings(timed)] == [[{"columns.time": "hour"}]]
    assert found(timed, columns={"time": "hour"}) == found(timed, columns={"known": ["hour"]}) == []
    assert found(frame[rng.permutation(ROWS)]) == []


@pytest.mark.parametrize("shops", [1, 20])
@pytest.mark.parametrize("columns", [{}, {"ids": ["day"]}, {"ignore": ["day"]}])
def test_folds_train_on_the_past_however_the_file_is_sorted(rng, shops, columns):
    # Each shop wanders by itself, far from the others, so that the day's mean says next to nothing.
    series = rng.normal(size=(ROWS // shops, shops, 3)).cumsum(axis=0) + rng.normal(0, 6, (shops, 3))
    day, shop = np.divmod(np.arange(ROWS), shops)
    frame = table(series.reshape(ROWS, 3)[:, :2], series[..., 2].ravel()).with_columns(day=days(day), shop=shop)
    for order in np.arange(ROWS), rng.permutation(ROWS):
        assert found(frame[order], columns=columns | {"known": ["shop"]}) == [("ordered_rows", "day")]
        data = dataset(frame[order], columns=columns | {"known": ["shop"]}, cv={"gap": "2d"})
        assert all(train.max() + 2 < test.min() for train, test in sides(data, day[order]))
    assert found(frame, columns=columns | {"known": ["shop", "day"]}) == []


def test_series_that_take_turns_in_the_file_are_held_out_in_blocks(plain, rng):
    series, shop = rng.normal(size=(ROWS // 5, 5, 3)).cumsum(axis=0) + rng.normal(0, 9, (5, 3)), np.arange(ROWS) % 5
    frame = table(series.reshape(ROWS, 3)[:, :2], series[..., 2].ravel()).with_columns(shop=shop)
    assert found(frame) == [("ordered_rows", "y")]
    steady = plain.with_columns(
        shop=shop, near=pl.col("x00") + pl.col("x02") / 3, y=3 * pl.col("x00") + 9 * shop + pl.col("x03")
    )
    assert found(steady.sort("x00")) == []


def test_the_day_that_a_subject_joined_is_no_clock(rng):
    frame = visits(rng, 60, 600)
    frame = frame.with_columns(joined=days(rng.integers(0, 900, 60)[frame["who"]]))
    assert found(frame) == [("grouped_rows", "who")]
    assert found(frame, columns={"group": "who"}) == []


def test_a_date_is_no_clock_where_the_target_ignores_it_or_it_is_a_birth(plain, rng):
    dated = plain.with_columns(day=days(rng.integers(0, 300, ROWS)))
    assert found(dated) == found(dated.sort("day")) == found(dated.sort("day", "y")) == []
    with pytest.raises(InputError, match=r"Name the time with columns\.time"):
        dataset(dated, cv={"gap": "3d"})
    since = days((1000 * plain["x00"]).to_numpy().astype(int))
    assert found(plain.with_columns(signed=since)) == [("ordered_rows", "signed")]
    assert found(plain.with_columns(date_of_birth=since)) == []


@pytest.mark.parametrize("keys", [["y"], ["x00"], ["band"], ["band", "x00"]])
@pytest.mark.parametrize("labels", [False, True])
def test_a_sorted_file_is_no_series_and_has_no_groups(plain, keys, labels):
    y = 3 * pl.col("x00") + pl.col("x03") / 2
    frame = plain.with_columns(
        y=y > 0 if labels else y, near=pl.col("x00") + pl.col("x02") / 2, band=(4 * pl.col("x00")).cast(pl.Int64)
    )
    assert [code for code, _ in found(frame.sort(keys)) if code != "leak"] == []


def visits(rng, people=40, rows=ROWS):
    """`x00` matters. The other columns are steady traits, which say nothing of a new person."""
    person = rng.permutation(rows) % people
    x = np.column_stack([rng.normal(size=rows), rng.normal(size=(people, 3))[person]])
    frame = table(x, x[:, 0] + rng.normal(size=people)[person] + rng.normal(0, 0.3, rows))
    return frame.with_columns(who=person, height=rng.integers(140, 200, people)[person])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [pl.Int64, pl.String, pl.Float64])
@pytest.mark.parametrize("columns", [{}, {"ids": ["who"]}, {"ignore": ["who"]}])
def test_subjects_are_asked_about_once_and_kept_whole_meanwhile(rng, dtype, columns):
    frame = visits(rng)
    person = frame["who"].to_numpy()
    frame = frame.with_columns(who=pl.format("p{}", "who") if dtype == pl.String else pl.col("who").cast(dtype))
    (finding,) = warnings(frame, columns=columns)
    assert (finding.code, finding.kind) == ("grouped_rows", "question")
    assert changes(finding) == [{"columns.group": "who"}, {"columns.known": ["who"]}]
    assert not any(set(train) & set(test) for train, test in sides(dataset(frame, columns=columns), person))
    assert found(frame, columns=columns | {"group": "who"}) == found(frame, columns=columns | {"known": ["who"]}) == []


def test_both_scores_are_near_what_each_kind_of_prediction_allows(rng):
    (finding,) = warnings(visits(rng, 150, 2400))
    seen, new = map(int, re.findall(r"(\d+)%", finding.message))
    assert seen == pytest.approx(100 * 2 / 2.09, abs=8) and new == pytest.approx(100 * 1 / 2.09, abs=10)


def test_subjects_are_found_where_a_sample_of_rows_would_hardly_repeat_them(rng, monkeypatch):
    monkeypatch.setattr("featsift.validation.findings.suspects.SAMPLE_ROWS", 1000)
    monkeypatch.setattr("featsift.validation.findings.subject_trial.TRIAL_ROWS", 800)
    assert found(visits(rng, 4000, 16_000)) == [("grouped_rows", "who")]


def test_a_class_that_each_subject_keeps_is_one_question_and_no_leak_of_its_traits(rng):
    frame = visits(rng, 12, 1200).with_columns(y=pl.col("who") % 2, who=pl.format("p{}", "who"))
    (finding,) = warnings(frame.drop("height"))
    assert [key for one in changes(finding) for key in one] == ["columns.group", "columns.known", "columns.ignore"]


def test_categories_amounts_and_subjects_that_change_nothing_are_not_asked_about(plain, rng):
    region, age, person = rng.integers(0, 20, ROWS), rng.integers(18, 80, ROWS), np.arange(ROWS) % 50
    steady = rng.normal(size=50)[person]
    frame = plain.with_columns(
        region=pl.Series([f"r{one}" for one in region]),
        age=age,
        person=person,
        steady=steady,
        y=pl.col("y") + rng.normal(size=20)[region] + age / 10 + steady,
    )
    assert found(frame) == []


def test_folds_that_the_user_gave_stay(rng):
    frame = visits(rng).with_columns(part=np.resize(["train", "validation"], ROWS))
    assert found(frame, columns={"split": "part"}) == []
    spec = check_spec({"input": "memory", "target": "y"})
    source = describe(spec, in_memory(frame.drop("part")), None, "test", datetime.now(UTC))
    assert not validate_table(source, folds_are_given=True).data.rows.is_grouped


def test_test_rows_raise_no_finding(plain):
    is_test = pl.int_range(ROWS) % 4 > 0
    frame = plain.with_columns(
        part=pl.when(is_test).then(pl.lit("Test")).otherwise(pl.lit("Train")),
        x02=pl.when(is_test).then(-999).otherwise("x02"),
        late=pl.when(is_test).then("y"),
    )
    assert {code for code, _ in found(frame)} == {"sentinel", "leak", "unused_split"}
    assert found(frame, columns={"split": "part"}) == []
    assert found(plain.with_columns(travel=np.resize(["train", "car", "test"], ROWS))) == []


@pytest.mark.parametrize(
    ("values", "follows", "is_kept"),
    [(range(18, 78), False, True), (range(1960, 2020), True, True), (range(60), True, True), (range(60), False, False)],
)
def test_one_row_for_each_age_or_year_is_a_measurement(plain, values, follows, is_kept):
    frame = plain[:60].with_columns(when=np.array(values), y=pl.col("y") + follows * np.arange(60) / 5)
    assert found(frame) == []
    assert ("when" in dataset(frame).columns) == is_kept
    assert "when" not in dataset(frame.with_columns(when=np.arange(60), y=np.arange(60) < 30)).columns


@pytest.mark.parametrize(
    ("leak", "column"),
    [
        (True, lambda paid, z: pl.when(paid).then(z.exp())),
        (True, lambda paid, z: pl.when(paid).then(z.exp()).otherwise(0)),
        (True, lambda paid, z: pl.when(~paid).then(z)),
        (True, lambda paid, z: pl.when(paid).then(z.round().cast(pl.String) + " why").otherwise(pl.lit("stays"))),
        (True, lambda paid, z: pl.when(paid).then(days(np.arange(ROWS)))),
        (False, lambda paid, z: pl.when(paid | (z > 1)).then(z.exp())),
        (False, lambda paid, z: pl.when(paid & (z > 1.5)).then(z)),
    ],
)
def test_a_column_that_only_some_of_one_class_have_is_a_leak(plain, leak, column):
    frame = plain.with_columns(y=pl.col("y") > 0.5)
    frame = frame.with_columns(fee=column(pl.col("y") & (pl.col("x02") < 0.3), pl.col("x03")))
    assert found(frame) == [("leak", "fee")] * leak


def test_a_flag_that_narrows_down_a_rare_class_is_no_leak(rng):
    rows = np.arange(10_000)
    assert found(table(rng.normal(size=(len(rows), 2)), rows % 500 == 0).with_columns(hint=rows % 50 == 0)) == []


def test_a_main_cause_is_no_leak_and_a_copy_that_predicts_as_well_is_one(rng):
    x = rng.normal(size=(ROWS, 4))
    y = x[:, :3] @ [12, 1, 1] + rng.normal(0, 0.1, ROWS)
    assert found(table(x, y)) == []
    assert found(table(x[:, 1:], y).with_columns(copy=y + rng.normal(0, 1.4, ROWS))) == [("leak", "copy")]


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("cuts", [[1.0], [-1.0, 0.0, 2.0]])
def test_bands_of_the_target_are_a_leak(plain, cuts, whole):
    frame = plain.with_columns(pl.col("y").round(0 if whole else 6))
    frame = frame.with_columns(band=np.array(list("qazx"))[np.searchsorted(cuts, frame["y"])])
    assert found(frame, task="regression") == [("leak", "band")]


def test_a_flag_with_a_large_effect_is_no_band(plain, rng):
    flag = rng.random(ROWS) < 0.3
    assert found(plain.with_columns(y=pl.col("y") + 14 * flag, flag=flag)) == []


@pytest.mark.parametrize(("wrong", "asked"), [(0.01, True), (0.08, False)])
def test_a_copy_of_a_yes_or_no_target_with_a_few_slips_is_a_leak(plain, wrong, asked):
    frame = plain.with_columns(y=pl.col("y") > 0)
    status = np.where(frame["y"].to_numpy() ^ (np.arange(ROWS) % (1 / wrong) < 1), "closed", "open")
    assert found(frame.with_columns(status=status)) == [("leak", "status")] * asked


@pytest.mark.parametrize(
    ("places", "gaps", "noise", "asked"), [(0, 0, 0, 2), (2, 0.1, 0, 2), (0, 0.1, 0, 2), (2, 0, 1, 0), (2, 0.1, 1, 0)]
)
def test_a_sum_is_found_through_rounding_and_gaps_but_not_through_noise(rng, places, gaps, noise, asked):
    x = rng.gamma(3, 20, (ROWS, 5))
    y = x[:, 0] + x[:, 1] + noise * rng.normal(size=ROWS)
    x[rng.random(ROWS) < gaps, 0] = np.nan
    assert found(table(x.round(places), y.round(places))) == [("leak", "x00"), ("leak", "x01")][:asked]


@pytest.mark.parametrize("places", [2, 9])
def test_a_tiny_term_does_not_hide_a_sum(rng, places):
    x = (rng.gamma(3, 1, (ROWS, 5)) * [1000, 1000, 1.5, 1, 1]).round(places)
    assert found(table(x, x[:, :3].sum(axis=1))) == [("leak", "x00"), ("leak", "x01")]


def test_a_date_that_ends_the_target_is_a_leak(plain, rng):
    start, stay = rng.integers(0, 3000, ROWS), rng.integers(1, 90, ROWS)
    assert found(plain.with_columns(came=days(start), a_left=days(start + stay), y=stay + 0.5)) == [("leak", "a_left")]


@pytest.mark.parametrize(
    ("factors", "asked"), [([1, 1, -1], 3), ([1] * 6, 6), ([1.2, 1], 2), ([1, 2, 3], 0), ([1, -1] * 3, 0)]
)
def test_bookkeeping_is_a_leak_and_a_simulation_without_noise_is_none(rng, factors, asked):
    x = rng.exponential(size=(ROWS, 8))
    assert len(found(table(x, x[:, : len(factors)] @ factors))) == asked


@pytest.mark.parametrize(
    ("revenue", "asked"),
    [
        (lambda price, count, noise: (price * count).round(2), True),
        (lambda price, count, noise: 100 * count / price, True),
        (lambda price, count, noise: price * count * np.exp(0.1 * noise), False),
    ],
)
def test_a_product_or_ratio_of_two_amounts_is_a_leak_unless_it_leaves_noise(rng, revenue, asked):
    x = np.column_stack([rng.uniform(5, 50, ROWS), rng.poisson(3, ROWS), rng.exponential(size=(ROWS, 3))])
    frame = table(x, revenue(x[:, 0], x[:, 1], rng.normal(size=ROWS)))
    assert found(frame) == [("leak", "x00"), ("leak", "x01")] * asked


def test_an_answer_is_for_one_column_and_never_keeps_a_leak(plain):
    frame = plain.with_columns(one="y", two=pl.col("y") * 2)
    assert [changes(one) for one in warnings(frame, columns={"known": ["one"]})] == [
        [{"columns.ignore": ["two"]}, {"columns.known": ["two"]}]
    ]
    assert ("leak", "two") in found(frame, columns={"keep": ["two"]})


@pytest.mark.parametrize("step", [1, 7])
def test_ids_handed_out_by_class_are_named_after_shuffling(plain, rng, step):
    number = rng.permutation(ROWS)
    frame = plain.with_columns(record=1000 + step * number, y=(number < ROWS / 2) ^ (rng.random(ROWS) < 0.1))
    assert found(frame) == [("leak", "record")]
    assert found(frame.with_columns(record=rng.permutation(ROWS))) == []
    assert found(frame.with_columns(record=(1000 * (number + rng.normal(0, 50, ROWS))).astype(int))) == []


def oversampled(rng, x):
    y = np.arange(len(x)) < len(x) // 10
    rows = rng.permutation(np.concatenate([np.arange(len(x)), rng.choice(np.flatnonzero(y), len(x))]))
    return table(x[rows], y[rows]), rows


@pytest.mark.parametrize("whole", [False, True])
def test_copies_stay_in_one_fold_at_every_depth(rng, whole):
    frame, original = oversampled(rng, rng.integers(0, 6, (ROWS, 8)) if whole else rng.normal(size=(ROWS, 3)))
    frame = frame.with_row_index()
    assert found(frame) == [("repeated_rows", None)]
    data = dataset(frame)
    nested = [data.subset(data.folds.indices(split)[0]) for split in data.splits]
    for one in data, *nested, data.subset(np.arange(0, len(frame), 2)):
        assert len(one.splits) == 5
        for split in one.splits:
            train, test = (original[one.rows.index[side]] for side in one.folds.indices(split))
            assert not set(train) & set(test)
            assert min(test) < ROWS // 10 <= max(test)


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
    assert (warning.code, warning.column, changes(warning)) == ("proxy", "kept", [{"columns.ignore": ["kept"]}])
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "spoil"),
    [
        ("leak", lambda frame, _: frame.with_columns(copy="y")),
        ("outlier", lambda frame, _: frame.with_columns(x00=starting_with(frame["x00"], 1e5))),
        ("sentinel", lambda frame, _: frame.with_columns(x02=starting_with(frame["x02"], *[-999.9] * 9))),
        ("far_value", lambda frame, _: frame.with_columns(y=starting_with(frame["y"], *[999] * 9))),
        (
            "far_value",
            lambda frame, _: frame.with_columns(pl.Series("it's 1.5", starting_with(frame["x00"], *[99] * 9))),
        ),
        ("repeated_rows", lambda frame, _: pl.concat([frame, frame[:200]])),
        ("ordered_rows", lambda _, rng: walks(rng).with_row_index("day")),
        ("ordered_rows", lambda _, rng: walks(rng).with_columns(day=days(np.arange(ROWS)))),
        ("grouped_rows", lambda _, rng: visits(rng).with_columns(pl.col("who").replace(0, None)).drop("height")),
        ("unused_split", lambda frame, _: frame.with_columns(part=np.resize(["train", "test"], ROWS))),
    ],
)
def test_pasting_any_answer_ends_its_finding(cli, plain, rng, code, spoil):
    frame = spoil(plain, rng)
    frame.write_parquet("data.parquet")
    Path("spec.yaml").write_text("{input: data.parquet, target: y, steps: [{method: pearson, k: 2}]}")
    (finding,) = [one for one in warnings(frame, steps=LINEAR) if one.code == code]
    assert finding.answers
    for at, answer in enumerate(changes(finding)):
        assert cli("run", "spec.yaml", "--direct", "--output", f"out{at}", *shlex.split(as_flags(answer)))[0] == 0
        assert code not in [one.code for one in read_manifest(f"out{at}").warnings]
