"""Users' files and frames, read as the JSON records that a topic would carry."""

from leafwatch.files.reading import read_rows
from leafwatch.files.rows import Rows

__all__ = ["Rows", "read_rows"]
