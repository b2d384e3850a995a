"""Which fields of a record are features, and how each becomes a number."""

import functools
import math
from typing import Literal

import msgspec
import numpy as np

from leafwatch.models.values import CODES, Scalar, category_code, days, number, tidy
from leafwatch.schemas.arrays import Array


class Column(msgspec.Struct):
    """One feature."""

    # A dotted path.
    name: str
    # An "open" column was empty in the history, so it takes whatever comes.
    kind: Literal["number", "category", "date", "open"]
    # The commonest categories of the history.
    known: list[str] = []
    # Texts that stood among the history's numbers or dates, such as "unknown". They are missing.
    blanks: list[str] = []

    def read(self, value: Scalar) -> float | None:
        """The value's place in a row, or None if it does not belong in this column."""
        if self.kind == "category":
            return category_code(value)
        quantity = days(value) if self.kind == "date" else number(value)
        if quantity is not None:
            return quantity
        if self.kind == "open":
            return category_code(value) / CODES
        return math.nan if tidy(str(value)).casefold() in self.blanks else None

    def describe(self) -> str:
        """How the column is treated, in a few words."""
        text = {
            "number": "a number",
            "category": "a category",
            "date": "a date, read as days since 1970",
            "open": "empty so far; used once it has values",
        }[self.kind]
        examples = ", ".join(f'"{blank}"' for blank in self.blanks[:3])
        return f"{text}; text such as {examples} counts as missing" if examples else text


class Features(msgspec.Struct):
    """The columns of a row, fixed by the history."""

    columns: list[Column]
    # The history's other fields, each with why it is not a feature.
    ignored: dict[str, str] = {}

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def fields(self) -> list[str]:
        """All that `train` met or was told of."""
        return [*self.names, *self.ignored]

    @property
    def categorical(self) -> Array:
        return np.array([column.kind == "category" for column in self.columns], dtype=bool)

    def category_name(self, column: int, code: float) -> str | None:
        """The text of a category that was common in the history."""
        return _names(tuple(self.columns[column].known)).get(float(code))


@functools.lru_cache(maxsize=256)
def _names(known: tuple[str, ...]) -> dict[float, str]:
    return {category_code(text): text for text in reversed(known)}
