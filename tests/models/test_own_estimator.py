import json
import subprocess
import sys

import numpy as np
import pytest
from models.judging import COUNT, SURVIVAL, counts, lifetimes, scores
from sklearn.feature_selection import RFE, SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.svm import SVR, LinearSVC
from support import dataset, fit, folds, method, table

import featsift
from featsift import InputError
from featsift.evaluation.folds import HeldOutPlan
from featsift.evaluation.judge import evaluator_for
from featsift.schemas.spec import Evaluate

LINEAR_SVR = {"estimator": "sklearn.svm:SVR", "params": {"kernel": "linear"}}


def numbers(rows=120):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 6))
    return x, x @ [0, 3, 0.3, 2, 0, 1] + rng.normal(size=rows)


def own(given):
    return method("rfe", model=given).model


def test_rfe_eliminates_in_scikit_learns_order():
    x, y = numbers()
    standard = StandardScaler().fit_transform(x)
    theirs = RFE(SVR(kernel="linear"), n_features_to_select=1).fit(standard, y).ranking_
    assert fit(table(x, y), "rfe", k=1, model=LINEAR_SVR).scores["rank"].to_list() == theirs.tolist()
    theirs = RFE(LinearSVC(), n_features_to_select=1).fit(standard, y > 0).ranking_
    assert fit(table(x, y > 0), "rfe", k=1, model=LinearSVC()).scores["rank"].to_list() == theirs.tolist()


@pytest.mark.slow
def test_forward_search_with_a_pipeline_agrees_with_scikit_learn():
    x, _ = numbers()
    y = x[:, 4] ** 2 + 0.5 * x[:, 0] ** 2
    data, pipeline = dataset(table(x, y)), make_pipeline(StandardScaler(), PolynomialFeatures(2), Ridge())
    theirs = SequentialFeatureSelector(pipeline, n_features_to_select=3, cv=folds(data)).fit(x, y).get_support()
    steps = [
        ["squares", {"estimator": "sklearn.preprocessing:PolynomialFeatures", "params": {"degree": 2}}],
        ["ridge", {"estimator": "sklearn.linear_model:Ridge"}],
    ]
    written = {"estimator": "sklearn.pipeline:Pipeline", "params": {"steps": steps}}
    assert fit(data, "forward", k=3, model=written).scores["kept"].to_list() == theirs.tolist()
    assert fit(data, "rfe", k=2, step=2, model=pipeline).op.columns == ["x00", "x04"]


def test_a_classifier_with_only_margins_is_scored_by_calibrated_probabilities():
    x, y = numbers(300)
    frame = table(x, np.digitize(y, [-2, 2]).astype(str))
    found = fit(frame, "permutation", k=3, repeats=1, model={"estimator": "sklearn.linear_model:RidgeClassifier"})
    assert found.op.columns == ["x01", "x03", "x05"]


def test_a_classifier_sees_the_labels_and_a_pipeline_the_weights():
    x, y = numbers(200)
    labels, weights = np.where(y > 3, 1, 2), np.random.default_rng(0).integers(1, 5, 200)
    data = dataset(table(x[:, :3], labels).with_columns(w=weights), columns={"weight": "w"})
    (train, test), classifier = folds(data)[0], LogisticRegression(class_weight={1: 20, 2: 1})
    found = scores(data, "accuracy", own(make_pipeline(FunctionTransformer(), classifier)))
    standard = StandardScaler().fit(x[train, :3], sample_weight=weights[train]).transform(x[:, :3])
    classifier.fit(standard[train], labels[train], weights[train] / weights[train].mean())
    assert found == [pytest.approx(classifier.score(standard[test], labels[test], weights[test]))]


def test_poisson_and_cox_estimators_score_as_the_built_in_models_do():
    data = dataset(counts()[1], **COUNT)
    poisson = own({"estimator": "sklearn.linear_model:PoissonRegressor", "params": {"alpha": 0}})
    assert scores(data, model=poisson) == pytest.approx(scores(data), abs=2e-3)
    data = dataset(lifetimes()[1], **SURVIVAL)
    cox = own({"estimator": "sksurv.linear_model:CoxPHSurvivalAnalysis"})
    assert scores(data, model=cox) == pytest.approx(scores(data), abs=2e-3)


def test_class_weights_keep_their_keys_when_the_spec_travels_as_json():
    for weights in ({0: 1, -1: 5}, {True: 5, False: 1}, {"bad": 5, "good": 1}):
        model = own({"estimator": "sklearn.svm:SVC", "params": {"class_weight": weights}})
        assert own(json.loads(model.model_dump_json())).build(0).class_weight == weights


def test_the_seed_reaches_every_random_state_that_is_unset():
    tree = {"estimator": "sklearn.tree:ExtraTreeRegressor"}
    bagged = {"estimator": "sklearn.ensemble:BaggingRegressor", "params": {"estimator": tree, "random_state": 3}}
    built = own(bagged).build(7)
    assert (built.random_state, built.estimator.random_state) == (3, 7)
    frame = table(*numbers())
    first, second = (fit(frame, "permutation", repeats=1, model=tree).scores for _ in range(2))
    assert first.equals(second)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"estimator": "no_such_package:Model"}, "cannot be imported: ModuleNotFoundError.*PYTHONPATH"),
        ({"estimator": "sklearn.svm:LinearSvr"}, 'cannot be imported.*Did you mean "LinearSVR"'),
        ({"estimator": "sklearn.svm.SVR"}, "with a colon between them"),
        ({"estimator": "collections:Counter"}, "is not a scikit-learn estimator"),
        ({"estimator": "sklearn.svm:SVR", "params": {"kernal": "linear"}}, "does not take these params.*kernal"),
        ({"estimator": "sklearn.svm:SVR", "params": {"C": -1}}, "The 'C' parameter of SVR must be"),
        ({"estimator": "sklearn.svm:SVC"}, "is a classifier, but .* is regression, which needs a regressor"),
        ({"estimator": "sklearn.decomposition:PCA"}, "is neither a classifier nor a regressor"),
        ({"estimator": "sklearn.neighbors:KNeighborsRegressor"}, "takes no sample_weight"),
    ],
)
def test_an_estimator_that_cannot_serve_is_refused_with_the_cause(model, words):
    data = dataset(table(*numbers(40)).with_columns(w=np.arange(1, 41)), columns={"weight": "w"})
    with pytest.raises(InputError, match=words):
        fit(data, "rfe", model=model)
    with pytest.raises(InputError, match=words):
        evaluator_for(Evaluate(model=own(model)), data)


def test_a_classifier_with_no_probabilities_is_refused():
    x, y = numbers()
    data = dataset(table(x, y > 0))
    steps = [["logistic", {"estimator": "sklearn.linear_model:LogisticRegression"}]]
    votes = {"estimator": "sklearn.ensemble:VotingClassifier", "params": {"estimators": steps}}
    with pytest.raises(InputError, match="has no predict_proba and no decision_function"):
        fit(data, "forward", model=votes)


@pytest.mark.parametrize(
    ("model", "words"),
    [("forrest", 'Did you mean "forest"'), (SVR, "SVR is a class"), ({"estimater": "a:B"}, 'Did you mean "estimator"')],
)
def test_a_mistaken_model_gets_one_message(model, words):
    with pytest.raises(InputError, match=words) as caught:
        own(model)
    assert "Input should" not in str(caught.value)


def test_objects_are_recorded_as_text_that_tells_them_apart():
    def recorded(estimator):
        return own(estimator).model_dump(mode="json")["estimator"]

    assert recorded(SVR(C=2)).startswith("SVR(C=2) #")
    assert recorded(SVR(C=2)) == recorded(SVR(C=2))
    # scikit-learn's descriptions of these two leave out the one number that differs.
    alphas = [Ridge(alpha=np.where(np.arange(5000) == 2500, middle, 1.0)) for middle in (1, 2)]
    assert repr(alphas[0]) == repr(alphas[1])
    assert recorded(alphas[0]) != recorded(alphas[1])
    unnamed = make_pipeline(FunctionTransformer(lambda x: x), Ridge())
    assert recorded(unnamed) != recorded(unnamed)


@pytest.mark.slow
def test_a_run_with_an_object_is_scored_as_scikit_learn_does_and_replays_without_it(tmp_path):
    x, y = numbers()
    table(x, y).write_parquet(tmp_path / "data.parquet")

    def run(model):
        steps = [{"method": "rfe", "k": 3, "step": 3, "model": model}]
        spec = {"input": str(tmp_path / "data.parquet"), "output": str(tmp_path / "out"), "target": "y"}
        return featsift.run({**spec, "steps": steps, "evaluate": {"model": SVR(C=5)}})

    manifest = run(Ridge(alpha=2))
    plan = HeldOutPlan.of(dataset(table(x, y)), is_costly=True)
    theirs = cross_val_predict(make_pipeline(StandardScaler(), SVR(C=5)), x, y, cv=plan.folds)
    assert manifest.evaluation.baseline_score == pytest.approx(r2_score(y, theirs), abs=1e-3)
    assert manifest.evaluation.model.startswith("SVR(C=5)")
    assert [run(Ridge(alpha=alpha)).steps[0].cached for alpha in (2, 3)] == [True, False]
    stored = json.loads((tmp_path / "out/manifest.json").read_text())
    assert stored["steps"][0]["params"]["model"]["estimator"].startswith("Ridge(alpha=3)")
    replay = (
        "import sys, polars, featsift;"
        "print(featsift.read_manifest('out/manifest.json').apply(polars.read_parquet('data.parquet')).columns,"
        "'sklearn' in sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", replay], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert shown.stdout.strip() == "['x01', 'x03', 'x05'] False"
