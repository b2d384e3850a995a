"""What a value means. Files and topics share these rules, so 12, "12" and 12.0 are one thing."""

import hashlib
import math
import re
import unicodedata
from datetime import UTC, datetime

Scalar = bool | int | float | str | None

LARGEST = 3.4028234e38
CODES = 1 << 24

_MISSING = {"", "na", "n/a", "nan", "null", "<na>", "nat", "\\n", "#n/a"}
# These may name a category or a class, but never a quantity.
_NO_NUMBER = {"none", "nil", "-", "--", "?", ".", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
_INFINITE = {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")}
_BOOLEANS = {"true": 1, "yes": 1, "false": 0, "no": 0}
_WHOLE = re.compile(r"[+-]?[0-9]{1,300}")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[+-]?[0-9]++)?")
# "1,234" is left out: it is a thousand in some countries and one in others.
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:(?:,[0-9]{3})+\.[0-9]+|(?:,[0-9]{3}){2,})")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2018\u2019\u201c\u201d", "--''\"\"", "\0\u200b\ufeff")


def tidy(text: str) -> str:
    """The text without the differences that a reader would not see."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return " ".join(text.split())


def spelling(value: Scalar) -> str | None:
    """The one spelling of a category or class, in its own letter case. None if it is missing."""
    if isinstance(value, str):
        text = tidy(value)
        word = text.lower()
        if word in _MISSING:
            return None
        if word in _BOOLEANS:
            value = _BOOLEANS[word]
        elif _WHOLE.fullmatch(word):
            value = int(word)
        elif _DECIMAL.fullmatch(word) and math.isfinite(float(word)):
            value = float(word)
        else:
            return text
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        return str(int(value)) if value.is_integer() else repr(value)
    return None if value is None else str(int(value))


def is_boolean(value: Scalar) -> bool:
    return tidy(str(value)).lower() in _BOOLEANS


def category_code(value: Scalar) -> float:
    """A hash that float32 holds exactly. False is 0, true is 1, and a missing value is NaN."""
    text = spelling(value)
    if text is None:
        return math.nan
    if text in ("0", "1"):
        return float(text)
    digest = hashlib.blake2b(text.casefold().encode(), digest_size=8).digest()
    return float(2 + int.from_bytes(digest) % (CODES - 2))


def number(value: Scalar) -> float | None:
    """The value as a quantity: NaN if it is missing or past float32, None if it is other text."""
    if isinstance(value, str):
        word = tidy(value).lower()
        if _DECIMAL.fullmatch(word) or _GROUPED.fullmatch(word):
            value = float(word.replace(",", ""))
        elif word in _BOOLEANS:
            value = _BOOLEANS[word]
        else:
            return math.nan if word in _MISSING or word in _NO_NUMBER or word in _INFINITE else None
    return float(value) if value is not None and abs(value) <= LARGEST else math.nan


def days(value: Scalar) -> float | None:
    """An ISO 8601 date as days since 1970, in UTC unless it names an offset. None if not a date."""
    if not isinstance(value, str) or not _ISO_DATE.match(text := tidy(value)):
        quantity = number(value)
        return quantity if quantity is not None and math.isnan(quantity) else None
    try:
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86_400


def record_id(value: object) -> str | None:
    """A field's value as an id. Text is kept exactly, since its owner will look it up."""
    if isinstance(value, str):
        return value or None
    return spelling(value) if isinstance(value, int | float) else None
