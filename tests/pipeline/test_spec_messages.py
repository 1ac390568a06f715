"""What a user is told about a spec and its overrides."""

import re
import shlex
from datetime import date
from pathlib import Path

import pytest
from pydantic import ValidationError
from support import messy

import featsift
from featsift.errors import suggestion
from featsift.methods.registry import METHODS
from featsift.schemas.spec import Spec
from featsift.settings import Settings
from featsift.spec.messages import spec_error
from featsift.spec.overrides import as_mapping, lost_overrides

WRONG = [None, True, -1, 0, 1.5, 3, 10**12, float("inf"), "", "?", [], [[]], ["?"] * 101, {}, {"?": []}, {1.5: 1}]
PYDANTICS_WORDS = r"Input should|a valid|String should|(Tuple|List) should|than or equal|Value error|_type|pattern"
FALLBACKS = r"another form|or give another value"


def subclasses(model):
    return {model}.union(*map(subclasses, model.__subclasses__()))


def test_no_constraint_is_reported_in_pydantics_words():
    messages = set()
    for model in subclasses(Settings):
        valid = {"input": "a.csv"} if issubclass(model, Spec) else {}
        valid |= model.example if model in METHODS.values() else {}
        for name, field in model.model_fields.items():
            for value in WRONG:
                document = valid | {field.alias or name: value}
                try:
                    model.model_validate(document)
                except ValidationError as error:
                    messages.add(str(spec_error(error, document, "spec")))
    assert len(messages) > 500
    assert [message for message in messages if re.search(f"{PYDANTICS_WORDS}|{FALLBACKS}", message)] == []


NAMES = ["gender", "MonthlyCharges", "StreamingMovies", "sensor_12", "type", "correlation", "mean radius", "*"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Gender ", "gender"),
        ("monthly_charges", "MonthlyCharges"),
        ("MontlyCharge", "MonthlyCharges"),
        ("tpye", "type"),
        ("correl", "correlation"),
        ("snsor_012", "sensor_12"),
        ("tenure", None),
        ("TotalCharges", None),
        ("StreamingTV", None),
        ("sensor_13", None),
        ("mean area", None),
        ("?", None),
    ],
)
def test_only_a_misspelling_gets_a_suggestion(typed, meant):
    assert suggestion(typed, NAMES).startswith(f'Did you mean "{meant}"?' if meant else "Choose from")


@pytest.fixture
def quick(cli):
    messy("regression").write_parquet("data.parquet")

    def quick(*changes, data="data.parquet", output="out"):
        flags = [word for change in ("report=false", "evaluate=false", *changes) for word in ("--set", change)]
        return cli("run", data, "--target", "y", "--direct", "--output", output, *flags)

    return quick


def test_a_key_that_is_set_twice_warns_with_a_flag_that_has_both(quick):
    status, _, err = quick("columns.ignore=[flat]", "columns.ignore=[void, gappy]")
    (line,) = [line for line in err.splitlines() if "twice" in line]
    assert (status, shlex.split(line.split("once: ")[1])) == (0, ["--set", "columns.ignore=[flat, void, gappy]"])
    assert len(lost_overrides(["cv.folds=3", "cv={}"])) == 1
    assert lost_overrides(["seed=1", "seed=1", "cv={}", "cv.folds=3"]) == []
    assert list(as_mapping(["cv.folds=3", "cv={}", "cv.folds=4"])) == ["cv", "cv.folds"]


def test_the_default_steps_take_overrides(quick):
    assert quick("steps.duplicates=null", "steps.auto.k=2")[0] == 0
    *others, auto = featsift.read_manifest("out").steps
    assert ([step.id for step in others], auto.params["k"]) == (["calendar", "variance"], 2)
    assert 'no step has the id "logistic"' in quick("steps.logistic.C=1")[2]
    assert 'Did you mean "threshold"' in quick("steps.variance.treshold=1", data="unread.csv")[2]


def test_date_stands_in_the_output_but_not_in_the_name_of_a_file_that_exists(quick):
    Path("{date}").mkdir()
    Path("data.parquet").rename("{date}/{date}.parquet")
    before = date.today()
    assert quick(data="{date}/{date}.parquet", output="{date}/out-{date}")[0] == 0
    (output,) = Path("{date}").glob("out-*")
    assert output.name in (f"out-{before}", f"out-{date.today()}")
    assert featsift.read_manifest(output).input.date is None
