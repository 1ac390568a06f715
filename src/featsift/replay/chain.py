"""Run a chain of operations on a frame. The run's own output, `apply` and evaluation all come through here."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import polars as pl

from featsift.errors import InputError, listed
from featsift.replay.encoding import pick
from featsift.replay.ops import Derive, Op, Project, Select


class Replay:
    """Makes `outputs` from the input columns. Parts and projections that were dropped later are not computed."""

    def __init__(self, ops: Sequence[Op], outputs: Sequence[str]) -> None:
        self.outputs = list(outputs)
        self.projections: list[Project] = []
        self.derivations: list[Derive] = []
        needed = dict.fromkeys(outputs)
        for op in reversed(ops):
            produced = set(op.produces)
            if absent := [name for name in needed if name not in produced]:
                raise InputError(f"a {op.kind} operation does not produce {listed(absent)}, which is needed after it")
            if isinstance(op, Select) or needed.keys().isdisjoint(made := set(op.outputs)):
                continue
            if isinstance(op, Derive):
                self.derivations.insert(0, op.only(needed))
            else:
                self.projections.insert(0, op)
            read = op.inputs if isinstance(op, Project) else ()
            needed = dict.fromkeys([*(name for name in needed if name not in made), *read])
        # Dates come straight from the table, wherever in the chain their parts are made.
        self.dates = [name for op in self.derivations for name in op.inputs]
        self.inputs = list(dict.fromkeys([*needed, *self.dates]))
        self.computed: dict[str, pl.DataType] = {
            **{name: dtype for op in self.derivations for name, dtype in op.dtypes.items()},
            **{name: pl.Float64() for op in self.projections for name in op.outputs},
        }
        self._makers: list[Callable[[pl.DataFrame], list[pl.Series]]] = [
            *(op.compute for op in self.derivations),
            *(op.projector() for op in self.projections),
        ]

    def reads(self, carried: Sequence[str]) -> list[str]:
        """The carried columns and the inputs. A date can be both."""
        return list(dict.fromkeys([*carried, *self.inputs]))

    def eager(self, frame: pl.DataFrame, carried: Sequence[str] = ()) -> pl.DataFrame:
        for make in self._makers:
            frame = frame.hstack(make(frame))
        return pick(frame, [*carried, *self.outputs])

    def bind(self, frame: pl.DataFrame, carried: Sequence[str] = ()) -> pl.DataFrame:
        """Replay on a frame that may hold other columns too, even ones named like an output."""
        return self.eager(pick(frame, self.reads(carried)), carried)

    def lazy(self, frame: pl.LazyFrame, carried: Sequence[str] = ()) -> pl.LazyFrame:
        schema = frame.collect_schema()
        indices = {name: index for index, name in enumerate(schema)}
        wanted = [*carried, *self.outputs]
        # By position, because Polars reads names such as `*` and `^a.*$` as patterns.
        if not self.computed:
            return frame.select(pl.nth([indices[name] for name in wanted]))
        return frame.select(pl.nth([indices[name] for name in self.reads(carried)])).map_batches(
            lambda batch: self.eager(batch, carried),
            schema={name: self.computed[name] if name in self.computed else schema[name] for name in wanted},
            predicate_pushdown=False,
            projection_pushdown=False,
            streamable=True,
        )


def origins(ops: Iterable[Op]) -> dict[str, tuple[str, ...]]:
    """For each part of a date, the input columns that it is made from."""
    return {part.name: part.inputs for op in ops if isinstance(op, Derive) for part in op.parts}


def input_ranks(ranks: Mapping[str, int], parts: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """A step's ranks by input column. A date ranks where its best part does. `parts` are the `origins`."""
    worst_first = sorted(ranks, key=ranks.__getitem__, reverse=True)
    return {column: ranks[name] for name in worst_first for column in parts.get(name, (name,))}
