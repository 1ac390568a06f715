"""Ask about a column that marks rows as train and test, but has no role."""

from featsift.dataset.dataset import Dataset
from featsift.errors import listed, quoted
from featsift.findings import Finding
from featsift.schemas.spec import Spec
from featsift.validation.answers import giving_a_role
from featsift.validation.roles import TEST, TRAIN, VALIDATION

WORDS = {*TRAIN, *VALIDATION, *TEST}


def find_split_labels(data: Dataset, spec: Spec) -> list[Finding]:
    findings = []
    for name, counts in data.level_counts(data.columns).columns.items() if spec.columns.split is None else ():
        if len(counts) > len(WORDS) or name not in data.layout.index or name in data.known or name in data.keep:
            continue
        levels = sorted(level for level in counts if level is not None)
        words = {level.strip().lower() for level in levels}
        if words <= WORDS and words.intersection(TRAIN) and words.difference(TRAIN):
            message = f"{quoted(name)} marks rows as {listed(levels)}, but has no role, so all would be selected on."
            answers = giving_a_role(
                spec, name, split="To use that split", ignore="To use all rows", known="If it is a feature"
            )
            findings.append(
                Finding(code="unused_split", kind="question", column=name, message=message, answers=answers)
            )
    return findings
