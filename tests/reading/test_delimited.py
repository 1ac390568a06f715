import bz2
import csv
import gzip
import lzma

import pytest

from featsift.reading.formats import delimited

CLEAN = "name,size,count\nab,1.5,1200\ncd,2.25,7\n"
COLUMNS = {"name": ["ab", "cd"], "size": [1.5, 2.25], "count": [1200, 7]}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n").rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n") + ",,,,\n",
        CLEAN.replace("\n", "\n  \n"),
        CLEAN.replace("7\n", "7,\n"),
        "Report\n\n" + CLEAN,
        "Report,,\n,,\n" + CLEAN,
        "Exported,2024-01-01\nBy,me\n" + CLEAN,
        "# one, two, three, four\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "name;size;count\nab;1,5;1.200\ncd;2,25;7\n",
        "name;size;count\nab;1,5;1\xa0200\ncd;2,25;7\n",
        'name, size, count\n"ab", "1.5", "1,200"\n"cd", 2.25, 7\n',
        gzip.compress(CLEAN.encode(), mtime=0),
        bz2.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
    ],
)
def test_reads_as_the_clean_file_and_so_does_its_record(read, content):
    result = read(content)
    assert result.columns == COLUMNS
    assert read(content, **result.loaded.reading).columns == COLUMNS


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", ["empty"]),
        ("\n \n", ["empty"]),
        ("a,b\n", ["no rows"]),
        ("a,b,a \n1,2,3\n", ["line 1", '"a"']),
        ("a,b\n1,2\n\n3\n4,5\n", ["line 4", "separator"]),
        ("a,b\n1,2\n3,4,5\n6,7\n", ["line 3", "3 cells"]),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", ["line 2", "3 cells"]),
        ("a,b\nr,s,t\nu,v,w\nx,y,z\n", ["line 2", "3 cells"]),
        ('a,b\n1,"x\n2,y\n3,"z"\n', ["line 2", "quote"]),
        ('a,b\n1,x\n2,"y', ["line 3", "quote"]),
        ("1,2,3\n4,5,6\n", ["header: false"]),
        ("5,red\n4,red\n3,blue\n", ["header: false"]),
        ("a,b\n1,x\n2,é\n".encode("cp1252"), ["line 3", "encoding"]),
        ("a,b\n1,2\n".encode("utf-16-le"), ["line 1", "encoding"]),
        (bytes(range(256)), ["encoding"]),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], ["damaged"]),
        pytest.param("a," * 200_001 + "\n1\n", ["200,000"], id="too wide"),
    ],
)
def test_refusals_name_the_file_the_line_and_the_fix(read, content, says):
    message = read.refusal(content)
    assert all(part in message for part in ["data.csv", *says]), message


def test_headers(read):
    assert read("1,2\n3,4\n", header=False).columns == {"column_1": [1, 3], "column_2": [2, 4]}
    assert read("2019,2020\n3,4\n", header=True).columns == {"2019": [3], "2020": [4]}
    assert read("land,2019,2020\nx,3,4\n").columns == {"land": ["x"], "2019": [3], "2020": [4]}
    assert read(",a\n0,5\n1,6\n").columns == {"column_1": [0, 1], "a": [5, 6]}
    assert read("*,^a.*$\n1,2\n").columns == {"*": [1], "^a.*$": [2]}
    assert read("x,y\na,b\n1,2\n", skip_rows=1).columns == {"a": [1], "b": [2]}


def test_commas_that_line_up_by_chance(read):
    assert read("Price, EUR;Size, m\n1,5;2,5\n").columns == {"Price, EUR": [1.5], "Size, m": [2.5]}


def test_given_encoding(read):
    assert read("é,b\nü,1\n".encode("utf-16"), encoding="utf-16").columns == {"é": ["ü"], "b": [1]}


def test_totals_row_warns(read):
    assert read("item,n\na,1\nb,2\nTotal,3\n").codes == ["totals_row"]


def test_long_cells_are_read_without_changing_the_callers_limit(read):
    before = csv.field_size_limit()
    cell = "x" * (before + 1)
    assert read(f'a,b\n1,"{cell}\ny"\n').columns["b"] == [cell + "\ny"]
    assert csv.field_size_limit() == before


@pytest.mark.parametrize("row", ["0.5,7,x", "NA,,", '0.5,"7","x, ""y"""'])
def test_polars_parses_a_regular_file(read, monkeypatch, row):
    monkeypatch.delattr(delimited._Body, "_irregular")
    assert read(f"a,b,c\n{row}\n1.5,8,z\n").frame.row(-1) == (1.5, 8, "z")


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_FIRST_BLOCK_CHARACTERS", 12)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 30)


@pytest.mark.usefixtures("tiny_blocks")
class TestAcrossBlocks:
    def test_late_cells_decide_the_type(self, read):
        result = read("a,b,c,d,\n" + "1,2,0.5,,\n" * 20 + "1.5,007,NA,x,9\n")
        assert result.frame.row(0) == (1.0, "2", 0.5, None, None)
        assert result.frame.row(-1) == (1.5, "007", None, "x", 9)

    def test_late_word_is_reported_with_its_line(self, read):
        assert "line 32" in read.refusal("a,b\n" + "0.5,1.5\n" * 30 + "0.5,oops\n")

    def test_late_short_row_is_not_padded(self, read):
        assert "line 32" in read.refusal("a,b\n" + "0.5,1.5\n" * 30 + "0.5\n0.5,1.5\n")

    def test_late_markers_are_missing(self, read):
        cells = ["0.5", "NA", "nan", "?", "1.5"] * 10
        assert read("a,b\n" + "".join(f"{cell},NA\n" for cell in cells), verbatim=["b"]).columns == {
            "a": [0.5, None, None, None, 1.5] * 10,
            "b": ["NA"] * 50,
        }

    def test_text_that_starts_like_compressed_data(self, read):
        assert read("a,b\n" + "x^2,1\n" * 9).columns["a"] == ["x^2"] * 9

    def test_floats_that_turn_out_text_stay_as_written(self, read):
        result = read("a,b\n" + "0.50,1.5\n" * 30 + "x,-9.0\n", categorical=["a"], null_values=[-9])
        assert result.columns == {"a": ["0.50"] * 30 + ["x"], "b": [1.5] * 30 + [None]}

    def test_cells_with_line_breaks(self, read):
        text = 'one\n\n"two",\nthree'
        cell = text.replace('"', '""')
        assert read("a,b\n" + f'1,"{cell}"\n2,5" disk\n' * 9).columns == {"a": [1, 2] * 9, "b": [text, '5" disk'] * 9}
