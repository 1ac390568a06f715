"""Ask about a column whose levels may be people, sites or the like, each with several rows.

A cheap screen finds levels that differ in the target. A trial then shows whether a model does better on the subjects
that it has seen than on new ones.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.association import with_target
from featsift.dataset.targets.outcomes import PlainOutcome, outcomes
from featsift.errors import quoted
from featsift.findings import Finding
from featsift.models.target_statistics import label_codes
from featsift.replay.encoding import as_floats, column_type
from featsift.schemas.spec import Spec
from featsift.statistics.ties import best_first
from featsift.validation.answers import giving_a_role, setting_aside
from featsift.validation.explained import as_series, determines, explained_by, in_ranges
from featsift.validation.findings.subject_trial import Trial, try_new_subjects
from featsift.validation.findings.suspects import excerpt, label_columns, read, sample

FEWEST_SUBJECTS, FEWEST_REPEATS = 8, 20
# A column with no more levels than this is an ordinary category, unless it has steady traits, is set aside,
# or is named like an id.
MOST_CATEGORIES = 30
ID_NAME = re.compile(r"(?i:(^|[\W_])id$|^(subject|patient|person|participant)[\W_]*(no|nr|number)?$)|[a-z]I[Dd]$")
# A trait is steady where the subjects explain this share of it. It takes this many to recognise a subject by.
STEADY_SHARE, FEWEST_TRAITS = 0.9, 2
# A level on more than this share of the rows is no one subject. It may be the code for all guests, say.
LARGEST_SUBJECT = 0.2
# The levels must explain this share of the target, with a p-value below the second.
LEAST_SHARE, BY_CHANCE = 0.02, 0.001
# A whole number is an amount where this many ranges of it explain the second share of what its levels do.
RANGES, SMOOTH_SHARE = 12, 0.6
MOST_TRIALS, TRIAL_COLUMNS = 3, 30
# Beyond its noise, the score must fall by this share of the target, and by the second share of itself.
LEAST_FALL, LEAST_RELATIVE_FALL = 0.02, 0.05
# A few subjects give even a large fall a wide interval, so such a fall needs only this many standard errors.
LARGE_FALL, LARGE_FALL_Z = 0.25, 1.5


@dataclass(frozen=True)
class _Suspect:
    name: str
    codes: Ints  # on the sample
    levels: int
    outcome: PlainOutcome
    share: float  # of that outcome, explained by the levels


def find_subjects(data: Dataset, spec: Spec, leaks: Collection[str]) -> list[Finding]:
    """The question with the greatest fall comes first."""
    if not (names := label_columns(data, spec, FEWEST_SUBJECTS)):
        return []
    seen, strength = excerpt(data), with_target(data).strength if data.columns else np.empty(0)
    features = [data.columns[column] for column in best_first(strength) if data.columns[column] not in leaks]
    suspects = _suspects(seen, spec, names, features[:TRIAL_COLUMNS])
    settled: list[_Suspect] = []
    found = []
    # The finest come first, since a patient's hospital or height needs no question once the patient has one.
    for suspect in sorted(suspects, key=lambda one: _precedence(data, one)):
        if any(determines(finer.codes, suspect.codes) for finer in settled):
            continue
        if suspect.name in data.known or suspect.name in data.keep:
            settled.append(suspect)
            continue
        labels = read(seen, [suspect.name]).to_series()
        trial = try_new_subjects(seen, suspect.outcome, _subjects(labels), suspect.name, features[:TRIAL_COLUMNS])
        if trial and _falls(trial):
            settled.append(suspect)
            found.append((trial.fall.value, _question(spec, labels, suspect.outcome, trial)))
    return [finding for _, finding in sorted(found, key=lambda one: -one[0])]


def _falls(trial: Trial) -> bool:
    fall = trial.fall
    is_real = fall.low > 0 or (fall.value >= LARGE_FALL and fall.z >= LARGE_FALL_Z)
    return is_real and fall.value >= max(LEAST_FALL, LEAST_RELATIVE_FALL * trial.seen)


def _suspects(data: Dataset, spec: Spec, names: list[str], features: list[str]) -> list[_Suspect]:
    """A known column keeps its place among them, so that answering for it cannot bring up another."""
    rows, parts = sample(data), outcomes(data.target)
    frame, found = read(data, list(dict.fromkeys([*names, *features])), rows), []
    series = [as_series(part.target.take(rows)) for part in parts]
    for name in names:
        codes = _subjects(frame[name])
        used = codes > 0
        levels = len(np.unique(codes[used]))
        if used.mean() < 0.5 or levels < FEWEST_SUBJECTS or used.sum() - levels < FEWEST_REPEATS:
            continue
        tests = [explained_by(codes[used], [one[used] for one in own]) for own in series]
        best = int(np.argmax([share * (p_value < BY_CHANCE) for share, p_value in tests]))
        if (share := tests[best][0]) < LEAST_SHARE or tests[best][1] >= BY_CHANCE:
            continue
        is_label = levels > MOST_CATEGORIES
        if is_label and name not in data.categorical:
            is_label = _explained_as_amount(codes[used], [one[used] for one in series[best]]) < SMOOTH_SHARE * share
        if is_label or name not in data.columns or ID_NAME.search(name) or _has_steady_traits(frame, name, codes):
            found.append(_Suspect(name, codes, levels, parts[best], share))
    distinct: list[_Suspect] = []
    # A trait with nearly as many values as there are subjects would only repeat their trial.
    for one in sorted(found, key=lambda one: _precedence(data, one)):
        if not any(one.levels > finer.levels / 2 and determines(finer.codes, one.codes) for finer in distinct):
            distinct.append(one)
    return sorted(distinct, key=lambda one: -one.share)[:MOST_TRIALS]


def _subjects(column: pl.Series) -> Ints:
    """A code from 1 for each row's subject, or 0 where it has none."""
    if column_type(column.dtype) == "float" and (np.nan_to_num(as_floats(column)) % 1).any():
        return np.zeros(len(column), dtype=np.intp)
    codes = label_codes(column)
    return np.where(np.bincount(codes)[codes] > LARGEST_SUBJECT * len(codes), 0, codes)


def _explained_as_amount(codes: Ints, series: list[Floats]) -> float:
    """By ranges with equally many rows or, which serves a long tail better, equally many values."""
    by_rows, by_values = in_ranges(codes, RANGES), codes * RANGES // (codes.max() + 1)
    return max(explained_by(ranges, series)[0] for ranges in (by_rows, by_values))


def _has_steady_traits(frame: pl.DataFrame, name: str, codes: Ints) -> bool:
    others = (label_codes(column)[codes > 0] * 1.0 for column in frame if column.name != name)
    return sum(explained_by(codes[codes > 0], [values])[0] >= STEADY_SHARE for values in others) >= FEWEST_TRAITS


def _precedence(data: Dataset, one: _Suspect) -> tuple[int, bool, bool, bool, str]:
    """More levels first. Of equals: one that is known, then one that is set aside, then text."""
    name = one.name
    return -one.levels, name not in data.known, name in data.columns, name not in data.categorical, name


def _question(spec: Spec, labels: pl.Series, outcome: PlainOutcome, trial: Trial) -> Finding:
    name, codes = labels.name, label_codes(labels)
    message = (
        f"each {quoted(name)} has about {np.count_nonzero(codes) / codes.max():,.0f} rows. A quick model explains "
        f"{trial.seen:.0%} of {outcome.words} for those that it has seen, and {max(trial.new, 0):.0%} for new ones."
    )
    answers = giving_a_role(
        spec, name, group="If you will predict for new ones", known="If you will predict for these same ones"
    )
    if blank := float(np.mean(codes == 0)):
        message += f" A group is needed on every row, and {blank:.1%} have none."
        answers[:-1] = [
            one.model_copy(update={"changes": one.changes | setting_aside(spec, blank)}) for one in answers[:-1]
        ]
    return Finding(code="grouped_rows", kind="question", column=name, message=message, answers=answers)
