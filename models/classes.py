"""The classes of a pipeline. One class stays one class however its labels are spelled."""

import functools
from collections import Counter
from collections.abc import Iterable

import msgspec
import numpy as np

from leafwatch.models.values import spelling
from leafwatch.schemas import limits
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import ClassName


class Classes(msgspec.Struct):
    """A list that only grows. Each class keeps the spelling of the history, or its first."""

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
        """The index of each class of a history, or of a part of it, adding new ones."""
        labels = list(labels)
        counts = Counter(labels)
        for name in _usual_names(counts):
            key = _key(name)
            is_own = _has_case(key) and counts[name] > 1 and key not in map(_key, self.names)
            if is_own or self.find(name) is None:
                self._append(name)
        indices = {label: self.add(label) for label in counts}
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
    key = spelling(label) or ""
    # Phones end typed words with a full stop.
    return _key(key[:-1]) if key.endswith(".") and key[-2:-1].isalpha() else key


def _has_case(key: str) -> bool:
    """Whether case alone may tell such classes apart, as it does letters and genotypes."""
    return len(key) <= 2 and key.casefold() not in ("ok", "up")


def _usual_names(counts: Counter[ClassName]) -> list[ClassName]:
    """The commonest spelling of each class in a history, in the order they first appear."""
    groups: dict[str, dict[str, ClassName]] = {_key(label).casefold(): {} for label in counts}
    for label, count in counts.most_common():
        key = _key(label)
        group = groups[key.casefold()]
        usual = max(map(counts.__getitem__, group.values()), default=0)
        if not group or (_has_case(key) and count > max(1, usual / 20)):
            group.setdefault(key, label)
    return [name for group in groups.values() for name in group.values()]


@functools.lru_cache(maxsize=8)
def _indices(names: tuple[ClassName, ...]) -> dict[str, int]:
    exact = {_key(name): index for index, name in enumerate(names)}
    return {key.casefold(): index for key, index in reversed(exact.items())} | exact
