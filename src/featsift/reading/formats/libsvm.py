"""LIBSVM files: on each line a label, and then `index:value` for the features that are not 0."""

import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse
import sklearn.datasets

from featsift.arrays import Floats, Ints, Sparse
from featsift.errors import InputError, quoted
from featsift.reading.file_names import quoted_file
from featsift.reading.formats.text import read_chunks
from featsift.reading.request import MAX_COLUMNS, ReadRequest, cause, check_width
from featsift.reading.sparse_table import SparseTable

TARGET, QUERY = "target", "qid"
# scikit-learn's time for query ids is quadratic in the lines that it is given at once.
CHUNK_CHARACTERS = 1 << 18
_LARGEST_INDEX = 2**31 - 1
_FEATURE = re.compile(r"f(0|[1-9]\d{,9})")


def open_libsvm(files: Sequence[Path], request: ReadRequest) -> SparseTable:
    """The columns are named by the file's own indices, so it does not matter whether those start at 0 or 1."""
    path, sizes = request.options.path, itertools.repeat(CHUNK_CHARACTERS)
    chunks = [
        _parse_or_refuse(file, line, text)
        for file in files
        for line, text in read_chunks(file, request.options.encoding, sizes)
    ]
    if not any(len(labels) for _, labels, _ in chunks):
        raise InputError(f"{quoted_file(path)} has no rows of data. Check that it was written in full.")
    matrices, labels, queries = zip(*chunks, strict=True)
    wanted = _indices(np.unique(np.concatenate([matrix.indices for matrix in matrices])), request)
    check_width(len(wanted), path)
    others = pl.DataFrame({TARGET: _labels(np.concatenate(labels))})
    if len(query := np.concatenate(queries)):
        _check_queries(len(query), others.height, request)
        others = others.hstack([pl.Series(QUERY, query)])
    matrix = scipy.sparse.vstack([_with_columns(one, wanted) for one in matrices])
    return SparseTable(matrix, [f"f{index}" for index in wanted.tolist()], others)


def _parse(text: bytes) -> tuple[Sparse, Floats, Ints]:
    matrix, labels, queries = sklearn.datasets.load_svmlight_file(io.BytesIO(text), zero_based=True, query_id=True)
    return matrix, labels, queries


def _parse_or_refuse(file: Path, first_line: int, text: bytes) -> tuple[Sparse, Floats, Ints]:
    lines = text.splitlines()
    try:
        return _parse(b"\n".join(lines))
    except (ValueError, OverflowError):
        # The parser's message names no line.
        for number, line in enumerate(lines, first_line):
            try:
                _parse(line)
            except (ValueError, OverflowError) as error:
                raise InputError(f"{quoted_file(file)}, line {number:,}: {_fault(line, error)}") from None
        raise


def _fault(line: bytes, error: Exception) -> str:
    label = line.split()[0].decode()
    if ":" in label:
        return "it has no label. Start each line with one; where it is not known, any number will do."
    if re.fullmatch(r"\d+(,\d+)+", label):
        return f"{quoted(label[:60])} is several labels, and multi-label files are not read. Keep one label on a line."
    for index in re.findall(rb"\s([^\s:#]+):", line.partition(b"#")[0]):
        if index != b"qid" and not (index.isdigit() and len(index) <= 10 and int(index) <= _LARGEST_INDEX):
            return f"the index {quoted(index.decode()[:40])} is no whole number up to {_LARGEST_INDEX:,}. Renumber it."
    return f"{cause(error)}. A LIBSVM line has a number for its label and then rising indices, as in `1 3:0.5 12:1`."


def _indices(seen: Ints, request: ReadRequest) -> Ints:
    """Those that become columns. One that the file never mentions is a column of zeros."""
    if request.recorded is None:
        # Hashed features are spread over millions of indices, most of them unused.
        is_hashed = not seen.size or seen[-1] >= MAX_COLUMNS - 2
        return seen if is_hashed else np.arange(min(seen[0], 1), seen[-1] + 1)
    was_libsvm = request.earlier is not None and request.earlier.format == "libsvm"
    if was_libsvm and 0 in seen[:1] and "f0" not in request.recorded:
        raise InputError(
            f"{quoted_file(request.options.path)} has the index 0, which the training file never had, so its "
            "features may all be off by one. Write it with indices from 1."
        )
    return np.sort(np.array([int(name[1:]) for name in request.recorded if _FEATURE.fullmatch(name)], dtype=np.int64))


def _with_columns(matrix: Sparse, wanted: Ints) -> Sparse:
    """The columns at these rising indices, which may lie beyond the matrix's last."""
    entries = matrix.tocoo()
    kept = np.isin(entries.col, wanted)
    at = entries.row[kept], np.searchsorted(wanted, entries.col[kept]).astype(np.int32)
    return scipy.sparse.csr_array((entries.data[kept], at), shape=(matrix.shape[0], len(wanted)))


def _labels(values: Floats) -> pl.Series:
    whole = (np.abs(values) < 2**53).all() and (values == np.floor(values)).all()
    return pl.Series(values.astype(np.int64) if whole else values, nan_to_null=True)


def _check_queries(count: int, rows: int, request: ReadRequest) -> None:
    path = quoted_file(request.options.path)
    if count < rows:
        raise InputError(f"{path} has a qid on {count:,} of its {rows:,} rows. Give one on every row, or on none.")
    if request.recorded is None and not request.asks_for(QUERY):
        raise InputError(
            f"{path} has a qid on each row. To keep a query's rows in one fold, run with: --set columns.group=qid\n"
            "To leave it out, run with: --set 'columns.ignore=[qid]'"
        )
