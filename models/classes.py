"""The classes of a pipeline. One class stays one class however its labels are spelled."""

import functools
from collections.abc import Iterable

import msgspec
import numpy as np

from leafwatch.models.values import spelling
from leafwatch.schemas import limits
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import ClassName

# A history may tell classes this short apart by case alone, as letters and genotypes are.
_SHORT = 2


class Classes(msgspec.Struct):
    """A list that only grows. Each class keeps the spelling it first came with."""

    names: list[ClassName] = []

    def find(self, label: ClassName) -> int | None:
        """The index of the label's class, if it is known."""
        indices = _indices(tuple(self.names))
        key = _key(label)
        return indices.get(key, indices.get(key.casefold()))

    def add(self, label: ClassName) -> int:
        """The index of the label's class, which is added if it is new."""
        index = self.find(label)
        return self._append(label) if index is None else index

    def encode(self, labels: Iterable[ClassName]) -> Array:
        """The index of each label's class, adding new ones."""
        labels = list(labels)
        distinct = dict.fromkeys(labels)
        if not self.names:
            seen = set()
            for label in distinct:
                key = _key(label)
                if (key := key if len(key) <= _SHORT else key.casefold()) not in seen:
                    seen.add(key)
                    self._append(label)
        indices = {label: self.add(label) for label in distinct}
        return np.fromiter(map(indices.__getitem__, labels), np.int32, len(labels))

    def _append(self, label: ClassName) -> int:
        if len(self.names) >= limits.CLASSES:
            raise LeafwatchError(
                f"There are more than {limits.CLASSES:,} classes, which is the limit. "
                "Check that the labels are classes, not ids or amounts."
            )
        if len(str(label)) > limits.NAME_CHARACTERS:
            raise LeafwatchError(
                f"A label is longer than {limits.NAME_CHARACTERS} characters, which is the limit. "
                "Check that the labels are classes, not free text."
            )
        self.names.append(label)
        return len(self.names) - 1


def is_blank(label: ClassName | None) -> bool:
    """Whether the label names no class: null, empty, NA or NaN."""
    return spelling(label) is None


def _key(label: ClassName) -> str:
    return spelling(label) or ""


@functools.lru_cache(maxsize=8)
def _indices(names: tuple[ClassName, ...]) -> dict[str, int]:
    exact = {_key(name): index for index, name in enumerate(names)}
    return {key.casefold(): index for key, index in reversed(exact.items())} | exact
