"""Settle what far values in a column of numbers are: codes for missing, outliers, or something to ask about."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.association import with_target
from featsift.dataset.projected import TableWithoutCodes
from featsift.errors import counted, listed, quoted
from featsift.findings import Answer, Finding
from featsift.reading.table import Table
from featsift.replay.encoding import as_floats, column_type
from featsift.schemas.spec import Spec
from featsift.validation.answers import for_one_column, giving_a_role
from featsift.validation.findings.far_suspects import FEWEST_VALUES, farthest_values, may_have_far_values
from featsift.validation.findings.missing_codes import codes_at, is_usual, may_be_a_cap, plain
from featsift.validation.findings.outliers import outliers, share_of_variance
from featsift.validation.findings.suspects import excerpt, looks_at_target, most_suspects, read
from featsift.validation.streaming import target_values

# These methods see only the order of a column's values, or only whether they are equal.
UNMOVED = {
    *("calendar", "missing", "variance", "duplicates", "drift", "spearman", "mutual_info", "information_value", "jmi"),
    *("random_forest", "extra_trees", "gbdt", "boruta", "auto"),
}
# Far values hide a column where it explains under this share of what it does without them, and that is beyond chance.
HIDDEN_SHARE, BY_CHANCE = 1 / 3, 0.001
# They rule a step that has no target, or the target itself, where they hold this share of the variance.
RULING_SHARE = 0.9
# Far values of the target are no mistakes where one column explains this share of it.
EXPLAINED_SHARE = 0.05


@dataclass(frozen=True)
class FarValues:
    codes: dict[str, list[float]] = field(default_factory=dict)  # missing, in this run and in every replay
    outliers: dict[str, list[float]] = field(default_factory=dict)  # missing only to the steps
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class _Far:
    """Some values of one column."""

    values: list[float]
    is_repeated: bool
    variance_share: float
    may_be_a_cap: bool
    evidence: str


def find_far_values(data: Dataset, spec: Spec) -> FarValues:
    if data.table.is_sparse:
        return FarValues()
    found = _far_by_column(data, spec)
    shared = Counter(one for far in found.values() if far.is_repeated and not far.may_be_a_cap for one in far.values)
    coded = {
        name: far
        for name, far in found.items()
        if far.is_repeated
        and not far.may_be_a_cap
        and any(is_usual(one) or (shared[one] > 1 and name not in data.known) for one in far.values)
    }
    others = {name: far for name, far in found.items() if name not in coded and name not in data.known}
    others = {name: others[name] for name in _changing_the_answer(data, spec, others)}
    wild = {name: far for name, far in others.items() if not far.is_repeated}
    findings = [
        *([_about_codes(spec, coded)] if coded else []),
        *([_about_outliers(spec, wild)] if wild else []),
        *(_question(spec, name, far) for name, far in others.items() if far.is_repeated),
    ]
    codes, wild_values = ({name: far.values for name, far in some.items()} for some in (coded, wild))
    return FarValues(codes, wild_values, findings)


def find_impossible_codes(spec: Spec, table: Table) -> FarValues:
    """Usual codes in a count or a time to an event. They must go first, since a negative value is refused."""
    if spec.target_kind not in ("count", "survival"):
        return FarValues()
    name = spec.target_columns[0]
    values = as_floats(target_values(spec, table)[name])
    codes = [value for value in np.unique(values[values < 0]).tolist() if is_usual(value)]
    if not codes or name in spec.validation.missing_codes:
        return FarValues()
    message = f"{quoted(name)} cannot be negative, so {' or '.join(map(plain, codes))} is read as missing."
    return FarValues({name: codes}, {}, [Finding(code="sentinel", kind="handled", column=name, message=message)])


def _far_by_column(data: Dataset, spec: Spec) -> dict[str, _Far]:
    targets = [name for name in spec.target_columns if column_type(data.table.schema[name]) in ("integer", "float")]
    names = [*targets, *may_have_far_values(data)]
    found = dict(_examined(data, spec, names))
    # However many columns end in a usual code, or in one that was just found, all are read.
    seen_codes = {one for far in found.values() if far.is_repeated for one in far.values}
    lows, highs = (end[data.layout.starts].tolist() for end in (data.profile.low, data.profile.high))
    more = [
        name
        for name, low, high in zip(data.columns, lows, highs, strict=True)
        if (is_usual(low) or low in seen_codes or high in seen_codes) and name not in data.categorical
    ]
    found |= _examined(data, spec, sorted(set(more).difference(names)))
    return dict(sorted(found.items()))


def _examined(data: Dataset, spec: Spec, names: Sequence[str]) -> Iterator[tuple[str, _Far]]:
    names = [name for name in names if name not in spec.validation.missing_codes]
    labels = {part.record.name for part in data.target.parts if part.record and part.has_indicators}
    tested = len(spec.target_columns) + int((~data.layout.categorical).sum())
    amounts = [name for name in names if name not in labels]
    farthest = farthest_values(data, amounts, spec.target_columns) if data.rows.is_streamed else {}
    for start in range(0, len(names), most_suspects(data)):
        for column in read(excerpt(data), names[start : start + most_suspects(data)]):
            values, far = as_floats(column), farthest.get(column.name)
            values = np.sort(values if far is None else np.concatenate([values[~np.isin(values, far)], far]))
            values = values[: np.searchsorted(values, np.nan)]  # NaN sorts last.
            if len(values) < FEWEST_VALUES:
                continue
            rows = len(values) * len(data.rows) / len(column)
            if codes := [*codes_at(values, 1), *codes_at(values, -1)]:
                if column.name not in labels or any(map(is_usual, codes)):
                    yield column.name, _described(column.name, values, codes, len(values), is_repeated=True)
            elif column.name not in labels and len(wild := outliers(values, rows, tested)):
                yield column.name, _described(column.name, values, np.unique(wild).tolist(), rows, is_repeated=False)


def _described(name: str, values: Floats, far: list[float], rows: float, is_repeated: bool) -> _Far:
    is_far = np.isin(values, far)
    others, share = values[~is_far], is_far.sum() / rows
    variance_share = share_of_variance(values[is_far], others, rows)
    if is_repeated:
        what = f"is {' or '.join(map(plain, far))} on {100 * share:.2g}% of its rows"
    else:
        what = f"has {counted(int(is_far.sum()), 'far value')}, out to {max(far, key=abs):.6g}"
    evidence = f"{quoted(name)} {what}, and its other values run from {others[0]:.6g} to {others[-1]:.6g}."
    return _Far(far, is_repeated, variance_share, all(may_be_a_cap(one, others) for one in far), evidence)


def _changing_the_answer(data: Dataset, spec: Spec, found: Mapping[str, _Far]) -> list[str]:
    """The columns whose far values would mislead one of the steps that run."""
    moved = [step for step in spec.steps if step.method not in UNMOVED]
    features = [name for name in found if name in data.layout.index]
    ruled = {name for name, far in found.items() if far.variance_share >= RULING_SHARE}
    changing = ruled.difference(features) if looks_at_target(spec) else set()
    if changing and _is_explained(data):
        changing = {name for name in changing if found[name].is_repeated}
    if any(None not in step.serves for step in moved) and features:
        seen = excerpt(data).only(features)
        without = seen.changed(table=TableWithoutCodes(seen.table, {name: found[name].values for name in features}))
        before, after = with_target(data.only(features)), with_target(without)
        explained = before.share * before.count / len(data.rows), after.share * after.count / len(seen.rows)
        hidden = (explained[0] < HIDDEN_SHARE * explained[1]) & (after.p_value < BY_CHANCE / len(features))
        changing.update(seen.columns[column] for column in np.flatnonzero(hidden))
    elif moved:
        changing |= ruled.intersection(features)
    return sorted(changing)


def _is_explained(data: Dataset) -> bool:
    """Whether a column predicts the target as it stands. Its far values are then real, as a rare flag's effect is."""
    found = with_target(data)
    return bool(((found.share >= EXPLAINED_SHARE) & (found.p_value < BY_CHANCE / len(data.columns))).any())


def _with_codes(spec: Spec, name: str, codes: Iterable[float], when: str) -> Answer:
    given = {other: list(own) for other, own in spec.validation.missing_codes.items()}
    numbers = [int(code) if code.is_integer() else code for code in codes]
    return Answer(when=when, changes=for_one_column("validation.missing_codes", given, name, numbers))


def _as_real(spec: Spec, name: str, when: str) -> list[Answer]:
    return [_with_codes(spec, name, [], when)] if name in spec.target_columns else giving_a_role(spec, name, known=when)


def _about_codes(spec: Spec, coded: Mapping[str, _Far]) -> Finding:
    first, *rest = coded
    message = f"{coded[first].evidence} That is read as missing, here and in every replay."
    if rest:
        codes = sorted({code for name in rest for code in coded[name].values})
        message += f" So is {' or '.join(map(plain, codes[:5]))} in {listed(rest)}."
    answer = _with_codes(spec, first, [], f"If it is a real value of {quoted(first)}")
    return Finding(code="sentinel", kind="handled", columns=list(coded), message=message, answers=[answer])


def _about_outliers(spec: Spec, wild: Mapping[str, _Far]) -> Finding:
    first, *rest = wild
    message = wild[first].evidence + (f" There are such values in {listed(rest)} too." if rest else "")
    message += " They would rule the fit, so the steps and the score take them as missing. The output still has them."
    answers = _as_real(spec, first, f"To fit on those of {quoted(first)} too")
    return Finding(code="outlier", kind="handled", columns=list(wild), message=message, answers=answers)


def _question(spec: Spec, name: str, far: _Far) -> Finding:
    message = f"{far.evidence} Those rows hold {far.variance_share:.1%} of its variance, so the steps see little else."
    answers = [_with_codes(spec, name, far.values, "If that means missing"), *_as_real(spec, name, "If it is real")]
    return Finding(code="far_value", kind="question", column=name, message=message, answers=answers)
