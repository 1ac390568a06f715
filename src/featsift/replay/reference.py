"""What the selected columns looked like in training: a summary small enough to travel in the manifest."""

import math
import zlib
from collections.abc import Collection, Sequence
from itertools import pairwise
from operator import not_
from typing import Self

import numpy as np
import polars as pl
from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from featsift.arrays import Floats, Ints
from featsift.replay.encoding import NUMERIC_TYPES, as_floats, as_levels, column_type, level_codes, pick, present
from featsift.replay.privacy import may_be_named
from featsift.replay.record import Record, is_none

# A sample of this many rows shows every change that is large enough to report. A wide table's is smaller.
MOST_ROWS, FEWEST_ROWS, MOST_VALUES = 10_000, 500, 10_000_000
# Past this many columns each gets a coarser summary, to keep the manifest small.
MANY_COLUMNS = 1_000
QUANTILES = np.array([0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
QUARTILES = np.array([0.25, 0.5, 0.75])
# Only common levels are stored by name, since a rare one may be a person's name or address.
MOST_NAMED, FEWEST_ROWS_TO_NAME = 20, 5
MOST_DIGESTS, MOST_DIGESTS_IF_MANY = 2_000, 100
DIGEST_LENGTH = 4


class ColumnReference(Record):
    model_config = ConfigDict(allow_inf_nan=False)

    missing: NonNegativeInt | None = Field(None, description="How many of the rows have no value.")
    edges: list[float] | None = Field(None, exclude_if=is_none, description="For numbers: where the bins meet.")
    levels: list[str] | None = Field(None, exclude_if=is_none, description="For labels: the commonest ones.")
    counts: list[NonNegativeInt] | None = Field(
        None, exclude_if=is_none, description="The rows in each bin, or with each of `levels`."
    )
    digests: str | None = Field(
        None, exclude_if=is_none, description="Four hexadecimal digits for each level that is too rare to name."
    )
    most_unnamed: NonNegativeInt | None = Field(
        None, exclude_if=is_none, description="The rows with the commonest level that is not in `levels`."
    )
    unseen: NonNegativeInt | None = Field(
        None, exclude_if=is_none, description="How many rows hold a level that the other rows would not have listed."
    )
    design_effect: float | None = Field(
        None, ge=1, exclude_if=is_none, description="With `columns.group`: how many rows count as one independent row."
    )

    @property
    def known_digests(self) -> set[str]:
        text = self.digests or ""
        return {text[start : start + DIGEST_LENGTH] for start in range(0, len(text), DIGEST_LENGTH)}

    @property
    def level_count(self) -> int:
        return len(self.levels or ()) + len(self.digests or "") // DIGEST_LENGTH

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        if self.edges is not None and any(low >= high for low, high in pairwise(self.edges)):
            raise ValueError("edges must rise")
        wanted = len(self.levels or ()) if self.edges is None else len(self.edges) + 1
        if self.counts is not None and len(self.counts) != wanted:
            raise ValueError(f"counts must hold {wanted} numbers")
        return self


class Reference(Record):
    rows: PositiveInt = Field(description="How many of the training rows were sampled.")
    columns: dict[str, ColumnReference]
    partial: bool = Field(
        False,
        exclude_if=not_,
        description="Whether it was pieced together, since the manifest had none.",
    )


class Sample:
    """Collects a bounded random sample of these columns from the batches of a pass over `rows` rows."""

    def __init__(self, columns: Sequence[str], rows: int) -> None:
        size = min(max(MOST_VALUES // max(len(columns), 1), FEWEST_ROWS), MOST_ROWS, rows)
        # Chosen before the pass, so that the sample does not depend on the size of the batches.
        self.chosen = np.sort(np.random.default_rng(0).choice(rows, size, replace=False))
        self.columns = list(dict.fromkeys(columns))
        self._parts: list[pl.DataFrame] = []
        self._passed = 0

    def add(self, batch: pl.DataFrame) -> None:
        """The batches must come in order."""
        self.keep(self.drawn_from(batch, self._passed))
        self._passed += batch.height

    def drawn_from(self, batch: pl.DataFrame, before: int) -> pl.DataFrame | None:
        """The sample's rows in a batch that has so many rows before it. This may run in another process."""
        start, stop = np.searchsorted(self.chosen, [before, before + batch.height])
        if not self.columns or (start == stop and before):
            return None
        part = batch if batch.columns == self.columns else pick(batch, self.columns)
        return part if stop - start == part.height else part[self.chosen[start:stop] - before]

    def keep(self, drawn: pl.DataFrame | None) -> None:
        if drawn is not None:
            self._parts.append(drawn)

    def frame(self) -> pl.DataFrame:
        return pl.concat(self._parts) if self._parts else pl.DataFrame()


def make_reference(
    sample: pl.DataFrame,
    columns: Sequence[str],
    categorical: Collection[str] = (),
    group: str | None = None,
    dates: Collection[str] = (),
) -> Reference:
    """`categorical` names the numeric columns that are labels, and `group` the column of `columns.group`."""
    many = len(columns) > MANY_COLUMNS
    groups = None if group is None else as_levels(sample.get_column(group)).rank("dense").fill_null(0).to_numpy()
    described = {}
    for name in columns:
        column = sample.get_column(name)
        kind = "temporal" if name in dates else column_type(column.dtype)
        if kind == "text" or (kind in NUMERIC_TYPES and name in categorical):
            found = _of_labels(column, MOST_DIGESTS_IF_MANY if many else MOST_DIGESTS)
        elif kind in NUMERIC_TYPES:
            found = _of_numbers(column, QUARTILES if many else QUANTILES)
        else:
            found = ColumnReference(
                missing=present(column).null_count()
            )  # Later dates always differ from earlier ones.
        if groups is not None:
            found = _allowing_for_groups(column, found, groups)
        described[name] = found
    return Reference(rows=sample.height, columns=described)


def sorted_numbers(column: pl.Series) -> Floats:
    """Without the missing ones."""
    values = np.sort(as_floats(column))
    return values[: values.searchsorted(np.nan)]


def label_counts(column: pl.Series) -> dict[str, int]:
    """The rows with each level, commonest first, without the missing ones."""
    counted = as_levels(column).drop_nulls().alias("level").value_counts()
    return dict(sorted(counted.iter_rows(), key=lambda pair: (-pair[1], pair[0])))


def digest(level: str) -> str:
    """So short that countless texts share it: it tells that a level is new, but not what an old one was."""
    return f"{zlib.crc32(level.encode()):08x}"[-DIGEST_LENGTH:]


def outer_edges(low: float, high: float) -> list[float]:
    """Round numbers about half the range beyond each end, or halfway to zero, which shows a change to a larger unit."""
    span = high - low or abs(high) or 1.0
    below = max(low - span, 0.0) if low > 0 else low - span
    above = min(high + span, 0.0) if high < 0 else high + span
    return [edge for edge in (_between(below, low), _between(high, above)) if edge is not None]


def _between(low: float, high: float) -> float | None:
    """A short decimal near the middle. It is no row's own value, and rounding to float32 moves no value across it."""
    half = (high - low) / 2
    if not 0 < half < math.inf:
        return None
    edge = round(low + half, -math.floor(math.log10(half)))
    return edge if low < edge < high else None


def _of_numbers(column: pl.Series, quantiles: Floats) -> ColumnReference:
    values = sorted_numbers(column)
    if not len(values):
        return ColumnReference(missing=len(column))
    # Each edge follows the last of the rows that tie with a quantile, or comes before them if no row is greater.
    after = values.searchsorted(values[(quantiles * len(values)).astype(int)], "right")
    after[after == len(values)] = values.searchsorted(values[-1])
    after = after[after > 0]
    inner = map(_between, values[after - 1].tolist(), values[after].tolist())
    edges = sorted({*(edge for edge in inner if edge is not None), *outer_edges(float(values[0]), float(values[-1]))})
    counts = [high - low for low, high in pairwise([0, *values.searchsorted(edges).tolist(), len(values)])]
    return ColumnReference(missing=len(column) - len(values), edges=edges, counts=counts)


def _of_labels(column: pl.Series, most_listed: int) -> ColumnReference:
    found = label_counts(column)
    levels, counts = list(found), list(found.values())
    sizes = np.array(counts, dtype=np.intp)
    named = int((may_be_named(sizes) & (sizes >= FEWEST_ROWS_TO_NAME))[:MOST_NAMED].sum())
    # Good and Turing's estimate: a new row is as likely to hold an unlisted level as one of these rows would be,
    # had it been left out. Where every level is listed, those are the rows whose level occurs once.
    first_unlisted = counts[most_listed] if len(counts) > most_listed else 0
    return ColumnReference(
        missing=len(column) - sum(counts),
        levels=levels[:named],
        counts=counts[:named],
        most_unnamed=max(counts[named:], default=0),
        digests="".join(sorted(set(map(digest, levels[named:most_listed])))) or None,
        unseen=sum(count for count in counts if count <= first_unlisted + 1),
    )


def _allowing_for_groups(column: pl.Series, found: ColumnReference, groups: Ints) -> ColumnReference:
    unseen = found.unseen
    if unseen is not None:
        # New rows come from new groups, so a level that only one group has is as rare as one that only one row has.
        rows = pl.DataFrame({"level": as_levels(column), "group": groups}).drop_nulls()
        unseen = max(unseen, rows.filter(pl.col("group").n_unique().over("level") == 1).height)
    return found.model_copy(update={"unseen": unseen, "design_effect": _design_effect(column, found, groups)})


def _design_effect(column: pl.Series, found: ColumnReference, groups: Ints) -> float:
    """How many times more the column's shares vary from group to group than they would among independent rows."""
    if found.levels is not None:
        codes = level_codes(column, [*found.levels, None])
        flags = codes[:, None] == np.arange(-1, len(found.levels) + 1)
    else:
        values = as_floats(column)
        flags = np.column_stack([np.isnan(values), values[:, None] < np.array(found.edges or ())])
    shares, sizes = flags.mean(axis=0), np.bincount(groups)
    ratios = [
        np.square(np.bincount(groups, flag) - sizes * share).sum() / (len(groups) * share * (1 - share))
        for flag, share in zip(flags.T, shares, strict=True)
        if 0 < share < 1
    ]
    return round(float(max([1.0, *ratios])), 1)
