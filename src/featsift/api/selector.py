"""A spec's steps as a scikit-learn transformer."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_is_fitted, validate_data

from featsift.api.fit import fit_table
from featsift.api.notices import warn_of
from featsift.api.tables import as_column, as_frame, as_output, as_table, as_target, check_index, plain
from featsift.errors import FeatsiftWarning, InputError, quoted, suggestion
from featsift.methods.registry import METHODS
from featsift.models.own_estimator import is_estimator, with_parameter
from featsift.schemas.manifest import Manifest, as_bytes
from featsift.schemas.spec import step_ids, with_default_steps
from featsift.store.files import write_file
from featsift.store.untouchable import in_run_folder


class Selector(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Select or project columns by featsift's steps, with no server and no output folder.

    Parameters
    ----------
    steps : list of dict, optional
        As in a spec: `[{"method": "variance"}, {"method": "lasso"}]`. By default the recommended steps.
        A step's parameter is `ID__NAME` to `set_params` and `GridSearchCV`, such as `lasso__alpha`.
    task : "auto", "classification", "regression", "count" or "survival"
        For survival, `y` has two columns, the time and the event, or is scikit-survival's structured array.
        Otherwise a `y` of several columns is several targets.
    columns : dict, optional
        As in a spec: `{"keep": ["age"], "time": "day"}`. An array's columns are named `x0`, `x1`, ...
    cv : int, splitter or list of (train, test) rows
        The folds by which steps choose their parameters.
    seed : int

    Attributes
    ----------
    manifest_ : Manifest
        What was selected, why each other column was dropped, and the warnings.
    scores_ : dict of polars.DataFrame
        Each step's score table, by its id.
    """

    _container: str | None = None  # what `set_output` chose

    def __init__(
        self,
        steps: Sequence[Mapping[str, Any]] | None = None,
        *,
        task: str = "auto",
        columns: Mapping[str, Any] | None = None,
        cv: Any = 5,
        seed: int = 0,
    ) -> None:
        self.steps = steps
        self.task = task
        self.columns = columns
        self.cv = cv
        self.seed = seed

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """`sample_weight` and `groups` act as `columns.weight` and `columns.group` do."""
        # A fit that fails must not leave the last one's manifest beside its own column names.
        self.__dict__.pop("manifest_", None)
        table = as_table(X, fewest_rows=2)
        if not table.shape[1]:
            raise InputError("X has no columns, so there is nothing to select from.")
        validate_data(self, table, y, skip_check_array=True)
        names = self._input_names().tolist()
        features = table if issparse(table) else as_frame(table, dict(enumerate(names)))
        given, task = {"sample_weight": sample_weight, "groups": groups}, self.task
        for role, values in {"y": y, **given}.items():
            check_index(table, values, role)
        extras = {}
        if y is not None:
            extras["y"], task = as_target(y, task, table.shape[0])
        extras |= {role: [as_column(one, role, table.shape[0])] for role, one in given.items() if one is not None}
        spec = plain({"steps": self.steps, "task": task, "columns": self.columns, "seed": self.seed})
        splits = None
        if isinstance(self.cv, int | np.integer):
            spec["cv"] = {"folds": plain(self.cv)}
        elif self.cv is not None:
            splits = list(check_cv(self.cv).split(table, y, groups))
        self.manifest_: Manifest
        self.manifest_, self.scores_ = fit_table(features, names, spec, splits, extras)
        warn_of(self.manifest_.warnings, _as_parameters)
        return self

    def transform(self, X: Any) -> Any:
        """The outputs alone: an array, or the kind of frame that `set_output` asked for.

        The selected columns of a sparse matrix stay sparse. A projection's components are dense.
        """
        check_is_fitted(self)
        table = as_table(X, fewest_rows=1)
        validate_data(self, table, skip_check_array=True, reset=False)
        container = self._container or get_config()["transform_output"]
        stays_sparse = issparse(table) and container == "default"
        if not self.manifest_.outputs:
            warnings.warn("No features were selected. `manifest_.dropped` says why.", FeatsiftWarning, stacklevel=3)
            return table[:, :0] if stays_sparse else np.empty((table.shape[0], 0))
        selected = dict(zip(self.get_support(indices=True).tolist(), self.manifest_.selected, strict=True))
        if stays_sparse and self.manifest_.outputs == self.manifest_.selected:
            return table[:, list(selected)]
        frame = as_frame(table, selected)
        # In pandas and NumPy a text column whose values are all missing looks like numbers.
        texts = {column.name for column in self.manifest_.input.columns if column.type == "text"}
        empty = (column.cast(pl.String) for column in frame if column.name in texts and not column.count())
        made = self.manifest_.apply(frame.with_columns(empty))
        passed = {
            column.name
            for column in made
            if column.name in frame and column.equals(frame[column.name], check_dtypes=True)
        }
        unchanged = {index: name for index, name in selected.items() if name in passed}
        return as_output(made, table, unchanged, container)

    def get_support(self, indices: bool = False) -> NDArray[Any]:
        """Which input columns the outputs are made from: a mask, or else their indices."""
        check_is_fitted(self)
        selected = set(self.manifest_.selected)
        mask = np.array([name in selected for name in self._input_names()], dtype=bool)
        return np.flatnonzero(mask) if indices else mask

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        renamed = dict(zip(self._input_names(), self._input_names(input_features), strict=True))
        unchanged = set(self.manifest_.selected)
        return np.array([renamed[name] if name in unchanged else name for name in self.manifest_.outputs], dtype=object)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the manifest to this file, or as `manifest.json` into this folder. Returns the file."""
        check_is_fitted(self)
        if "://" in os.fspath(path):
            raise InputError(f"save writes a local file, and {quoted(path)} is a URL. Save it here, then copy it.")
        file = Path(path).expanduser()
        file = file / "manifest.json" if file.is_dir() else file
        if in_run_folder(file) or (file.name == "manifest.json" and any(file.parent.glob("runs/*/00-load"))):
            raise InputError(f"{quoted(file)} is among the files that `featsift run` keeps. Save it elsewhere.")
        write_file(file, as_bytes(self.manifest_))
        return file

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        steps = self._steps_by_id() if deep and self.steps is not None else {}
        inner = {f"{name}__{key}": value for name, step in steps.items() for key, value in step.items()}
        models = {key: one for key, one in inner.items() if is_estimator(one) and not isinstance(one, type)}
        nested = {f"{key}__{name}": one for key, model in models.items() for name, one in model.get_params().items()}
        return {**super().get_params(deep), **inner, **nested}

    def set_params(self, **params: Any) -> Self:
        inner = {key: params.pop(key) for key in list(params) if "__" in key}
        super().set_params(**params)
        if not inner:
            return self
        # Copies, since the caller's own list and mappings must not change.
        steps = {name: dict(step) for name, step in self._steps_by_id().items()}
        for key in sorted(inner, key=lambda key: "__model__" in key):  # A new model comes before its own parameters.
            outer, _, nested = key.partition("__model__")
            name, _, parameter = (outer, "", "model") if nested else key.rpartition("__")
            if name not in steps:
                advice = suggestion(name, steps) if steps else "List the steps in `steps`, each with its own id."
                raise InputError(f"parameter {quoted(key)}: no step has the id {quoted(name)}. {advice}")
            value = inner[key]
            steps[name][parameter] = with_parameter(steps[name].get("model"), nested, value) if nested else value
        self.steps = list(steps.values())
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        super().set_output(transform=transform)
        self._container = transform or self._container
        return self

    def __sklearn_clone__(self) -> Self:
        copy: Self = super().__sklearn_clone__()
        return copy.set_output(transform=self._container) if self._container else copy

    def _input_names(self, given: Any = None) -> Any:
        """The names of X's columns, by scikit-learn's rules: its own, those given, or `x0`, `x1`, ..."""
        return OneToOneFeatureMixin.get_feature_names_out(self, given)

    def _steps_by_id(self) -> dict[str, Mapping[str, Any]]:
        """Empty if `steps` is malformed, because by scikit-learn's rules only `fit` may complain of that."""
        steps = with_default_steps({"target": "y", "steps": self.steps})["steps"]
        if not isinstance(steps, list | tuple) or not all(isinstance(step, Mapping) for step in steps):
            return {}
        ids = step_ids([(str(step.get("method")), step.get("id") and str(step["id"])) for step in steps])
        return dict(zip(ids, steps, strict=True)) if len(set(ids)) == len(ids) else {}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "manifest_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        methods = [METHODS.get(str(step.get("method"))) for step in self._steps_by_id().values()]
        tags.target_tags.required = self.steps is not None and any(
            method and None not in method.serves for method in methods
        )
        return tags


def _as_parameters(changes: Mapping[str, Any]) -> str:
    """An answer to a finding, as the arguments of a `Selector`."""
    arguments: dict[str, Any] = {}
    for key, value in changes.items():
        section, _, rest = key.partition(".")
        if section == "columns":
            arguments.setdefault("columns", {})[rest] = value
        elif key in ("task", "cv.folds"):
            arguments[section] = value
        elif section == "steps" and "." in rest:
            arguments[rest.replace(".", "__")] = value
        else:
            return f"featsift.run(..., overrides={dict(changes)!r}), since a Selector has no such setting"
    return ", ".join(f"{name}={value!r}" for name, value in arguments.items())
