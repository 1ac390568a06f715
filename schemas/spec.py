"""The spec: what to read, what to do with it, and where to write."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Annotated, Any, Literal, Self

import sklearn.metrics
from pydantic import BeforeValidator, Field, field_validator, model_validator

from featsift.errors import quoted, suggestion
from featsift.execution.dask_setup import ADDRESS, MOST_WORKERS
from featsift.methods.registry import METHODS, AnyMethod
from featsift.models.estimators import MODEL_NAMES, as_model
from featsift.models.own_estimator import OwnEstimator
from featsift.reading.options import InputOptions
from featsift.schemas.manifest import Kind, Task
from featsift.schemas.rules import Validation
from featsift.scoring.measures import OWN_METRICS
from featsift.settings import ColumnName, ColumnNames, Settings

MOST_STEPS = 100
# As Polars reads it in `offset_by`.
DURATION = r"^([0-9]{1,9}(ms|s|m|h|d|w|mo|q|y))+$"
# The tasks around the steps. Their names stand in folder names and in `dropped`.
RESERVED_IDS = ("load", "validate", "evaluate", "publish")
KINDS = {"count": "counts", "several": "several targets"}
# One column may have more than one role only within one of these.
COMPATIBLE_ROLES = (
    {"ids", "group", "time", "weight", "exposure", "frequency", "split", "protected"},
    {"keep", "sets", "known"},
    {"ignore", "sets", "known"},
    {"ignore", "protected", "known"},
    {"ignore", "protected", "group"},
    {"ignore", "protected", "time"},
    {"ids", "protected", "weight", "exposure", "frequency", "known"},
)
# These keys of `columns` describe a column, and go with any role.
DESCRIPTIONS = ("categorical", "families", "costs")


class Columns(Settings):
    ids: ColumnNames = Field((), description="Carried to the output untouched; never candidates.")
    ignore: ColumnNames = Field((), description="Left out.")
    keep: ColumnNames = Field((), description="No step may drop these.")
    known: ColumnNames = Field(
        (), description="You will have these when you predict, with these same values: no leak, no group, no clock."
    )
    categorical: ColumnNames = Field((), description="Numbers that are really labels.")
    group: ColumnName | None = Field(None, description="Folds never split a group.")
    time: ColumnName | None = Field(None, description="Folds train on the past only.")
    weight: ColumnName | None = Field(None, description="Each row's weight, 0 or more.")
    frequency: ColumnName | None = Field(None, description="How many cases each row stands for.")
    split: ColumnName | None = Field(None, description="`train`, `validation` (optional) or `test` on each row.")
    exposure: ColumnName | None = Field(
        None, description="For `task: count`: the time or size that each count is over."
    )
    sets: dict[ColumnName, ColumnNames] = Field({}, description="Named sets of columns, each kept or dropped whole.")
    families: dict[ColumnName, ColumnNames] = Field(
        {}, description="Named groups of columns, for costs and reports. Unlike a set, a family may be kept in part."
    )
    costs: dict[ColumnName, Annotated[float, Field(ge=0)]] = Field(
        {}, description="By family or column. A family is paid for once, and a column that is not named is free."
    )
    protected: ColumnNames = Field((), description="Never candidates. A kept column that predicts one is named.")

    @property
    def carried(self) -> list[str]:
        names = (*self.ids, self.group, self.time, self.weight, self.frequency, self.split, self.exposure)
        return list(dict.fromkeys(name for name in names if name is not None))

    def mentions(self) -> list[tuple[str, str]]:
        """Each column named, with the key that names it."""
        values = {f"columns.{key}": getattr(self, key) for key in type(self).model_fields}
        values["columns.sets"] = list(chain(*self.sets.values()))
        values["columns.families"] = list(chain(*self.families.values()))
        values["columns.costs"] = [name for name in self.costs if name not in self.families]
        return [
            (key, name) for key, held in values.items() for name in ([held] if isinstance(held, str) else held or ())
        ]


class TimeToEvent(Settings):
    time: ColumnName = Field(description="How long each row was followed; above 0.")
    event: ColumnName = Field(description="Yes where the event happened at that time, and no where it had not yet.")
    event_value: bool | int | float | str | None = Field(
        None, description="The value of `event` that marks the event, where that is not 1 or yes: `2`, or `Dead`."
    )


def _as_target(value: Any) -> Any:
    if isinstance(value, list | tuple) and not value:
        raise ValueError("the list is empty. Name at least one column.")
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value


class CrossValidation(Settings):
    folds: int = Field(5, ge=2, le=100, description="For choosing parameters, and for `evaluate`.")
    gap: Annotated[float, Field(ge=0)] | Annotated[str, Field(pattern=DURATION)] | None = Field(
        None,
        description="The time left between training and held-out rows: a number in the units of `columns.time` "
        "(days, for dates), or a duration such as `30d`, `12h` or `3mo`.",
    )


class Evaluate(Settings):
    metric: str | None = Field(
        None,
        description="Any scikit-learn scorer. By default `r2`, `balanced_accuracy` (`roc_auc` for a rare class), "
        "`d2_poisson` for counts or `concordance` for survival.",
    )
    model: Annotated[
        Literal["linear", "forest", "gbdt", "knn", "auto"] | OwnEstimator,
        BeforeValidator(partial(as_model, names=(*MODEL_NAMES, "auto"))),
    ] = Field(
        "auto",
        description="The model that is scored: `linear`, `forest`, `gbdt`, `knn` or [your own](models.md). `auto` "
        "takes `linear` or `gbdt`, whichever suits the table.",
    )
    every_fold: bool = Field(
        False,
        description="Fit the steps again in each of `cv.folds` folds, even where that is slow. `gates.min_stability` "
        "implies it.",
    )

    @field_validator("metric")
    @classmethod
    def _is_a_scorer(cls, metric: str | None) -> str | None:
        if metric is None or metric in OWN_METRICS:
            return metric
        if metric not in (names := sklearn.metrics.get_scorer_names()):
            raise ValueError(
                f"scikit-learn has no scorer {quoted(metric)}. {suggestion(metric, [*names, *OWN_METRICS])}"
            )
        return metric


class Gates(Settings):
    min_features: int = Field(1, ge=1, description="The fewest outputs that may be published.")
    max_change: float | None = Field(
        None, ge=0, le=1, description="The largest Jaccard distance from the published `selected`."
    )
    min_score: float | None = Field(None, description="The lowest score from `evaluate` that may be published.")
    max_score_loss: float | None = Field(None, ge=0, description="How far that score may be below all columns' score.")
    min_stability: float | None = Field(None, le=1, description="The lowest stability from `evaluate`.")
    warnings: ColumnNames = Field((), description="Codes of warnings. A run that has any of them is held.")
    allow: ColumnNames = Field((), description="Codes that hold a run by default, and should not.")


def _as_options(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


class Spec(Settings):
    name: ColumnName = Field("featsift", min_length=1, description="By default the spec file's stem.")
    input: Annotated[InputOptions, BeforeValidator(_as_options, json_schema_input_type=InputOptions | str)] = Field(
        description="A path, or a mapping with `path` and reading options. `{date}` is the run's scheduled date."
    )
    output: str | None = Field(None, min_length=1, description="The output folder. By default `runs/NAME`.")
    target: Annotated[ColumnName | tuple[ColumnName, ...] | TimeToEvent | None, BeforeValidator(_as_target)] = Field(
        None, description="A column, a list of columns, or `{time, event}`. Optional where no step needs one."
    )
    task: Literal["auto", Task] = Field("auto", description="Guessed from the target, but never as `count`.")
    columns: Columns = Field(default_factory=Columns, description="Columns with a role.")
    validation: Validation = Field(default_factory=Validation, description="Rules for the table.")
    cv: CrossValidation = Field(default_factory=CrossValidation, description="Cross-validation.")
    seed: int = Field(0, ge=0, lt=2**31, description="For folds, samples and every randomised method.")
    steps: tuple[AnyMethod, ...] = Field(
        (), max_length=MOST_STEPS, description="By default `calendar`, `variance`, `duplicates`, then `auto`."
    )
    evaluate: bool | Evaluate = Field(False, description="Score the whole selection on held-out rows.")
    report: bool = Field(False, description="Write `report.html` into the run folder.")
    gates: Gates = Field(default_factory=Gates, description="What a run must meet to be published.")
    prefer_published: bool = Field(
        False, description="Keep a published column where the evidence cannot tell it from a rival."
    )
    dask: Annotated[int, Field(ge=1, le=MOST_WORKERS)] | Annotated[str, Field(pattern=ADDRESS)] | None = Field(
        None, description="A count of local Dask workers, or a scheduler's address."
    )

    @property
    def target_columns(self) -> list[str]:
        if isinstance(self.target, TimeToEvent):
            return [self.target.time, self.target.event]
        return [self.target] if isinstance(self.target, str) else list(self.target or ())

    @property
    def target_kind(self) -> Kind | None:
        """None where there is no target, or where only its values can tell."""
        if isinstance(self.target, TimeToEvent | tuple):
            return "several" if isinstance(self.target, tuple) else "survival"
        return None if self.target is None or self.task == "auto" else self.task

    @property
    def evaluation(self) -> Evaluate | None:
        """`evaluate`, with `true` spelled out as the defaults."""
        return Evaluate() if self.evaluate is True else self.evaluate or None

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: Any) -> Any:
        """A section whose lines are all commented out reads as null."""
        if not isinstance(given, dict):
            return given
        sections = ("columns", "validation", "cv", "gates")
        return with_default_steps(
            {key: value for key, value in given.items() if value is not None or key not in sections}
        )

    @field_validator("steps")
    @classmethod
    def _name_steps(cls, steps: tuple[AnyMethod, ...]) -> tuple[AnyMethod, ...]:
        ids = step_ids([(step.method, step.id) for step in steps])
        for name, count in Counter(name.casefold() for name in (*RESERVED_IDS, *ids)).items():
            if count > 1:
                raise ValueError(f"the id {quoted(name)} is taken. Give each step an id of its own.")
        return tuple(step.model_copy(update={"id": name}) for step, name in zip(steps, ids, strict=True))

    @model_validator(mode="after")
    def _has_one_role_for_each_column(self) -> Self:
        groups = {f"columns.{key}": chain(*getattr(self.columns, key).values()) for key in ("sets", "families")}
        for where, names in {"target": self.target_columns, **groups}.items():
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"column {quoted(twice[0])} is in {where} twice. Take one out.")
        roles = defaultdict(list, {name: ["target"] for name in self.target_columns})
        for key, name in self.columns.mentions():
            if taken := [other for other in roles[name] if not go_together(other, key)]:
                raise ValueError(f"column {quoted(name)} is in both {taken[0]} and {key}. Take it out of one.")
            roles[name].append(key)
        return self

    @model_validator(mode="after")
    def _task_fits_the_target(self) -> Self:
        if self.task != "auto" and (self.task == "survival") != isinstance(self.target, TimeToEvent):
            raise ValueError("survival takes `target: {time: COLUMN, event: COLUMN}`, and no other task does.")
        if self.task == "count" and self.target_kind != "count":
            raise ValueError("`task: count` takes one column as its target.")
        if self.columns.exposure is not None and self.task != "count":
            raise ValueError("columns.exposure is for counts. Set `task: count`.")
        for step in self.steps:
            if self.target is None and None not in step.serves:
                raise ValueError(f"step {quoted(step.name)} needs a target. Name one with `target`.")
            if self.target_kind is not None and self.target_kind not in step.serves:
                serving = [name for name, one in METHODS.items() if self.target_kind in one.serves]
                # A method that runs others serves what they all do.
                within = "a method within " if step.method in serving else ""
                raise ValueError(
                    f"{within}step {quoted(step.name)} does not serve {KINDS.get(self.target_kind, self.target_kind)}. "
                    f"These methods do: {', '.join(serving)}."
                )
        return self

    @model_validator(mode="after")
    def _gates_have_their_figures(self) -> Self:
        for gate in "min_score", "max_score_loss", "min_stability":
            if getattr(self.gates, gate) is not None and not self.evaluate:
                raise ValueError(f"gates.{gate} needs a score. Set `evaluate: true`.")
        if self.evaluate and self.target is None:
            raise ValueError("evaluate needs a target. Name one with `target`.")
        return self


def step_ids(steps: Sequence[tuple[str, str | None]]) -> list[str]:
    """From each step's method and given id. A method's second step is `METHOD_2`."""
    seen: Counter[str] = Counter()
    ids = []
    for method, given in steps:
        seen[method] += given is None or given == method
        ids.append(given or (method if seen[method] == 1 else f"{method}_{seen[method]}"))
    return ids


def go_together(key: str, other: str) -> bool:
    """Whether one column may be named by both of these keys."""
    roles = {one.removeprefix("columns.") for one in (key, other)}.difference(DESCRIPTIONS)
    return len(roles) < 2 or any(roles <= together for together in COMPATIBLE_ROLES)


def with_default_steps(document: Mapping[str, Any]) -> dict[str, Any]:
    """The document of a spec, with the recommended steps where it lists none."""
    if document.get("steps") is not None:
        return dict(document)
    methods = ["calendar", "variance", "duplicates", *(["auto"] if document.get("target") is not None else [])]
    return {**document, "steps": [{"method": method} for method in methods]}
