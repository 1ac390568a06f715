"""Keep a published column where the new evidence cannot tell it from its rival, so that selections stay steady."""

from dataclasses import replace

import numpy as np
import polars as pl

from featsift.arrays import Floats, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.association import with_target
from featsift.dataset.measures.correlations import Correlations
from featsift.errors import quoted
from featsift.methods.fit import Fit
from featsift.replay.ops import Select

# A rival must lead by this many standard errors.
STANDARD_ERRORS = 2.5
# Above this correlation, one column can stand in for another in any model.
NEAR_COPY = 0.9
PREFERRED = "is published, and the evidence cannot tell the two apart"


def published(data: Dataset) -> Mask:
    return np.array([name in data.published for name in data.columns], dtype=bool)


def chance_lead(strength: Floats, alike: Floats | float, rows: int) -> Floats:
    """How far a rival that correlates `alike` with a column may lead it in |r| with the target by chance."""
    return np.asarray(STANDARD_ERRORS * np.sqrt(2 * (1 - alike) * (1 - strength**2) / rows) + 1e-7)


def with_published_back(data: Dataset, fit: Fit) -> Fit:
    """Swap each newly kept column for a published near copy that was dropped, unless it is clearly better."""
    kept, is_published = fit.scores["kept"].to_numpy().copy(), published(data)
    # Swapping one column of a set would tear the set.
    free = ~data.must_keep & ~data.column_sets.has_company
    ousted, newcomers = np.flatnonzero(free & is_published & ~kept), np.flatnonzero(free & kept & ~is_published)
    if not isinstance(fit.op, Select) or not ousted.size or not newcomers.size:
        return fit
    alike = Correlations(data).between(ousted, newcomers)
    found = with_target(data)
    strength = found.strength * np.sqrt(found.count / len(data.rows))
    lead = strength[newcomers] - strength[ousted, None]
    alike[lead > chance_lead(strength[ousted, None], alike, len(data.rows))] = 0.0
    reasons, related = fit.scores["reason"].to_list(), fit.scores["related"].to_list()
    while (top := alike.max()) >= NEAR_COPY:
        row, column = np.argwhere(alike >= top - 1e-9)[0]
        alike[row], alike[:, column] = 0.0, 0.0
        old, new = ousted[row], newcomers[column]
        kept[old], kept[new] = True, False
        related = [data.columns[old] if name == data.columns[new] else name for name in related]
        related[old], related[new] = None, data.columns[old]
        reasons[old] = f"kept in place of {quoted(data.columns[new])} (correlation {top:.3f}): it {PREFERRED}"
        reasons[new] = f"correlation {top:.3f} with {quoted(data.columns[old])}, which {PREFERRED}"
    scores = fit.scores.with_columns(kept=kept, reason=pl.Series(reasons), related=pl.Series(related, dtype=pl.String))
    return replace(fit, op=Select(columns=scores.filter("kept")["feature"].to_list()), scores=scores)
