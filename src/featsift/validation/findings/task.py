"""Whole numbers may be classes or amounts. Where the task was guessed, the columns settle it."""

import numpy as np
import scipy.special

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.targets.classes import Classes
from featsift.errors import InputError, quoted
from featsift.findings import Answer, Finding
from featsift.models.estimators import check_model
from featsift.schemas.manifest import TargetRecord
from featsift.schemas.spec import Spec
from featsift.statistics.centred import ratio
from featsift.validation.roles import MOST_CLASSES

# Fewer values than the first stay classes. Above the second, they are too many for a scale of ratings.
FEWEST_AMOUNTS, MOST_RATINGS = 5, 11
# Counts thin out: the top quarter of their range holds less than this share of the rows.
THIN_TAIL = 0.08
# The chance that any unrelated column is taken as evidence.
FALSE_ALARM = 0.001
# The order shows where a straight line through the values does at least this share of telling them apart.
LEAST_IN_ORDER = 0.7
# Every one of scikit-learn's metrics for numbers has one of these in its name, and none of those for classes.
NUMBER_METRICS = "r2", "error", "deviance", "explained_variance", "d2_poisson"


def find_task(data: Dataset, spec: Spec) -> tuple[TargetRecord, Finding] | None:
    """The target as it should be read, where that differs from the guess that was made from its values alone."""
    record = data.target.record
    if record is None or record.parts or not record.guessed or record.name in spec.columns.categorical:
        return None
    found = _as_amounts(data, record) if record.classes else _as_classes(data, record)
    if found is None or not _is_served(spec, found[0]):
        return None
    answer = Answer(when="If that is wrong", changes={"task": record.task})
    message = f"{quoted(record.name)} {found[1]}."
    return found[0], Finding(code="task_settled", kind="handled", column=record.name, message=message, answers=[answer])


def _as_amounts(data: Dataset, record: TargetRecord) -> tuple[TargetRecord, str] | None:
    classes = data.target.class_names
    if len(classes) < FEWEST_AMOUNTS or isinstance(classes[0], str):
        return None
    numbers, rows = np.array(classes, dtype=np.float64), data.rows.condensed
    in_order = _share_in_order(data, numbers)
    is_high = numbers[rows.target.values] > numbers[-1] - np.ptp(numbers) / 4
    if in_order is not None and in_order >= LEAST_IN_ORDER:
        evidence = "other columns move in step with them"
    elif in_order is None and len(classes) > MOST_RATINGS and rows.shares @ is_high < THIN_TAIL:
        evidence = "the larger ones are rare, as with counts"
    else:
        return None
    words = f"is read as a number: it holds whole numbers from {classes[0]} to {classes[-1]}, and {evidence}"
    return record.model_copy(update={"task": "regression", "classes": None}), words


def _as_classes(data: Dataset, record: TargetRecord) -> tuple[TargetRecord, str] | None:
    """Class numbers are first taken for amounts where there are over 50 of them, or under 5 rows of each."""
    if data.rows.is_streamed or (data.target.values % 1).any():
        return None
    numbers, codes, sizes = np.unique(data.target.values, return_inverse=True, return_counts=True)
    if sizes.min() < 2 or np.ptp(sizes) > 0 or np.ptp(numbers) != len(numbers) - 1 or len(numbers) > MOST_CLASSES:
        return None
    other = record.model_copy(update={"task": "classification", "classes": numbers.astype(int).tolist()})
    in_order = _share_in_order(data.changed(rows=data.rows.changed(target=Classes(codes, other))), numbers)
    if in_order is None or in_order >= LEAST_IN_ORDER:
        return None
    return other, (
        f"is read as classes: it has each whole number from {numbers[0]:.0f} to {numbers[-1]:.0f} exactly "
        f"{sizes[0]:,} times, and the other columns tell them apart, but not in that order"
    )


def _share_in_order(data: Dataset, numbers: Floats) -> float | None:
    """Of how well the columns tell the classes apart, the share that follows their numbers. None where none does."""
    profile, freedom = data.profile, len(numbers) - 1
    class_weights = profile.target_mean * profile.weight
    centred = numbers[:, None] - numbers @ profile.target_mean
    line = ratio((centred * profile.products).sum(axis=0) ** 2, (class_weights * centred**2).sum(axis=0))
    any_shape = ratio(profile.products**2, class_weights).sum(axis=0)
    # As chi-squared statistics.
    line, any_shape = (ratio(one, profile.squares) * profile.count for one in (line, any_shape))
    # A rare level or an outlier in a rare class makes a large statistic by chance, so rare classes do not speak.
    common = class_weights >= 10 * ratio(profile.weight, 1.0 * profile.count)
    if common.sum(axis=0).max() >= FEWEST_AMOUNTS:
        apart = ratio(profile.products**2, class_weights * common).sum(axis=0)
        any_shape, freedom = ratio(apart, profile.squares) * profile.count, int(common.sum(axis=0).max()) - 1
    level = FALSE_ALARM / len(line)
    tells = (line > scipy.special.chdtri(1, level)) | (any_shape > scipy.special.chdtri(freedom, level))
    if not tells.any():
        return None
    return float((line[tells] - 1).sum() / np.maximum(any_shape - freedom, line - 1)[tells].sum())


def _is_served(spec: Spec, record: TargetRecord) -> bool:
    """Whether the steps, and the evaluation's model and metric, all suit a target of this kind."""
    evaluation = spec.evaluation
    try:
        for step in spec.steps:
            step.check(record)
        if evaluation and evaluation.model != "auto":
            check_model(evaluation.model, record)
    except InputError:
        return False
    if evaluation is None or evaluation.metric is None:
        return True
    return any(word in evaluation.metric for word in NUMBER_METRICS) == (record.task == "regression")
