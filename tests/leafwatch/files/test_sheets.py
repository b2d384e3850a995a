import pytest

from leafwatch.files.sheets import read_sheet
from leafwatch.schemas.errors import LeafwatchError


def test_a_sheet_is_read_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_bytes("\ufeffLabel ;note;ID\r\nsüß;\"a\r\nb\";007\r\n;;\r\n'=x;;'a\r\n".encode())
    assert list(read_sheet(path, ["id", "label"])) == [(3, ["007", "süß"]), (5, ["'a", "=x"])]


@pytest.mark.parametrize(("header", "missing"), [("id,answer", "label"), ("key,label", "id")])
def test_a_sheet_without_a_needed_column_says_which(tmp_path, header, missing):
    path = tmp_path / "answers.csv"
    path.write_text(header + "\n1,a\n")
    with pytest.raises(LeafwatchError, match=f'no column "{missing}".* Keep a header'):
        list(read_sheet(path, ["id", "label"]))
