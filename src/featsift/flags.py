"""The flags that are short for a spec key. In Python they are keywords of the same names."""

from collections.abc import Callable
from typing import NamedTuple


class Flag(NamedTuple):
    key: str  # a `*` stands for the last step that takes the parameter
    value: str  # what the help calls its value
    help: str
    parse: Callable[[str], object] = str
    adds: bool = False  # whether it can be repeated, and adds to the spec's list


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


FLAGS = {
    "time": Flag("columns.time", "COLUMN", "folds train on the past only"),
    "group": Flag("columns.group", "COLUMN", "you will predict for new ones: folds never split a group"),
    "weight": Flag("columns.weight", "COLUMN", "each row's weight"),
    "split": Flag("columns.split", "COLUMN", "says train, validation or test on each row"),
    "gap": Flag("cv.gap", "TIME", "between training and held-out rows, such as 30d", _number_or_text),
    "task": Flag("task", "TASK", "classification, regression, count or survival (default: guessed)"),
    "metric": Flag("evaluate.metric", "NAME", "a scikit-learn scorer, such as roc_auc"),
    "k": Flag("steps.*.k", "N", "keep this many columns", int),
    "max_k": Flag("steps.*.max_k", "N", "keep at most this many columns", int),
    "tolerance": Flag("steps.*.tolerance", "SHARE", "keep the least that scores this near the best: 0.01", float),
    "budget": Flag("steps.*.budget", "COST", "the most that the kept columns may cost, by columns.costs", float),
    "ignore": Flag("columns.ignore", "COLUMN", "leave it out", adds=True),
    "keep": Flag("columns.keep", "COLUMN", "no step may drop it", adds=True),
    "known": Flag("columns.known", "COLUMN", "you will have it, with these same values, when you predict", adds=True),
}


def typed(name: str) -> str:
    return f"--{name.replace('_', '-')}"
