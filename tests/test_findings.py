"""How a finding is put into words."""

import shlex

import pytest

from featsift.cli.arguments import build_parser
from featsift.cli.parameters import overrides_from
from featsift.findings import Answer, Finding, as_flags, as_keywords, shown


def finding(code, kind, column):
    answer = Answer(when="If so", changes={"columns.known": [column]})
    return Finding(code=code, kind=kind, column=column, message="Evidence.", answers=[answer])


def test_beside_a_question_only_its_own_answers_are_offered():
    order, leak = finding("ordered_rows", "handled", "day"), finding("leak", "question", "fee")
    assert shown([order]) == ["handled (ordered_rows): Evidence.\n  If so:  --known day"]
    assert shown([leak, order]) == [
        "handled (ordered_rows): Evidence.",
        "held (leak): Evidence.\n  If so:  --known fee",
    ]
    assert shown([leak], as_keywords) == ["question (leak): Evidence.\n  If so:  known=['fee']"]


@pytest.mark.parametrize("name", ["plain", "a b", "-x", "it's", "$(id)", "no", "007", "a\nb", "\x1b[2J"])
def test_the_flags_of_an_answer_give_back_its_changes(name):
    changes = {"columns.ignore": [name], "columns.group": name, "columns.ids": [name], "cv.folds": 3}
    flags = as_flags(changes)
    assert flags.isprintable()
    overrides = overrides_from(build_parser().parse_args(["run", "spec.yaml", *shlex.split(flags)]))
    assert {key.removesuffix("+"): value for key, value in overrides.items()} == changes
