"""What the sparse linear models share: the shape of the penalty, and the search for its strength."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.execution.parallel import one_blas_thread
from featsift.findings import Finding
from featsift.models.curve import Curve, Rule
from featsift.models.solvers.fit import approach, exactly, largest_strength, refit, without_copies
from featsift.models.solvers.newton import EXACT
from featsift.models.solvers.path import Path
from featsift.models.solvers.penalty import Penalty
from featsift.models.solvers.problem import ALL_ROWS, Model, Problem

RELAX = "Judge each set of columns by its unpenalised refit, which lets in fewer false ones, and report that refit."


def sparse_penalty(
    data: Dataset, standardize: bool, whole_columns: bool, joint: bool, l1_ratio: float = 1.0
) -> Penalty:
    """At a strength of 1. A group takes in a set of columns, and with `whole_columns` also a column's levels."""
    layout = data.layout
    in_set = np.array([name in data.sets for name in data.columns]) if data.sets else False
    is_whole = np.broadcast_to(in_set | whole_columns, len(data.columns))[layout.owner]
    sets = data.set_ids[layout.owner] if data.sets else layout.owner
    groups = np.where(is_whole, sets, len(data.columns) + np.arange(layout.width))
    # A larger group has a longer gradient by chance alone. Unscaled, all the levels of a column vary no more than one.
    counts_as = np.where(is_whole & (not standardize), 1 / layout.sizes[layout.owner], 1.0)
    l1 = l1_ratio * np.sqrt(np.bincount(groups, counts_as)[groups])
    return Penalty(
        np.append(l1, 0.0),
        np.append(np.full(layout.width, 1 - l1_ratio), 0.0),
        np.append(groups, -1) if len(np.unique(groups)) < layout.width else None,
        joint,
    )


@dataclass(frozen=True)
class SparseFit:
    slopes: Floats  # encoded columns x outputs
    model: Model
    strength: float
    penalty: int  # which of those offered
    warnings: Sequence[Finding] = ()  # about the choice of the strength
    path: Path | None = None
    candidate: int = 0  # on the path


class Search:
    """Fits a problem with one of several shapes of penalty, at a strength that is given or that it finds.

    The solver spreads its large work over threads itself. Between its small products, those of BLAS would only spin.
    """

    def __init__(self, problem: Problem, penalties: Sequence[Penalty], relax: bool, least_noise: float = 0.0) -> None:
        """See `Path` for the last two."""
        self._problem, self._relax, self._least_noise = problem, relax, least_noise
        self._penalties = [without_copies(problem, penalty) for penalty in penalties]
        # For each penalty, the weakest strength that leaves no column.
        self.largest = [largest_strength(problem.origin, penalty) for penalty in self._penalties]

    def at(self, strength: float) -> SparseFit:
        """With the first penalty."""
        with one_blas_thread():
            return self._final(approach(self._problem, self._penalties[0], strength), 0, strength)

    def best(self, strengths: Sequence[Floats], rule: Rule) -> SparseFit:
        """Cross-validate these strengths of each penalty."""
        with one_blas_thread():
            return self._best(strengths, rule)

    def _best(self, strengths: Sequence[Floats], rule: Rule) -> SparseFit:
        pairs = zip(self._penalties, strengths, strict=True)
        paths = [Path(self._problem, *pair, self._relax, self._least_noise) for pair in pairs]
        for path in paths:
            path.refine(rule)
        which = Curve(np.column_stack([curve.errors[:, curve.best] for curve in (one.curve for one in paths)])).best
        path = paths[which]

        @cache
        def final(candidate: int) -> SparseFit:
            strength = float(path.strengths[candidate])
            start = path.start(candidate) if strength < self.largest[which] else self._problem.constant(ALL_ROWS)
            return self._final(start, which, strength)

        candidate, weak = path.curve.choose(rule, lambda at: bool(final(at).slopes.any()))
        return replace(final(candidate), warnings=[*weak, *final(candidate).warnings], path=path, candidate=candidate)

    def _final(self, start: Model, which: int, strength: float) -> SparseFit:
        """Near copies can keep the solver from converging. The penalty is then doubled until it does."""
        asked, penalty = strength, self._penalties[which]
        model, converged = exactly(self._problem, start, penalty.times(strength))
        while not converged and strength < self.largest[which]:
            strength *= 2
            start = model if strength < self.largest[which] else self._problem.constant(ALL_ROWS)
            model, converged = exactly(self._problem, start, penalty.times(strength))
        if self._relax:
            model = refit(self._problem, [model], EXACT)[0].model
        slopes = model.on(self._problem.columns)[:, :-1].T
        message = (
            f"the fit did not converge, as it may not where columns are near copies, so its penalty was made "
            f"{strength / asked:g} times as strong."
        )
        findings = [Finding(code="not_converged", kind="handled", message=message)] if strength > asked else []
        return SparseFit(slopes, model, strength, which, findings)
