"""The contenders. Each puts the columns of one set of training rows in order, best first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares
from featsift.dataset.measures.association import with_target
from featsift.lazy import lazy
from featsift.methods.embedded.lasso import lasso_problem
from featsift.methods.embedded.sparse import sparse_penalty
from featsift.methods.embedded.trees import ExtraTrees, Gbdt
from featsift.methods.filters.mrmr import Mrmr
from featsift.models.solvers.fit import along
from featsift.models.solvers.problem import Problem
from featsift.models.solvers.row_problem import RowProblem
from featsift.replay.encoding import Floats, Ints
from featsift.statistics.ties import best_first

# Trees judge a few columns far better than thousands, so they shrink a pool by stages.
SMALLEST_POOL = 160
MANY_COLUMNS = 2000
# In a blend, the first place counts as much as the eleventh twice over.
RANK_OFFSET = 10
PENALTIES = np.geomspace(0.8, 0.01, 11)
BOOSTED_TREES_FOR_ALL_CLASSES = 400


@dataclass
class Orders:
    """Whatever two contenders both need is computed once, and only if one still in the race asks for it."""

    data: Dataset
    smallest: int  # the sizes at which the orders will be cut
    largest: int
    trees: int
    _known: dict[str, Ints] = field(default_factory=dict)
    _importances: dict[tuple[str, tuple[str, ...]], Floats] = field(default_factory=dict)

    def of(self, contender: str) -> Ints:
        if contender not in self._known:
            order = CONTENDERS[contender](self)
            self._known[contender] = order[np.argsort(~self.data.must_keep[order], kind="stable")]
        return self._known[contender]

    @lazy
    def _relevance(self) -> Floats:
        return with_target(self.data).share

    def univariate(self) -> Ints:
        return best_first(self._relevance)

    def redundancy_aware(self) -> Ints:
        order = Mrmr(k=self.largest).evidence(self.data).order
        assert order is not None
        return order

    def stepwise_ridge(self) -> Ints:
        """Forward selection for a ridge fit, whose penalty is strong where the rows are few."""
        data, system = self.data, least_squares(self.data, standardize=True)
        ridge = min(40 / system.count, 1.0)
        left, spread = system.xy.copy(), system.variance + ridge
        factors, merit = np.zeros((len(spread), 0)), np.zeros(len(spread))
        for turn in range(min(self.largest, len(spread)), 0, -1):
            gain = np.where(merit > 0, -1.0, (left**2).sum(axis=1) / spread)
            encoded_column = int(np.argmax(gain >= gain.max() * (1 - 1e-9)))
            if gain[encoded_column] <= 0:
                break
            merit[encoded_column], root = turn, np.sqrt(spread[encoded_column])
            factor = (system.gram(None, np.array([encoded_column]))[:, 0] - factors @ factors[encoded_column]) / root
            left -= np.outer(factor, left[encoded_column] / root)
            spread, factors = np.maximum(spread - factor**2, ridge), np.column_stack([factors, factor])
        return best_first(data.layout.largest(merit), self._relevance)

    @lazy
    def _sparse_path(self) -> Floats:
        """Coefficient sizes, summed down an L1 path until it holds a few times the columns wanted."""
        data, total = self.data, np.zeros(len(self.data.columns))
        for slopes in _logistic_path(data) if data.target.classes else _lasso_path(data):
            total += np.sqrt(data.layout.total((slopes**2).sum(axis=1)))
            if (total > 0).sum() >= 3 * self.largest:
                break
        return total

    def sparse_linear(self) -> Ints:
        # The path is not solved to the last digit, so its last digits must not decide.
        return best_first(np.round(self._sparse_path / (self._sparse_path.max() or 1.0), 6), self._relevance)

    def _forest(self, data: Dataset) -> Floats:
        return self._importance(ExtraTrees(trees=self.trees), data)

    def _boosting(self, data: Dataset) -> Floats:
        # The first trees hold most of the gain, and that is enough to fill a pool from thousands of columns.
        most = self.trees if len(data.columns) < MANY_COLUMNS else self.trees // 2
        trees = min(most, max(BOOSTED_TREES_FOR_ALL_CLASSES // max(data.target.classes, 1), 15))
        return self._importance(Gbdt(trees=trees), data)

    def _importance(self, method: ExtraTrees | Gbdt, data: Dataset) -> Floats:
        key = method.method, data.columns
        if key not in self._importances:
            self._importances[key] = method.evidence(data).score
        return self._importances[key]

    @lazy
    def _pool(self) -> Ints:
        """All columns, by the places that four families give them."""
        scores = [self._relevance, self._sparse_path, self._forest(self.data), self._boosting(self.data)]
        credits = [(score > 0) / (RANK_OFFSET + np.argsort(best_first(score))) for score in scores]
        return best_first(np.sum(credits, axis=0))

    def _by_stages(self, *importances: Callable[[Dataset], Floats]) -> Ints:
        order, size = self._pool.copy(), min(max(SMALLEST_POOL, 4 * self.largest), len(self._pool))
        while True:
            columns = np.sort(order[:size])
            part = self.data.at(columns)
            score = np.sum([importance(part) for importance in importances], axis=0)
            order[:size] = columns[best_first(part.must_keep * 1.0, score, -np.argsort(self._pool)[columns] * 1.0)]
            size = size // 2 if size >= 4 * self.smallest and size > 40 else int(size * 0.7)
            if size <= self.smallest * 1.2:
                return order

    def forest(self) -> Ints:
        return self._by_stages(self._forest)

    def boosting(self) -> Ints:
        return self._by_stages(self._boosting)

    def tree_blend(self) -> Ints:
        return self._by_stages(self._forest, self._boosting)

    def broad_blend(self) -> Ints:
        """A linear and a non-linear contender take turns."""
        indices = [np.argsort(self.of(contender)) for contender in ("stepwise_ridge", "forest")]
        return np.lexsort([np.maximum(*indices), np.minimum(*indices)])


# From the simplest to the most flexible.
CONTENDERS: dict[str, Callable[[Orders], Ints]] = {
    contender.__name__: contender
    for contender in (
        Orders.univariate,
        Orders.redundancy_aware,
        Orders.stepwise_ridge,
        Orders.sparse_linear,
        Orders.broad_blend,
        Orders.forest,
        Orders.tree_blend,
        Orders.boosting,
    )
}


def _logistic_path(data: Dataset) -> Iterator[Floats]:
    return _slopes(data, RowProblem(data, (), standardize=True))


def _lasso_path(data: Dataset) -> Iterator[Floats]:
    return _slopes(data, lasso_problem(data, cross_validated=False, standardize=True))


def _slopes(data: Dataset, problem: Problem) -> Iterator[Floats]:
    return (slopes.T for slopes in along(problem, sparse_penalty(data, True, False, False), PENALTIES))
