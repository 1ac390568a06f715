"""Rank the columns by how much shuffling each one hurts a model on rows that it has not seen."""

from functools import partial
from typing import ClassVar, Literal

import numpy as np
import scipy.sparse
from pydantic import Field

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds, Split, make_folds
from featsift.dataset.measures.correlations import Correlations
from featsift.dataset.rows import Rows
from featsift.execution.parallel import each
from featsift.findings import Finding
from featsift.methods.base import EVERY_TARGET
from featsift.methods.ranking import Evidence, Ranker, Uncut
from featsift.models.estimators import Model, check_model, check_probabilities, check_weights
from featsift.schemas.manifest import TargetRecord
from featsift.scoring.held_out import Trained, by_target
from featsift.scoring.measures import BalancedAccuracy, Measure, measure_for
from featsift.scoring.shuffling.decreases import decreases
from featsift.statistics.ties import at_least

# A share of a score below this would be mostly the noise in that score, or have the wrong sign.
SMALLEST_SCORE = 0.05
BLOCK = 1024


class Permutation(Ranker):
    """Ranks by the decrease in a model's held-out score when a column is shuffled, as a share of the unshuffled score.

    The score is the default metric of `evaluate`. Near copies cover for each other unless they are shuffled `together`.
    """

    family = "embed"
    holds_rows = True
    serves = EVERY_TARGET
    uncut: ClassVar[Uncut] = "mean"
    example = {"model": "linear", "together": 0.9}

    method: Literal["permutation"] = "permutation"
    model: Model | None = Field(
        None,
        description="The model to fit on each split: `linear`, `forest`, `gbdt`, `knn` or [your own](models.md). By "
        "default `forest`, or `gbdt` for counts and survival.",
    )
    repeats: int = Field(2, ge=1, description="How many times to divide the rows into folds and fit afresh.")
    shuffles: int = Field(1, ge=1, description="How many times to shuffle each column under each fitted model.")
    together: float | None = Field(
        None, gt=0, le=1, description="Shuffle as one the columns that a chain of correlations this strong links."
    )

    def check(self, target: TargetRecord | None) -> None:
        super().check(target)
        if self.model is not None:
            check_model(self.model, target)
            check_probabilities(self.model, target)

    def evidence(self, data: Dataset) -> Evidence:
        model = self.model or ("forest" if data.target.fits_least_squares else "gbdt")
        check_weights(model, data.rows.weights)
        bundle = data.set_ids if self.together is None else _bundles(data, self.together)
        fold_count = len(data.splits)
        splits = [(repeat, split) for repeat in range(self.repeats) for split in _repeated_folds(data, repeat).splits]
        found = each(
            partial(_shuffle, data, model, bundle, self.shuffles), list(enumerate(splits)), "shuffling columns"
        )
        scores, chances, falls = (np.array(part) for part in zip(*found, strict=True))
        measure = " and ".join(dict.fromkeys(_measure(rows, rows, rows).label for rows in by_target(data.rows)))
        unshuffled, label, warnings = float(scores.mean()), f"decrease in held-out {measure}", []
        if unshuffled >= SMALLEST_SCORE:
            falls, label = falls / unshuffled, f"relative {label}"
        if unshuffled < SMALLEST_SCORE or unshuffled - chances.mean() < _spread(scores) / fold_count**0.5:
            message = (
                f"the {model} model's held-out {measure} is {unshuffled:.3g}, hardly better than a guess, so "
                "the ranking is weak." + (" Scores are plain decreases, not shares." * (unshuffled < SMALLEST_SCORE))
            )
            warnings.append(Finding(code="weak_signal", kind="information", message=message))
        falls = falls[:, bundle]
        return Evidence(
            falls.mean(axis=0),
            label,
            related=_companions(data, bundle),
            extra={"spread": _spread(falls)},
            chosen={"model": str(model)} if self.model is None else {},
            warnings=warnings,
        )


def _spread(by_split: Floats) -> Floats:
    """A single split shows none."""
    return np.asarray(by_split.std(axis=0, ddof=min(len(by_split) - 1, 1)))


def _shuffle(
    data: Dataset, model: Model, bundle: Ints, shuffles: int, job: tuple[int, tuple[int, Split]]
) -> tuple[float, float, Floats]:
    """The unshuffled score, the score of a guess, and each bundle's decrease: each a mean over the targets."""
    number, (repeat, split) = job
    train, test = _repeated_folds(data, repeat).indices(split)
    random = np.random.default_rng([data.seed, number])
    models = Trained.of(data, model, np.arange(len(bundle)), train, test, int(random.integers(2**31)))
    donors, found = np.array([random.permutation(len(test)) for _ in range(shuffles)]), []
    for trained, every in zip(models, by_target(data.rows), strict=True):
        measure = _measure(trained.held_out, trained.training, every)
        falls = decreases(trained, measure, bundle, donors)
        found.append((trained.score(measure), measure.chance, falls))
    score, chance, falls = (np.mean(part, axis=0) for part in zip(*found, strict=True))
    # What is left of equal losses, summed in another order, is no decrease.
    return float(score), float(chance), falls.round(14)


def _measure(held_out: Rows, training: Rows, every: Rows) -> Measure:
    return BalancedAccuracy(held_out, training) if held_out.target.has_indicators else measure_for(held_out, every)


def _repeated_folds(data: Dataset, repeat: int) -> Folds:
    """The run's own folds, then others by the same rules. A user's own splits are kept for every repeat."""

    def drawn(offset: int) -> Folds:
        return data.remember(("folds", offset), partial(make_folds, data.rows, data.folds.count, data.seed + offset))

    are_drawn = drawn(0).splits == data.folds.splits and np.array_equal(drawn(0).part, data.folds.part)
    return drawn(repeat) if are_drawn else data.folds


def _bundles(data: Dataset, threshold: float) -> Ints:
    """For each column, the number of its bundle: the columns that correlations or `columns.sets` link it to."""
    pairs, every = Correlations(data), np.arange(len(data.columns))
    blocks = np.split(every, range(BLOCK, len(every), BLOCK))
    links = scipy.sparse.vstack(
        [scipy.sparse.csr_array(at_least(pairs.between(block, every), threshold)) for block in blocks]
    )
    membership = scipy.sparse.csr_array((np.ones(len(every), dtype=bool), (every, data.set_ids)))
    links = membership.T @ links @ membership
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1][data.set_ids], dtype=np.intp)


def _companions(data: Dataset, bundle: Ints) -> list[str | None]:
    """For each column, the first other one that was shuffled with it."""
    members: dict[int, list[str]] = {}
    for name, number in zip(data.columns, bundle.tolist(), strict=True):
        members.setdefault(number, []).append(name)
    return [
        next((other for other in members[number] if other != name), None)
        for name, number in zip(data.columns, bundle.tolist(), strict=True)
    ]
