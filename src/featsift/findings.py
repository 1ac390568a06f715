"""Whatever featsift notices about a table or a result, and how that is put into words."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from featsift.errors import printable, quoted
from featsift.flags import FLAGS, typed

FindingKind = Literal["handled", "question", "information"]

MOST_SHOWN = 20
_FLAG_OF = {"output": "output"} | {flag.key: name for name, flag in FLAGS.items()}
# Takes an answer's changes, and gives what to type for them.
Spelling = Callable[[Mapping[str, Any]], str]


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    when: str = Field(description="When to choose it, with no colon: `If you will predict for new patients`.")
    changes: dict[str, JsonValue] = Field(
        description="Dotted spec keys, with the values to give them. A list under `columns` adds to the spec's own."
    )


class Finding(BaseModel):
    # Keys that a later release adds are kept, so that they survive a roll-back by this one.
    model_config = ConfigDict(frozen=True, extra="allow")

    code: str
    kind: FindingKind = Field(
        "information",
        description="`handled`: the run did the right thing. `question`: it is held until the spec has an answer. "
        "`information`: the result is right, and you may want to know.",
    )
    column: str | None = Field(None, description="The column that it is about, or the first of several.")
    columns: list[str] = Field([], description="All the columns that it is about.")
    step: str | None = Field(None, description="The id of the step that noticed it.")
    message: str = Field(description="The evidence, in whole sentences that name no flag.")
    answers: list[Answer] = []

    @model_validator(mode="before")
    @classmethod
    def _names_its_columns_both_ways(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        columns = given.get("columns") or ([] if given.get("column") is None else [given["column"]])
        return given | {"columns": columns, "column": next(iter(columns), None)}


def questions(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.kind == "question"]


def evidence(finding: Finding) -> str:
    return finding.message if finding.step is None else f"step {quoted(finding.step)}: {finding.message}"


def as_flags(changes: Mapping[str, Any]) -> str:
    words = []
    for key, value in changes.items():
        values = value if isinstance(value, list) else [value]
        if key in _FLAG_OF and values and all(isinstance(one, str) and one.isprintable() for one in values):
            # Without the equals sign, a name that starts with a dash would be read as another flag.
            words += [
                f"{typed(_FLAG_OF[key])}{'=' if one.startswith('-') else ' '}{shlex.quote(one)}" for one in values
            ]
        else:
            adds = key.startswith("columns.") and isinstance(value, list)
            words.append("--set " + shlex.quote(f"{key}{'+' * adds}={as_yaml(value)}"))
    return " ".join(words)


def as_keywords(changes: Mapping[str, Any]) -> str:
    """For `featsift.select` and `featsift.compare`."""
    others = {key: value for key, value in changes.items() if key not in _FLAG_OF}
    keywords = [f"{_FLAG_OF[key]}={value!r}" for key, value in changes.items() if key in _FLAG_OF]
    return ", ".join([*keywords, *([f"overrides={others!r}"] if others else [])])


def in_words(finding: Finding, spell: Spelling = as_flags) -> str:
    """For a terminal or a log: the evidence, then a line for each answer that ends in something to paste."""
    label = {"handled": "handled", "question": "held" if spell is as_flags else "question", "information": "note"}[
        finding.kind
    ]
    width = max((len(answer.when) + 1 for answer in finding.answers), default=0)
    answers = (f"  {answer.when + ':':<{width}}  {spell(answer.changes)}" for answer in finding.answers)
    return "\n".join(map(printable, [f"{label} ({finding.code}): {evidence(finding)}", *answers]))


def shown(findings: Iterable[Finding], spell: Spelling = as_flags) -> list[str]:
    """The findings in words. Every question is shown, and comes last, nearest to the reader's prompt."""
    every = list(findings)
    rest = [finding for finding in every if finding.kind != "question"]
    if questions(every):
        # Only what must be answered is offered to paste, so that no optional flag is taken for an answer.
        rest = [finding.model_copy(update={"answers": []}) for finding in rest]
    others = list(dict.fromkeys(in_words(finding, spell) for finding in rest))
    if len(others) > MOST_SHOWN:
        others[MOST_SHOWN:] = [f"{len(others) - MOST_SHOWN:,} more findings are in the manifest."]
    return [*others, *(in_words(finding, spell) for finding in questions(every))]


def as_yaml(value: Any) -> str:
    """On one line, with quotes only where a name needs them."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_yaml(key)}: {as_yaml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_yaml, value)) + "]"
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z_/]([\w ./-]*\w)?", value)
    if plain and value.lower() not in ("true", "false", "null", "yes", "no", "on", "off"):
        return str(value)
    # JSON is YAML too, and Python's escapes for unprintable characters are YAML's.
    return printable(json.dumps(value, ensure_ascii=False))
