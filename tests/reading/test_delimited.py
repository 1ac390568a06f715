import bz2
import contextlib
import csv
import gzip
import lzma

import pytest

from featsift.execution.progress import listening
from featsift.reading import scratch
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


def test_a_separator_inside_quotes_is_none(read):
    assert read('c,"a;b"\n1,"x;y"\n').columns == {"c": [1], "a;b": ["x;y"]}


def test_given_encoding(read):
    assert read("é,b\nü,1\n".encode("utf-16"), encoding="utf-16").columns == {"é": ["ü"], "b": [1]}


def test_long_cells_are_read_and_the_limit_of_the_csv_module_is_put_back(read, request):
    cell, limit = "x" * 200_000, 100_000
    earlier = csv.field_size_limit(limit)
    request.addfinalizer(lambda: csv.field_size_limit(earlier))
    assert read(f'a,b\n1,"{cell}\ny"\n').columns["b"] == [cell + "\ny"]
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("row", ["0.5,7,x", "NA,,", '0.5,"7","x, ""y"""'])
def test_polars_parses_a_regular_file(read, monkeypatch, row):
    monkeypatch.delattr(delimited._Body, "_irregular")
    assert read(f"a,b,c\n{row}\n1.5,8,z\n").frame.row(-1) == (1.5, 8, "z")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_carriage_returns_in_quotes_stay(read, line_end):
    content = line_end.join(['"a\rb",c', '"x\ry",1', '"x\r\ny",2', ""])
    earlier, recorded = read(content), {"a\rb": "text", "c": "integer"}
    assert earlier.columns == read.like(earlier, content, recorded).columns == {"a\rb": ["x\ry", "x\r\ny"], "c": [1, 2]}


@pytest.mark.parametrize(
    ("new", "values"),
    [
        ("a,b\n,\n1,2\n\n,\n,\n3,4\n", [None, 1, None, None, 3]),
        ("a,b\n1,2\n,\n", [1, None]),
        ("a,b\n1,2\n,\n,\n,\n", [1]),
        ('a\n1\n\n""\n3\n', [1, None, None, 3]),
    ],
)
def test_new_data_keeps_its_empty_rows(read, new, values):
    assert read.like(read("a,b\n1,2\n"), new, {"a": "integer"}).columns["a"] == values


class TestRowsBelowTheHeader:
    DATA = "1,0.5,x\n2,1.5,y\n3,2.5,z\n"

    @pytest.mark.parametrize("extra", ["mm,kg,\n", "(%),[m/s],-\n", "Age,Your weight,Name\nq1,q2,q3\n"])
    def test_are_named_with_the_option_that_skips_them(self, read, extra):
        count, content = extra.count("\n"), "a,b,c\n" + extra + self.DATA
        assert read.refusal(content).endswith(f"--set input.skip_rows_after_header={count}")
        earlier, clean = read(content, skip_rows_after_header=count), read("a,b,c\n" + self.DATA)
        assert earlier.columns == clean.columns
        for new in content, "a,b,c\n" + self.DATA:
            assert read.like(earlier, new, {"a": "integer", "b": "float"}).columns == clean.columns

    def test_missing_values_are_not_taken_for_them(self, read):
        assert read("a,b,c\nNA,gone,w\n" + self.DATA, null_values=["gone"]).frame.height == 4

    def test_with_one_column_of_numbers(self, read):
        assert "skip_rows_after_header" in read.refusal("a,c\nmm,\n1,x\n2,y\n3,z\n")


def test_transposed(read):
    content, plain = "Title\n\ngene,s1,s2,\na,1.5,NA,\nb,7,8,\ny,u,v,\n", "gene,a,b,y\ns1,1.5,7,u\ns2,NA,8,v\n"
    earlier, expected = read(content, transpose=True), read(plain).columns
    assert earlier.columns == read(content, **earlier.loaded.reading).columns == expected
    for new in content, plain:
        assert read.like(earlier, new, {"gene": "text", "a": "float", "b": "integer"}).columns == expected
    assert read("id,about,s1\na,first,1\n", transpose=True, skip_rows_after_header=1).columns == {
        "id": ["s1"],
        "a": [1],
    }
    assert read("1,2\n3,4\n", transpose=True, header=False).columns == {"column_1": [1, 2], "column_2": [3, 4]}
    assert 'both named "a"' in read.refusal("g,s\na,1\na,2\n", transpose=True)
    assert "no rows" in read.refusal("g,s\n", transpose=True, skip_rows_after_header=1)


@pytest.mark.parametrize("most_cells", [1000, 0])
@pytest.mark.parametrize("last", ["z", '"y, ""z"""', '"y\nz"'])
def test_very_wide_tables_read_the_same(read, monkeypatch, last, most_cells):
    content = f"a,b,c\r\n1,,x\r\n2,0.5,{last}\r\n"
    expected = read(content).columns
    monkeypatch.setattr(delimited, "WIDE_COLUMNS", 3)
    monkeypatch.setattr(scratch, "WIDE_COLUMNS", 3)
    monkeypatch.setattr(scratch, "RESIDENT_CELLS", most_cells)
    assert read(content).columns == expected
    assert "line 4" in read.refusal("a,b,c\n1,2,3\n4,5,6\n7,8\n")


@pytest.mark.usefixtures("tiny_blocks")
def test_progress_is_reported(read):
    steps = []
    with listening(lambda label, total: contextlib.nullcontext(lambda step: steps.append(step / total))):
        read("a,b\n" + "0.5,1.5\n" * 30)
    assert len(steps) > 4
    assert sum(steps) == pytest.approx(1, abs=0.05)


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
