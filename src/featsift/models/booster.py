"""LightGBM's booster, called through its C API.

LightGBM's Python package imports scikit-learn, SciPy's statistics and pandas, which takes longer than all the boosting
in a small run. The C API is documented and stable, and grows the same trees.
"""

import json
import runpy
import weakref
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char_p, c_int, c_int64, c_void_p, create_string_buffer
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from featsift.arrays import Floats, Sparse
from featsift.statistics.sparse import is_sparse

# The constants of LightGBM's c_api.h.
TYPE_CODES = {np.dtype(name): code for code, name in enumerate(["float32", "float64", "int32", "int64"])}
RAW_SCORES, SHAP_VALUES = 1, 3
GAIN = 1
TRAINING_SET = ALL_ROUNDS = 0
# Enough bytes for the description of a hundred trees.
FIRST_BUFFER = 2**21


class Booster:
    def __init__(
        self,
        x: Floats | Sparse,
        settings: Mapping[str, Any],
        text: Sequence[int] = (),
        bins_from: Floats | None = None,
        fields: Mapping[str, Floats] | None = None,
    ) -> None:
        """`text` lists the columns that hold codes of levels. The bins' edges come from `bins_from`, or else from `x`.

        `fields` has the rows' `label` and `weight`, which only a built-in objective needs.
        """
        self.outputs, (self._rows, self._columns) = int(settings.get("num_class", 1)), x.shape
        self._threads = _parameters({"num_threads": settings["n_jobs"]})
        parameters = _parameters({**settings, **({"categorical_column": ",".join(map(str, text))} if text else {})})
        self._handle, table, bins = c_void_p(), c_void_p(), c_void_p()
        weakref.finalize(self, _free, self._handle, table, bins).atexit = False
        if bins_from is not None:
            _call_with_matrix("DatasetCreateFrom", [], bins_from, [parameters, None, byref(bins)])
        _call_with_matrix("DatasetCreateFrom", [], x, [parameters, bins, byref(table)])
        for name, values in (fields or {}).items():
            _call("DatasetSetField", table, name.encode(), _single(values), len(values), TYPE_CODES[np.dtype("f4")])
        _call("BoosterCreate", table, parameters, byref(self._handle))

    def add_round(self, derivatives: tuple[Floats, Floats] | None = None) -> None:
        """On the built-in objective, or on a gradient and a curvature that are both outputs by rows."""
        if derivatives is None:
            _call("BoosterUpdateOneIter", self._handle, byref(c_int()))
        else:
            _call("BoosterUpdateOneIterCustom", self._handle, *map(_single, derivatives), byref(c_int()))

    def remove_round(self) -> None:
        _call("BoosterRollbackOneIter", self._handle)

    @property
    def rounds(self) -> int:
        """How many rounds have added trees. One that finds no split adds none."""
        count = c_int()
        _call("BoosterGetCurrentIteration", self._handle, byref(count))
        return count.value

    def training_scores(self) -> Floats:
        """Outputs by rows. Only without a built-in objective, which would apply its link function."""
        scores = np.empty((self.outputs, self._rows))
        _call("BoosterGetPredict", self._handle, TRAINING_SET, byref(c_int64()), scores.ctypes)
        return scores

    def scores(self, x: Floats | Sparse, start: int = 0, rounds: int | None = None) -> Floats:
        """Outputs by rows, summed over that many rounds from `start`, or over all from there."""
        return self._predict(x, RAW_SCORES, 1, start, rounds or ALL_ROUNDS)[..., 0].T

    def shap_values(self, x: Floats) -> Floats:
        """Rows by outputs by columns."""
        # LightGBM adds one more value for the baseline, which belongs to no column.
        return self._predict(x, SHAP_VALUES, self._columns + 1, 0, ALL_ROUNDS)[..., :-1]

    def _predict(self, x: Floats | Sparse, kind: int, width: int, start: int, rounds: int) -> Floats:
        found = np.empty((x.shape[0], self.outputs, width))
        after = [kind, start, rounds, self._threads, byref(c_int64()), found.ctypes]
        _call_with_matrix("BoosterPredictFor", [self._handle], x, after)
        return found

    def gains(self, rounds: int | None = None) -> Floats:
        """For each column, how much the splits on it lowered the loss."""
        gains = np.empty(self._columns)
        _call("BoosterFeatureImportance", self._handle, rounds or ALL_ROUNDS, GAIN, gains.ctypes)
        return gains

    def trees(self) -> list[dict[str, Any]]:
        """Each tree's root, as in LightGBM's JSON. With several outputs, the trees take turns among them."""
        # A buffer that is too short is left empty, and the size that it must have is given.
        size, text = c_int64(FIRST_BUFFER), create_string_buffer(0)
        while size.value > len(text):
            text = create_string_buffer(size.value)
            _call("BoosterDumpModel", self._handle, 0, ALL_ROUNDS, GAIN, c_int64(len(text)), byref(size), text)
        return [tree["tree_structure"] for tree in json.loads(text.value)["tree_info"]]


@cache
def _library() -> Any:
    """Loaded by the package's own script, which knows where each platform keeps the library."""
    package = find_spec("lightgbm")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'lightgbm'", name="lightgbm")
    library = runpy.run_path(str(Path(package.origin).with_name("libpath.py")))["_LIB"]
    library.LGBM_GetLastError.restype = c_char_p
    return library


def _call(function: str, *arguments: object) -> None:
    if getattr(_library(), f"LGBM_{function}")(*arguments):
        raise RuntimeError(f"LightGBM failed: {_library().LGBM_GetLastError().decode()}")


def _call_with_matrix(function: str, before: Sequence[object], x: Floats | Sparse, after: Sequence[object]) -> None:
    """The API has a function for dense matrices and one for sparse, which differ only in how they take the matrix."""
    matrix: Any = x
    if is_sparse(matrix):
        matrix = matrix.tocsr()
        sizes = map(c_int64, (len(matrix.indptr), matrix.nnz, matrix.shape[1]))
        described = [*_typed(matrix.indptr), matrix.indices.astype(np.int32, copy=False).ctypes, *_typed(matrix.data)]
        _call(f"{function}CSR", *before, *described, *sizes, *after)
    else:
        is_row_major = not matrix.flags.f_contiguous
        values = _typed(matrix if is_row_major else matrix.T)
        _call(f"{function}Mat", *before, *values, *matrix.shape, int(is_row_major), *after)


def _typed(values: NDArray[Any]) -> tuple[object, int]:
    """A pointer to the values, which keeps them alive, and the code of their type."""
    return np.ascontiguousarray(values).ctypes, TYPE_CODES[values.dtype]


def _single(values: Floats) -> bytes:
    return values.astype(np.float32).tobytes()


def _parameters(settings: Mapping[str, Any]) -> bytes:
    return " ".join(f"{name}={value}" for name, value in settings.items()).encode()


def _free(booster: c_void_p, *tables: c_void_p) -> None:
    _call("BoosterFree", booster)
    for table in tables:
        _call("DatasetFree", table)
