"""What a user's own estimator is given: columns in the table's order, as a pandas frame where it can take one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import sklearn.compose

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.models.inputs import CodedTable, FoldInputs, Inputs
from featsift.models.own_estimator import is_set, within

# The parameters by which scikit-learn, LightGBM, XGBoost and CatBoost name columns or count on their positions.
ABOUT_COLUMNS = re.compile(
    r"monoton\w*_(constraints?|cst)|mc|interaction_(constraints|cst)|(cat|categorical|text|ignored)_(feature|column)s?"
    r"|feature_(types|weights|contri|penalty)|\w+_penalties|cegb_penalty_feature_\w+|max_bin_by_feature"
)


@dataclass(frozen=True)
class Presentation:
    """Turns rows of `inputs` into what the estimator takes."""

    inputs: Inputs
    names: Sequence[str]  # of the columns of `inputs`
    is_frame: bool
    dtypes: Mapping[str, Any] = field(default_factory=dict)  # for the columns that are not floats
    # Where the estimator refers to columns: a row of every candidate, whose values stand in for those left out.
    template: pd.DataFrame | None = None

    @property
    def given_names(self) -> list[str]:
        return list(self.names if self.template is None else self.template.columns)

    def __call__(self, x: Floats) -> Any:
        """Always a copy, since some estimators overwrite what they are given."""
        if not self.is_frame:
            return x.copy()
        columns = {name: _typed(values, self.dtypes.get(name)) for name, values in zip(self.names, x.T, strict=True)}
        if self.template is not None:
            first = np.zeros(len(x), dtype=np.intp)
            columns = {name: columns.get(name, one.array[first]) for name, one in self.template.items()}
        return pd.DataFrame(columns)


def _typed(values: Floats, dtype: Any) -> Any:
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical.from_codes(values.astype(np.intp) - 1, dtype=dtype)
    return values if dtype is None else values.astype(dtype)


def presentations(fold: FoldInputs, takes_frame: bool, estimator: Any) -> Iterator[Presentation]:
    """The forms to offer, most faithful first. A forest takes gaps but no text, and a pipeline may take neither."""
    if takes_frame:
        template = _template(fold.data) if _refers_to_columns(estimator) else None
        inputs, names = _in_table_order(fold, fold.as_given)
        yield Presentation(inputs, names, True, _dtypes(fold.data), template)
        if template is not None:
            return
        if fold.as_given.categorical:
            yield Presentation(*_in_table_order(fold, fold.with_gaps()), True)
    yield Presentation(*_in_table_order(fold, fold.standardised), False)


def _refers_to_columns(estimator: Any) -> bool:
    return any(
        isinstance(part, sklearn.compose.ColumnTransformer)
        or any(
            ABOUT_COLUMNS.fullmatch(name) and is_set(value) and not (isinstance(value, str) and value == "from_dtype")
            for name, value in part.get_params(deep=False).items()
        )
        for part in within(estimator)
    )


def _in_table_order(fold: FoldInputs, inputs: Inputs) -> tuple[Inputs, list[str]]:
    """With a name for each column. The encoded columns of one text are numbered."""
    own = [fold.data.columns[column] for column in fold.columns]
    place = {name: index for index, name in enumerate(fold.data.in_table_order(own))}
    inputs = inputs.take(np.argsort(np.array([place[name] for name in own])[inputs.owner], kind="stable"))
    _, starts, sizes = np.unique(inputs.owner, return_index=True, return_counts=True)
    return inputs, [
        own[owner] if sizes[owner] == 1 else f"{own[owner]}#{index - starts[owner]}"
        for index, owner in enumerate(inputs.owner.tolist())
    ]


def _dtypes(data: Dataset) -> dict[str, Any]:
    def find() -> dict[str, Any]:
        coded, dtypes = CodedTable.of(data), dict[str, Any]()
        for column, name in enumerate(data.columns):
            if column in coded.levels:
                dtypes[name] = pd.CategoricalDtype(coded.levels[column].to_list())
            elif data.table.schema[name].is_integer() and (np.abs(coded.values[:, column]) < 2**63).all():
                dtypes[name] = np.int64
        return dtypes

    return data.remember("frame dtypes", find)


def _template(data: Dataset) -> pd.DataFrame | None:
    """A column that is left out stays in its place as a constant, so that the estimator's settings still hold.

    None after a projection, whose columns those settings cannot mean.
    """
    if not {*data.candidates, *data.origins}.issuperset(data.columns):
        return None

    def build() -> pd.DataFrame:
        every = data.only({*data.candidates, *data.columns})
        values, dtypes = CodedTable.of(every).values, _dtypes(every)
        is_text = np.array([name in data.categorical for name in every.columns])
        first_present = (np.isfinite(values) & ((values > 0) | ~is_text)).argmax(axis=0)
        row = np.nan_to_num(values[first_present, np.arange(len(every.columns))])
        columns = {name: _typed(row[[at]], dtypes.get(name)) for at, name in enumerate(every.columns)}
        return pd.DataFrame({name: columns[name] for name in data.in_table_order(every.columns)})

    return data.remember("frame template", build)
