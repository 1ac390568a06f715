"""Run the checks of a table's columns and rows, and give its dataset the folds that they call for."""

from featsift.dataset.dataset import Dataset
from featsift.errors import InputError
from featsift.findings import Finding
from featsift.replay.date_parts import as_moments
from featsift.schemas.spec import Spec
from featsift.validation.copies import find_copies
from featsift.validation.findings.leaks import find_leaks
from featsift.validation.findings.row_order import find_row_order
from featsift.validation.findings.split_labels import find_split_labels
from featsift.validation.findings.subjects import find_subjects
from featsift.validation.findings.suspects import looks_at_target, read
from featsift.validation.findings.time_order import find_time_order
from featsift.validation.precision import find_lost_precision
from featsift.validation.unusable import tick_boxes


def examine(data: Dataset, spec: Spec, folds_are_given: bool) -> tuple[Dataset, list[Finding]]:
    findings, ticks = [], frozenset[str]()
    if data.columns:
        findings, ticks = [*find_split_labels(data, spec), *find_lost_precision(data, spec)], tick_boxes(data)
    if looks_at_target(spec):
        leaks, about_rows = find_leaks(data, spec), list[Finding]()
        has_own_split = not data.rows.is_streamed and data.rows.validation is not None
        if not folds_are_given and not has_own_split:
            data, about_rows = _with_honest_folds(data, spec, {name for leak in leaks for name in leak.columns})
        findings += _each_column_once(leaks, about_rows)
    if spec.cv.gap and spec.columns.time is None and not folds_are_given and data.rows.gap_end is None:
        raise InputError("cv.gap leaves time between training and held-out rows. Name the time with columns.time.")
    return data.changed(categorical=data.categorical | ticks) if ticks else data, findings


def _with_honest_folds(data: Dataset, spec: Spec, leaks: set[str]) -> tuple[Dataset, list[Finding]]:
    """With folds on which no model can score by recognising a moment, a copy, a subject or a neighbour."""
    findings, has_time = [], spec.columns.time is not None
    if not has_time and (by_date := find_time_order(data, spec, leaks)):
        (dates,) = read(data, by_date.columns)
        data = data.in_time_order(as_moments(dates, None).alias(dates.name), spec.cv.gap)
        findings, has_time = [by_date], True
    if data.rows.is_grouped or not data.columns:
        return data, findings
    copies, repeated = find_copies(data, spec)
    if copies is not None:
        data = data.divided(data.rows.changed(copies=copies))
    if subjects := find_subjects(data, spec, leaks):
        # A caller that cannot stop for the answer goes on with the cautious folds.
        data = data.in_groups(read(data, subjects[0].columns).to_series())
    # Copies that lie side by side would look like a series.
    elif not has_time and not repeated and (by_rows := find_row_order(data, spec)):
        data, findings = data.in_blocks(), [by_rows]
    return data, [*findings, *repeated, *subjects]


def _each_column_once(leaks: list[Finding], about_rows: list[Finding]) -> list[Finding]:
    """A subject's id gives away a target that each subject keeps. That is one question, with the answers of both."""
    by_column, merged = {leak.column: leak for leak in leaks}, []
    for finding in about_rows:
        leak = by_column.pop(finding.column, None) if finding.kind == "question" else None
        ignoring = [answer for answer in leak.answers if "columns.ignore" in answer.changes] if leak else []
        merged.append(finding.model_copy(update={"answers": [*finding.answers, *ignoring]}))
    return [*by_column.values(), *merged]
