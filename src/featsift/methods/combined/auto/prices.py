"""The best columns for a price, where the price is their cost or simply their count."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.methods.combined.auto.trials import Trials

Columns = frozenset[int]

# While more items are left than this, a fifth of them go at once.
ONE_BY_ONE = 24
# Up to this many items, every affordable combination of them is considered, and the most promising are scored.
MOST_COMBINED, TRIES_FOR_AN_ITEM = 12, 2


@dataclass(frozen=True)
class Prices:
    """An item is an input column or a family. It is paid for once, however many columns need it."""

    items: Mapping[Columns, float]  # by the columns that need the item

    @staticmethod
    def of_costs(data: Dataset) -> "Prices":
        return Prices._of(data, [(data.families.get(name, (name,)), cost) for name, cost in sorted(data.costs.items())])

    @staticmethod
    def of_count(data: Dataset) -> "Prices":
        inputs = sorted({source for name in data.columns for source in data.inputs_of(name)})
        return Prices._of(data, [((name,), 1.0) for name in inputs])

    @staticmethod
    def _of(data: Dataset, priced: list[tuple[tuple[str, ...], float]]) -> "Prices":
        users: dict[str, list[int]] = {}
        sets, items = data.column_sets, dict[Columns, float]()
        for column, name in enumerate(data.columns):
            together = sets.members(sets.ids[column]).tolist() if sets.has_company[column] else [column]
            for source in data.inputs_of(name):
                users.setdefault(source, []).extend(together)
        for inputs, price in priced:
            if price and (item := frozenset(column for source in inputs for column in users.get(source, ()))):
                items[item] = items.get(item, 0.0) + price
        return Prices(items)

    def needed(self, columns: Columns) -> list[Columns]:
        return [item for item in self.items if not item.isdisjoint(columns)]

    def total(self, columns: Columns) -> float:
        # Rounded, so that 0.1 and 0.2 fit a budget of 0.3.
        return float(f"{sum(self.items[item] for item in self.needed(columns)):.12g}")


@dataclass(frozen=True)
class PriceSearch:
    """Leaves items out of a pool of columns, and remembers every set that it has scored."""

    trials: Trials
    prices: Prices
    pool: Columns
    fixed: Columns  # these stay at any price
    guesses: Mapping[int, float]  # of what each column is worth, which decide what is tried first
    scored: dict[Columns, float] = field(default_factory=dict)

    @property
    def _optional(self) -> list[Columns]:
        return [item for item in self.prices.needed(self.pool) if item.isdisjoint(self.fixed)]

    def score(self, columns: Columns) -> float:
        return self.scored.setdefault(columns, self.trials.explained(columns))

    def descend(self, is_done: Callable[[Columns], bool]) -> None:
        """Drops the item that is worth least for its price, again and again.

        An item mostly gains in worth as others go. So only the one that seemed worth least needs measuring again.
        """
        columns, total = self.pool, self.prices.total
        worth = {
            item: sum(self.guesses.get(column, 0.0) for column in item) / self.prices.items[item]
            for item in self._optional
        }
        self.score(columns)
        while worth and not is_done(columns):
            measured: set[Columns] = set()
            while len(worth) <= ONE_BY_ONE and (item := min(worth, key=worth.__getitem__)) not in measured:
                saved = max(total(columns) - total(columns - item), 1e-300)
                worth[item] = (self.score(columns) - self.score(columns - item)) / saved
                measured.add(item)
            going = sorted(worth, key=worth.__getitem__)[: 1 if len(worth) <= ONE_BY_ONE else len(worth) // 5]
            columns = columns.difference(*going)
            worth = {item: value for item, value in worth.items() if not item.isdisjoint(columns)}
            self.score(columns)

    def best_within(self, budget: float) -> Columns:
        """Of the sets scored so far, the best that is affordable, with any item added that fits and helps."""
        best = max(self._affordable(budget), key=self.score)
        for item in sorted(self._optional, key=lambda item: -sum(self.guesses.get(column, 0.0) for column in item)):
            more = self._without([one for one in self._optional if one != item and one.isdisjoint(best)])
            if self.prices.total(more) <= budget and self.score(more) > self.score(best):
                best = more
        return best

    def combine(self, budget: float) -> None:
        """Of the combinations of a few items that leave no room for another, scores those that promise most.

        The promise comes from a fit to the sets scored so far, with a term for each item and for each pair of them.
        """
        items = self._optional
        if len(items) > MOST_COMBINED:
            return
        for item in items:
            self.score(self._without([one for one in items if one != item]))
        every = dict.fromkeys(self._without([*chosen]) for chosen in product(*([item, Columns()] for item in items)))
        fitting = [columns for columns in every if self.prices.total(columns) <= budget]
        fullest = [columns for columns in fitting if not any(columns < other for other in fitting)]

        def signs(sets: list[Columns]) -> Floats:
            return np.array([[-1.0 if item.isdisjoint(columns) else 1.0 for item in items] for columns in sets])

        for _ in range(TRIES_FOR_AN_ITEM * len(items)):
            if not (untried := [columns for columns in fullest if columns not in self.scored]):
                return
            known, scores = signs(list(self.scored)), np.array(list(self.scored.values()))
            kernel = (len(items) + known @ known.T) ** 2 + np.eye(len(known))
            promise = (len(items) + signs(untried) @ known.T) ** 2 @ np.linalg.solve(kernel, scores - scores.mean())
            self.score(untried[int(np.round(promise, 9).argmax())])

    def frontier(self) -> list[Columns]:
        """The scored sets that beat every cheaper one, cheapest first."""
        found: list[Columns] = []
        for columns in sorted(self.scored, key=lambda one: (self.prices.total(one), -self.scored[one])):
            if not found or self.scored[columns] > self.scored[found[-1]]:
                found.append(columns)
        return found

    def _affordable(self, budget: float) -> Iterator[Columns]:
        return (columns for columns in list(self.scored) if self.prices.total(columns) <= budget)

    def _without(self, items: list[Columns]) -> Columns:
        return self.pool.difference(*items)
