"""Score a quick model on the same rows twice: with their subjects among its training rows, and without."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import hashed_parts
from featsift.dataset.rows import Rows
from featsift.dataset.targets.outcomes import PlainOutcome
from featsift.models.boosted_trees import Boosting, boost
from featsift.models.target_statistics import FEW_LEVELS, TargetStatistics, label_codes
from featsift.replay.encoding import as_floats
from featsift.scoring.paired import Difference, Pairing
from featsift.validation.findings.suspects import distinct_rows, read

TRIAL_ROWS, FOLDS, FEWEST_ROWS = 8000, 3, 10
# A long table is thinned to about this many rows of each subject before any subjects are left out.
ROWS_OF_A_SUBJECT = 20
# Where folds train on the past, so does the trial, on this share of the rows.
PAST_SHARE = 0.6
QUICK = Boosting(rounds=60, learning_rate=0.25)


@dataclass(frozen=True)
class Trial:
    """In shares of a constant's loss, which for a number is R squared."""

    seen: float
    new: float
    fall: Difference


@dataclass(frozen=True)
class _Inputs:
    plain: Floats  # rows by columns: numbers, and the codes of text with few levels
    categorical: list[int]
    labels: list[Ints]  # the codes of each column with many levels


def try_new_subjects(
    data: Dataset, outcome: PlainOutcome, subjects: Ints, name: str, features: Sequence[str]
) -> Trial | None:
    """`subjects` has a code for each row, or 0, from the column `name`. None where the rows are too few."""
    chosen = _whole_subjects(data, subjects)
    rows, subjects = data.rows.take(chosen).changed(target=outcome.target.take(chosen)), subjects[chosen]
    past = later = np.ones(len(rows), dtype=bool)
    if rows.time is not None:
        past = rows.time <= np.quantile(rows.time, PAST_SHARE)
        later = ~past
    grouped = rows.changed(groups=subjects, time=None)
    inputs = _inputs(data, [one for one in features if one != name or one not in data.categorical], chosen)
    # A model of new subjects has no use for their label, but may use a number as an amount.
    with_label = _Inputs(inputs.plain, inputs.categorical, [*inputs.labels, *[subjects] * (name in data.columns)])
    by_subject = np.random.default_rng(data.seed).permutation(len(codes := np.unique(subjects))) % FOLDS
    ways = [
        (with_label, rows, hashed_parts(rows.changed(groups=rows.copies), FOLDS, data.seed)),
        (inputs, grouped, by_subject[np.searchsorted(codes, subjects)]),
    ]
    sides = [np.bincount(parts[side], minlength=FOLDS) for *_, parts in ways for side in (past, later)]
    if np.min(sides) < FEWEST_ROWS or rows.target.take(np.flatnonzero(later)).is_constant:
        return None
    seen, new = (_held_out_losses(*way, past, later, data.seed)[later] for way in ways)
    held_out = grouped.take(np.flatnonzero(later))
    pairing, constant = Pairing.of(held_out), float(held_out.loss().value(held_out.loss().constant()))
    fall = pairing.difference(new - seen).scaled(1 / constant)
    return Trial(1 - pairing.mean(seen) / constant, 1 - pairing.mean(new) / constant, fall)


def _whole_subjects(data: Dataset, subjects: Ints) -> Ints:
    """A sample in which subjects still repeat, as they would not in a sample of single rows."""
    rows = distinct_rows(data)
    rows = rows[subjects[rows] > 0]
    wanted, random = TRIAL_ROWS / len(rows), np.random.default_rng(data.seed)
    of_rows = min(max(ROWS_OF_A_SUBJECT * len(np.unique(subjects[rows])) / len(rows), wanted), 1.0)
    is_drawn = random.random(subjects.max() + 1) < wanted / of_rows
    return rows.compress(is_drawn[subjects[rows]] & (random.random(len(rows)) < of_rows))


def _inputs(data: Dataset, features: Sequence[str], chosen: Ints) -> _Inputs:
    # The constant column gives the trees something to hold where no other is left.
    plain: list[Floats] = [np.zeros(len(chosen))]
    categorical, labels = [], []
    for column in read(data, sorted(features), chosen):
        if column.name not in data.categorical:
            plain.append(as_floats(column))
        elif (codes := label_codes(column)).max() > FEW_LEVELS:
            labels.append(codes)
        else:
            categorical.append(len(plain))
            plain.append(codes * 1.0)
    return _Inputs(np.column_stack(plain), categorical, labels)


def _held_out_losses(inputs: _Inputs, rows: Rows, parts: Ints, past: Mask, later: Mask, seed: int) -> Floats:
    losses = np.zeros(len(rows))
    for part in range(FOLDS):
        train, test = np.flatnonzero(past & (parts != part)), np.flatnonzero(later & (parts == part))
        training, loss = rows.take(train), rows.take(test).loss()
        fitted = [(codes, TargetStatistics.of(codes[train], training, seed)) for codes in inputs.labels]
        x = np.hstack([inputs.plain[train], *(one.training for _, one in fitted)])
        held_out = np.hstack([inputs.plain[test], *(one.of_codes(codes[test]) for codes, one in fitted)])
        trees = boost(x, training.loss(), seed, QUICK, (held_out, loss), inputs.categorical)
        losses[test] = loss.by_row(trees.predictor(held_out))
    return losses
