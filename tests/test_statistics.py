import numpy as np
import polars as pl
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.model_selection import KFold, StratifiedKFold
from support import dataset, fit, folds, messy, table

from featsift.dataset import gather
from featsift.dataset.cache import Cache
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares, least_squares_fold
from featsift.dataset.folds import assign_folds
from featsift.dataset.measures import correlations
from featsift.dataset.measures.correlations import Correlations
from featsift.dataset.measures.screen import Screen
from featsift.dataset.rows import Rows
from featsift.dataset.targets.classes import Classes
from featsift.dataset.targets.number import Number
from featsift.execution import memory
from featsift.reading import table as tables
from featsift.replay.encoding import Layout
from featsift.statistics import indicators


def gappy(seed, rows=90, width=6, offset=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, width)) @ rng.normal(size=(width, width)) + offset
    y = x[:, 0] - offset + rng.normal(size=rows)
    x[:, 1:][rng.random((rows, width - 1)) < 0.2] = np.nan
    x[: rows // 2, -1] = np.nan
    return x, y, rng.uniform(0.5, 3, rows)


@pytest.fixture(params=["full", "dual"])
def form(request, monkeypatch):
    monkeypatch.setattr(Dataset, "full_form", request.param == "full")


@pytest.mark.slow
@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 100), st.sampled_from([0.0, 1e9]))
def test_merged_batches_equal_numpy_on_the_whole(seed, size, offset):
    x, y, w = gappy(seed, offset=offset)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gather, "batch_rows", lambda width: size)
        data = dataset(table(x, y).with_columns(w=w), columns={"weight": "w"})
        profile, system = data.profile, least_squares(data, standardize=False)
    x = x - offset
    mean = np.ma.average(np.ma.masked_invalid(x), axis=0, weights=w).data
    expected = np.cov(np.column_stack([np.where(np.isnan(x), mean, x), y]).T, aweights=w, ddof=0)
    np.testing.assert_allclose(profile.mean - offset, mean, atol=1e-5)
    np.testing.assert_array_equal(profile.count, (~np.isnan(x)).sum(axis=0))
    np.testing.assert_allclose(profile.squares / w.sum(), np.diag(expected)[:-1], rtol=1e-5)
    np.testing.assert_allclose(system.gram(), expected[:-1, :-1], atol=1e-5)
    np.testing.assert_allclose(system.xy[:, 0], expected[:-1, -1], atol=1e-5)


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("sparse_share", [0, 1])
@pytest.mark.parametrize("size", [2, 40])
def test_sums_over_gaps_and_levels_equal_numpy_by_dense_and_sparse_products(monkeypatch, weighted, sparse_share, size):
    x, y, w = gappy(4)
    monkeypatch.setattr(indicators, "SPARSE_WORK", 0)
    monkeypatch.setattr(indicators, "SPARSE_SHARE", sparse_share)
    # The first batches lack a column altogether, and a short one has no gap in some columns.
    monkeypatch.setattr(gather, "batch_rows", lambda width: size)
    rng = np.random.default_rng(0)
    even, lopsided = rng.choice(list("abc"), len(x)), rng.choice(list("ab"), len(x), p=[0.9, 0.1])
    # By name, one category comes before the numbers and one after them.
    frame = table(x, y).with_columns(a=even, z=lopsided)
    data = dataset(frame.with_columns(w=w), columns={"weight": "w"}) if weighted else dataset(frame)
    w = w if weighted else np.ones(len(x))
    encoded = np.column_stack([even[:, None] == list("abc"), x, lopsided[:, None] == list("ab"), y])
    mean = np.ma.average(np.ma.masked_invalid(encoded), axis=0, weights=w).data
    z, absent = np.nan_to_num(encoded - mean), np.isnan(x[:, 1:]) * w[:, None]
    found, profile, products = data.moments, data.profile, (z.T * w) @ z
    np.testing.assert_allclose(found.centre, mean, atol=1e-10)
    np.testing.assert_allclose(found.sums_where_missing, z.T @ absent, atol=1e-10)
    np.testing.assert_allclose(found.squares_where_missing, (z * z).T @ absent, atol=1e-10)
    np.testing.assert_allclose(found.both_missing, np.isnan(x[:, 1:]).T @ absent, atol=1e-10)
    np.testing.assert_allclose(found.products, products, atol=1e-10)
    expected = [mean, np.diag(products), products[-1], np.nanmin(encoded, axis=0), np.nanmax(encoded, axis=0)]
    found = [profile.mean, profile.squares, profile.products[0], profile.low, profile.high]
    np.testing.assert_allclose(found, np.array(expected)[:, :-1], atol=1e-10)


def test_a_level_that_every_row_has_gives_products_of_exactly_0():
    x, y, w = gappy(5)
    data = dataset(table(x, y).with_columns(a=pl.lit("same"), w=w), columns={"weight": "w"})
    assert (data.columns[0], data.profile.mean[0], data.profile.squares[0]) == ("a", 1, 0)
    assert not data.moments.products[0].any()


def test_overlaps_of_more_rows_than_a_short_integer_counts_are_exact(monkeypatch):
    monkeypatch.setattr(indicators, "SPARSE_WORK", 0)
    marks = np.arange(400_000)[:, None] % [10, 20] == 0
    found = indicators.Indicators(marks.view(np.int8), np.ones(len(marks)), 0).overlaps()
    assert found.tolist() == [[40_000, 20_000], [20_000, 20_000]]


@pytest.mark.parametrize("width", [1, 3])
def test_encoding_a_frame_of_floats_gives_a_column_major_copy(width):
    x = np.asfortranarray(np.arange(4.0 * width).reshape(4, width))
    frame = pl.DataFrame(x.copy(order="F"), orient="row")
    encoded = Layout(tuple(frame.columns), {}).encode(frame)
    assert encoded.flags.f_contiguous
    encoded += 1
    np.testing.assert_array_equal([encoded, frame.to_numpy()], [x + 1, x])


def test_held_out_rows_are_filled_and_scaled_by_the_training_rows(form):
    x, y, _ = gappy(1)
    data, coefficients = dataset(table(x, y)), np.arange(6.0)
    for split, (train, test) in zip(data.splits, folds(data), strict=True):
        centred = np.nan_to_num(x - np.nanmean(x[train], axis=0))
        made = centred[test] / centred[train].std(axis=0) @ coefficients + y[train].mean()
        error = least_squares_fold(data, split, standardize=True)[1].error(coefficients[:, None])
        assert error == pytest.approx(np.mean((made - y[test]) ** 2))


def test_correlations_use_the_rows_where_both_are_present(form):
    x, y, _ = gappy(2)
    every = np.arange(6)
    expected = table(x).to_pandas().corr().abs()
    np.testing.assert_allclose(Correlations(dataset(table(x, y))).between(every, every), expected, atol=1e-10)


def test_blocks_read_one_pair_at_a_time_give_the_same_selection(monkeypatch):
    x, y, _ = gappy(3, width=12)
    expected = fit(table(x, y), "correlation", threshold=0.4)
    monkeypatch.setattr("featsift.methods.filters.correlation.BLOCK", 3)
    monkeypatch.setattr(Dataset, "full_form", False)
    monkeypatch.setattr(correlations, "fits_in_memory", lambda numbers: numbers <= 6 * len(x))
    found = fit(table(x, y), "correlation", threshold=0.4)
    assert 1 < len(found.op.columns) < 12
    assert found.scores["kept", "related"].equals(expected.scores["kept", "related"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lasso", "elastic_net", "ridge", "pca", "lda"])
def test_the_dual_form_gives_what_the_full_form_gives(name, monkeypatch):
    params = {"ridge": {"k": 3}, "lda": {"shrinkage": 0.2}}.get(name, {})
    expected = fit(messy("classification"), name, **params)
    monkeypatch.setattr(Dataset, "full_form", False)
    found = fit(messy("classification"), name, **params)
    assert found.op.produces == expected.op.produces
    np.testing.assert_allclose(found.scores["score"], expected.scores["score"], rtol=1e-5, atol=1e-8)


def test_a_streamed_file_is_read_once_for_all_the_linear_steps(tmp_path, monkeypatch, run):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 20))
    frame = table(x, x[:, :3].sum(axis=1) + 3 * rng.normal(size=3000))
    frame.write_parquet(tmp_path / "data.parquet", row_group_size=700)
    steps = [{"method": name} for name in ("variance", "correlation", "lasso", "pca")]
    expected = run(frame, *steps)
    heights, stream = [], tables._stream

    def counting(file, names, *rest):
        for batch in stream(file, names, *rest):
            heights.append(batch.height * (len(names) >= 20))
            yield batch

    monkeypatch.setattr(tables, "RESIDENT_CELLS", 0)
    monkeypatch.setattr(tables, "_stream", counting)
    # As for a large table, in batches of 100 rows.
    monkeypatch.setattr("featsift.pipeline.validate.MOST_VALUES_CHECKED_AT_ONCE", 0)
    monkeypatch.setattr(gather, "BATCH_CELLS", 1)
    monkeypatch.setattr(gather, "FEWEST_BATCH_ROWS", 100)
    found = run(str(tmp_path / "data.parquet"), *steps)
    assert found.selected == expected.selected == ["x00", "x01", "x02"]
    # One pass, and a look at the first batch for dates.
    assert sum(heights) == 3000 + 100


@pytest.mark.parametrize(("start", "stop"), [(0, 25), (3, 9), (7, 14), (12, 25), (24, 25)])
def test_any_range_of_several_files_streams_in_order(tmp_path, monkeypatch, start, stop):
    monkeypatch.setattr(tables, "RESIDENT_CELLS", 0)
    frame = pl.DataFrame({"a.b": range(25), "a": range(25, 50), "*": [str(row) for row in range(25)]})
    files = [tmp_path / "1.parquet", tmp_path / "2.parquet"]
    frame[:10].write_parquet(files[0], row_group_size=4)
    frame[10:].write_parquet(files[1], row_group_size=4)
    found = pl.concat(tables.ParquetTable(files).batches(["*", "a"], 3, start, stop))
    assert found.equals(frame[["*", "a"]][start:stop])


@pytest.mark.parametrize("dictionaries", [True, False])
def test_a_table_is_held_where_its_dictionary_pages_outweigh_it(tmp_path, monkeypatch, dictionaries):
    monkeypatch.setattr(tables, "RESIDENT_CELLS", 5000)
    frame = table(np.random.default_rng(0).normal(size=(1000, 10)))
    frame.write_parquet(tmp_path / "data.parquet", use_pyarrow=True, pyarrow_options={"use_dictionary": dictionaries})
    found = tables.ParquetTable([tmp_path / "data.parquet"])
    assert found.is_resident == dictionaries
    assert found.read(frame.columns).equals(frame)


def test_a_file_sorted_by_class_folds_evenly():
    y = np.repeat([0, 1, 2], [50, 25, 10])
    data = dataset(table(np.random.default_rng(0).normal(size=(85, 2)), y))
    assert [np.bincount(y[test]).tolist() for _, test in folds(data)] == [[10, 5, 2]] * 5


@pytest.mark.parametrize("roles", [{"group": "g"}, {"time": "t"}, {"group": "g", "time": "t"}])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_folds_keep_groups_whole_and_train_on_the_past(roles, task):
    rng = np.random.default_rng(0)
    group, time = rng.integers(0, 15, 160), rng.integers(0, 30, 160)
    found = folds(dataset(messy(task).with_columns(g=group, t=time), columns=roles))
    assert len(found) == 5
    for train, test in found:
        assert set(group[train]).isdisjoint(group[test]) == ("group" in roles)
        assert (time[train].max() < time[test].min()) == ("time" in roles)


@settings(max_examples=40)
@given(st.integers(0, 2**32 - 1), st.integers(2, 7), st.integers(30, 90), st.booleans())
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_the_folds_are_those_that_scikit_learn_deals(seed, count, rows, classes):
    y = np.random.default_rng(seed).choice(4, rows, p=[0.05, 0.6, 0.1, 0.25])
    assigned = assign_folds(Rows(np.arange(rows), (Classes if classes else Number)(y)), count, seed)
    splitter = (StratifiedKFold if classes else KFold)(count, shuffle=True, random_state=seed)
    assert [np.flatnonzero(assigned == fold).tolist() for fold in range(count)] == [
        test.tolist() for _, test in splitter.split(y, y)
    ]


@pytest.mark.parametrize("limit", [0.86, 0.95, 1 - 1e-8])
def test_screening_a_wide_table_passes_over_unrelated_columns_but_never_a_close_pair(limit):
    rng = np.random.default_rng(0)
    first = rng.normal(size=(100, 150)) * (rng.random((100, 150)) < np.linspace(0.05, 1, 150))
    second = first * rng.choice([-1e-3, 1e3], 150) * (1 + rng.choice([0, 0.3, 0.6], 150) * rng.normal(size=(100, 150)))
    x = np.hstack([first, 1e6 + second, rng.normal(size=(100, 100))])
    close = np.abs(np.corrcoef(x.T)[150:, :150]) > limit
    flagged, partners = Screen(dataset(table(x)), limit).may_pass(np.arange(150, 400), np.arange(150))
    assert close.any(axis=1).sum() > 30
    assert flagged[close.any(axis=1)].all()
    assert partners[close.any(axis=0)].all()
    dense = Screen(dataset(table(rng.normal(size=(400, 1100)))), limit)
    assert not np.any(dense.may_pass(np.arange(100), np.arange(100, 200)))


def test_the_cache_forgets_what_was_used_longest_ago():
    cache = Cache(budget=2000)
    for key in "first", "second", "first", "third":
        cache.get(key, (), lambda: np.zeros(100))
    assert [cache.has(key, ()) for key in ("first", "second", "third")] == [True, False, True]
    assert len(cache.get("too large", (), lambda: np.zeros(1000))) == 1000
    assert not cache.has("too large", ())


@pytest.mark.parametrize(("stated", "fits"), [("max\n", True), ("1000000\n", False)])
def test_a_containers_memory_limit_is_the_limit(stated, fits, tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text(stated)
    monkeypatch.setattr(memory, "LIMIT_FILES", [tmp_path / "absent", tmp_path / "memory.max"])
    monkeypatch.setattr(memory, "memory_limit", memory.memory_limit.__wrapped__)
    assert memory.fits_in_memory(100_000) == fits


def test_a_wide_table_is_profiled_and_pruned_as_a_narrow_one_is(monkeypatch):
    rng = np.random.default_rng(0)
    x = np.repeat(rng.normal(size=(60, 100)), 3, axis=1) + 0.2 * rng.normal(size=(60, 300)) + 1e6
    text = pl.Series(rng.choice(["a", "b", "c"], 60))
    frame = table(x, rng.normal(size=60)).with_columns(kind=text, same_kind=text + "!", w=rng.uniform(1, 2, 60))
    monkeypatch.setattr("featsift.methods.filters.correlation.BLOCK", 64)
    monkeypatch.setattr("featsift.dataset.part_statistics.CACHED_VALUES", 1000)
    found = []
    for cheap_width in 2000, 10:
        monkeypatch.setattr("featsift.dataset.dataset.CHEAP_WIDTH", cheap_width)
        data = dataset(frame, columns={"weight": "w"})
        assert data.full_form == (cheap_width == 2000)
        found.append(fit(data, "correlation").scores)
    assert 100 < found[0]["kept"].sum() < 200
    assert_frame_equal(*found, abs_tol=1e-8)


def test_a_late_row_of_a_parquet_file_is_reached_in_a_few_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "RESIDENT_CELLS", 0)
    pl.DataFrame({"a": range(5000)}).write_parquet(tmp_path / "a.parquet")
    decoded, iter_batches = [], pyarrow.parquet.ParquetFile.iter_batches

    def counting(*arguments):
        for batch in iter_batches(*arguments):
            decoded.append(len(batch))
            yield batch

    monkeypatch.setattr(pyarrow.parquet.ParquetFile, "iter_batches", counting)
    found = tables.ParquetTable([tmp_path / "a.parquet"]).batches(["a"], 1, 4998)
    assert [batch.item() for batch in found] == [4998, 4999]
    assert decoded == [5000]
