import io

import pytest

from leafwatch.files.sheets import parse_sheet
from leafwatch.schemas.errors import LeafwatchError


def read(text):
    file = io.BufferedReader(io.BytesIO(text.encode()))
    return list(parse_sheet(file, "answers.csv", ["id", "label"]))


def test_a_sheet_is_read_as_a_spreadsheet_saves_it():
    text = "\ufeffLabel ;note;ID\r\nsüß;\"a\r\nb\";007\r\n;;\r\n'=x;;'a\r\n"
    assert read(text) == [(3, ["007", "süß"]), (5, ["'a", "=x"])]


@pytest.mark.parametrize(("header", "missing"), [("id,answer", "label"), ("key,label", "id")])
def test_a_sheet_without_a_needed_column_says_which(header, missing):
    with pytest.raises(LeafwatchError, match=f'no column "{missing}".* Keep a header.*--{missing}'):
        read(header + "\n1,a\n")


def test_a_workbook_is_called_one():
    with pytest.raises(LeafwatchError, match=r'is a workbook.*Save it as "CSV UTF-8"'):
        read("PK\x03\x04")
