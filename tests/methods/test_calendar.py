"""Dates become candidates, and their parts replay alike in Polars and in SQL."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from databases import DIALECTS, Database, exported_query
from polars.testing import assert_frame_equal
from support import artifact, dataset

from featsift import InputError
from featsift.methods.filters.calendar import MOST_PAIRS, calendar_op
from featsift.schemas.manifest import location_of

ROWS = 200
RNG = np.random.default_rng(0)
# From before 1970 to after a leap day, at any second.
MOMENTS = [datetime(1968, 1, 1) + timedelta(seconds=int(one)) for one in RNG.integers(0, 1_800_000_000, ROWS)]
DAYS = [date(2021, 1, 1) + timedelta(days=int(one)) for one in RNG.integers(0, 800, ROWS)]
NOISE = RNG.normal(size=ROWS)
WEEKENDS = pl.DataFrame({"at": DAYS, "x": NOISE, "y": [3 * (day.weekday() > 4) for day in DAYS] + NOISE / 9})
CALENDAR, BEST = {"method": "calendar"}, {"method": "pearson", "k": 1}


def as_number(day):
    return int(day.strftime("%Y%m%d"))


def test_the_parts_are_those_of_the_standard_library_in_local_time(run):
    zone = "America/New_York"
    local = [one.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)) for one in MOMENTS]
    frame = pl.DataFrame({"at": MOMENTS, "due": DAYS}).with_columns(pl.col("at").dt.convert_time_zone(zone))
    manifest = run(frame, CALENDAR)
    made, day = artifact(manifest, "features"), timedelta(days=1)
    assert (manifest.format_version, manifest.selected) == (2, ["at", "due"])
    assert made["at_hour", "at_weekday", "at_day", "at_month", "at_day_of_year"].rows() == [
        (one.hour, one.isoweekday(), one.day, one.month, one.timetuple().tm_yday) for one in local
    ]
    assert made["due_trend"].to_list() == [(one - date(1970, 1, 1)).days for one in DAYS]
    between = [(datetime.combine(due, time()) - at) / day for at, due in zip(MOMENTS, DAYS, strict=True)]
    assert made["days_from_at_to_due"].to_list() == pytest.approx(between, rel=1e-14)
    assert "due_hour" not in made.columns
    in_utc = frame.with_columns(pl.col("at").dt.convert_time_zone("UTC"))
    assert_frame_equal(manifest.apply(in_utc.lazy()).collect(), made)
    with pytest.raises(InputError, match='"due" holds durations'):
        manifest.apply(frame.with_columns(due=day))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_makes_the_same_parts(run, cli, request, dialect):
    zone = "UTC" if dialect == "sqlite" else "Australia/Adelaide"
    frame = pl.DataFrame(
        {
            "at": MOMENTS,
            "zoned": pl.Series(MOMENTS[::-1]).dt.convert_time_zone(zone),
            "day": [None, *DAYS[1:]],
            "number": [0, 99991231, *map(as_number, DAYS[:1:-1])],
            "clock": [one.time() for one in MOMENTS],
        }
    )
    manifest = run(frame, CALENDAR, columns={"time": "at"})
    assert manifest.selected == frame.columns
    new = pl.concat([frame, frame[:4].with_columns(number=pl.Series([20210231, 20211301, 20210100, None]))])
    found = Database(request, dialect).result(exported_query(cli, manifest, dialect), new)
    assert_frame_equal(found.drop("at"), manifest.apply(new).drop("at"), check_dtypes=False, rel_tol=0, abs_tol=1e-9)


def test_sqlite_has_no_time_zones(run, cli):
    manifest = run(pl.DataFrame({"at": pl.Series(MOMENTS).dt.convert_time_zone("Europe/Paris")}), CALENDAR)
    status, _, errors = cli("export", location_of(manifest), "--to", "sql", "--dialect", "sqlite")
    assert (status, 'column "at"' in errors) == (2, True)


@pytest.mark.parametrize(
    ("values", "is_date"),
    [
        ([as_number(day) for day in DAYS], True),
        ([0.0, np.nan, 99991231.0, *(float(as_number(day)) for day in DAYS[3:])], True),
        (RNG.integers(20_000_000, 20_300_000, ROWS), False),
        ([20210231, *(as_number(day) for day in DAYS[1:])], False),
        (RNG.choice([0, 20200101, 20200202], ROWS), False),
    ],
)
def test_which_numbers_are_dates(values, is_date):
    data = dataset(pl.DataFrame({"x": values}), steps=[CALENDAR])
    assert (data.dates, data.columns) == ((("x",), ()) if is_date else ((), ("x",)))


@pytest.mark.parametrize("spelt", [as_number, str, lambda day: pd.Period(day, "D")])
def test_a_date_is_found_however_it_is_written(run, spelt):
    frame = WEEKENDS.to_pandas().assign(at=list(map(spelt, DAYS)))
    manifest = run(frame, CALENDAR, BEST)
    assert (manifest.selected, manifest.outputs) == (["at"], ["at_weekday"])
    later = frame[:60].assign(at=[spelt(day + timedelta(weeks=500)) for day in DAYS[:60]])
    assert manifest.apply(later)["at_weekday"].tolist() == [day.isoweekday() for day in DAYS[:60]]
    assert manifest.check(later) == []


@pytest.mark.parametrize(
    ("columns", "selected", "written"),
    [
        ({"time": "at"}, ["at"], ["at", "at_weekday"]),
        ({"keep": ["at"]}, ["at"], ["at", "at_weekday"]),
        ({"ignore": ["at"]}, ["x"], ["x"]),
        ({"time": "at", "ignore": ["at"]}, ["x"], ["at", "x"]),
        ({"ids": ["at"]}, ["x"], ["at", "x"]),
        (
            {"sets": {"both": ["at", "x"]}},
            ["at", "x"],
            ["x", "at_weekday", "at_day", "at_month", "at_day_of_year", "at_trend"],
        ),
    ],
)
def test_roles_of_a_date(run, columns, selected, written):
    manifest = run(WEEKENDS, CALENDAR, {"method": "pearson", "k": 1 + ("keep" in columns)}, columns=columns)
    assert (manifest.selected, manifest.apply(WEEKENDS).columns) == (selected, written)
    assert_frame_equal(manifest.apply(WEEKENDS), artifact(manifest, "features").drop("y"))


def test_it_may_follow_other_steps_and_feed_a_projection(run, cli):
    manifest = run(WEEKENDS, {"method": "variance"}, CALENDAR, {"method": "pca", "components": 2})
    assert (manifest.selected, manifest.dropped) == (["at", "x"], {})
    WEEKENDS.write_csv("new.csv")
    assert cli("apply", location_of(manifest), "new.csv", "--output", "new.parquet")[0] == 0
    assert_frame_equal(pl.read_parquet("new.parquet"), artifact(manifest, "features").drop("y"))


@pytest.mark.parametrize("dropped", [[], ["at"]])
def test_a_manifest_that_needs_no_part_keeps_format_1(run, dropped):
    manifest = run(WEEKENDS.with_columns(y=pl.col("x") + RNG.normal(size=ROWS)).drop(dropped), CALENDAR, BEST)
    assert (manifest.format_version, {step.op.kind for step in manifest.steps}) == (1, {"select"})
    assert dropped or manifest.dropped["at"].reason.startswith("no part of this date was kept")


def test_a_part_takes_no_name_that_the_table_has_and_a_constant_date_gives_none(run):
    manifest = run(WEEKENDS.with_columns(AT_weekday=pl.col("x") ** 2, loaded=date(2024, 1, 1)), CALENDAR, BEST)
    assert (manifest.outputs, manifest.dropped["loaded"].step) == (["at_weekday_"], "calendar")


def test_many_dates_give_a_bounded_number_of_pairs_in_any_order():
    frame = pl.DataFrame({f"d{number}": RNG.permutation(DAYS).tolist() for number in range(14)})
    one, other = (calendar_op(dataset(given, steps=[CALENDAR])) for given in (frame, frame[frame.columns[::-1]]))
    assert (sum(part.since is not None for part in one.parts), one) == (MOST_PAIRS, other)
