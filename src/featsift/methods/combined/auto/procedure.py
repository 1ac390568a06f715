"""The steps in turn: narrow the columns down, choose among them, and bring the choice within the user's limits."""

from dataclasses import dataclass, field, replace

import numpy as np

from featsift.arrays import Ints
from featsift.dataset.dataset import Dataset
from featsift.errors import InputError
from featsift.methods.combined.auto import own_model
from featsift.methods.combined.auto.binned import BinnedTable
from featsift.methods.combined.auto.blend import Blend
from featsift.methods.combined.auto.choice import Choice, Study, choose
from featsift.methods.combined.auto.inner_folds import InnerFolds
from featsift.methods.combined.auto.narrowing import narrow
from featsift.methods.combined.auto.prices import ONE_BY_ONE, Columns, Prices, PriceSearch
from featsift.methods.combined.auto.sample import sample_of
from featsift.methods.combined.auto.score_tests import ScoreTests
from featsift.methods.combined.auto.trials import Trials
from featsift.methods.fit import LISTED_IN_KEEP
from featsift.models.boosted_trees import Boosting
from featsift.models.estimators import Model

# A shorter table gets at least this many folds, so that each still has enough rows to train on.
SHORT_TABLE, FOLDS_FOR_A_SHORT_TABLE = 1000, 5
# To fill k, a column that only repeats a useful one must rank above noise. It does if splits must often do without
# the other, so each is offered this share of the columns.
SHARE_WITH_K = 0.4
# A column that is not needed beside a dear one may stand in for it. Each priced item, and the free columns, offer up
# to this many whose relation to the target is this many standard errors. So do those that correlate with a kept one.
MOST_STAND_INS, STAND_IN_Z, STAND_IN_LIKENESS = 8, 3.0, 0.3


@dataclass(frozen=True)
class Limits:
    k: int | None
    max_k: int | None
    budget: float | None
    tolerance: float | None


@dataclass(frozen=True)
class Decision:
    study: Study
    judge: Trials  # by the user's model, or else by the blend
    choice: Choice
    kept: list[int]  # the strongest first
    overruled: dict[int, str] = field(default_factory=dict)  # the limit by which a column stays or goes
    candidates: list[Columns] = field(default_factory=list)  # the best set that was found at each price


def select(
    data: Dataset, limits: Limits, model: Model | None, boosting: Boosting, folds: int, rows: int | None
) -> Decision:
    data, modelled = sample_of(data, rows)
    table = BinnedTable.of(data)
    inner = InnerFolds.of(data, table, modelled, max(folds, FOLDS_FOR_A_SHORT_TABLE * (len(modelled) < SHORT_TABLE)))
    elimination = narrow(inner, replace(boosting, share_for_a_split=SHARE_WITH_K) if limits.k else boosting, limits.k)
    trials = Trials(
        lambda columns: Blend.of(inner, [columns] * len(inner.folds), boosting).losses,
        elimination.constant,
        inner.pairing,
    )
    study = Study(inner, ScoreTests(table), boosting, elimination, trials)
    decision = _chosen(study, trials if model is None else own_model.trials_of(model, data, modelled, inner))
    if limits.k:
        return _filled(decision, data, limits.k)
    costs = Prices.of_costs(data)
    if costs.items:
        decision = _within_cost(decision, data, costs, limits)
    tolerance = None if costs.items else limits.tolerance
    if limits.max_k or tolerance is not None:
        decision = _within_count(decision, data, limits.max_k, tolerance)
    return decision


def _chosen(study: Study, judge: Trials, among: Ints | None = None) -> Decision:
    choice = choose(study, among)
    if judge is not study.trials:
        choice = own_model.revised(choice, judge, np.flatnonzero(study.inner.table.must_keep))
    return Decision(study, judge, choice, choice.kept)


def _filled(decision: Decision, data: Dataset, k: int) -> Decision:
    """The columns of k sets: those that must be kept, then those that were chosen, then the rest in their order."""
    sets, order = data.column_sets, np.array(list(dict.fromkeys([*decision.kept, *decision.study.elimination.order])))
    order = order[np.argsort(~data.must_keep[order], kind="stable")]
    kept = order[sets.ranks(order)[sets.ids[order]] < max(k, sets.count(data.must_keep))].tolist()
    overruled = dict.fromkeys(kept, f"it is kept to make up the {k} asked for")
    overruled |= dict.fromkeys(decision.kept, f"only {k} are kept")
    return replace(decision, kept=kept, overruled={one: overruled[one] for one in set(kept) ^ set(decision.kept)})


def _within_cost(decision: Decision, data: Dataset, prices: Prices, limits: Limits) -> Decision:
    study, everything = decision.study, Columns(range(len(data.columns)))
    pool = list(decision.kept)
    for item in [*prices.items, everything.difference(*prices.items)]:
        strongest = sorted(item, key=lambda column: (-study.strength[column], column))[:MOST_STAND_INS]
        pool += [column for column in strongest if study.strength[column] > STAND_IN_Z]
    # A stand-in for a column that acts only together with another has no relation to the target of its own.
    rest = np.array([column for column in decision.choice.relations if column not in pool], dtype=np.intp)
    likeness = ScoreTests(study.inner.table).likeness(rest, np.array(decision.kept, dtype=np.intp))
    pool += rest[likeness.max(axis=1, initial=0.0) > STAND_IN_LIKENESS].tolist()
    search = _search(decision, data, prices, pool, "budget", limits.budget)
    # Each item is measured by itself. Its columns' shuffles say nothing of what can stand in for them.
    search = replace(search, guesses={}) if len(prices.needed(search.pool)) <= ONE_BY_ONE else search
    search.descend(lambda _: False)
    best, why = search.pool, f"the budget of {limits.budget or 0:g} is better spent on other columns"
    if limits.budget is not None and prices.total(best) > limits.budget:
        search.combine(limits.budget)
        best = search.best_within(limits.budget)
    if limits.tolerance is not None:
        within = _cheapest_within(search, limits.tolerance, prices.total(best))
        search.combine(prices.total(within) * (1 - 1e-9))
        best, why = _cheapest_within(search, limits.tolerance, prices.total(best)), _needless(limits.tolerance)
    decision = replace(decision, candidates=search.frontier())
    unpaid = Columns().union(*(item for item in prices.items if item.isdisjoint(best)))
    if unpaid.isdisjoint(decision.kept):
        return decision
    # What was paid for may hold columns that are needed only now, so the choice is made again.
    among = [column for column in dict.fromkeys([*pool, *study.elimination.order.tolist()]) if column not in unpaid]
    again = _chosen(study, decision.judge, np.array(among, dtype=np.intp))
    choice = replace(again.choice, shuffles=decision.choice.shuffles | again.choice.shuffles)
    return replace(decision, choice=choice, kept=again.kept, overruled=dict.fromkeys(unpaid & search.pool, why))


def _within_count(decision: Decision, data: Dataset, max_k: int | None, tolerance: float | None) -> Decision:
    prices = Prices.of_count(data)
    search = _search(decision, data, prices, decision.kept, "max_k", max_k)
    best, why = search.pool, f"max_k allows only {max_k}, and others are worth more"
    if max_k is not None and prices.total(best) > max_k:
        search.descend(lambda columns: prices.total(columns) <= max_k)
        best = search.best_within(max_k)
    if tolerance is not None:
        enough = search.score(best) - tolerance * abs(search.score(best))
        search.descend(lambda columns: search.score(columns) < enough and prices.total(columns) < prices.total(best))
        best, why = _cheapest_within(search, tolerance, prices.total(best)), _needless(tolerance)
    return replace(
        decision,
        kept=[column for column in decision.kept if column in best],
        overruled=decision.overruled | dict.fromkeys(set(decision.kept) - best, why),
        candidates=decision.candidates or search.frontier(),
    )


def _search(
    decision: Decision, data: Dataset, prices: Prices, pool: list[int], key: str, limit: float | None
) -> PriceSearch:
    fixed = Columns(np.flatnonzero(data.must_keep).tolist())
    if limit is not None and prices.total(fixed) > limit:
        raise InputError(
            f"{key} is {limit:g}, but the columns {LISTED_IN_KEEP} already come to {prices.total(fixed):g}. "
            f"Raise {key}, or list fewer."
        )
    whole = np.flatnonzero(data.column_sets.whole(np.isin(np.arange(len(data.columns)), pool)))
    # Shuffling a column costs about twice what doing without it does.
    guesses = {column: found.rise.value / 2 for column, found in decision.choice.shuffles.items()}
    guesses |= {column: rise.value for column, rise in decision.choice.refits.items()}
    return PriceSearch(decision.judge, prices, fixed.union(whole.tolist()), fixed, guesses)


def _cheapest_within(search: PriceSearch, tolerance: float, budget: float) -> Columns:
    sets = [columns for columns in search.frontier() if search.prices.total(columns) <= budget]
    best = search.score(sets[-1])
    return next(columns for columns in sets if search.score(columns) >= best - tolerance * abs(best))


def _needless(tolerance: float) -> str:
    return f"the score stays within the tolerance of {tolerance:g} without it"
