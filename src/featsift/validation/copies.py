"""Find rows that are copies of each other, as oversampling or a careless join leaves them.

A model can recognise a copy of a held-out row among its training rows, so the folds must keep copies together.
Rows of a few flags repeat by chance, and keeping those together would bias the score the other way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import Batch, batch_rows, batches
from featsift.dataset.rows import Rows
from featsift.dataset.targets.outcomes import outcomes
from featsift.findings import Answer, Finding
from featsift.replay.encoding import present
from featsift.schemas.spec import Spec
from featsift.statistics.centred import ratio
from featsift.statistics.ties import best_first
from featsift.validation.answers import for_one_column, setting_aside
from featsift.validation.findings.suspects import FEWEST_SUSPECTS, in_one_table, read, sample

# Copies matter where they are these shares of all rows or of one class's rows, and have this many originals.
LEAST_SHARE, CLASS_SHARE, FEWEST_ORIGINALS = 0.02, 0.1, 5
# A row repeats beyond chance where independent columns would give so many copies less often than this.
UNLIKELY = 0.01
# That chance is worked out from the most varied columns only. Leaving columns out can only raise it.
CHANCE_COLUMNS, FEW_LEVELS = 64, 30
# Copies agree on the target. They may differ at most this often, as a share of how often unrelated rows do.
MOST_DISAGREEMENT = 0.05
# Among very many repeats by chance, a few always look unlikely. The unlikely ones must be this share of all.
UNLIKELY_SHARE = 0.2
HASHED_SAMPLE_ROWS = 100_000


def find_copies(data: Dataset, spec: Spec) -> tuple[Ints | None, list[Finding]]:
    """For each row, the index of its first copy; or None where rows repeat no more than chance explains."""
    # The copies of a row belong to its group, which the folds keep whole already.
    if data.rows.is_grouped:
        return None, []
    names = _most_varied_first(data)
    if data.rows.is_streamed and not _sample_has_copies(data, names):
        return None, []
    copies = _copies(data, names)
    return copies, [] if copies is None else [_finding(data, spec, names, copies)]


def _sample_has_copies(data: Dataset, names: Sequence[str]) -> bool:
    """Streamed rows are sampled by a hash of their values, so that a row and its copies are drawn together."""
    step = -(-len(data.rows) // HASHED_SAMPLE_ROWS)
    for width in (2, CHANCE_COLUMNS) if names else ():
        some = data.only(names[:width])
        drawn = in_one_table(some, some.gather(partial(_Drawn.of, step), "looking for copies").batches)
        if width == CHANCE_COLUMNS or len(names) <= width:
            return bool(len(drawn.rows)) and _copies(drawn, names[:width]) is not None
        # Two columns are enough to rule copies out, unless they have so few values that the hash drew no fair sample.
        if 2 * step * len(drawn.rows) > len(data.rows) and not len(_repeated(drawn, names[:width])[0]):
            break
    return False


@dataclass(frozen=True)
class _Drawn:
    batches: list[Batch]

    @staticmethod
    def of(step: int, batch: Batch) -> "_Drawn":
        drawn = np.flatnonzero(_hashes(batch.frame.get_columns()) % step == 0)[: 2 * len(batch.rows) // step + 10]
        return _Drawn([Batch(batch.frame[drawn], batch.rows.take(drawn), batch.indices)])

    def merge(self, other: "_Drawn") -> "_Drawn":
        return _Drawn(self.batches + other.batches)


def _copies(data: Dataset, names: Sequence[str]) -> Ints | None:
    rows, keys = _repeated(data, names)
    if not len(rows):
        return None
    _, first, set_of_row, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    originals = rows[first]
    expected = _expected_copies(data, names[:CHANCE_COLUMNS], originals)
    # The Poisson chance of at least this many more copies is at most expected ** more / more!.
    log_factorials = np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, sizes.max())))])
    unlikely = (sizes - 1) * expected - log_factorials[sizes - 1] < np.log(UNLIKELY)
    later = unlikely[set_of_row] & (rows != originals[set_of_row])
    if unlikely.sum() < FEWEST_ORIGINALS or later.sum() < UNLIKELY_SHARE * (sizes - 1).sum():
        return None
    if not _are_many(data, rows[later]) or not _agree_on_target(data, rows[later], originals[set_of_row[later]]):
        return None
    copies, together = np.arange(len(data.rows)), (unlikely | (expected < 0))[set_of_row]
    copies[rows[together]] = originals[set_of_row[together]]
    return copies


def _finding(data: Dataset, spec: Spec, names: Sequence[str], copies: Ints) -> Finding:
    later = np.flatnonzero(data.rows.index[copies] != data.rows.index)
    if not len(later):
        message = "the cases that one row stands for are alike beyond chance, so the folds keep them together."
        return Finding(code="repeated_rows", kind="handled", message=message)
    one, other = data.rows.index[[later[0], copies[later[0]]]] + 1
    message = (
        f"{len(later):,} of the {len(copies):,} rows repeat an earlier one, which is more than chance explains: row "
        f"{one:,} is a copy of row {other:,}. The folds keep copies together, but every copy counts in the fit."
    )
    # A rule can take the copies out where they are the only repeats in some column.
    answers = []
    for column in read(data, [*spec.columns.ids, *names[:FEWEST_SUSPECTS]]):
        if not present(column).has_nulls() and present(column).n_unique() == len(copies) - len(later):
            given = {name: own.model_dump(exclude_defaults=True) for name, own in spec.validation.columns.items()}
            rule = for_one_column(
                "validation.columns", given, column.name, given.get(column.name, {}) | {"unique": True}
            )
            changes = rule | setting_aside(spec, len(later) / len(copies))
            answers = [Answer(when="To set the copies aside", changes=changes)]
            break
    return Finding(code="repeated_rows", kind="handled", message=message, answers=answers)


def _most_varied_first(data: Dataset) -> list[str]:
    """A guess from the profile at which columns tell the most rows apart. Constant ones are left out."""
    profile, layout = data.profile, data.layout
    whole = (profile.low % 1 == 0) & (profile.high % 1 == 0)
    # Whole numbers take about as many values as they spread over, and fractions may take any number.
    spread = np.where(whole, profile.variance / (1 + profile.variance), 1.0)
    variety = layout.total(spread * ~profile.constant * profile.count)
    varies = (variety > 0) | (profile.count[layout.starts] % len(data.rows) > 0)
    return [data.columns[column] for column in best_first(variety) if varies[column]]


def _repeated(data: Dataset, names: Sequence[str]) -> tuple[Ints, Ints]:
    """The rows that equal another in all these columns, with a hash of each; none where they are too few to matter.

    It starts with two columns, and reads more only while enough rows still match. Most tables need no more.
    """
    rows, start, width = np.arange(len(data.rows) if names else 0), 0, 2
    keys = (np.zeros(len(rows)) if data.rows.time is None else data.rows.time).astype(np.uint64)
    if data.sparse is not None and names:
        # Sparse rows agree in most columns, so all are read at once. A random sum of a row's values stands for it.
        factors = np.random.default_rng(0).normal(size=(len(data.columns), 2))
        sums = data.sparse @ ratio(factors, np.sqrt(data.profile.variance)[:, None])
        keys[:] = _hashes([pl.Series(keys), *map(pl.Series, sums.T)])
        matched = pl.Series(keys).is_duplicated().to_numpy()
        return (rows[matched], keys[matched]) if _are_many(data, rows[matched]) else (rows[:0], keys[:0])
    while start < len(names):
        block, chosen = names[start : start + width], Rows(data.rows.index[rows])
        for batch in batches(data.table, block, chosen, batch_rows(len(block))):
            keys[batch.indices] = _hashes([pl.Series(keys[batch.indices]), *batch.frame])
        ordered = np.sort(keys)
        repeats = ordered[1:][ordered[1:] == ordered[:-1]]
        matched = pl.Series(keys).is_in(pl.Series(repeats).implode()).to_numpy()
        if not _are_many(data, rows[matched]):
            return rows[:0], keys[:0]
        rows, keys, start, width = rows[matched], keys[matched], start + width, 3 * width
    return rows, keys


def _are_many(data: Dataset, rows: Ints) -> bool:
    if len(rows) >= max(LEAST_SHARE * len(data.rows), FEWEST_ORIGINALS):
        return True
    if len(rows) < FEWEST_ORIGINALS or (strata := data.target.strata) is None:
        return False
    sizes = np.bincount(strata)
    return bool(
        (np.bincount(strata[rows], minlength=len(sizes)) >= np.maximum(CLASS_SHARE * sizes, FEWEST_ORIGINALS)).any()
    )


def _hashes(columns: Sequence[pl.Series]) -> Ints:
    return pl.DataFrame([present(one).alias(f"c{at}") for at, one in enumerate(columns)]).hash_rows().to_numpy()


def _expected_copies(data: Dataset, names: Sequence[str], originals: Ints) -> Floats:
    """For each of these rows, the log of how many others would equal it if the columns were independent."""
    drawn = sample(data)
    rows = np.union1d(drawn, originals)
    in_sample, own = np.searchsorted(rows, drawn), np.searchsorted(rows, originals)
    logs = np.full(len(originals), np.log(len(data.rows)))
    seen: set[bytes] = set()
    for name in names:
        _, first, codes = np.unique(_hashes(read(data, [name], rows).get_columns()), True, True)
        # A column of a few levels that only relabels an earlier one says nothing more.
        if (partition := first[codes].tobytes()) not in seen or len(first) > FEW_LEVELS:
            seen.add(partition)
            counts = np.bincount(codes[in_sample], minlength=len(first))
            logs += np.log(np.maximum(counts[codes[own]], 1) / len(drawn))
    return logs


def _agree_on_target(data: Dataset, rows: Ints, originals: Ints) -> bool:
    """Columns that depend on each other also make rows repeat, but such rows often differ in their target."""
    keys = _hashes([pl.Series(outcome.target.values) for outcome in outcomes(data.target)])
    _, codes, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    differ: Mask = codes[rows] != codes[originals]
    by_chance = (1 - sizes[codes[originals]] / len(codes)).sum()
    return bool(by_chance >= FEWEST_ORIGINALS - 1 and differ.sum() <= MOST_DISAGREEMENT * by_chance)
