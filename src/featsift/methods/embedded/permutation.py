"""Rank the columns by how much shuffling each one hurts a model on rows that it has not seen."""

from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds, Split, make_folds
from featsift.dataset.measures.correlations import Correlations
from featsift.deferred import scipy
from featsift.execution.parallel import each
from featsift.methods.ranking import Evidence, Ranker, Uncut
from featsift.models.estimators import ModelName, check_weights
from featsift.models.held_out import BalancedAccuracy, RSquared, Trained
from featsift.models.shuffling import decreases
from featsift.replay.encoding import Floats, Ints
from featsift.schemas.manifest import RunWarning
from featsift.statistics.ties import at_least

# A share of a score below this would be mostly the noise in that score, or have the wrong sign.
SMALLEST_SCORE = 0.05
BLOCK = 1024


class Permutation(Ranker):
    """Ranks by the decrease in a model's held-out score when a column is shuffled, as a share of the unshuffled score.

    The score is balanced accuracy or R squared. Near copies cover for each other unless they are shuffled `together`.
    """

    family = "embed"
    uncut: ClassVar[Uncut] = "mean"
    example = {"model": "linear", "together": 0.9}

    method: Literal["permutation"] = "permutation"
    model: ModelName = Field("forest", description="The model to fit on each split.")
    repeats: int = Field(2, ge=1, description="How many times to divide the rows into folds and shuffle afresh.")
    together: float | None = Field(
        None, gt=0, le=1, description="Shuffle as one the columns that a chain of correlations this strong links."
    )

    def evidence(self, data: Dataset) -> Evidence:
        check_weights(self.model, data.rows.weights)
        fold_count = len(data.splits)
        bundle = np.arange(len(data.columns)) if self.together is None else _bundles(data, self.together)
        splits = [(repeat, split) for repeat in range(self.repeats) for split in _repeated_folds(data, repeat).splits]
        found = each(partial(self._shuffle, data, bundle), list(enumerate(splits)), "shuffling columns")
        scores, chances, falls = (np.array(part) for part in zip(*found, strict=True))
        measure = "balanced accuracy" if data.target.classes else "R squared"
        unshuffled, label, warnings = float(scores.mean()), f"decrease in held-out {measure}", []
        if unshuffled >= SMALLEST_SCORE:
            falls, label = falls / unshuffled, f"relative {label}"
        if unshuffled < SMALLEST_SCORE or unshuffled - chances.mean() < scores.std(ddof=1) / fold_count**0.5:
            message = (
                f"the {self.model} model's held-out {measure} is {unshuffled:.3g}, hardly better than a guess, so "
                "the ranking is weak." + (" Scores are plain decreases, not shares." * (unshuffled < SMALLEST_SCORE))
            )
            warnings.append(RunWarning(code="weak_signal", message=message))
        falls = falls[:, bundle]
        return Evidence(
            falls.mean(axis=0),
            label,
            related=_companions(data, bundle),
            extra={"spread": falls.std(axis=0, ddof=1)},
            warnings=warnings,
        )

    def _shuffle(self, data: Dataset, bundle: Ints, job: tuple[int, tuple[int, Split]]) -> tuple[float, float, Floats]:
        """The unshuffled score, the score of a guess, and each bundle's decrease."""
        number, (repeat, split) = job
        train, test = _repeated_folds(data, repeat).indices(split)
        random = np.random.default_rng([data.seed, number])
        trained = Trained.of(data, self.model, np.arange(len(bundle)), train, test, int(random.integers(2**31)))
        measure = BalancedAccuracy(data, train, test) if data.target.classes else RSquared(data, test)
        chance = 1 / len(np.unique(data.target.values[test])) if data.target.classes else 0.0
        falls = decreases(trained, measure, bundle[data.layout.owner], random.permutation(len(test)))
        # What is left of equal losses, summed in another order, is no decrease.
        return trained.score(measure), chance, falls.round(14)


def _repeated_folds(data: Dataset, repeat: int) -> Folds:
    """The run's own folds, then others by the same rules."""
    return data.remember(("folds", repeat), partial(make_folds, data.rows, data.folds.count, data.seed + repeat))


def _bundles(data: Dataset, threshold: float) -> Ints:
    """For each column, the number of its set of linked columns."""

    pairs, every = Correlations(data), np.arange(len(data.columns))
    blocks = np.split(every, range(BLOCK, len(every), BLOCK))
    links = scipy.sparse.vstack(
        [scipy.sparse.csr_array(at_least(pairs.between(block, every), threshold)) for block in blocks]
    )
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1], dtype=np.intp)


def _companions(data: Dataset, bundle: Ints) -> list[str | None]:
    """For each column, the first other one that was shuffled with it."""
    members: dict[int, list[str]] = {}
    for name, number in zip(data.columns, bundle.tolist(), strict=True):
        members.setdefault(number, []).append(name)
    return [
        next((other for other in members[number] if other != name), None)
        for name, number in zip(data.columns, bundle.tolist(), strict=True)
    ]
