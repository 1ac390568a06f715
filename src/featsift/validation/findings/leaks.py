"""Ask about columns that give the target away."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds
from featsift.dataset.rows import Rows
from featsift.dataset.targets.outcomes import is_plain, outcomes
from featsift.errors import quoted
from featsift.findings import Finding
from featsift.methods.filters.calendar import with_date_parts
from featsift.reading.table import FrameTable
from featsift.replay.date_parts import as_moments
from featsift.schemas.spec import Spec
from featsift.statistics.centred import ratio
from featsift.validation.answers import giving_a_role
from featsift.validation.findings.leaks_alone import as_bands, by_absence, by_value, in_one_class, share_by_absence
from featsift.validation.findings.leaks_combined import multiplied, summed
from featsift.validation.findings.suspects import Leak, excerpt, has_calendar, read, sample, suspects


def find_leaks(data: Dataset, spec: Spec) -> list[Finding]:
    found: dict[str, str] = {}
    for view, target in _views(data):
        for name, how in (*_alone(view, target, len(data.columns)), *summed(view, target), *multiplied(view, target)):
            found.setdefault(name, how)
    for name, how in _through_dates(data) if has_calendar(spec) else ():
        found.setdefault(name, how)
    return [
        _question(spec, name, how)
        for name, how in sorted(found.items())
        if name not in data.known and name != spec.columns.time
    ]


def _question(spec: Spec, name: str, how: str) -> Finding:
    message = f"{quoted(name)} {how}."
    if name in spec.columns.keep:
        message += " If you will not have it when you predict, move it from columns.keep to columns.ignore."
    answers = giving_a_role(
        spec, name, ignore="If you will not have it when you predict", known="If you will have it when you predict"
    )
    return Finding(code="leak", kind="question", column=name, message=message, answers=answers)


def _alone(data: Dataset, target: str, candidates: int) -> list[Leak]:
    by_values = [*by_value(data, target, candidates), *as_bands(data, target, candidates)]
    return [*by_values, *by_absence(data, target), *in_one_class(data, target)]


def _through_dates(data: Dataset) -> Iterator[Leak]:
    """The time between two dates is put down to the later one."""
    parts = with_date_parts(data.only([]))
    for view, target in _views(parts):
        for part, how in _alone(view, target, len(parts.columns)):
            dates = read(excerpt(data), parts.inputs_of(part))
            *earlier, last = sorted(dates, key=lambda date: as_moments(date, None).dt.epoch("s").median() or 0)
            if earlier and "missing" not in how and "present" not in how:
                yield last.name, f"{how}, as the time since {quoted(earlier[0].name)}"
            # A number that grows steadily with one date is a trend.
            elif not earlier and view.target.codes is not None:
                yield last.name, how


def _views(data: Dataset) -> Iterator[tuple[Dataset, str]]:
    """A dataset for each part of the target, with its name for messages.

    The profile serves a plain number or class. For other targets it only picks suspects, which are read on a sample.
    """
    if data.target.record is None or not data.columns:
        return
    if is_plain(data.target):
        yield data, quoted(data.target.record.name)
        return
    seen = excerpt(data)
    profile, rows = data.profile, sample(seen)
    squared = ratio(profile.products**2, profile.squares * profile.target_squares)
    # The strongest columns for each column of the target, so that no one target takes up all the reading.
    strengths = np.maximum(squared, share_by_absence(data))
    names = sorted({name for one in strengths for name in suspects(data, data.layout.total(one) + 1)})
    table, weights = FrameTable(read(seen, names, rows)), seen.rows.take(rows).weights
    for part in outcomes(seen.target):
        own = Rows(np.arange(len(rows)), part.target.take(rows), weights)
        if not own.target.is_constant:
            view = data.only(names).changed(table=table, rows=own, folds=Folds.undivided(len(rows)))
            yield replace(view, sets={}), part.words
