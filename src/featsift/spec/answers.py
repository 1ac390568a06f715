"""A finding's answers, made to fit the spec that they will be added to."""

from typing import Any

from featsift.findings import FLAGS, Answer, Finding
from featsift.schemas.spec import Spec


def with_whole_lists(finding: Finding, spec: Spec) -> Finding:
    """`--set` replaces a list, so an answer that needs it must repeat the columns that the spec lists already."""

    def whole(key: str, value: Any) -> Any:
        if key in FLAGS or not (key.startswith("columns.") and isinstance(value, list)):
            return value
        return list(dict.fromkeys([*getattr(spec.columns, key.removeprefix("columns.")), *value]))

    answers = [
        Answer(when=answer.when, changes={key: whole(key, value) for key, value in answer.changes.items()})
        for answer in finding.answers
    ]
    return finding.model_copy(update={"answers": answers})
