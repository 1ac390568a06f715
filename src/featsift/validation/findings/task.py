"""Warn where the task was guessed from the target's values, and the guess may be wrong."""

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.errors import quoted
from featsift.findings import Finding
from featsift.schemas.spec import Spec, default_steps
from featsift.statistics.centred import ratio

# Fewer classes than the first are left alone. Above the second, they are too many for a scale of ratings.
FEWEST_CLASSES, MOST_RATINGS = 5, 11
# Counts thin out: the top quarter of their range holds less than this share of the rows.
THIN_TAIL = 0.08


def find_doubtful_task(data: Dataset, spec: Spec) -> list[Finding]:
    record = data.target.record
    if record is None or record.parts or not record.guessed or record.name in spec.columns.categorical:
        return []
    doubt = _amounts_as_classes(data, spec) if record.classes else _classes_as_amounts(data.target.values)
    if doubt is None:
        return []
    message, task = doubt
    message = f"{quoted(record.name)} {message}, run with:"
    return [Finding(code="task_doubtful", column=record.name, message=message, fix={"task": task})]


def _amounts_as_classes(data: Dataset, spec: Spec) -> tuple[str, str] | None:
    classes = (data.target.record and data.target.record.classes) or []
    if len(classes) < FEWEST_CLASSES or isinstance(classes[0], str):
        return None
    numbers, sizes = np.array(classes, dtype=np.float64), np.bincount(data.target.values, minlength=len(classes))
    low, high = numbers[0], numbers[-1]
    thins_out = sizes[numbers > high - (high - low) / 4].sum() < THIN_TAIL * sizes.sum()
    rising = _column_in_step(data, numbers)
    # A short scale of ratings may well be classes. Counts differ from it in that they start at 0 and thin out.
    if not ((thins_out or rising) if len(classes) > MOST_RATINGS else (thins_out and rising and low == 0)):
        return None
    evidence = f"{quoted(rising)} moves in step with them" if rising else "the larger ones are rare"
    methods = [step.method for step in spec.steps or ()]
    is_default = methods == [step["method"] for step in default_steps("classification")]
    takes_counts = is_default or all("count" in step.serves for step in spec.steps or ())
    task, what = ("count", "counts") if thins_out and low in (0, 1) and takes_counts else ("regression", "amounts")
    return (
        f"was taken for {len(classes)} classes with no order, but they are whole numbers from {classes[0]} to "
        f"{classes[-1]}, and {evidence}. If they are classes, `task: classification` says so. If they are {what}"
    ), task


def _column_in_step(data: Dataset, numbers: Floats) -> str | None:
    """The column that best tells the classes apart, if a straight line through their numbers does nearly as well."""
    profile = data.profile
    class_weights = profile.target_mean * profile.weight
    centred = numbers[:, None] - numbers @ profile.target_mean
    line = ratio((centred * profile.products).sum(axis=0) ** 2, (class_weights * centred**2).sum(axis=0))
    line, any_shape = (ratio(one, profile.squares) for one in (line, ratio(profile.products**2, class_weights).sum(0)))
    # As chi-squared statistics, less what they would be for noise.
    line, any_shape = line * profile.count - 1, any_shape * profile.count - (len(numbers) - 1)
    best = int(line.argmax())
    clear = line[best] >= 10 + 2 * np.log(len(line)) and line[best] >= 0.7 * any_shape.max()
    return data.columns[data.layout.owner[best]] if clear else None


def _classes_as_amounts(values: Floats) -> tuple[str, str] | None:
    """Class numbers are guessed to be amounts where there are over 50 of them, or under 5 rows of each."""
    if (values != np.floor(values)).any():
        return None
    numbers, sizes = np.unique(values, return_counts=True)
    if sizes.min() < 2 or np.ptp(sizes) > 0 or np.ptp(numbers) != len(numbers) - 1 or len(numbers) > 1000:
        return None
    return (
        f"was taken for an amount, but it has each whole number from {numbers[0]:.0f} to {numbers[-1]:.0f} exactly "
        f"{sizes[0]:,} times. If it is an amount, `task: regression` says so. If those are classes"
    ), "classification"
