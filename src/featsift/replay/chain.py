"""Run a chain of operations on a frame. The run's own output, `apply` and evaluation all come through here."""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from featsift.errors import InputError, listed, quoted, suggestion
from featsift.replay.encoding import NUMERIC_TYPES, ColumnType, column_type, pick
from featsift.replay.ops import Project, Select


class Replay:
    """Makes `outputs` from the input columns. A projection whose outputs were all dropped later is skipped."""

    def __init__(self, ops: Sequence[Select | Project], outputs: Sequence[str]) -> None:
        self.outputs = list(outputs)
        self.projections: list[Project] = []
        self.computed: set[str] = set()
        needed = dict.fromkeys(outputs)
        for op in reversed(ops):
            produced = set(op.produces)
            if absent := [name for name in needed if name not in produced]:
                raise InputError(f"a {op.kind} operation does not produce {listed(absent)}, which is needed after it")
            if isinstance(op, Project) and not needed.keys().isdisjoint(op.outputs):
                self.projections.insert(0, op)
                self.computed.update(op.outputs)
                needed = dict.fromkeys([*(name for name in needed if name not in op.outputs), *op.inputs])
        self.inputs = list(needed)
        self._projectors = [op.projector() for op in self.projections]

    def eager(self, frame: pl.DataFrame, carried: Sequence[str] = ()) -> pl.DataFrame:
        for projector in self._projectors:
            frame = frame.hstack(projector(frame))
        return pick(frame, [*carried, *self.outputs])

    def bind(self, frame: pl.DataFrame, carried: Sequence[str] = ()) -> pl.DataFrame:
        """Replay on a frame that may hold other columns too, even ones named like an output."""
        return self.eager(pick(frame, [*carried, *self.inputs]), carried)

    def lazy(self, frame: pl.LazyFrame, carried: Sequence[str] = ()) -> pl.LazyFrame:
        schema = frame.collect_schema()
        indices = {name: index for index, name in enumerate(schema)}
        wanted = [*carried, *self.outputs]
        # By position, because Polars reads names such as `*` and `^a.*$` as patterns.
        if not self.projections:
            return frame.select(pl.nth([indices[name] for name in wanted]))
        return frame.select(pl.nth([indices[name] for name in [*carried, *self.inputs]])).map_batches(
            lambda batch: self.eager(batch, carried),
            schema={name: pl.Float64() if name in self.computed else schema[name] for name in wanted},
            streamable=True,
        )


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
