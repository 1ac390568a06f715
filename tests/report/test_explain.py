"""What `explain` tells a reviewer about a kept column."""

import numpy as np
import polars as pl
import pytest
from support import artifact

from featsift.inspection.effects import Bin, Effect
from featsift.inspection.explain import outcomes, strongest_first
from featsift.inspection.kept import kept_columns


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    up, down, curve, idle, noise = rng.normal(size=(5, 900))
    colour = rng.choice(["red", "green", "blue"], 900)
    y = 3 * up - 2 * down + curve**2 + 4 * (colour == "red") - 2 * (colour == "blue") + noise
    return pl.DataFrame(
        {"up": up, "twin": up + noise[::-1] / 10, "down": down, "curve": curve, "idle": idle, "colour": colour, "y": y}
    )


@pytest.mark.slow
def test_each_kept_column_has_its_effect_its_folds_its_worth_and_its_stand_ins(run, frame):
    manifest = run(frame, {"method": "correlation"}, evaluate=True)
    facts = {column.name: column.facts for column in kept_columns(manifest)}
    assert 'mean of "y" rises' in facts["up"]["effect"]
    assert "falls" in facts["down"]["effect"]
    assert "is highest at" in facts["curve"]["effect"]
    assert "does not clearly vary" in facts["idle"]["effect"]
    assert 'highest at "red"' in facts["colour"]["effect"] and 'lowest at "blue"' in facts["colour"]["effect"]
    assert facts["down"]["folds"] == "chosen by 5 of 5 folds."
    assert facts["up"]["stand-ins"] == f'"twin" (correlation {np.corrcoef(frame["up"], frame["twin"])[0, 1]:+.2f})'
    assert "stand-ins" not in facts["down"]
    losses = dict(artifact(manifest, "left_out")["feature", "loss"].iter_rows())
    assert "R squared falls by" in facts["up"]["without it"] and "95% interval" in facts["up"]["without it"]
    assert "falls" not in facts["idle"]["without it"]
    assert losses["up"] == pytest.approx(9 / frame["y"].var(), abs=0.05)
    assert abs(losses["idle"]) < 0.005
    means = artifact(manifest, "effects").filter(feature="colour")[["bin", "value"]]
    assert dict(means.iter_rows()) == pytest.approx(dict(frame.group_by("colour").agg(pl.mean("y")).iter_rows()))


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"target": "flag"}, 'share of "flag" = "True" rises'),
        ({"target": "events", "task": "count"}, 'excess of "events" over the average row rises'),
        ({"target": {"time": "days", "event": "seen"}}, 'excess of "seen" over the average row rises'),
        ({"target": ["other", "y"]}, 'mean of "y" rises'),
    ],
)
def test_every_kind_of_target_has_an_effect(run, cli, tmp_path, frame, spec, words):
    rng, y = np.random.default_rng(1), frame["y"].to_numpy()
    targets = {"flag": y > 2, "events": rng.poisson(np.exp(y / 8)), "days": rng.exponential(np.exp(-y / 4))}
    targets |= {"seen": rng.random(900) < 0.8, "other": rng.normal(size=900)}
    run(frame.with_columns(**targets), {"method": "variance"}, report=True, **spec)
    status, out, _ = cli("explain", tmp_path / "out", "up")
    assert status == 0
    assert words in out
    assert out.count("150 rows") == 6


def effect_of(values, rows=(400,) * 6, ordered=True):
    bins = [Bin(str(at), ordered, rows[at], "share", value, 0.4 / rows[at] ** 0.5) for at, value in enumerate(values)]
    return Effect("x", bins).sentence


def test_an_effect_is_called_monotone_only_where_it_is():
    assert "falls as it grows" in effect_of([0.76, 0.74, 0.73, 0.70, 0.70, 0.57])
    assert (
        effect_of([0.70, 0.73, 0.74, 0.76, 0.70, 0.57]) == 'the share is highest at "3" (76%), and lowest at "5" (57%).'
    )


def test_no_sentence_rests_on_a_handful_of_rows():
    assert 'highest at "1"' in effect_of([0.2, 0.5, 1.0], rows=(400, 400, 3), ordered=False)


def test_after_lda_alone_the_strongest_column_comes_first(run, frame):
    frame = frame.select("idle", "down", "up", y=pl.col("y") > 2)
    assert strongest_first(run(frame, {"method": "lda"})) == ["up", "down", "idle"]


def test_a_reason_that_names_a_dropped_column_says_which_kept_one_stands_in(run, frame):
    frame = frame.with_columns(idle_twin=pl.col("idle") + pl.col("curve") / 20, far=pl.col("up") + pl.col("idle") / 2)
    frame = frame.with_columns(far_twin=pl.col("far") + pl.col("idle") / 20)
    steps = [{"method": "correlation"}, {"method": "correlation", "threshold": 0.8}, {"method": "pearson", "k": 2}]
    reasons = {name: one.reason for name, one in outcomes(run(frame, *steps)).items()}
    assert reasons["far_twin"].endswith('that was dropped too, and the kept "up" stands in for it')
    assert sum(reasons[name].endswith("no kept column stands in for it") for name in ("idle", "idle_twin")) == 1


def test_a_date_is_explained_by_its_kept_parts(run, cli, tmp_path, frame):
    days = np.datetime64("2030-01-01") + np.random.default_rng(0).integers(0, 700, 900)
    frame = frame.select("idle", "y", at=days).with_columns(y=pl.col("y") + 4 * pl.col("at").dt.weekday())
    run(frame, {"method": "calendar"}, {"method": "pearson", "k": 1}, report=True)
    out = cli("explain", tmp_path / "out", "at")[1]
    assert out.startswith('"at": kept: a date, kept for "at_weekday"')
    assert 'By "at_weekday", the mean of "y" rises' in out
    assert cli("explain", tmp_path / "out", "at_month")[1].startswith('"at_month": part')


@pytest.mark.slow
def test_each_family_has_its_kept_count_and_its_worth(run, cli, tmp_path, frame):
    families = {"signal": ["up", "tw*", "down"], "spare": ["idle"]}
    run(frame, {"method": "correlation"}, {"method": "anova", "k": 3}, evaluate=True, columns={"families": families})
    _, signal, spare = cli("explain", tmp_path / "out", "--by", "family")[1].splitlines()
    assert "2 of 3" in signal and "R squared falls by 0." in signal
    assert spare.split() == ["spare", "0", "of", "1", "nothing", "changes."]
