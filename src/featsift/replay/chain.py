"""Run a chain of operations on a frame. The run's own output, `apply` and evaluation all come through here."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import polars as pl

from featsift.errors import InputError, listed, quoted, suggestion
from featsift.replay.encoding import NUMERIC_TYPES, ColumnType, column_type, pick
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
            streamable=True,
        )


def origins(ops: Iterable[Op]) -> dict[str, tuple[str, ...]]:
    """For each part of a date, the input columns that it is made from."""
    return {part.name: part.inputs for op in ops if isinstance(op, Derive) for part in op.parts}


def input_ranks(ranks: Mapping[str, int], parts: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """A step's ranks by input column. A date ranks where its best part does. `parts` are the `origins`."""
    worst_first = sorted(ranks, key=ranks.__getitem__, reverse=True)
    return {column: ranks[name] for name in worst_first for column in parts.get(name, (name,))}


def check_columns(
    found: Mapping[str, pl.DataType], expected: Mapping[str, ColumnType], others: Collection[str]
) -> None:
    """Report every missing or mistyped column at once.

    `others` stood beside the expected columns in training, so none of them is offered as a misspelling of one.
    """
    faults: list[str] = []
    spare = [name for name in found if name not in expected and name not in others]
    for name, wanted in expected.items():
        if name not in found:
            hint = suggestion(name, spare) if len(faults) < 20 else ""
            faults.append(f"column {quoted(name)} is missing. {hint if hint.startswith('Did') else ''}".rstrip())
        elif not _serves_as(found[name], wanted):
            faults.append(f"column {quoted(name)} is {column_type(found[name])}, but was {wanted} when selected.")
    if faults:
        raise InputError("the data does not fit the manifest; add or cast these columns:\n  " + "\n  ".join(faults))


def _serves_as(dtype: pl.DataType, wanted: ColumnType) -> bool:
    found = column_type(dtype)
    return dtype == pl.Null or found == wanted or (found in NUMERIC_TYPES and wanted in NUMERIC_TYPES)
