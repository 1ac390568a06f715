"""Classes by their own labels. featsift works with codes from 0, but scorers and users' estimators go by labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from featsift.arrays import Floats
from featsift.dataset.targets.base import Target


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
