import gzip
import tracemalloc

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_selection import chi2

import featsift
from featsift import InputError, Selector
from featsift.dataset import dataset
from featsift.execution import memory
from featsift.pipeline.apply import apply_to_file

RNG = np.random.default_rng(0)
X = (RNG.random((200, 420)) < 0.04) * RNG.integers(1, 5, (200, 420)) * 1.0
X[:, :4] = (RNG.random((200, 4)) < 0.3) * RNG.integers(1, 4, (200, 4))
# A full column with a large offset, two constants and a copy.
X[:, 4], X[:, 5], X[:, 6], X[:, 7] = 1e6 + RNG.normal(size=200), 0, 3.3, X[:, 20]
NUMBER = X[:, :4] @ [1, -1, 1, -1] + X[:, 4] - 1e6 + RNG.normal(size=200) / 2
TARGETS = {"number": NUMBER, "two": (NUMBER > 0) * 1, "three": np.digitize(NUMBER, [-1, 1])}
TARGETS["count"] = RNG.poisson(np.exp(NUMBER / 3))
WEIGHTS = RNG.random(200) + 0.2


@pytest.fixture(autouse=True)
def small_tables_stay_sparse(monkeypatch):
    monkeypatch.setattr(dataset, "FEWEST_SPARSE_VALUES", 1)


def scores(selector):
    return next(iter(selector.scores_.values())).sort("feature")["score"].to_numpy()


def run(folder, file, steps, **spec):
    document = {"input": str(file), "target": "target", "steps": steps, "output": str(folder / "out")}
    return featsift.run(document | spec)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "target", "weights", "tolerance"),
    [
        ({"method": "variance"}, "two", WEIGHTS, 1e-9),
        ({"method": "duplicates"}, "two", None, 0),
        ({"method": "correlation", "threshold": 0.4}, "number", WEIGHTS, 1e-9),
        ({"method": "chi2", "k": 9}, "three", WEIGHTS, 1e-9),
        ({"method": "anova", "k": 9}, "three", None, 1e-9),
        ({"method": "pearson", "k": 9}, "number", None, 1e-9),
        ({"method": "mutual_info", "k": 9}, "number", WEIGHTS, 1e-9),
        ({"method": "logistic", "C": 0.1}, "two", WEIGHTS, 1e-4),
        ({"method": "logistic", "C": 0.1}, "three", None, 1e-4),
        ({"method": "lasso"}, "number", None, 1e-4),
        ({"method": "lasso", "alpha": 0.2}, "count", None, 1e-4),
        ({"method": "elastic_net", "alpha": 0.2, "l1_ratio": 0.5}, "number", WEIGHTS, 1e-4),
        ({"method": "ridge", "alpha": 30, "k": 5}, "three", WEIGHTS, 1e-6),
        ({"method": "ridge", "k": 5}, "number", None, 0.2),
        ({"method": "linear_svc", "C": 0.02, "k": 5}, "two", None, 0.2),
        ({"method": "gbdt", "trees": 5, "k": 4}, "two", None, 1e-4),
        ({"method": "gbdt", "trees": 3, "k": 4, "importance": "shap"}, "number", None, 1e-4),
    ],
    ids=lambda value: value["method"] if isinstance(value, dict) else "",
)
def test_sparse_arithmetic_gives_the_dense_result(step, target, weights, tolerance, monkeypatch):
    selector = Selector([step], task="count" if target == "count" else "auto")
    selected, expected = selector.fit(X, TARGETS[target], weights).manifest_.selected, scores(selector)
    monkeypatch.setattr(dataset.Dataset, "matrix", property(lambda _: pytest.fail("the table was made dense")))
    assert selector.fit(sparse.csr_array(X), TARGETS[target], weights).manifest_.selected == selected != []
    np.testing.assert_allclose(scores(selector), expected, rtol=0, atol=tolerance * expected.max())


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_selector_gives_a_sparse_matrix_back(kind):
    x = kind(X[:, 8:40].astype(np.int32))
    selector = Selector([{"method": "chi2", "k": 5}]).fit(x, TARGETS["two"])
    made = selector.transform(x)
    assert type(made) is (sparse.csr_array if kind is sparse.coo_array else kind)
    assert made.dtype == np.int32
    np.testing.assert_array_equal(made.toarray(), X[:, 8:40][:, selector.get_support()])
    np.testing.assert_allclose(np.sort(scores(selector)), np.sort(chi2(x, TARGETS["two"])[0]), atol=1e-9)


def test_a_missing_value_and_a_projection_are_as_in_a_dense_table():
    x = X[:, :30].copy()
    x[::9, 0] = np.nan
    selector = Selector([{"method": "anova", "k": 6}, {"method": "pca", "components": 2}])
    expected = selector.fit_transform(x, NUMBER)
    np.testing.assert_allclose(selector.fit_transform(sparse.csr_array(x), NUMBER), expected, atol=1e-6)


@pytest.mark.slow
def test_a_wide_table_takes_less_memory_than_even_its_filtered_columns_would_dense():
    x = sparse.random_array((10_000, 5000), density=0.002, rng=0, format="csr")
    selector = Selector([{"method": "chi2", "k": 1500}, {"method": "logistic", "C": 0.015}])
    tracemalloc.start()
    try:
        selector.fit(x, np.arange(10_000) % 2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 10_000 * 1500


def test_another_method_is_refused_until_a_filter_makes_room(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 4 * 8 * 200 * 100)
    x, step = sparse.csr_array(X), {"method": "spearman", "k": 3}
    with pytest.raises(InputError, match=r"sparse table made dense.*Put a filter before it"):
        Selector([step]).fit(x, NUMBER)
    assert Selector([{"method": "pearson", "k": 50}, step]).fit_transform(x, NUMBER).shape == (200, 3)


def test_repeated_sparse_rows_are_found():
    x = sparse.csr_array(X)
    for rows, expected in (np.arange(200), False), (np.arange(260) % 200, True):
        warnings = Selector([{"method": "pearson", "k": 5}]).fit(x[rows], NUMBER[rows]).manifest_.warnings
        assert any(warning.code == "repeated_rows" for warning in warnings) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("target", "model"), [("two", "linear"), ("number", "linear"), ("count", "gbdt")])
def test_evaluate_scores_a_libsvm_file_as_it_does_the_dense_table(tmp_path, target, model):
    x = X[:, :40]
    dump_svmlight_file(x, TARGETS[target], str(tmp_path / "a.svm"), zero_based=False)
    frame = pl.DataFrame(x, [f"f{index + 1}" for index in range(40)], orient="row")
    frame.with_columns(target=TARGETS[target]).write_parquet(tmp_path / "a.parquet")
    spec = {"evaluate": {"model": model}, "cv": {"folds": 2}, "task": "count" if target == "count" else "auto"}
    spec["gates"] = {"allow": ["no_signal"]}
    one, two = (
        run(tmp_path, tmp_path / name, [{"method": "pearson", "k": 30}], **spec) for name in ("a.svm", "a.parquet")
    )
    assert one.selected == two.selected
    assert one.evaluation.score == pytest.approx(two.evaluation.score, abs=0.015)
    assert one.evaluation.baseline_score == pytest.approx(two.evaluation.baseline_score, abs=0.015)


LINES = "# a comment\n+1 1:2 4:1 # another\n\n-1 2:3\n" * 5


def test_new_data_may_lack_the_highest_indices_or_have_more(tmp_path):
    (tmp_path / "a.svm.gz").write_bytes(gzip.compress(LINES.replace("\n", "\r\n").encode()))
    manifest = run(tmp_path, tmp_path / "a.svm.gz", [{"method": "variance"}])
    assert (manifest.selected, list(manifest.dropped), manifest.target.classes) == (["f1", "f2", "f4"], ["f3"], [-1, 1])
    for text, rows in ("0 1:7\n0\n", [(7, 0, 0), (0, 0, 0)]), ("0 4:5 99:1\n", [(0, 0, 5)]):
        (tmp_path / "new.test").write_text(text)
        apply_to_file(manifest, str(tmp_path / "new.test"), str(tmp_path / "new.parquet"))
        assert pl.read_parquet(tmp_path / "new.parquet").rows() == rows
    (tmp_path / "new.test").write_text("0 0:7\n")
    with pytest.raises(InputError, match="off by one"):
        apply_to_file(manifest, str(tmp_path / "new.test"), str(tmp_path / "new.parquet"))


@pytest.mark.parametrize(
    ("text", "columns", "selected"),
    [
        ("1 0:1\n0 2:1\n" * 5, {}, ["f0", "f2"]),
        ("1 5:1\n0 16000000:1\n" * 5, {}, ["f5", "f16000000"]),
        ("".join(f"{row % 2} qid:{row // 2} 1:{row % 3}\n" for row in range(12)), {"group": "qid"}, ["f1"]),
    ],
    ids=["zero-based", "hashed", "qid"],
)
def test_columns_are_named_by_the_files_own_indices(tmp_path, text, columns, selected):
    (tmp_path / "a").write_text(text)
    source = {"path": str(tmp_path / "a"), "format": "libsvm"}
    assert run(tmp_path, "", [{"method": "variance"}], input=source, columns=columns).selected == selected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINES + "1 3:1 2:1\n", "line 21: .*rising indices"),
        ("1 1:1\n1 2:x\n", "line 2: "),
        ("1 99999999999:1\n", "line 1: "),
        ("1:1 2:1\n", "no label"),
        ("1,2 1:1\n", "multi-label"),
        ("1 qid:1 1:1\n", "columns.group=qid"),
        ("1 qid:1 1:1\n0 1:2\n", "qid on 1 of its 2 rows"),
        ("# nothing\n", "no rows"),
    ],
    ids=range(8),
)
def test_a_bad_libsvm_file_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "a.svm").write_text(text)
    with pytest.raises(InputError, match=message):
        run(tmp_path, tmp_path / "a.svm", [{"method": "variance"}])
