"""Following the advice of an error or a question gives the right values, and sound columns get no advice."""

import shlex
from datetime import date

import polars as pl
import pytest
import yaml

from featsift.errors import InputError
from featsift.findings import in_words
from featsift.reading.load import infer_frame

ROLES = {"columns.categorical": "categorical", "columns.ignore": "unused"}
AGES = [str(age) for age in range(20, 60)]


def table(cells, separator="\t", other="z"):
    return f"x{separator}y\n" + "".join(f'"{cell}"{separator}{other}\n' for cell in cells)


def advice(read, content):
    """The printed answers, each as its condition and the keywords that it stands for."""
    try:
        (finding,) = read(content).loaded.warnings
        assert finding.kind == "question"
        text = in_words(finding)
    except InputError as error:
        text = str(error)
    answers = {}
    for line in text.splitlines()[1:]:
        when, _, flags = line.partition(":  ")
        flag, value = shlex.split(flags)
        key, _, value = value.partition("=") if flag == "--set" else (f"columns.{flag[2:]}", "", f"[{value}]")
        answers[when] = {ROLES.get(key.rstrip("+")) or key.removeprefix("input."): yaml.safe_load(value)}
    return answers


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "when", "values"),
    [
        (table(["$5", "0", "$7"]), "numbers are in", [5, 0, 7]),
        (table(["$5", "unknown", "$7"]), "means missing", None),
        (table(["$5", "gone", "$7", "gone", "$8"]), "means missing", [5, None, 7, None, 8]),
        (table(["1", "2", "n/k"]), "means missing", [1, 2, None]),
        (table(["1", "2", "3+"]), "categories", ["1", "2", "3+"]),
        (table(["mm", "1", "2"]), "units or descriptions", [1, 2]),
        (table(["01/02/2024"]), "month comes first", [date(2024, 1, 2)]),
        (table(["01/02/2024"]), "day comes first", [date(2024, 2, 1)]),
        (table(["973", "1.025"], ","), "is a comma", [973, 1025]),
        (table(["973", "1.025"], ","), "is a point", [973, 1.025]),
        (table(["973", "1.025"], ",", "0.5"), "fractions", [973, 1.025]),
        (table(["1.025"], ";"), "is a comma", [1025]),
        (table(["1,025"], ","), "is a point", [1025]),
        (table([*AGES, "1" + "0" * 20]), "rounded", [*range(20, 60), 1e20]),
        (table([*AGES, *"abcd"]), "categories", [*AGES, *"abcd"]),
    ],
)
def test_following_the_advice_gives_the_right_values(read, content, when, values):
    answers = advice(read, content)
    for condition, keywords in answers.items():
        result = read(content, **keywords)
        assert result.codes == [], condition
        if when in condition:
            assert result.columns["x"] == values
    assert any(when in condition for condition in answers) == (values is not None)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["973", "1,025"], [973, 1025]),
        (["$1,025"], [1025]),
        (["1", "1.125", "2.375"], [1, 1.125, 2.375]),
        (["999", "-999", "1.125"], [999, -999, 1.125]),
        (["973", "1.025", "1.5"], [973, 1.025, 1.5]),
        ([*AGES, "A/5 21171", "PC 17599", "LINE", "C.A. 2315", "12A"], None),
        (["250.83", "401.9", "428", "276", "38", "V45", "V57", "E880", "E909"], None),
        ([*"K123"] * 10, None),
        ([*"23456789", "10", *"JQKA"] * 8, None),
        (["Pave", "NA", "Grvl"], None),
    ],
)
def test_sound_columns_get_no_advice(read, cells, values):
    result = read(table(cells, ","))
    assert (result.columns["x"], result.codes) == (values or cells, [])


def test_limits_among_measurements_are_read_as_their_numbers(read):
    result = read(table([*AGES, "<0.5", "> 99", "\u22642"]))
    assert (result.columns["x"][-4:], result.codes) == ([59, 0.5, 99, 2], ["limits_as_numbers"])
    for cells in ["<5", "5-10", ">10"] * 10, ["1", "2", "3", ">3"] * 10, ["<5", ">=5"]:
        result = read(table(cells))
        assert (result.columns["x"], result.codes) == (cells, [])


def test_stray_numbers_among_words_are_named(read):
    (finding,) = read(table(["yes", "no"] * 40 + ["0.5", "1", "2.5"])).loaded.warnings
    assert (finding.code, finding.answers) == ("stray_numbers", [])
    assert all(f'"{stray}"' in finding.message for stray in ["0.5", "1", "2.5"])


@pytest.mark.parametrize("stray", ["ann@example.com", "Ann Smith"])
def test_a_finding_quotes_no_personal_value(read, tmp_path, stray):
    frame = pl.DataFrame({"x": [*AGES, stray]})
    frame.write_parquet(tmp_path / "d.parquet")
    for (finding,) in read(tmp_path / "d.parquet").loaded.warnings, infer_frame(frame).warnings:
        assert "row 41" in finding.message
        assert stray not in finding.model_dump_json()
