"""The solver of the sparse linear models, for every loss and penalty, against references and its own optimality."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn import linear_model
from sklearn.preprocessing import StandardScaler, scale
from sksurv.datasets import load_gbsg2
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.util import Surv
from support import dataset, fit, folds, table

from featsift.dataset import gather
from featsift.methods.embedded import l1
from featsift.models.ridge import ridge_fit
from featsift.models.solvers import quadratic, row_problem
from featsift.models.solvers.curvature import Gram
from featsift.models.solvers.penalty import Penalty

SURVIVAL = {"target": {"time": "y", "event": "event"}}
KINDS = ["number", "two classes", "classes", "count", "survival", "several"]


def planted(kind, rows=600, width=12, seed=0):
    """A frame whose first three columns give the target, and what the spec needs to say of it."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, width)) + 0.4 * rng.normal(size=(rows, 1))
    signal = x[:, :3] @ [1.0, -0.8, 0.6]
    if kind == "two classes":
        return table(x, signal + rng.logistic(size=rows) > 0), {}
    if kind == "classes":
        return table(x, (1.2 * np.pad(x[:, :3], ((0, 0), (0, 1))) + rng.gumbel(size=(rows, 4))).argmax(axis=1)), {}
    if kind == "count":
        years = rng.uniform(0.2, 5, rows)
        frame = table(x, rng.poisson(years * np.exp(signal / 2))).with_columns(years=years)
        return frame, {"task": "count", "columns": {"exposure": "years"}}
    if kind == "survival":
        death, end = rng.exponential(np.exp(-signal)), rng.exponential(2, rows)
        return table(x, np.ceil(10 * np.minimum(death, end))).with_columns(event=death < end), SURVIVAL
    if kind == "several":
        frame = table(x, x[:, 0] - x[:, 1] + rng.normal(size=rows))
        return frame.with_columns(z=x[:, 2] + rng.normal(size=rows)), {"target": ["y", "z"]}
    return table(x, signal + rng.normal(size=rows)), {}


def sparse_fit(data, **params):
    return fit(data, "logistic" if data.target.classes else "lasso", **params)


def slopes_of(found, data):
    """Outputs x columns."""
    rows = found.tables["coefficients"]
    outputs = sorted(set(rows["class"]), key=str)
    slopes = np.zeros((len(outputs), len(data.columns)))
    for feature, _, output, value in rows.iter_rows():
        slopes[outputs.index(output), data.columns.index(feature)] = value
    return slopes


def intercepts_at(slopes, data):
    """The best ones for these slopes on standardised columns."""
    loss, predictor = data.rows.loss(), slopes @ scale(data.matrix).T
    intercepts = loss.baseline()[:, None]
    for _ in range(100):
        gradient, curvature = loss.derivatives(predictor + intercepts)
        intercepts = intercepts - (gradient.sum(axis=1) / curvature.sum(axis=1))[:, None] / 2
    return intercepts


def gradient_at(slopes, data):
    x = scale(data.matrix)
    return data.rows.loss().derivatives(slopes @ x.T + intercepts_at(slopes, data))[0] @ x / len(x)


def stream_every_table(monkeypatch):
    monkeypatch.setattr(row_problem, "FEWEST_ROWS_TO_SAMPLE", 500)
    monkeypatch.setattr(row_problem, "MOST_SAMPLED_VALUES", 0)
    monkeypatch.setattr(row_problem, "MOST_HELD_VALUES", 0)


@pytest.mark.slow
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_final_fit_meets_the_optimality_conditions_with_a_set(kind, streamed, monkeypatch):
    if streamed:
        stream_every_table(monkeypatch)
    frame, spec = planted(kind, rows=2500)
    sets = {"useful": ["x02", "x07"], "idle": ["x04", "x05", "x11"]}
    data = dataset(frame, **spec | {"columns": {**spec.get("columns", {}), "sets": sets}})
    found = sparse_fit(data, **{"classes": {"relax": False}, "several": {"scale_targets": False}}.get(kind, {}))
    strength = found.chosen.get("alpha") or 1 / (found.chosen["C"] * 2500)
    slopes = slopes_of(found, data)
    gradient = gradient_at(slopes, data)
    for group in [[0], [1], [2, 7], [3], [4, 5, 11], [6], [8], [9], [10]]:
        own, limit = slopes[:, group], strength * len(group) ** 0.5
        if own.any():
            np.testing.assert_allclose(gradient[:, group], -limit * own / np.linalg.norm(own), atol=1e-5 * limit)
        else:
            assert np.linalg.norm(gradient[:, group]) <= limit
    assert slopes[:, [0, 1, 2, 7]].any(axis=0).all()
    assert not slopes[:, [4, 5, 11]].any()
    assert not found.warnings


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["two classes", "classes", "count"])
def test_streaming_changes_no_result_and_neither_does_the_batch_size(kind, monkeypatch):
    frame, spec = planted(kind, rows=3000)
    rare, shade = (
        np.arange(3000) % 500 == 0,
        np.array(list("abcdefghij"))[np.digitize(frame["x01"], np.arange(9) / 3 - 1)],
    )
    frame = frame.with_columns(flag=rare, x00=pl.when(pl.col("x05") < 1).then("x00"), shade=shade)
    data = dataset(frame, **spec)
    held = sparse_fit(data)
    stream_every_table(monkeypatch)
    streamed = sparse_fit(dataset(frame, **spec))
    monkeypatch.setattr(gather, "batch_rows", lambda _: 700)
    batched = sparse_fit(dataset(frame, **spec))
    given = sparse_fit(data, **held.chosen)
    np.testing.assert_allclose(given.scores["score"], held.scores["score"], atol=1e-5)
    # The two paths are solved to different tolerances, so they may end on neighbouring penalties.
    assert streamed.chosen == pytest.approx(held.chosen, rel=0.13)
    np.testing.assert_allclose(batched.scores["score"], streamed.scores["score"], atol=1e-9)
    assert batched.op.columns == streamed.op.columns == held.op.columns


@pytest.mark.parametrize("l1_ratio", [1.0, 0.4])
def test_counts_equal_statsmodels(l1_ratio):
    frame, spec = planted("count", width=6)
    data = dataset(frame, **spec)
    model = sm.GLM(
        frame["y"].to_numpy(),
        sm.add_constant(scale(data.matrix)),
        sm.families.Poisson(),
        exposure=frame["years"].to_numpy(),
    )
    expected = model.fit_regularized(alpha=[0] + [0.2] * 6, L1_wt=l1_ratio, cnvrg_tol=1e-10).params[1:]
    found = fit(data, "elastic_net", alpha=0.2, l1_ratio=l1_ratio)
    np.testing.assert_allclose(found.scores["coefficient"], expected, atol=1e-4)


def test_survival_gives_the_known_coefficients_of_the_breast_cancer_trial():
    x, outcome = load_gbsg2()
    names = ["age", "estrec", "pnodes", "progrec", "tsize"]
    frame = pl.DataFrame(
        {name: x[name].to_numpy() for name in names} | {"y": outcome["time"].copy(), "event": outcome["cens"].copy()}
    )
    found = fit(dataset(frame, **SURVIVAL), "lasso", alpha=0.03)
    np.testing.assert_allclose(found.scores["coefficient"], [0, 0, 0.265, -0.313, 0.061], atol=1e-3)
    assert found.op.columns == names[2:]


def test_survival_with_tied_times_equals_scikit_survival():
    frame, spec = planted("survival")
    data, outcome = dataset(frame, **spec), Surv.from_arrays(frame["event"], frame["y"])
    expected = CoxnetSurvivalAnalysis(alphas=[0.05], l1_ratio=0.5, tol=1e-14).fit(scale(data.matrix), outcome).coef_
    found = fit(data, "elastic_net", alpha=0.05, l1_ratio=0.5)
    np.testing.assert_allclose(found.scores["coefficient"], expected[:, 0], atol=1e-4)


@pytest.mark.parametrize(("rows", "width"), [(300, 12), (60, 400)])
def test_several_targets_equal_multi_task_elastic_net(rows, width):
    frame, spec = planted("several", rows, width)
    data, y = dataset(frame, **spec), frame["y", "z"].to_numpy()
    for name, params in ("lasso", {}), ("elastic_net", {"l1_ratio": 0.6}):
        reference = linear_model.MultiTaskElasticNet(0.3, l1_ratio=params.get("l1_ratio", 1), tol=1e-12, max_iter=10**5)
        expected = reference.fit(scale(data.matrix), y).coef_
        np.testing.assert_allclose(slopes_of(fit(data, name, alpha=0.3, **params), data), expected, atol=1e-5)


def test_the_unit_of_one_of_several_targets_changes_no_selection():
    frame, spec = planted("several")
    plain, rescaled = (fit(dataset(frame.with_columns(pl.col("y") * unit), **spec), "lasso") for unit in (1, 1e6))
    assert plain.op.columns == rescaled.op.columns == ["x00", "x01", "x02"]
    assert rescaled.chosen["scale_targets"]


@pytest.mark.parametrize("kind", KINDS)
def test_relaxing_keeps_the_planted_columns_and_what_was_chosen_repeats_the_fit(kind):
    frame, spec = planted(kind, rows=1000, width=40)
    data = dataset(frame, **spec)
    found = sparse_fit(data, relax=True)
    assert found.op.columns[:3] == ["x00", "x01", "x02"]
    assert len(found.op.columns) <= 4
    again = sparse_fit(data, **{"relax": True, **found.chosen})
    np.testing.assert_allclose(again.scores["score"], found.scores["score"], atol=1e-5)


def test_a_relaxed_lasso_reports_least_squares_and_keeps_few_false_columns_of_thousands():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 5000))
    y = x[:, :20] @ np.linspace(0.3, 1, 20) + rng.normal(size=500)
    scores = fit(table(x, y), "lasso", relax=True).scores
    kept = scores["kept"].to_numpy()
    assert kept[:20].sum() >= 16
    assert kept[20:].sum() <= 5
    expected = linear_model.LinearRegression().fit(scale(x[:, kept]), y).coef_
    np.testing.assert_allclose(scores["coefficient"].to_numpy()[kept], expected, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["logistic", "maxent"])
def test_many_classes_let_in_few_false_columns(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 40))
    y = (x[:, :6] @ rng.normal(size=(6, 10)) + rng.gumbel(size=(2000, 10))).argmax(axis=1)
    found = fit(table(x, y), name)
    assert found.op.columns == [f"x{column:02d}" for column in range(6)]
    assert found.chosen["grouped"] is found.chosen["relax"] is True
    given = fit(table(x, y), name, C=found.chosen["C"]).chosen
    assert given["grouped"] is given["relax"] is False


def test_stability_repeats_the_grouped_model_that_its_base_chose():
    frame, _ = planted("classes", rows=800, width=30)
    found = fit(frame, "stability", subsamples=10)
    assert found.chosen["base"]["grouped"]
    assert found.op.columns == ["x00", "x01", "x02"]


@pytest.mark.parametrize("kind", ["two classes", "classes", "count"])
def test_of_copies_the_first_takes_the_coefficient(kind):
    frame, spec = planted(kind)
    kept = sparse_fit(dataset(frame.with_columns(x08=3 - 2 * pl.col("x00"), x09=pl.col("x01")), **spec)).op.columns
    assert {"x00", "x01"} <= set(kept)
    assert not {"x08", "x09"} & set(kept)


def test_a_fit_that_does_not_converge_gets_a_stronger_penalty(monkeypatch):
    frame, exactly, fits = planted("two classes")[0], l1.exactly, []

    def failing_once(*arguments):
        fits.append(exactly(*arguments))
        return fits[-1][0], len(fits) > 1

    expected = fit(frame, "logistic", C=0.15)
    monkeypatch.setattr(l1, "exactly", failing_once)
    found = fit(frame, "logistic", C=0.3)
    assert ([one.code for one in found.warnings], found.chosen["C"]) == (["not_converged"], pytest.approx(0.15))
    np.testing.assert_allclose(found.scores["score"], expected.scores["score"], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["two classes", "classes", "count", "survival"])
def test_the_held_out_loss_equals_refitting_on_each_folds_rows(kind):
    frame, spec = planted(kind, width=5)
    data = dataset(frame, **spec)
    path = sparse_fit(data, relax=False).tables["path"].filter("chosen")
    losses = []
    for train, test in folds(data):
        inner = data.subset(train)
        given = {"alpha": path["alpha"].item()} if "alpha" in path else {"C": path["C"].item() * 600 / len(train)}
        slopes = slopes_of(sparse_fit(inner, **given, **{"grouped": True} if kind == "classes" else {}), inner)
        x = StandardScaler().fit(inner.matrix).transform(data.matrix[test])
        losses.append(data.rows.take(test).loss().value(slopes @ x.T + intercepts_at(slopes, inner)))
    assert path["error"].item() == pytest.approx(np.mean(losses), rel=2e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_hessian_is_the_change_in_the_gradient(kind):
    frame, spec = planted(kind, rows=100)
    rng = np.random.default_rng(0)
    loss = dataset(frame, **spec).target.loss(rng.uniform(0.5, 2, 100))
    predictor, step = rng.normal(size=(2, *loss.constant().shape))
    up, down = (loss.with_gradient(predictor + size * step)[1] for size in (1e-5, -1e-5))
    np.testing.assert_allclose(loss.hessian(predictor)[1](step.copy()), (up - down) / 2e-5 * loss.shares, atol=1e-8)


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_the_ridge_fit_equals_its_references(kind):
    frame, spec = planted(kind, width=5)
    data, y = dataset(frame, **spec), frame["y"].to_numpy()
    x = scale(data.matrix)
    if kind == "survival":
        expected = CoxPHSurvivalAnalysis(alpha=1).fit(x, Surv.from_arrays(frame["event"], y)).coef_
    elif kind == "count":
        years = frame["years"].to_numpy()
        expected = linear_model.PoissonRegressor(alpha=1 / years.sum(), tol=1e-10).fit(x, y / years, years).coef_
    else:
        reference = linear_model.Ridge() if kind == "number" else linear_model.LogisticRegression(tol=1e-10)
        expected = reference.fit(x, y).coef_
    np.testing.assert_allclose(ridge_fit(x, data.rows.loss(), 1 / len(x)).slopes.T, np.atleast_2d(expected), atol=2e-4)


@pytest.mark.parametrize("seed", range(24))
def test_the_active_set_and_gradient_steps_each_reach_the_optimum_from_any_start(seed, monkeypatch):
    """The last eight columns are the levels of two categories, and so are dependent."""
    rng = np.random.default_rng(seed)
    levels = [np.eye(count)[rng.integers(count, size=90)] for count in (3, 5)]
    x = scale(np.hstack([rng.normal(size=(90, 7)) + 2 * rng.normal(size=(90, 1)), *levels]))
    y = x @ rng.normal(size=(15, 2)) + rng.normal(size=(90, 2))
    groups = rng.integers(6, size=15) if seed % 3 == 0 else None
    penalty = Penalty(np.full(15, 10 ** rng.uniform(-2.5, 0)), np.full(15, seed // 12 * 0.1), groups, bool(seed % 2))
    gram, xy, start = x.T @ x / 90, y.T @ x / 90, rng.normal(size=(2, 15)) * (rng.random(15) < 0.5)

    def solved():
        return quadratic.minimise(Gram(gram, 2), start @ gram - xy, penalty, start, np.full(15, 1e-10))

    with monkeypatch.context() as patch:
        patch.setattr(quadratic, "MOST_GRADIENT_STEPS", 0)
        found = solved()
    assert penalty.violation(found, found @ gram - xy).max() < 1e-9
    monkeypatch.setattr(quadratic, "MOST_SOLVED_COEFFICIENTS", 0)
    np.testing.assert_allclose(solved(), found, atol=1e-6)
    if not penalty.is_grouped:
        l1, l2 = penalty.l1[0], penalty.l2[0]
        reference = linear_model.ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-13, max_iter=10**6)
        np.testing.assert_allclose(found, reference.fit(x, y).coef_, atol=1e-6)
