"""The three operations that a fitted step comes down to. All are plain data."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field, model_validator

from featsift.arrays import Floats
from featsift.replay.date_parts import Part, as_moments, days_between, part_of, part_type
from featsift.replay.encoding import Layout, Level

_ROWS_IN_CACHE = 4096


class _Plain(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Select(_Plain):
    """Keep these columns, unchanged."""

    kind: Literal["select"] = "select"
    columns: list[str]

    @property
    def produces(self) -> list[str]:
        return self.columns


class DatePart(_Plain):
    """One number made from a date. `days` counts from the date in the column `since`, or else from 1970."""

    name: str
    part: Part
    column: str
    since: str | None = None

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.column,) if self.since is None else (self.since, self.column)

    def compute(self, dates: Mapping[str, pl.Series]) -> pl.Series:
        own = dates[self.column]
        return part_of(own, self.part) if self.since is None else days_between(dates[self.since], own)


class Derive(_Plain):
    """Numbers made from the table's date columns, which no earlier step needs to have kept.

    `zones` has the time zone of each column that had one. The columns in `passes` are kept unchanged.
    """

    kind: Literal["derive"] = "derive"
    parts: list[DatePart]
    zones: dict[str, str] = {}
    passes: list[str] = []

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.parts for name in part.inputs))

    @property
    def outputs(self) -> list[str]:
        return [part.name for part in self.parts]

    @property
    def produces(self) -> list[str]:
        return [*self.passes, *self.outputs]

    @property
    def dtypes(self) -> dict[str, pl.DataType]:
        return {part.name: part_type(part.part) for part in self.parts}

    def only(self, names: Collection[str]) -> "Derive":
        """With only those of its parts that have these names."""
        return self.model_copy(update={"parts": [part for part in self.parts if part.name in names]})

    def compute(self, frame: pl.DataFrame) -> list[pl.Series]:
        dates = {name: as_moments(frame.get_column(name), self.zones.get(name)) for name in self.inputs}
        return [part.compute(dates).alias(part.name) for part in self.parts]


class Layer(_Plain):
    """`weights @ activation(values) + bias`."""

    activation: Literal["relu", "tanh"]
    weights: list[list[float]]
    bias: list[float]


class Project(_Plain):
    """`weights @ (encoded - centre) + bias`, then each layer in turn.

    An input with `levels` is encoded as one 0/1 value per level, where null stands for missing. `fills`, `centre`
    and each row of `weights` have one entry per encoded value. The columns in `passes` are kept unchanged.
    """

    kind: Literal["project"] = "project"
    inputs: list[str]
    levels: dict[str, list[Level]] = {}
    fills: list[float]
    centre: list[float]
    weights: list[list[float]]
    bias: list[float] | None = None
    layers: list[Layer] = []
    outputs: list[str]
    passes: list[str] = []

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        if any(not levels or len(set(levels)) < len(levels) for levels in self.levels.values()):
            raise ValueError("each list of levels must hold one or more distinct values")
        if not self.inputs or not self.outputs:
            raise ValueError("a projection needs inputs and outputs")
        width = Layout(tuple(self.inputs), self.levels).width
        if len(self.fills) != width or len(self.centre) != width:
            raise ValueError(f"fills and centre must each hold {width} numbers")
        for weights, bias in [(self.weights, self.bias), *((layer.weights, layer.bias) for layer in self.layers)]:
            if not weights or any(len(row) != width for row in weights):
                raise ValueError(f"each row of weights must hold {width} numbers")
            width = len(weights)
            if bias is not None and len(bias) != width:
                raise ValueError(f"bias must hold {width} numbers")
        if width != len(self.outputs):
            raise ValueError(f"the weights give {width} outputs, but {len(self.outputs)} are named")
        return self

    @property
    def produces(self) -> list[str]:
        return [*self.passes, *self.outputs]

    def projector(self) -> "Projector":
        return Projector(self)


class Projector:
    """A projection with its lists turned into arrays once, to be run on many batches."""

    def __init__(self, op: Project) -> None:
        self._op = op
        self._layout = Layout(tuple(op.inputs), op.levels)

    @cached_property
    def _matrices(self) -> list[Floats]:
        return [np.array(weights) for weights in (self._op.weights, *(layer.weights for layer in self._op.layers))]

    def __call__(self, frame: pl.DataFrame) -> list[pl.Series]:
        op = self._op
        values = self._layout.encode(frame)
        # An infinity is filled too, since it would make every component of its row infinite or NaN.
        np.copyto(values, np.array(op.fills), where=~np.isfinite(values))
        values -= np.array(op.centre)
        values = _ordered_product(values, self._matrices[0], op.bias)
        for layer, weights in zip(op.layers, self._matrices[1:], strict=True):
            active = np.tanh(values) if layer.activation == "tanh" else np.maximum(values, 0.0)
            values = _ordered_product(active, weights, layer.bias)
        return [pl.Series(name, values[:, index]) for index, name in enumerate(op.outputs)]


def _ordered_product(values: Floats, weights: Floats, bias: list[float] | None) -> Floats:
    """`values @ weights.T + bias`, summed in a fixed order.

    BLAS rounds differently for different numbers of rows and threads, and a row must replay to the same bits
    whichever batch it arrives in.
    """
    total = np.zeros((len(weights), len(values)))
    with np.errstate(invalid="ignore", over="ignore"):
        for start in range(0, len(values), _ROWS_IN_CACHE):
            part = total[:, start : start + _ROWS_IN_CACHE]
            for weight, value in zip(weights.T, values[start : start + _ROWS_IN_CACHE].T, strict=True):
                part += weight[:, None] * value
    return total.T if bias is None else total.T + np.array(bias)


Op = Annotated[Select | Derive | Project, Field(discriminator="kind")]
