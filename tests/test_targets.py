"""Each kind of target: its loss against a reference, and what it refuses."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, mean_poisson_deviance
from statsmodels.duration.hazard_regression import PHReg
from support import TARGET_SPECS, artifact, dataset, messy, table

from featsift import InputError

SPECS = {
    "regression": {},
    "two classes": {"target": "event"},
    "classes": {"target": "grade"},
    "count": {"target": "claims", "task": "count", "columns": {"exposure": "days"}},
    "survival": {"target": {"time": "days", "event": "event"}},
    "several": {"target": ["y", "event"]},
}


def bare(rows, **spec):
    return dataset(rows, steps=[], **spec)


def frame(rows=80):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3))
    return table(x, x[:, 0] + rng.normal(size=rows)).with_columns(
        days=rng.integers(1, 12, rows),
        event=rng.random(rows) < 0.6,
        grade=rng.integers(0, 3, rows),
        claims=rng.poisson(2, rows),
    )


@pytest.mark.parametrize("kind", SPECS)
def test_derivatives_are_those_of_the_loss_and_vanish_at_the_baseline(kind):
    rng = np.random.default_rng(1)
    loss = bare(frame(), **SPECS[kind]).target.loss(rng.uniform(0.5, 2, 80))
    np.testing.assert_allclose(loss.derivatives(loss.constant())[0] @ loss.shares, 0, atol=1e-12)
    predictor = rng.normal(size=loss.constant().shape)
    steps = 1e-4 * np.eye(predictor.size).reshape(-1, *predictor.shape)
    up, down, share = loss.value(predictor + steps), loss.value(predictor - steps), np.tile(loss.shares, len(predictor))
    gradient, curvature = loss.derivatives(predictor)
    np.testing.assert_allclose((up - down) / 2e-4 / share, gradient.ravel(), atol=1e-5)
    np.testing.assert_allclose((up + down - 2 * loss.value(predictor)) / 1e-8 / share, curvature.ravel(), atol=1e-3)


def test_losses_equal_their_references():
    rows = frame()
    x, slope = rows["x00"].to_numpy(), 0.7

    def value(kind, slope=slope):
        return bare(rows, **SPECS[kind]).rows.loss().value(slope * x[None])

    assert value("two classes") == pytest.approx(log_loss(rows["event"], 1 / (1 + np.exp(-slope * x))))
    expected = np.exp(slope * x) * rows["days"].to_numpy()
    assert value("count") == pytest.approx(mean_poisson_deviance(rows["claims"], expected) / 2)
    cox = PHReg(rows["days"].to_numpy(), x[:, None], rows["event"].to_numpy(), ties="breslow")
    gain = cox.loglike(np.array([slope])) - cox.loglike(np.zeros(1))
    assert 80 * (value("survival", 0.0) - value("survival")) == pytest.approx(gain)


@pytest.mark.parametrize(
    ("kind", "change", "words"),
    [
        ("count", {"claims": pl.col("claims") - 1}, '"claims" is a count, so it cannot be negative'),
        ("count", {"days": pl.col("days") - 1}, '"days" is the exposure, so it must be a number above 0'),
        ("count", {"claims": pl.lit("many")}, "must hold numbers"),
        ("survival", {"days": pl.col("days") - 1}, '"days" is the time to the event, so it must be above 0'),
        ("survival", {"event": pl.col("grade")}, '"event" holds "0", "1", "2".*event_value'),
        ("survival", {"event": False}, "no event at all"),
        ("several", {"event": pl.col("grade").cast(pl.String)}, "a number or a yes/no label"),
        ("several", {"y": 1.5}, '"y" is constant'),
    ],
)
def test_a_target_that_cannot_be_is_refused(kind, change, words):
    with pytest.raises(InputError, match=words):
        bare(frame().with_columns(**change), **SPECS[kind])


def test_a_member_of_a_vote_that_takes_one_target_says_so(run):
    vote = {"method": "vote", "methods": [{"method": "lasso"}, {"method": "mutual_info", "k": 1}]}
    with pytest.raises(InputError, match='a method within step "vote" does not serve several targets'):
        run(frame(), vote, **SPECS["several"])


@pytest.mark.parametrize("kind", ["count", "survival", "several"])
def test_another_method_refuses_before_any_data_is_read(kind, run):
    with pytest.raises(InputError, match=r"does not serve .* These methods do: .*variance"):
        run("absent.csv", {"method": "lda"}, **SPECS[kind])


@pytest.mark.parametrize("kind", ["survival", "several"])
def test_every_column_of_the_target_is_written_and_none_is_a_candidate(kind, run):
    manifest = run(frame(), {"method": "variance"}, {"method": "correlation"}, {"method": "drift"}, **SPECS[kind])
    assert artifact(manifest, "features").columns == [*manifest.selected, *manifest.target.columns]
    assert manifest.target.columns == ["days" if kind == "survival" else "y", "event"]


def test_survival_folds_are_stratified_by_the_event():
    data = bare(frame().with_columns(event=pl.int_range(80) % 16 == 0), **SPECS["survival"])
    assert [data.target.strata[data.folds.indices(split)[1]].sum() for split in data.splits] == [1] * 5


@pytest.mark.parametrize(("values", "event_value"), [([1, 2], 2), ([1.0, 2.0], "2"), (["Alive", "Dead"], "dead")])
def test_event_value_names_the_event(values, event_value):
    frame = messy("survival")
    coded = frame.with_columns(event=np.array(values)[frame["event"].to_numpy() * 1])
    found = dataset(coded, target={"time": "y", "event": "event", "event_value": event_value})
    np.testing.assert_array_equal(found.target.values, dataset(frame, **TARGET_SPECS["survival"]).target.values)
    for extra, words in ({}, "event_value=VALUE"), ({"event_value": 9}, "event_value is .*9.*, but"):
        with pytest.raises(InputError, match=words) as refusal:
            dataset(coded, target={"time": "y", "event": "event", **extra})
        assert "quarantine" not in str(refusal.value)


@pytest.mark.parametrize("odd", ["Mild", "NA"])
def test_a_doubtful_label_stops_unless_it_is_declared_a_class(odd):
    frame = messy("regression").with_columns(y=np.array(["none", "mild", "severe", odd] * 40))
    with pytest.raises(InputError, match=f'"{odd}"'):
        dataset(frame)
    assert dataset(frame, columns={"categorical": ["y"]}).target.classes == 4
    assert dataset(frame.filter(pl.col("y") != odd)).target.classes == 3


def test_whole_numbers_are_a_number_where_their_order_shows_and_no_setting_needs_classes():
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(600, 6)), rng.integers(0, 6, 600)
    counts = table(x, rng.poisson(np.exp(1 + x[:, 0] / 2)))
    ratings = table(x, np.digitize(x[:, 0] + rng.normal(size=600), [-1.5, -0.5, 0.5, 1.5]))
    assert dataset(counts).target.classes == dataset(ratings).target.classes == 0
    for settings in {"task": "classification"}, {"steps": [{"method": "lda"}]}, {"evaluate": {"metric": "accuracy"}}:
        assert dataset(ratings, **settings).target.classes == 5
    assert dataset(table(x + rng.normal(size=(6, 6))[labels], labels)).target.classes == 6
    labels = rng.permutation(600) // 6
    assert dataset(table(x + rng.normal(size=(100, 6))[labels], labels)).target.classes == 100
    assert dataset(table(x + labels[:, None] / 30, labels)).target.classes == 0


@pytest.mark.parametrize(("on_test_rows", "scored"), [([0, 2] * 10, 20), ([0, 1] * 10, 10), (np.arange(20) / 4, 2)])
def test_the_test_rows_have_no_say_in_the_task_or_the_classes(on_test_rows, scored):
    y = np.concatenate([[0.0, 2.0] * 30, on_test_rows])
    rows = table(np.random.default_rng(0).normal(size=(80, 2)), y).with_columns(
        part=np.repeat(["train", "test"], [60, 20])
    )
    data = bare(rows, columns={"split": "part"})
    assert data.target.class_names == [0, 2]
    assert len(data.test_rows) == scored
    assert (2 * data.test_rows.target.values == y[data.test_rows.index]).all()
