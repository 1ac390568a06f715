"""Fit the spec's steps again on each fold's training rows, so that its held-out rows have no say in the selection."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.errors import InputError
from featsift.evaluation.features import Features
from featsift.evaluation.folds import Fold
from featsift.evaluation.frontier import Candidate, candidates_of
from featsift.execution.parallel import each
from featsift.methods.base import Method
from featsift.methods.selection import Selection, fit_steps


@dataclass(frozen=True)
class Refit:
    selected: Features
    inputs: list[str]
    candidates: list[Candidate]


def refit(data: Dataset, steps: Sequence[Method], folds: Sequence[Fold]) -> list[Refit]:
    try:
        return each(partial(_refit, data, steps), folds, "evaluating")
    except InputError as error:
        raise InputError(f"evaluate, on the training rows of one fold: {error}") from None


def _refit(data: Dataset, steps: Sequence[Method], fold: Fold) -> Refit:
    train = data.subset(fold[0])
    selection = Selection(train.only([])) if train.target.is_constant else fit_steps(steps, train)
    return Refit(Features.selected(selection), selection.replay().inputs, candidates_of(train, selection))


def frequencies(refits: Sequence[Refit]) -> dict[str, float]:
    """The share of the folds that chose each input column, commonest first."""
    counts = Counter(name for one in refits for name in one.inputs)
    return {name: counts[name] / len(refits) for name in sorted(counts, key=lambda name: (-counts[name], name))}


def stability_index(shares: Sequence[float], folds: int, candidates: int) -> float | None:
    """Nogueira, Sechidis and Brown's index, from the share of the folds that chose each column ever chosen."""
    if not shares or folds < 2:
        return None
    chosen = np.array(shares)
    mean = chosen.sum() / candidates
    variance = folds / (folds - 1) * (chosen * (1 - chosen)).sum() / candidates
    return 1.0 if variance == 0 else float(1 - variance / (mean * (1 - mean)))
