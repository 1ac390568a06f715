"""Which columns stay. Noise goes, and so does what is shown not to help. A column in doubt stays."""

from dataclasses import dataclass, field

import numpy as np
import scipy.special

from featsift.arrays import Floats, Ints
from featsift.lazy import lazy
from featsift.methods.combined.auto.evidence import Relation, Shuffle, relations, shuffle
from featsift.methods.combined.auto.inner_folds import InnerFolds
from featsift.methods.combined.auto.narrowing import AS_GOOD, CLEARLY, FEW_COLUMNS, Elimination
from featsift.methods.combined.auto.recovery import Recovery, recover
from featsift.methods.combined.auto.score_tests import ScoreTests, screen
from featsift.methods.combined.auto.trials import MARGIN, MARGIN_FOR_A_COLUMN, MARGIN_IN_DOUBT, Trials
from featsift.models.boosted_trees import Boosting
from featsift.scoring.paired import Difference
from featsift.statistics.ties import best_first

# The chance that the evidence on any useless column of the whole table seems firm.
FIRM_RISK = 0.02
# One useless column may get the benefit of the doubt for this many real ones. Where fewer are real, far less.
REAL_FOR_EACH_LUCKY = 9
# Columns that lag behind a larger set by this share of what it explains are too few, however noisy the comparison.
WIDE_LAG = 0.1
# The p-value, uncorrected, from which a column is taken to have something to do with the target.
SOME_RELATION = 0.05
# Relations to the target are tested at least this far down the elimination's order.
FURTHEST_RANK = 100
# Fewer columns than this, each with a firm relation to the target, are not worth the fits that could show them idle.
SEVERAL = 5


@dataclass(frozen=True)
class Study:
    """What every step works from."""

    inner: InnerFolds
    tests: ScoreTests  # on all the sampled rows, which may be more than the models see
    boosting: Boosting
    elimination: Elimination
    trials: Trials

    @lazy
    def strength(self) -> Floats:
        """Of each column's relation to the target, roughly in standard errors."""
        table = self.tests.table
        return screen(table, np.arange(len(table.rows)), self.tests.target * self.tests.pairing.weights)


@dataclass(frozen=True)
class Choice:
    kept: list[int]  # the strongest first
    relations: dict[int, Relation]
    shuffles: dict[int, Shuffle]
    recovered: dict[int, Recovery]
    grounds: dict[int, str]  # why a column stays or goes, where its shuffle does not say
    refits: dict[int, Difference] = field(default_factory=dict)  # the rise in the loss of the user's model without it


def choose(study: Study, among: Ints | None = None) -> Choice:
    """From all columns, or from those given, which come best first."""
    elimination, trials, table = study.elimination, study.trials, study.inner.table
    order = elimination.order if among is None else among
    enough = elimination.fewest_within(AS_GOOD)
    size = max(enough + min(enough, FEW_COLUMNS), FEW_COLUMNS) + int(table.must_keep.sum())
    found = relations(study.tests, table, order[: max(size, FURTHEST_RANK)], study.strength)
    p_values = {column: relation.p_value for column, relation in found.items()}
    firm_bar = FIRM_RISK / table.width
    has_signal = elimination.has_signal or min(p_values.values(), default=1.0) < firm_bar / 2
    size, bar = (size, _bar_for_doubt(p_values, table.width)) if has_signal else (0, 0.0)

    # Of two columns that resemble each other, the one with more to show for itself is shuffled freely.
    related = [column for column, p_value in p_values.items() if p_value < bar or table.must_keep[column]]
    shortlist = list(dict.fromkeys([*related, *order[:size].tolist()]))
    held_out = ScoreTests(table.of_rows(study.inner.held_out))
    residuals, shuffles = held_out.target, dict[int, Shuffle]()
    if shortlist:
        residuals, shuffles = shuffle(study.inner, np.array(shortlist), study.boosting, elimination.weights)
    ranked = [shortlist[index] for index in best_first(np.array([shuffles[one].rise.value for one in shortlist]))]
    z = {column: shuffles[column].rise.z for column in ranked}
    p_values |= {column: _combined(p_values[column], z[column]) for column in ranked}

    bar = _bar_for_doubt(p_values, table.width) if has_signal else 0.0
    proved = [one for one in ranked if table.must_keep[one] or (p_values[one] < firm_bar and z[one] > CLEARLY)]
    firm = [one for one in ranked if one not in proved and p_values[one] < firm_bar and z[one] > -CLEARLY]
    doubtful = [one for one in ranked if one not in proved and one not in firm and p_values[one] < bar]
    recovered = recover(held_out, residuals, np.array([*proved, *firm, *doubtful], dtype=np.intp), order)
    sure = [*proved, *recovered]
    grounds = dict.fromkeys(firm, "it clearly goes with the target, and was not shown to be needless")
    grounds |= dict.fromkeys(doubtful, "that may be chance, but it was not shown to be needless")

    if has_signal and among is None:
        # Of many columns that say much the same, no single one is missed, and yet a model is better for several.
        rest = [
            one for one in ranked if one in order[: elimination.fewest_within(0.0)] and one not in [*sure, *grounds]
        ]
        likely = [one for one in rest if p_values[one] < 2 * SOME_RELATION]
        for more, errors in (rest[:1], CLEARLY), (likely, 0.0), (rest[:3], CLEARLY), (rest, CLEARLY):
            if _lags(study, [*sure, *firm, *doubtful], errors):
                doubtful += [one for one in more if one not in doubtful]
                grounds |= dict.fromkeys(more, "that may be chance, but a set without it and its like does worse")

    kept = trials.shortest_as_good([*sure, *firm], sorted(doubtful, key=p_values.__getitem__), MARGIN_IN_DOUBT)
    if len(kept) == len(sure) + len(firm) and len(firm) >= SEVERAL:
        kept = trials.shortest_as_good(sure, firm, MARGIN_FOR_A_COLUMN)
    grounds |= dict.fromkeys(set(grounds) - set(kept), "the kept columns were shown to do as well without it")
    by_rise = [*(one for one in ranked if one in kept), *(one for one in kept if one not in ranked)]
    return Choice(by_rise, found, shuffles, recovered, grounds)


def _lags(study: Study, columns: list[int], errors: float) -> bool:
    """Whether these do worse than the elimination's best set, widely or by this many standard errors."""
    trials = study.trials
    lag = trials.pairing.difference(trials.losses(columns) - study.elimination.best)
    explained = trials.pairing.mean(trials.constant - study.elimination.best)
    return lag.value > (MARGIN if lag.z > errors else WIDE_LAG) * explained


def _combined(p_value: float, z: float) -> float:
    """Fisher's combination of the evidence from a column's relation and from its shuffle."""
    return float(scipy.special.chdtrc(4, -2 * (np.log(max(p_value, 1e-300)) + scipy.special.log_ndtr(-z))))


def _bar_for_doubt(p_values: dict[int, float], width: int) -> float:
    """The p-value under which a column gets the benefit of the doubt. The fewer columns are noise, the higher it is."""
    values = np.array(list(p_values.values()))
    # Half of all useless columns have a p-value above a half (Storey's estimate).
    useless = width - len(values) + 2 * min((values > 0.5).sum(), (values > SOME_RELATION).sum() / 2) + 2
    lucky = max((values < SOME_RELATION).sum() - SOME_RELATION * useless, 0) / REAL_FOR_EACH_LUCKY
    return float(max(min(lucky, lucky**2), FIRM_RISK) / useless)
