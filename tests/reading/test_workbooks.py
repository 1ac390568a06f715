"""Every kind of workbook holds the same small table. The xls file was written with xlwt."""

import struct
import zipfile
from pathlib import Path

import pytest
import xlsxwriter

ROWS = [["x", "name"], [1.5, "ab"], [-2, "cd"]]
COLUMNS = {"x": [1.5, -2.0], "name": ["ab", "cd"]}


def zipped(file, members):
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file


def test_xls(read):
    assert read(Path(__file__).with_name("small.xls")).columns == COLUMNS


def test_ods(read, tmp_path):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<office:spreadsheet><table:table table:name="Data">{rows}</table:table></office:spreadsheet>',
    }
    assert read(zipped(tmp_path / "d.ods", members)).columns == COLUMNS


def test_xlsb(read, tmp_path):
    def record(kind, data=b""):
        return (bytes([kind]) if kind < 128 else bytes([kind & 127 | 128, kind >> 7])) + bytes([len(data)]) + data

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(column, value):
        start = struct.pack("<II", column, 0)
        return record(6, start + text(value)) if isinstance(value, str) else record(5, start + struct.pack("<d", value))

    # The numbers are the format's record types: 156 names a sheet, 148 gives its extent, and 0 starts a row.
    book = record(156, bytes(8) + text("r1") + text("Data")) + record(144) + record(132)
    rows = (record(0, struct.pack("<I13x", at)) + cell(0, row[0]) + cell(1, row[1]) for at, row in enumerate(ROWS))
    sheet = record(148, struct.pack("<4I", 0, 2, 0, 1)) + record(145) + b"".join(rows) + record(146)
    link = '<Relationships><Relationship Id="r1" Type="x/worksheet" Target="worksheets/s.bin"/></Relationships>'
    members = {"xl/workbook.bin": book, "xl/_rels/workbook.bin.rels": link, "xl/worksheets/s.bin": sheet}
    assert read(zipped(tmp_path / "d.xlsb", members)).columns == COLUMNS


@pytest.mark.parametrize("error", ["#N/A", "#SPILL!", "#CALC!", "#GETTING_DATA"])
def test_error_cells_are_missing(read, tmp_path, error):
    with xlsxwriter.Workbook(tmp_path / "plain.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        sheet.write_column(1, 0, [1, 2])
        sheet.write(1, 1, 0.5)
        sheet.write_formula(2, 1, "=NA()", None, "#N/A")
    with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain:
        members = {name: plain.read(name).replace(b"#N/A", error.encode()) for name in plain.namelist()}
    assert read(zipped(tmp_path / "d.xlsx", members)).columns == {"a": [1, 2], "b": [0.5, None]}
    assert read(f"a,b\n1,0.5\n2,{error}\n").columns["b"] == [0.5, None]


def test_elapsed_time_is_seconds(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "d.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 1, ["wait", "at"])
        sheet.write_column(2, 1, [1.5, 0.25], book.add_format({"num_format": "[h]:mm:ss"}))
        sheet.write_column(2, 2, [0.5, 0.25], book.add_format({"num_format": "hh:mm"}))
    result = read(tmp_path / "d.xlsx")
    assert result.columns["wait"] == [129_600, 21_600]
    assert [value.hour for value in result.columns["at"]] == [12, 6]


def test_transposed_sheet(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "d.xlsx") as book:
        sheet = book.add_worksheet()
        for index, row in enumerate(ROWS):
            sheet.write_column(0, index, row)
    assert read(tmp_path / "d.xlsx", transpose=True).columns == COLUMNS
