import zipfile

import pytest

from referee_lab.errors import UserError
from tests.support.label_files import read


def write_workbook(path, *sheets):
    """Each sheet maps a cell's place to its text, or to the XML of its attributes and value."""
    space = "http://schemas.openxmlformats.org"
    with zipfile.ZipFile(path, "w") as book:
        for number, cells in enumerate(sheets):
            inner = {
                place: cell if "<" in cell else f' t="inlineStr"><is><t>{cell}</t></is>'
                for place, cell in cells.items()
            }
            rows = "".join(f'<row><c r="{place}"{cell}</c></row>' for place, cell in inner.items())
            book.writestr(
                f"xl/worksheets/{number}.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
            )
        numbers = range(len(sheets))
        listed = "".join(f'<sheet name="Day {n}" sheetId="{n}" r:id="s{n}"/>' for n in numbers)
        kind = f"{space}/officeDocument/2006/relationships"
        links = "".join(
            f'<Relationship Id="s{n}" Type="{kind}/worksheet" Target="worksheets/{n}.xml"/>' for n in numbers
        )
        main = f'<Relationship Id="b" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{main}</Relationships>")
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        styles = '<xf numFmtId="0"/><xf numFmtId="21"/><xf numFmtId="46"/>'
        book.writestr("xl/styles.xml", f"<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>")
    return path


SHEET = {"A1": "Monday", "B3": "Episode", "C3": "start", "D3": "end", "E3": "answer", "B5": "><v>3</v>"} | {
    "C5": f' s="1"><v>{1.5 / 86400}</v>',
    "D5": f' s="2"><v>{3 / 86400}</v>',
    "E5": ' t="b"><v>1</v>',
}


def test_a_workbook_is_read_with_its_numbers_times_and_row_numbers(tmp_path):
    assert read(write_workbook(tmp_path / "a.xlsx", {"A1": "Read me"}, SHEET)) == [(3, 1.5, 3, "yes")]
    with pytest.raises(UserError, match="row 5"):
        read(write_workbook(tmp_path / "a.xlsx", SHEET | {"E5": "maybe"}))


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ([SHEET, SHEET], "several sheets: Day 0, Day 1"),
        ([SHEET | {"C5": ' t="e"><v>#REF!</v>'}], "C5 holds a formula's error"),
        ([SHEET | {"XFD1048576": "stray"}], "stray cells"),
        ([], "no header row"),
    ],
)
def test_a_workbook_that_could_be_misread_is_refused(tmp_path, sheets, message):
    with pytest.raises(UserError, match=message):
        read(write_workbook(tmp_path / "a.xlsx", *sheets))
