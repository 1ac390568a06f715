"""Any kind of target, taken apart into plain numbers and classes. The checks then need to know only those two."""

from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.targets.base import Target
from featsift.dataset.targets.classes import Classes
from featsift.dataset.targets.count import Count
from featsift.dataset.targets.number import Number
from featsift.dataset.targets.survival import Survival
from featsift.errors import quoted
from featsift.schemas.manifest import TargetRecord


@dataclass(frozen=True)
class PlainOutcome:
    column: str
    words: str  # how a message names it
    target: Target


def is_plain(target: Target) -> bool:
    return isinstance(target, Number | Classes)


def outcomes(target: Target) -> list[PlainOutcome]:
    """All that vary."""
    record, values = target.record, target.values
    if record is None:
        return []
    name = record.name
    if isinstance(target, Survival):
        event = record.columns[1]
        found = [_flag(event, "the event {}", values[:, 1]), _number(name, "the time {}", values[:, 0])]
    elif isinstance(target, Count):
        found = [_number(name, "{}", values[:, 0]), _flag(name, "whether {} is above 0", values[:, 0])]
        if record.exposure is not None:
            found.append(_number(name, "the rate of {}", values[:, 0] / values[:, 1]))
    else:
        found = [PlainOutcome(part.record.name, quoted(part.record.name), part) for part in target.parts if part.record]
    return [outcome for outcome in found if not outcome.target.is_constant]


def _number(name: str, words: str, values: Floats) -> PlainOutcome:
    return PlainOutcome(name, words.format(quoted(name)), Number(values, TargetRecord(name=name, task="regression")))


def _flag(name: str, words: str, values: Floats) -> PlainOutcome:
    record = TargetRecord(name=name, task="classification", classes=[False, True])
    return PlainOutcome(name, words.format(quoted(name)), Classes((values > 0).astype(np.intp), record))
