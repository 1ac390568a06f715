"""What `explain` tells a reviewer about a kept column."""

import numpy as np
import polars as pl
import pytest
from support import artifact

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


def test_each_kept_column_has_its_effect_its_folds_its_worth_and_its_stand_ins(run, frame):
    manifest = run(frame, {"method": "correlation"}, evaluate=True)
    facts = {column.name: column.facts for column in kept_columns(manifest)}
    assert 'mean of "y" rises' in facts["up"]["effect"]
    assert "falls" in facts["down"]["effect"]
    assert "is highest at" in facts["curve"]["effect"]
    assert "does not clearly vary" in facts["idle"]["effect"]
    assert 'highest at "red"' in facts["colour"]["effect"] and 'lowest at "blue"' in facts["colour"]["effect"]
    assert facts["down"]["folds"] == "chosen by 5 of 5 folds."
    assert facts["up"]["stand-ins"] == f'"twin" (correlation {np.corrcoef(frame["up"], frame["twin"])[0, 1]:.2f})'
    assert "stand-ins" not in facts["down"]
    losses = dict(artifact(manifest, "left_out").iter_rows())
    assert losses["up"] == pytest.approx(9 / frame["y"].var(), abs=0.05)
    assert abs(losses["idle"]) < 0.005
    means = artifact(manifest, "effects").filter(feature="colour")[["bin", "value"]]
    assert dict(means.iter_rows()) == pytest.approx(dict(frame.group_by("colour").agg(pl.mean("y")).iter_rows()))


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"target": "flag"}, 'share of "True" rises'),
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
