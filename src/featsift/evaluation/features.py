"""A set of columns to be judged, as plain data that holds for any of the table's rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from featsift.dataset.dataset import Dataset
from featsift.dataset.projected import after
from featsift.methods.filters.calendar import calendar_op
from featsift.methods.selection import FittedStep, Selection
from featsift.replay.ops import Op, Project, Select


@dataclass(frozen=True)
class Features:
    names: frozenset[str] = frozenset()
    ops: tuple[Op, ...] = ()  # those that make the columns which the table does not have

    @staticmethod
    def after_steps(steps: Sequence[FittedStep], names: Iterable[str]) -> "Features":
        return Features(frozenset(names), tuple(one.fit.op for one in steps if not isinstance(one.fit.op, Select)))

    @staticmethod
    def selected(selection: Selection) -> "Features":
        return Features.after_steps(selection.steps, selection.data.columns)

    @staticmethod
    def offered(data: Dataset) -> "Features":
        """All columns, with the calendar parts of the dates."""
        if not data.dates:
            return Features(frozenset(data.columns))
        op = calendar_op(data)
        return Features(frozenset(op.produces), (op,))

    def only(self, names: Iterable[str]) -> "Features":
        return replace(self, names=frozenset(names))

    def plus(self, others: "Features") -> "Features":
        return Features(self.names | others.names, (*others.ops, *self.ops))

    def before_projections(self) -> "Features":
        """With each component replaced by the columns that went into it."""
        names = self.names
        for op in reversed(self.ops):
            if isinstance(op, Project) and not names.isdisjoint(op.outputs):
                names = names.difference(op.outputs).union(op.inputs)
        return Features(names, tuple(op for op in self.ops if not isinstance(op, Project)))

    def inputs(self, data: Dataset) -> dict[str, tuple[str, ...]]:
        """For each column that is no component or went into one, the input columns that it comes from."""
        plain = self.before_projections()
        made = plain.of(data)
        return {name: made.inputs_of(name) for name in made.columns}

    def input_names(self, data: Dataset) -> set[str]:
        return {name for inputs in self.inputs(data).values() for name in inputs}

    def of(self, data: Dataset) -> Dataset:
        components = (name for op in self.ops if isinstance(op, Project) for name in op.outputs)
        # A projection forgets the categories among its inputs, but these may be wanted beside its components.
        made = replace(reduce(after, self.ops, data), categorical=data.categorical.difference(components))
        return made.only(self.names)
