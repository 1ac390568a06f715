"""Keep the columns that beat their own decoys, at a stated false discovery rate."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import independent_encoded, least_squares
from featsift.dataset.measures.association import with_target
from featsift.errors import InputError, counted
from featsift.findings import Answer, Finding
from featsift.methods.base import Method
from featsift.methods.error_control.fixed_x import augment
from featsift.methods.error_control.halves import halves
from featsift.methods.fit import Fit, selection
from featsift.models.solvers.quadratic import lasso
from featsift.statistics.basis import Basis
from featsift.statistics.ties import ROUNDING, best_first

# Rows beyond two for each column, from which the noise is estimated.
SPARE_ROWS = 5
# The Lasso's penalty, in standard errors of a coefficient. It bears on power, never on the guarantee.
PENALTY = 1.0


class Knockoffs(Method):
    """Gives each column a decoy with the same correlations, and keeps those that a Lasso clearly prefers to theirs.

    The rate holds on average if rows are independent, and the target is linear with even Gaussian noise or the
    columns are jointly Gaussian. Classes are fitted as 0/1 indicators.
    """

    family = "embed"
    caps_levels = True
    example = {"fdr": 0.2, "offset": 0}

    method: Literal["knockoffs"] = "knockoffs"
    fdr: float = Field(0.1, gt=0, lt=1, description="The expected share of false columns among those kept.")
    offset: int = Field(
        1,
        ge=0,
        le=1,
        description="1 holds the rate, but keeps at least 1/fdr columns or none. 0 may keep fewer, and promises less.",
    )

    @property
    def _takes_stand_ins(self) -> bool:
        """A stand-in would be outside the guarantee."""
        return False

    def _fit(self, data: Dataset) -> Fit:
        for role, given in ("weight", data.rows.weights), ("group", data.rows.groups):
            if given is not None:
                raise InputError(
                    f"knockoffs needs independent rows that count alike, so it cannot honour columns.{role}. "
                    "Use `stability`."
                )
        if data.rows.copies is not None:
            raise InputError(
                "knockoffs needs independent rows, and these repeat more than chance explains, so fdr cannot be held. "
                "Remove the copies, or use `stability`."
            )
        rng = np.random.default_rng(data.seed)
        tested, warnings = self._testable(data, rng)
        indices = [data.layout.index[name] for name in tested.columns]
        lead = np.full(len(data.columns), np.nan)
        lead[indices] = _leads(tested, rng)
        # A set's lead is the sum of its columns' leads, which for an unrelated set is as likely negative as positive.
        sets = data.column_sets
        lead = np.where(np.isnan(sets.largest(lead)), np.nan, sets.total(np.nan_to_num(lead)))
        rivals = lead[~sets.any(data.must_keep) & ~np.isnan(lead)]
        bar, lead = self._bar(rivals), lead[sets.ids]
        reasons = ["ranked too low on the half of the rows that screens the columns"] * len(lead)
        for column in indices:
            reasons[column] = self._reason(lead[column], bar)
        warnings += self._why_none(len(rivals)) if np.isinf(bar) else []
        return selection(data, lead, lead >= bar, reasons).plus(warnings=warnings)

    def guarantee(self, fit: Fit) -> str:
        return f"the false discovery rate of {self.fdr:g}"

    @property
    def _asked_rate(self) -> str:
        return "fdr"

    def _testable(self, data: Dataset, rng: np.random.Generator) -> tuple[Dataset, list[Finding]]:
        """All the data, or where rows are too few, one half of them with the best columns of the other half."""
        sizes, spare = np.array([len(own) for own in independent_encoded(data)]), SPARE_ROWS + data.target.width
        if 2 * sizes.sum() + spare <= len(data.rows):
            return data, []
        testing, screening = halves(data.rows, rng)
        sets, strength = data.column_sets, with_target(data.subset(screening)).strength
        order = best_first(sets.any(data.must_keep) * 1.0, sets.largest(strength))
        # A category may show other levels in one half, so count it at its full size.
        room, widths = len(testing) - spare, sets.total(data.layout.sizes * 1.0)
        order = order[2 * widths[order] <= room]
        passed = np.flatnonzero(np.isin(sets.ids, order[2 * np.cumsum(widths[order]) <= room]))
        if not passed.size:
            raise InputError(f"knockoffs can test no column on {counted(len(data.rows), 'row')}. Use `stability`.")
        message = (
            f"knockoffs needs two rows for each encoded column, so half the rows chose {len(passed):,} of the "
            "columns and the other half tested them. A kept column may stand in for a true one that was screened out."
        )
        tested = data.at(passed).subset(testing)
        return tested, [Finding(code="screened", kind="information", message=message)]

    def _bar(self, leads: Floats) -> float:
        """The lowest lead at which the decoys that win by as much are at most `fdr` of the columns that do."""
        ordered = np.sort(leads)
        bars = np.unique(np.abs(leads[leads != 0]))
        wins, losses = len(leads) - np.searchsorted(ordered, bars), np.searchsorted(ordered, -bars, side="right")
        return float(bars[self.offset + losses <= self.fdr * wins + ROUNDING].min(initial=np.inf))

    def _reason(self, lead: float, bar: float) -> str:
        if np.isnan(lead):
            return "constant, or an exact linear combination of other columns, so it can have no knockoff"
        if lead <= 0:
            return "its knockoff does better" if lead else "the Lasso uses neither it nor its knockoff"
        needed = "too few columns do so" if np.isinf(bar) else f"{bar:.4g} is needed"
        joint = "and" if lead >= bar else "but"
        return f"leads its knockoff by {lead:.4g}, {joint} {needed} for a false discovery rate of {self.fdr:g}"

    def _why_none(self, rivals: int) -> list[Finding]:
        fewest = math.ceil(self.offset / self.fdr - ROUNDING)
        if not fewest:
            return []
        rule = f"at fdr {self.fdr:g} knockoffs keeps at least {fewest} columns or none"
        answers = [Answer(when="To accept a weaker promise", changes={f"steps.{self.name}.offset": 0})]
        if rivals < fewest:
            message = f"{rule}, and it has only {rivals} to test."
            return [Finding(code="fdr_too_small", kind="information", message=message, answers=answers)]
        message = f"{rule}, and it could not vouch for so many."
        return [Finding(code="no_discovery", kind="information", message=message, answers=answers)]


def _leads(data: Dataset, rng: np.random.Generator) -> Floats:
    """The size of each column's Lasso coefficients less that of its knockoff's. NaN where it can have none."""
    system, own = least_squares(data, standardize=True), independent_encoded(data)
    basis = Basis(system.gram())
    # The target must have no say in which of several dependent columns stays.
    for column in best_first(data.must_keep * 1.0):
        for encoded_column in own[column].tolist():
            basis.add(encoded_column)
    encoded = np.sort(np.array(basis.encoded, dtype=np.intp))
    lead = np.full(data.layout.width, np.nan)
    if encoded.size:
        both, size = augment(system, encoded, rng), np.zeros(2 * len(encoded))
        for xy, yy, noise in zip(both.xy.T, np.diag(system.yy), both.noise, strict=True):
            if yy > 0:
                penalty = PENALTY * max(noise, 1e-3 * np.sqrt(yy)) / np.sqrt(system.count)
                size += np.abs(lasso(both.gram, xy, penalty))
        lead[encoded] = size[: len(encoded)] - size[len(encoded) :]
    return np.where(np.isnan(data.layout.largest(lead)), np.nan, data.layout.total(np.nan_to_num(lead)))
