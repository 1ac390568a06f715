"""New data is compared with the manifest's reference, and held to the spec's rules."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import featsift
from featsift.replay.drift import FALSE_ALARMS, compare
from featsift.replay.reference import ColumnReference, Reference, Sample, make_reference
from featsift.schemas.manifest import location_of

ROOT = Path(__file__).parents[2]
FROZEN = ROOT / "tests/frozen/format-1"
SIMULATION = runpy.run_path(ROOT / "benchmarks/checks.py")
RULES = {"id": {"unique": True}, "tenure": {"max": 100, "type": "integer"}, "unused": {"nullable": False}}


def customers(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "id": [f"c{row}" for row in range(rows)],
            "tenure": rng.integers(0, 73, rows),
            "contract": rng.choice(["month", "year", "two years"], rows, p=[0.6, 0.2, 0.2]),
            "support": rng.choice(["yes", "no"], rows),
            "*": rng.lognormal(4, 1, rows),
            "unused": 1,
        }
    )


def ruined(frame):
    return frame.with_columns(pl.col("tenure") * 30, contract="new " + pl.col("contract"), support=None)


def raised(warnings):
    return {(one.code, one.column) for one in warnings}


CHANGES = {("drifted", "tenure"), ("unseen_level", "contract"), ("more_missing", "support")}


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """A copy, with none of its run's files beside it."""
    folder = tmp_path_factory.mktemp("checked")
    steps = [{"method": "variance"}, {"method": "pca", "components": 2, "standardize": True}]
    spec = {"columns": {"ids": ["id"]}, "validation": {"columns": RULES}, "steps": steps}
    made = featsift.run({"input": customers(), "output": folder / "out", **spec})
    return featsift.read_manifest(shutil.copy(location_of(made), folder))


@pytest.mark.parametrize("rows", [30, 20_000])
def test_a_ruined_table_raises_each_warning_and_a_sound_one_none(manifest, rows):
    assert manifest.check(customers(rows, seed=1).drop("unused")) == []
    assert raised(manifest.check(ruined(customers(rows, seed=1)))) == {*CHANGES, ("rule_failed", "tenure")}


def test_every_kind_of_table_gets_the_same_warnings(manifest):
    frame = ruined(customers(200))
    for other in frame.lazy(), frame.to_arrow(), frame.to_pandas():
        assert manifest.check(other) == manifest.check(frame)
    assert manifest.check(frame[:0]) == []


def test_broken_data_is_not_written_unless_forced(manifest, cli):
    frame = ruined(customers(300))
    frame.write_csv("new.csv")
    command = ["apply", location_of(manifest), "new.csv", "--output", "new.parquet", "--checks", "checks.json"]
    Path("new.parquet").write_text("yesterday's")
    status, _, errors = cli(*command)
    assert (status, Path("new.parquet").read_text(), "--force" in errors) == (3, "yesterday's", True)
    assert '"support" is missing in 100% of the rows, against 0%' in errors
    expected = [one.model_dump(include={"code", "kind", "column", "message"}) for one in manifest.check(frame)]
    assert json.loads(Path("checks.json").read_text()) == {"rows": 300, "warnings": expected}
    status, _, errors = cli(*command, "--force")
    assert (status, errors.count("warning: "), pl.read_parquet("new.parquet").height) == (0, 4, 300)


def test_ordinary_drift_is_written_unless_the_command_is_strict(manifest, cli):
    command = ["apply", location_of(manifest), "new.csv", "--output", "new.parquet"]
    customers(300, seed=2).write_csv("new.csv")
    assert cli(*command, "--strict")[::2] == (0, "")
    customers(300, seed=2).with_columns(pl.col("tenure") + 25).write_csv("new.csv")
    status, _, errors = cli(*command)
    assert (status, "drifted" in errors, cli(*command, "--strict")[0]) == (0, True, 3)


def test_the_command_writes_csv_in_batches(manifest, cli, monkeypatch):
    monkeypatch.setattr("featsift.dataset.gather.batch_rows", lambda width: 100)
    customers(250).write_parquet("new.parquet")
    assert cli("apply", location_of(manifest), "new.parquet", "--output", "made.csv")[0] == 0
    assert pl.read_csv("made.csv").equals(manifest.apply(customers(250)))


@pytest.mark.parametrize(
    ("data", "output", "status"),
    [
        ("lake", "lake/features.parquet", 2),
        ("lake/day=*", "lake/day=2/features.parquet", 2),
        ("lake/**/*.parquet", "link/new/features.parquet", 2),
        ("lake/*/*", "lake/day=1/features.csv", 2),
        ("lake", "lake/features.csv", 0),
        ("lake", "lake/_features/features.parquet", 0),
        ("lake/*/part-*.parquet", "lake/day=1/features.parquet", 0),
    ],
)
def test_an_output_that_would_be_read_as_input_is_refused(manifest, cli, data, output, status):
    Path("lake/day=1").mkdir(parents=True)
    Path("link").symlink_to("lake")
    customers(30).write_parquet("lake/day=1/part-0.parquet")
    assert cli("apply", location_of(manifest), data, "--output", output)[0] == status
    assert Path(output).exists() == (status == 0)


def test_the_checks_never_replace_a_file_that_matters(manifest, cli):
    customers(30).write_ndjson("new.json")
    for name, words in ("new.json", "is the input"), (location_of(manifest), "is a manifest"), ("o.parquet", "JSON"):
        status, _, errors = cli("apply", location_of(manifest), "new.json", "--output", "o.parquet", "--checks", name)
        assert (status, words in errors, Path("o.parquet").exists()) == (2, True, False)


def test_rules_and_infinities_are_counted_over_all_batches(manifest, cli, monkeypatch):
    monkeypatch.setattr("featsift.dataset.gather.batch_rows", lambda width: 100)
    frame = customers(300, seed=3)
    frame[250, "id"], frame[120, "tenure"], frame[299, "tenure"], frame[200, "*"] = "c3", 101, 500, -np.inf
    frame.write_parquet("new.parquet")
    errors = cli("apply", location_of(manifest), "new.parquet", "--output", "made.parquet", "--force")[2]
    assert errors.count("warning: ") == 3
    assert "`unique` in 1 row, first in row 251" in errors
    assert '`max 100` in 2 rows, first in row 121, where it is "101"' in errors
    assert '"*" is infinite in 1 row, first in row 201' in errors
    frame[200, "*"] = None
    assert pl.read_parquet("made.parquet").equals(manifest.apply(frame))


def test_a_missing_id_is_a_warning(manifest):
    assert raised(manifest.check(customers(50).drop("id"))) == {("rule_failed", "id")}


def test_a_manifest_never_runs_the_users_schema(manifest, tmp_path):
    (tmp_path / "own.py").write_text("raise SystemExit('it ran')")
    document = manifest.model_dump(mode="json")
    document["provenance"]["spec"]["validation"]["schema"] = f"{tmp_path / 'own.py'}:schema"
    assert ("rule_failed", "tenure") in raised(type(manifest).model_validate(document).check(ruined(customers(50))))


def test_a_run_is_compared_with_the_published_one_even_in_columns_that_it_drops(run):
    first = run(customers().drop("id"), {"method": "variance"})
    assert raised(run(customers(seed=1).drop("id"), {"method": "variance"}).warnings) == raised(first.warnings)
    with pytest.raises(featsift.GateError) as held:
        run(ruined(customers(seed=2)).drop("id"), {"method": "variance"})
    second = held.value.manifest
    assert "support" not in second.selected
    assert raised(second.warnings) >= {("drifted", "tenure"), ("unseen_level", "contract"), ("column_lost", "support")}


def test_a_manifest_of_the_release_gets_the_checks_that_it_can_support(tmp_path):
    frame = pl.read_csv(FROZEN / "patients.csv")
    changed = frame.with_columns(pl.col("bp") * 30, sex=pl.lit("other"), s5=None).drop("patient")
    beside = featsift.read_manifest(FROZEN / "output")
    alone = featsift.read_manifest(shutil.copy(FROZEN / "output/manifest.json", tmp_path))
    assert beside.check(frame) == alone.check(frame) == []
    assert raised(alone.check(changed)) == {("unseen_level", "sex"), ("rule_failed", "patient")}
    assert raised(beside.check(changed)) - raised(alone.check(changed)) == {("drifted", "bp"), ("more_missing", "s5")}


@pytest.mark.parametrize(("training", "new"), [(30, 30), (30, 3000), (3000, 30), (1000, 1000)])
def test_more_of_the_same_data_raises_nothing(training, new):
    assert SIMULATION["false_alarms"](np.random.default_rng(1), training, new, 10, repeats=8) == 0


@pytest.mark.parametrize(("old", "new", "share"), [(30, 30, 0.5), (30, 100, 0.1), (300, 10, 0.02)])
def test_the_exact_chance_of_a_false_alarm_is_within_its_budget(old, new, share):
    frames = [pl.DataFrame({"x": np.where(np.arange(new) < count, np.nan, 0)}) for count in range(new + 1)]
    chance = 0.0
    for count in range(25):
        reference = Reference(rows=old, columns={"x": ColumnReference(missing=count)})
        alarms = np.array([bool(list(compare(reference, frame, ""))) for frame in frames])
        chance += stats.binom.pmf(count, old, share) * stats.binom.pmf(np.arange(new + 1), new, share) @ alarms
    assert 0 < chance < FALSE_ALARMS / 3


RNG = np.random.default_rng(0)
FLAG, AMOUNT, TOWN = RNG.random(5000) < 0.3, RNG.normal(size=5000), RNG.integers(0, 400, 5000).astype(str)
FIRST = np.arange(5000)


@pytest.mark.parametrize(
    ("old", "new", "codes"),
    [
        (FLAG * 1, FLAG * 30, ["drifted"]),
        (FLAG, FLAG * 1, []),
        (FLAG * 0.1, (FLAG * 0.1).astype(np.float32), []),
        (np.zeros(5000), FLAG * 1.0, ["drifted"]),
        (AMOUNT + 1e9, AMOUNT + 1e9 + 0.5, ["drifted"]),
        (AMOUNT, AMOUNT + 0.1, []),
        (AMOUNT, AMOUNT * 2, ["drifted"]),
        (AMOUNT, TOWN, ["drifted"]),
        (AMOUNT, np.where(FIRST < 100, -999, AMOUNT), ["drifted"]),
        (np.where(FLAG, np.nan, AMOUNT), AMOUNT, []),
        (TOWN, np.where(FIRST < 100, "elsewhere", TOWN), ["unseen_level"]),
        (TOWN, np.where(FIRST < 1000, "7", TOWN), ["drifted"]),
        (FIRST.astype(str), (FIRST + 5000).astype(str), []),
        (np.where(FLAG, "a", "b"), np.where(FLAG, "b", "a"), ["drifted"]),
    ],
)
def test_which_changes_are_reported(old, new, codes):
    assert [one.code for one in SIMULATION["findings"](pl.DataFrame({"x": old}), pl.DataFrame({"x": new}))] == codes


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (AMOUNT, np.where(FIRST < 4800, np.nan, AMOUNT), "question"),
        (AMOUNT, np.where(FIRST < 3000, np.nan, AMOUNT), "information"),
        (np.where(FIRST < 4500, np.nan, AMOUNT), np.where(FIRST < 4850, np.nan, AMOUNT), "information"),
        (AMOUNT, AMOUNT * 100, "question"),
        (np.exp(AMOUNT / 2 + 10), np.exp(AMOUNT / 2 + 10) / 1000, "question"),
        (AMOUNT, AMOUNT + 3, "information"),
        (TOWN, np.where(FIRST < 3000, "elsewhere", TOWN), "question"),
        (TOWN, np.where(FIRST < 1500, "elsewhere", TOWN), "information"),
    ],
)
def test_which_changes_mean_that_the_data_is_broken(old, new, kind):
    assert [one.kind for one in SIMULATION["findings"](pl.DataFrame({"x": old}), pl.DataFrame({"x": new}))] == [kind]


def test_no_rare_level_among_many_is_named(run):
    def people(names):
        return pl.DataFrame({"owner": np.where(FIRST < 1000, "office", np.char.add("person", names.astype(str)))})

    rules = {"columns": {"owner": {"allowed": ["office", *(f"person{number}" for number in range(40))]}}}
    manifest = run(people(FIRST % 40), {"method": "variance"}, validation=rules)
    assert manifest.reference.columns["owner"].levels == ["office"]
    assert manifest.check(people(FIRST % 40)) == []
    newcomers, one_grows = people(FIRST % 50 * 1000), people(np.where(FIRST > 4000, 7, FIRST % 40))
    found = manifest.check(newcomers)
    assert raised(found) == {("rule_failed", "owner"), ("unseen_level", "owner")}
    assert "person" not in manifest.model_dump_json(exclude={"provenance"}) + str(found)
    assert '"person7" in 21%' in manifest.check(one_grows)[0].message


def test_other_patients_are_not_drift():
    def visits(seed):
        rng, patient = np.random.default_rng(seed), np.repeat(np.arange(20), 100)
        age, town = rng.normal(size=20)[patient], rng.integers(0, 30, 20)[patient].astype(str)
        return pl.DataFrame({"patient": patient, "age": age, "town": town, "dose": rng.normal(size=2000)})

    def columns_raised(group):
        reference = make_reference(visits(0), ["age", "town", "dose"], group=group)
        return {one.column for one in compare(reference, visits(1).with_columns(pl.col("dose") + 0.5), "")}

    assert (columns_raised(None), columns_raised("patient")) == ({"age", "town", "dose"}, {"dose"})


def test_the_reference_holds_no_rare_level_and_no_rows_own_number():
    frame = pl.DataFrame({"pay": AMOUNT.round(2), "mail": np.where(FIRST < 4, "someone@example.com", "none")})
    reference = make_reference(frame, frame.columns)
    assert "someone" not in reference.model_dump_json()
    pay = reference.columns["pay"]
    assert set(pay.edges).isdisjoint(frame["pay"])
    assert pay.counts == np.histogram(frame["pay"], [-np.inf, *pay.edges, np.inf])[0].tolist()


def test_the_sample_is_bounded_and_does_not_depend_on_the_batches():
    frame, found = pl.DataFrame({"row": np.arange(50_000)}), []
    for size in 50_000, 777:
        sample = Sample(["row"], frame.height)
        for batch in frame.iter_slices(size):
            sample.add(batch)
        found.append(sample.frame())
    assert found[0].equals(found[1])
    assert (found[0]["row"].n_unique(), found[0]["row"].mean()) == (10_000, pytest.approx(25_000, abs=500))
