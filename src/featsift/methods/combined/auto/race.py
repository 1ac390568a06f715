"""The race: inner cross-validation in rounds, which clear losers leave early."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import make_folds
from featsift.execution.parallel import each
from featsift.methods.combined.auto.marks import Standing, mark
from featsift.methods.combined.auto.orders import CONTENDERS, Orders
from featsift.replay.encoding import Floats, Ints

ROUNDS_AT_ONCE = 2
# A contender leaves when it trails the leader by this many standard errors, and by a margin that matters.
CLEAR_LOSS, LEAST_LOSS = 2.0, 0.01
# Up to this many rows a simpler contender may trail by a whole standard error; with more, by less and less.
FEW_ROWS = 100

Round = tuple[Ints, Ints]  # training and held-out places


@dataclass(frozen=True)
class Effort:
    trees: int
    most_repeats: int  # of the folds, freshly dealt
    held_out_rows: int  # the folds are repeated until about this many rows were held out


@dataclass(frozen=True)
class Result:
    winner: str
    standings: dict[str, Standing]
    rounds: list[Round]  # those of one dealing of the folds
    orders: list[Ints]  # the winner's, in those rounds


def race(data: Dataset, sizes: Sequence[int], effort: Effort) -> Result:
    """Contenders are marked at each of `sizes`, and stand by the mean."""
    rounds, first = list(_rounds(data, effort)), len(data.splits)
    marks: dict[str, list[Floats]] = {name: [] for name in CONTENDERS}
    orders: dict[str, list[Ints]] = {name: [] for name in CONTENDERS}
    standings: dict[str, Standing] = {}
    running = list(CONTENDERS)
    for start in range(0, len(rounds), ROUNDS_AT_ONCE):
        run = partial(_run_round, data, running, sizes, effort.trees)
        for found in each(run, rounds[start : start + ROUNDS_AT_ONCE], f"racing {len(running)} contenders"):
            for name, (order, marked) in found.items():
                orders[name].append(order)
                marks[name].append(marked)
        standings |= {name: Standing.of(data, marks[name]) for name in running}
        running = _within(standings, running, CLEAR_LOSS, LEAST_LOSS)
        if len(running) == 1 and start + ROUNDS_AT_ONCE >= first:
            break
    winner = _within(standings, running, min(FEW_ROWS / len(data.rows), 1.0) ** 0.5, 0.0)[0]
    return Result(winner, standings, rounds[:first], orders[winner][:first])


def _within(standings: dict[str, Standing], names: list[str], errors: float, least: float) -> list[str]:
    leader = max((standings[name] for name in names), key=lambda standing: standing.score)
    return [
        name
        for name in names
        if leader.score - standings[name].score <= max(errors * standings[name].standard_error(leader), least)
    ]


def _rounds(data: Dataset, effort: Effort) -> Iterator[Round]:
    yield from map(data.folds.indices, data.splits)
    # Time order allows one dealing only.
    repeats = (
        1 if data.rows.time is not None else min(round(effort.held_out_rows / len(data.rows)), effort.most_repeats)
    )
    for repeat in range(1, repeats):
        folds = make_folds(data.rows, data.folds.count, data.seed + repeat)
        yield from map(folds.indices, folds.splits)


def _run_round(
    data: Dataset, names: Sequence[str], sizes: Sequence[int], trees: int, indices: Round
) -> dict[str, tuple[Ints, Floats]]:
    orders = Orders(data.subset(indices[0]), min(sizes), max(sizes), trees)
    known: dict[frozenset[int], Floats] = {}

    def marked(columns: Ints) -> Floats:
        key = frozenset(columns.tolist())
        if key not in known:
            known[key] = mark(data, columns, *indices, trees)
        return known[key]

    return {
        name: (orders.of(name), np.mean([marked(orders.of(name)[:size]) for size in sizes], axis=0)) for name in names
    }


def curve(data: Dataset, result: Result, sizes: Sequence[int], trees: int, patience: int) -> dict[int, Standing]:
    """The winner's standing at each size, until `patience` sizes in a row have brought no clear gain."""
    found: dict[int, Standing] = {}
    lead, idle = None, 0
    for size in sizes:
        rounds = list(zip(result.orders, result.rounds, strict=True))
        found[size] = now = Standing.of(
            data, each(partial(_mark_size, data, size, trees), rounds, f"trying {size} columns")
        )
        lead, idle = (now, 0) if lead is None or now.score > lead.score + now.standard_error(lead) else (lead, idle + 1)
        if idle == patience:
            break
    return found


def _mark_size(data: Dataset, size: int, trees: int, found: tuple[Ints, Round]) -> Floats:
    order, (train, test) = found
    return mark(data, order[:size], train, test, trees)
