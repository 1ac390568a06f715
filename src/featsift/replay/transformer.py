"""A finished selection as a scikit-learn transformer."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, Protocol, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from featsift.replay.encoding import column_type
from featsift.replay.tables import column_names


class Replayable(Protocol):
    """What this needs of a manifest, whose own module imports this one."""

    @property
    def outputs(self) -> Sequence[str]: ...

    def apply(self, frame: Any) -> Any: ...


class FrozenSelector(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Makes a manifest's outputs. It never fits again, binds by name, and needs only the selected columns.

    Text comes out as pandas categories, which is how LightGBM and XGBoost take it. A table with no text among its
    outputs comes back as the kind that it was.
    """

    def __init__(self, manifest: Replayable) -> None:
        self.manifest = manifest

    def fit(self, X: Any = None, y: Any = None, **ignored: Any) -> Self:
        return self

    def transform(self, X: Any) -> Any:
        made, outputs = self.manifest.apply(X), list(self.manifest.outputs)
        if isinstance(made, pl.LazyFrame):
            made = made.collect()
        if not hasattr(made, "iloc"):
            frame = pl.DataFrame(made)[outputs]
            if not (find_spec("pandas") and any(column_type(dtype) == "text" for dtype in frame.dtypes)):
                return frame if isinstance(made, pl.DataFrame) else made.select(outputs)
            made = frame.to_pandas()
        made = made.set_axis(column_names(made), axis=1)[outputs]
        # Booleans with gaps are objects too, and they are categories to these libraries just as text is.
        return made.astype({name: "category" for name, dtype in made.dtypes.items() if dtype.kind == "O"})

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        return np.array(self.manifest.outputs, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.allow_nan, tags.input_tags.string = False, True, True
        return tags
