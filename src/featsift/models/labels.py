"""Classes by their own labels. featsift works with codes from 0, but scorers and users' estimators go by labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from featsift.arrays import Floats
from featsift.dataset.targets.base import Target
from featsift.dataset.targets.survival import NO, YES
from featsift.errors import quoted
from featsift.findings import Finding

# The scorers that judge one of two classes, each with the nearest scorer that treats both alike.
ONE_CLASS_METRICS = {
    "f1": "f1_macro",
    "precision": "precision_macro",
    "recall": "recall_macro",
    "jaccard": "jaccard_macro",
    "average_precision": "roc_auc",
}


class Relabelled:
    """A fitted classifier whose classes go by other names. Both lists of names are sorted."""

    def __init__(self, classifier: Any, old: NDArray[Any], new: NDArray[Any]) -> None:
        self._classifier, self._old, self._new = classifier, old, new
        self.classes_ = self._renamed(classifier.classes_)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._classifier, name)

    def predict(self, x: Floats) -> NDArray[Any]:
        return self._renamed(self._classifier.predict(x))

    def _renamed(self, labels: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self._new[np.searchsorted(self._old, labels)])


def class_labels(target: Target) -> NDArray[Any]:
    """The label of each code. scikit-learn takes fractions for amounts, so such classes keep their codes."""
    assert target.record and target.record.classes
    labels = np.array(target.record.classes)
    fractions = labels.dtype.kind == "f" and (labels % 1).any()
    return labels if not fractions and (labels[:-1] < labels[1:]).all() else np.arange(len(labels))


def labels_for_scorer(target: Target, metric: str) -> NDArray[Any]:
    """What a scorer should see in place of each code."""
    if metric in ONE_CLASS_METRICS and target.classes == 2:
        # These scorers judge the class that is labelled 1.
        return np.array([1, 2] if _positive_class(target) == 0 else [0, 1])
    labels = class_labels(target)
    # Some scorers refuse text, and none gives it a meaning.
    return labels if labels.dtype.kind in "iuf" else np.arange(len(labels))


def _positive_class(target: Target) -> int | None:
    """Of two classes, the code of the one that is labelled 1, true or yes, or else is not labelled 0, false or no."""
    assert target.record and target.record.classes
    words = [str(label).strip().lower().removeprefix("+").removesuffix(".0") for label in target.record.classes]
    yes = [code for code, word in enumerate(words) if word in (*YES, "pos", "positive")]
    not_no = [code for code, word in enumerate(words) if word not in (*NO, "neg", "negative")]
    # Beside "m", an "f" does not mean false.
    return next((codes[0] for codes in (yes, not_no) if len(codes) == 1 and words != ["f", "m"]), None)


def positive_class_warnings(target: Target, metric: str) -> list[Finding]:
    """Where the metric judges one class, and the labels do not say which."""
    if metric not in ONE_CLASS_METRICS or target.classes != 2 or _positive_class(target) is not None:
        return []
    assert target.record and target.record.classes
    first, second = map(quoted, target.record.classes)
    message = (
        f"{metric} judges one class of {quoted(target.record.name)}, and neither {first} nor {second} is 1, true or "
        f"yes. It is given for {second}, the last in order, which has {target.values.mean():.0%} of the rows. To judge "
        f"{first}, label it 1 in the data. To judge both alike, run with:"
    )
    fix = ONE_CLASS_METRICS[metric]
    return [Finding(code="positive_class", column=target.record.name, message=message, fix={"evaluate.metric": fix})]
