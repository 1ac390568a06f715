"""Time to an event, which may not have happened yet (right-censored), by Cox's partial likelihood."""

from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featsift.arrays import Floats, Ints
from featsift.dataset.targets.base import WithResiduals, refuse_rows
from featsift.dataset.targets.loss import Hessian, Loss
from featsift.errors import InputError, listed, quoted
from featsift.replay.encoding import as_floats, as_levels
from featsift.replay.privacy import MOST_NAMED_LEVELS
from featsift.schemas.manifest import TargetRecord

YES, NO = ["1", "true", "yes", "y", "t"], ["0", "false", "no", "n", "f"]


def events(column: pl.Series, event_value: bool | float | str | None) -> pl.Series:
    """Whether the event happened on each row. With an `event_value`, any other value means that it had not."""
    labels = as_levels(column)
    words = labels.str.strip_chars().str.to_lowercase()
    values = listed(labels.unique().sort()) if labels.n_unique() <= MOST_NAMED_LEVELS else "very many values"
    if event_value is None:
        if not words.is_in(YES + NO).all():
            raise InputError(
                f"target: the event {quoted(column.name)} holds {values}, and not only yes/no, true/false or 1/0. "
                "Say which value marks the event, with: --set target.event_value=VALUE"
            )
        return words.is_in(YES).alias(column.name)
    word = as_levels(pl.Series([event_value])).item().strip().lower()
    # YAML and the file readers each turn some of these words into true or false.
    alike = next((same for same in (YES, NO) if word in same), [word])
    happened = words.is_in([word] if (words == word).any() else alike)
    if not happened.any():
        raise InputError(f"target.event_value is {quoted(event_value)}, but {quoted(column.name)} holds {values}.")
    return happened.alias(column.name)


class Cox(Loss):
    """Minus the log partial likelihood, with Breslow's rule for tied times. The predictor is the log hazard ratio.

    An event is compared with all rows that last at least as long, so a row's loss depends on the other rows.
    """

    is_separable = False

    def __init__(self, time: Floats, event: Floats, weights: Floats | None) -> None:
        super().__init__(len(time), weights)
        self.truth, self._latest_first = event[None], np.argsort(-time, kind="stable")
        # The distinct times, earliest first: each row's among them, how many rows last that long, and their events.
        _, self._moment, sizes = np.unique(time, return_inverse=True, return_counts=True)
        self._lasting = np.cumsum(sizes[::-1])[::-1]
        self._events = np.bincount(self._moment, event * self.shares)

    def baseline(self) -> Floats:
        return np.zeros(1)

    def by_row(self, predictor: Floats) -> Floats:
        return self.with_gradient(predictor)[0]

    def with_gradient(self, predictor: Floats) -> tuple[Floats, Floats]:
        risk, at_risk = self._risks(predictor)
        # These residuals add up to 0. With them, a censored row shows its own part in the likelihood.
        residual = risk * self._accumulated(1 / at_risk) - self.truth
        return (self.truth * np.log(at_risk.take(self._moment, axis=-1) / risk) + residual)[..., 0, :], residual

    def derivatives(self, predictor: Floats) -> tuple[Floats, Floats]:
        risk, at_risk = self._risks(predictor)
        expected = risk * self._accumulated(1 / at_risk)
        own = self.shares * risk * risk * self._accumulated(1 / at_risk**2)
        return expected - self.truth, np.maximum(expected - own, 0.0)

    def hessian(self, predictor: Floats) -> Hessian:
        risk, at_risk = self._risks(predictor)
        weighted, hazard = risk * self.shares, self._accumulated(1 / at_risk)

        def times(step: Floats) -> Floats:
            change = step * hazard
            change -= self._accumulated(self._at_risk(step * weighted) / at_risk**2)
            change *= weighted
            return change

        return weighted * hazard, times

    def _risks(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Each row's relative hazard, and for each time their weighted sum over the rows still at risk."""
        risk = np.exp(np.maximum(predictor - predictor.max(axis=-1, keepdims=True), -200.0))
        return risk, self._at_risk(risk * self.shares)

    def _at_risk(self, by_row: Floats) -> Floats:
        """For each time, the sum of these values over the rows that last at least as long."""
        return np.cumsum(by_row.take(self._latest_first, axis=-1), axis=-1).take(self._lasting - 1, axis=-1)

    def _accumulated(self, by_time: Floats) -> Floats:
        """For each row, the weighted sum of these values over the events up to its time."""
        return np.cumsum(by_time * self._events, axis=-1).take(self._moment, axis=-1)


class Survival(WithResiduals):
    """The values are each row's time, its event as 1 or 0, and its martingale residual from a model with no columns.

    A column's product with those residuals is the Cox model's score statistic, which for two groups is the log-rank.
    """

    default_metric = "concordance"

    @classmethod
    def read(cls, record: TargetRecord, frame: pl.DataFrame) -> Self:
        """The event's column is true or false, as `events` gives it."""
        time, event = (frame[name] for name in record.columns)
        refuse_rows(as_floats(time) <= 0, time, "is the time to the event, so it must be above 0")
        happened = as_floats(event)
        if not happened.any():
            raise InputError(f"target: {quoted(event.name)} marks no event at all, so there is nothing to predict.")
        return cls(np.column_stack([as_floats(time), happened, happened]), record)

    @property
    def is_constant(self) -> bool:
        return bool(not self.values[:, 1].any() or (self.values[:, :2] == self.values[0, :2]).all())

    @property
    def strata(self) -> Ints:
        return self.values[:, 1].astype(np.intp)

    def for_estimator(self, weights: Floats | None) -> tuple[NDArray[Any], Floats | None]:
        """As scikit-survival takes it."""
        time, event, _ = self.values.T
        return np.rec.fromarrays([event > 0, time], dtype=[("event", bool), ("time", float)]), weights

    def loss(self, weights: Floats | None) -> Loss:
        return Cox(self.values[:, 0], self.values[:, 1], weights)
