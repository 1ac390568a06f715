"""A user's own scikit-learn estimator as a spec holds it: named in text, or in Python given as an object."""

import copy
import hashlib
import pickle
import re
import uuid
from ast import literal_eval
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Annotated, Any

import sklearn.base
from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema

from featsift.errors import InputError, printable, quoted, suggestion
from featsift.settings import Settings

IMPORT_PATH = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")
EXAMPLE = '{estimator: "sklearn.svm:SVR", params: {kernel: linear}}'
# What is set where the user has left all its names unset: one thread, as fits run side by side; categories; no output.
LIBRARY_DEFAULTS: dict[str, dict[tuple[str, ...], object]] = {
    "lightgbm": {("num_threads",): 1, ("verbosity", "verbose"): -1},
    "xgboost": {("n_jobs", "nthread"): 1, ("enable_categorical",): True},
    "catboost": {("thread_count",): 1, ("allow_writing_files",): False, ("silent", "verbose", "logging_level"): True},
}
# These are set in any case. XGBoost shows the first as False where it was not given. LightGBM's count of threads holds
# for the whole process, and fits that run side by side crash if they disagree on it.
ALWAYS_SET = {"enable_categorical", "num_threads"}


def is_estimator(given: object) -> bool:
    """Whether this is an estimator or an estimator's class."""
    return hasattr(given, "fit") and hasattr(given, "get_params")


def library_of(estimator: object) -> str:
    """The one of `LIBRARY_DEFAULTS` that the estimator's class comes from or inherits from, or else nothing."""
    packages = (kind.__module__.partition(".")[0] for kind in type(estimator).__mro__)
    return next((package for package in packages if package in LIBRARY_DEFAULTS), "")


def within(estimator: Any) -> list[Any]:
    """The estimator and all those inside it, such as a pipeline's steps."""
    parts = [estimator, *estimator.get_params().values()] if is_estimator(estimator) else []
    return [part for part in parts if is_estimator(part) and not isinstance(part, type)]


def is_set(value: object) -> bool:
    return value is not None and value is not False


class EstimatorObject:
    """A function of the column names, or an unfitted copy of an estimator, which later changes cannot reach."""

    def __init__(self, given: Any) -> None:
        self.estimator = _copy(given) if is_estimator(given) else given
        shown = repr(given) if is_estimator(given) else getattr(given, "__name__", type(given).__name__)
        # scikit-learn shortens long descriptions, so only the digest is sure to tell two estimators apart.
        self.text = f"{' '.join(re.sub(' at 0x[0-9a-f]+', '', shown).split())} #{_digest(self.estimator)}"


def _copy(estimator: Any) -> Any:
    """scikit-learn refuses to clone CatBoost's estimators where a parameter is a list, because they copy it."""
    if library_of(estimator) == "catboost":
        return type(estimator)(**estimator.get_params())
    holds_catboost = any(library_of(part) == "catboost" for part in within(estimator))
    return copy.deepcopy(estimator) if holds_catboost else sklearn.base.clone(estimator)


def with_parameter(model: object, name: str, value: object) -> object:
    """A copy of a user's model, in either of the forms that a step takes, with one parameter changed."""
    if isinstance(model, Mapping):
        return {**model, "params": {**model.get("params", {}), name: value}}
    if not is_estimator(model):
        raise InputError(f"parameter {quoted(name)} is for an estimator of your own, and this step's `model` is none.")
    return _copy(model).set_params(**{name: value})


def _digest(estimator: object) -> str:
    """Random where the estimator's code has no lasting name, so that no step that used it is ever reused."""
    try:
        content = pickle.dumps(estimator)
    except (pickle.PicklingError, AttributeError, TypeError):
        return uuid.uuid4().hex[:16]
    return uuid.uuid4().hex[:16] if b"__main__" in content else hashlib.sha256(content).hexdigest()[:16]


def _is_function(given: object) -> bool:
    return callable(given) and not isinstance(given, type) and not is_estimator(given)


def _checked(given: object) -> str | EstimatorObject:
    if isinstance(given, str | EstimatorObject):
        return given
    if isinstance(given, type) and is_estimator(given):
        raise ValueError(f"{given.__name__} is a class. Give an estimator, as in {given.__name__}().")
    if not (is_estimator(given) or _is_function(given)):
        raise ValueError(f"an estimator is named by its module and class, as in {EXAMPLE}.")
    return EstimatorObject(given)


def _as_text(source: str | EstimatorObject) -> str:
    return source if isinstance(source, str) else source.text


def _as_plain_data(value: Any) -> Any:
    """Parameters given in Python can be any objects, and a manifest holds only text and numbers."""
    if isinstance(value, Mapping):
        return {str(key): _as_plain_data(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_as_plain_data(one) for one in value]
    return value if isinstance(value, str | int | float | None) else f"{value!r} #{_digest(value)}"


class OwnEstimator(Settings):
    """Checking a spec imports nothing. The code is imported when a run needs the estimator."""

    estimator: Annotated[
        Any, PlainValidator(_checked), PlainSerializer(_as_text, when_used="json"), WithJsonSchema({"type": "string"})
    ] = Field(
        description='A scikit-learn estimator as `"module:Class"`, or a function from column names to one as '
        '`"module:function"`. A run imports and runs that code.'
    )
    params: Annotated[dict[str, Any], PlainSerializer(_as_plain_data, when_used="json")] = Field(
        {}, description="Its parameters. One that is an estimator is itself written as `{estimator, params}`."
    )

    def __str__(self) -> str:
        return printable(_as_text(self.estimator))

    @property
    def needs_names(self) -> bool:
        """Whether a function makes the estimator from the names of its columns."""
        return _is_function(self._source())

    def build(self, seed: int, names: Sequence[str] = ()) -> Any:
        """An unfitted estimator for these columns, in which every `random_state` that was left unset is the seed."""
        estimator = self._unseeded(names)
        with self.reporting("cannot be copied"):
            estimator = _copy(estimator)
            for part in within(estimator):
                given = part.get_params(deep=False)
                defaults = LIBRARY_DEFAULTS.get(library_of(part), {})
                defaults = defaults | ({("random_state",): seed} if "random_state" in given else {})
                for aliases, value in defaults.items():
                    if aliases[0] in ALWAYS_SET or all(given.get(name) is None for name in aliases):
                        part.set_params(**{aliases[0]: value})
        return estimator

    def _source(self) -> Any:
        return self._imported() if isinstance(self.estimator, str) else self.estimator.estimator

    def _unseeded(self, names: Sequence[str] = ()) -> Any:
        source = self._source()
        if _is_function(source):
            with self.reporting("failed to make an estimator from the column names"):
                source = source(list(names))
            if isinstance(source, type) or not is_estimator(source):
                raise InputError(f"model {self} must return an estimator, but it returned {type(source).__name__}.")
        params = {name: _built(value) for name, value in self.params.items()}
        with self.reporting("does not take these params"):
            if not isinstance(source, type):
                return _copy(source).set_params(**params)
            inner = {name: params.pop(name) for name in list(params) if "__" in name}
            return source(**params).set_params(**inner)

    def _imported(self) -> Any:
        if not IMPORT_PATH.fullmatch(self.estimator):
            raise InputError(
                f"model {quoted(self.estimator)} cannot be imported. Name a module and a class with a colon between "
                f"them, as in {EXAMPLE}."
            )
        module_name, name = self.estimator.split(":")
        with self.reporting("cannot be imported", " The module must be installed, or in a folder on PYTHONPATH."):
            module = resolve_name(f"{module_name}:")
        try:
            source = resolve_name(self.estimator)
        except (AttributeError, ImportError) as error:
            offered = [one for one, value in vars(module).items() if is_estimator(value)]
            raise InputError(f"model {self} cannot be imported: {error}. {suggestion(name, offered)}") from None
        if not (is_estimator(source) or _is_function(source)):
            raise InputError(f"model {self} is not a scikit-learn estimator: it needs `fit` and `get_params`.")
        return source

    @contextmanager
    def reporting(self, problem: str, advice: str = "") -> Iterator[None]:
        """The user's code can raise anything. That is a fault in the input, so it is reported as one."""
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            cause = printable(" ".join(str(error).split())).rstrip(".")
            raise InputError(f"model {self} {problem}: {type(error).__name__}: {cause}.{advice}") from error


def _built(value: Any) -> Any:
    """A parameter, with any estimators within it built, such as a pipeline's steps."""
    if isinstance(value, Mapping) and "estimator" in value and set(value) <= {"estimator", "params"}:
        if not isinstance(value["estimator"], str) or not isinstance(value.get("params", {}), Mapping):
            raise InputError(f"model: an estimator within `params` is written as in {EXAMPLE}.")
        return OwnEstimator(**value)._unseeded()
    if isinstance(value, Mapping):
        return {_as_key(key): _built(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        items = [_built(one) for one in value]
        # YAML has no tuples, and scikit-learn wants each named step as one.
        is_named_step = len(items) > 1 and isinstance(items[0], str) and is_estimator(items[1])
        return tuple(items) if is_named_step or isinstance(value, tuple) else items
    return value


def _as_key(key: Any) -> Any:
    """A spec reaches a flow as JSON, whose keys are all text, but `class_weight` needs its numbers and booleans."""
    return literal_eval(key) if isinstance(key, str) and re.fullmatch(r"0|-?[1-9][0-9]*|True|False", key) else key
