"""Writing users' text where a spreadsheet may open it."""

import re

from leafwatch.schemas.message import ClassName, class_text

# A sign with nothing after it to call or refer to, as in "-1" or "+", is safe.
_FORMULA = re.compile(r"\s*(=|@|[+-](?![\d.+-]*(e[+-]?\d+)?\Z))|[\t\r]", re.IGNORECASE)


def cell(value: ClassName) -> str:
    """The value as CSV text, with a leading apostrophe if it would be run as a formula."""
    text = class_text(value)
    return f"'{text}" if _FORMULA.match(text) else text
