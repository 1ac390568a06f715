"""A run says when its selection costs accuracy or has no signal, and says nothing when it is sound."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from support import dataset, table

from featsift import GateError
from featsift.dataset.sampling import stratified
from featsift.evaluation.verdict import score_fell, verdict
from featsift.findings import Finding
from featsift.schemas.evaluation import Evaluation

pytestmark = pytest.mark.filterwarnings("ignore::featsift.FeatsiftWarning")


def rows(shape, seed=0, count=600):
    """x00 acts in a line, and x01 and x02 as `shape` says. The rest is noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 7))
    hidden = {"line": x[:, 1], "curve": 1.5 * np.abs(x[:, 1]) ** 1.5, "product": 1.5 * x[:, 1] * x[:, 2]}[shape]
    return table(x, 2 * x[:, 0] + hidden + 0.5 * rng.normal(size=count))


def lost(manifest):
    (finding,) = [finding for finding in manifest.warnings if finding.code == "signal_lost"]
    return finding


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "names", "model"), [("curve", ["x01"], "auto"), ("product", ["x01", "x02"], "linear")]
)
def test_what_a_linear_step_lost_is_named_and_the_answer_works(run, shape, names, model):
    step, evaluate = {"method": "pearson", "threshold": 0.3}, {"model": model}
    (answer,) = lost(run(rows(shape), step, evaluate=evaluate)).answers
    assert sorted(answer.changes["columns.keep"]) == names
    assert not run(rows(shape), step, evaluate=evaluate, columns={"keep": names}).warnings


def test_signal_that_is_only_in_missingness_is_named(run):
    frame = rows("line").with_columns(y=pl.col("x00") + 1.5 * (pl.col("x03") > 0) + 0.5 * pl.col("x06"))
    frame = frame.with_columns(x04=pl.when(pl.col("x03") > 0).then("x04")).drop("x03", "x06")
    assert lost(run(frame, {"method": "pearson", "k": 1}, evaluate=True)).columns == ["x04"]


def test_what_a_projection_lost_is_named(run):
    frame = rows("line").with_columns(pl.col("x00") * 10)
    assert lost(run(frame, {"method": "pca", "components": 1, "standardize": False}, evaluate=True)).columns == ["x01"]


@pytest.mark.slow
def test_a_date_that_the_steps_leave_out_is_named_and_the_answer_works(run):
    days = pl.Series([date(2020, 1, 1) + timedelta(int(day)) for day in np.random.default_rng(1).integers(0, 700, 600)])
    frame = rows("line").with_columns(at=days, y=pl.col("y") + days.dt.weekday())
    finding = lost(run(frame, {"method": "pearson", "threshold": 0.2}, evaluate=True))
    assert finding.columns == ["at"]
    mended = run(frame, *finding.answers[0].changes["steps"], evaluate=True)
    assert ("at_weekday" in mended.outputs, mended.warnings) == (True, [])


@pytest.mark.slow
def test_a_lost_column_of_many_levels_is_named(run):
    rng = np.random.default_rng(1)
    seller = rng.integers(0, 300, 2400)
    # The commonest sellers are all alike.
    seller[:900] = rng.integers(300, 370, 900)
    effect = np.append(1.5 * rng.normal(size=300), np.zeros(70))[seller]
    frame = rows("line", count=2400).with_columns(seller=np.char.add("s", seller.astype(str)), y=pl.col("y") + effect)
    manifest = run(
        frame[rng.permutation(2400)],
        {"method": "anova", "k": 2},
        columns={"known": ["seller"], "keep": ["x00", "x01"]},
        evaluate=True,
    )
    assert lost(manifest).columns == ["seller"]


@pytest.mark.slow
def test_many_small_linear_effects_are_missed_by_the_linear_judge(run):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 40))
    manifest = run(table(x, x.sum(axis=1) + rng.normal(size=200)), {"method": "pearson", "k": 25}, evaluate=True)
    assert "R squared" in lost(manifest).message
    assert lost(manifest).column in manifest.dropped
    assert "a loss of" in verdict(manifest.evaluation) and "beyond noise" in verdict(manifest.evaluation)


@pytest.mark.parametrize("seed", range(2))
def test_a_sound_selection_raises_nothing(run, seed):
    frame = rows("line", seed, 150 * (seed + 1))
    frame = frame.with_columns(pl.col("y") > 0) if seed % 2 else frame
    assert not run(frame, {"method": "anova", "k": 2}, evaluate=True).warnings


def test_noise_has_no_signal_and_is_not_published(run):
    frame, step = rows("line").with_columns(pl.col("y").shuffle(1)), {"method": "pearson", "k": 2}
    with pytest.raises(GateError, match="no_signal"):
        run(frame, step, evaluate=True)
    manifest = run(frame, step, evaluate=True, gates={"allow": ["no_signal"]})
    assert verdict(manifest.evaluation).startswith("The selection is not clearly better than predicting a constant.")


@pytest.mark.slow
def test_a_class_of_one_row_shows_no_signal(run):
    with pytest.raises(GateError, match="no_signal"):
        run(rows("line", count=100).with_columns(y=np.arange(100) == 7), {"method": "pearson", "k": 2}, evaluate=True)


def test_signal_that_the_named_judge_cannot_see_is_still_signal(run):
    frame = rows("line").with_columns(y=pl.col("x01").abs() + pl.col("x06") / 3).drop("x06")
    manifest = run(frame, {"method": "mutual_info", "k": 1}, evaluate={"model": "linear"})
    assert (manifest.evaluation.score < 0.05, manifest.warnings) == (True, [])
    assert "boosted trees explains" in verdict(manifest.evaluation)


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "model"), [("line", "linear"), ("product", "gbdt")])
def test_the_judge_suits_the_table(run, shape, model):
    assert run(rows(shape), {"method": "variance"}, evaluate=True).evaluation.model == model


@pytest.mark.slow
@pytest.mark.parametrize(("model", "classes", "metric"), [("linear", 2, "roc_auc"), ("auto", 3, "roc_auc_ovr")])
def test_a_rare_class_is_judged_by_how_it_is_ranked(run, model, classes, metric):
    frame = rows("line").with_columns(pl.col("x00") + 2 * pl.col("x06"))
    labels = np.where(frame["y"] > 3.5, "high", np.where((frame["y"] < -3.5) & (classes == 3), "low", "usual"))
    manifest = run(frame.drop("x06").with_columns(y=labels), {"method": "anova", "k": 2}, evaluate={"model": model})
    assert (manifest.evaluation.metric, manifest.warnings) == (metric, [])


def test_the_verdict_lists_what_was_set_aside(run):
    frame = rows("line", count=150).with_columns(note=pl.lit([1, 2]))
    found = run(frame, {"method": "variance"}, columns={"ignore": ["x06"]}, evaluate={"model": "linear"}).evaluation
    assert verdict(found).endswith('Set aside, and in neither score: "x06", "note".')


def record(score, baseline=0.7, **more):
    figures = {"spread": 0.01, "baseline_spread": 0.01, "stability": None, "frequency": {}, "folds": [], "metric": "r2"}
    return Evaluation(**{"model": "linear", "score": score, "baseline_score": baseline, **figures, **more})


@pytest.mark.parametrize(
    ("score", "baseline", "metric", "words"),
    [
        (0.7224, 0.7216, "r2", "0.722, against 0.722 with all columns: no difference."),
        (0.7226, 0.7224, "r2", "0.723, against 0.722 with all columns: a gain of 0.001."),
        (
            -0.000123456,
            -0.00012,
            "neg_mean_squared_error",
            "-0.0001235, against -0.0001200 with all columns: a loss of 0.0000035.",
        ),
    ],
)
def test_the_verdicts_figures_add_up(score, baseline, metric, words):
    assert verdict(record(score, baseline, metric=metric)).endswith(words)


def test_the_verdict_leads_with_a_reason_to_distrust_the_score():
    leak = Finding(code="leak", kind="question", column="fee", message="")
    handled = Finding(code="ordered_rows", kind="handled", column="day", message="")
    assert verdict(record(0.9), [handled, leak]).startswith(
        'The score may be too high: the target may leak into "fee". On'
    )
    assert verdict(record(0.5, score_noise=0.3)).startswith("The score is rough")
    assert verdict(record(0.5, score_noise=0.03), [handled]).startswith("On held-out rows")


@pytest.mark.parametrize(
    ("before", "after", "fell"),
    [
        (record(0.96), record(0.3, score_noise=0.05), True),
        (record(0.6, score_noise=0.08), record(0.5, score_noise=0.08), False),
        (record(0.6, score_noise=0.001), record(0.59, score_noise=0.001), False),
        (record(0.9), record(0.8, folds_kind="time"), False),
        (record(0.9), record(0.8, folds_kind="shuffled"), True),
        (record(0.96, metric="roc_auc"), record(0.3), False),
    ],
)
def test_a_score_fell_only_beyond_noise_and_by_enough_to_matter(before, after, fell):
    assert score_fell(before, after) == fell


def test_a_sample_keeps_the_proportions_and_loses_no_rare_class():
    data = dataset(table(np.arange(20_000)[:, None] % 7, np.repeat([0, 1, 2], [15_000, 4_994, 6])))
    assert np.bincount(data.target.values[stratified(data, np.arange(20_000), 1000)]).tolist() == [750, 249, 6]
