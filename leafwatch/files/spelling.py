"""Spelling a later file's headers as the history did, so that `Amount` is read as `amount`."""

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from leafwatch.files.rows import Rows
from leafwatch.models.features import Features
from leafwatch.models.fields import Record, loose, parents, parse
from leafwatch.schemas.errors import FormatError


class Spelling:
    def __init__(self, features: Features) -> None:
        self._known = {path for name in features.fields for path in (*parents(name), name)}
        uses = Counter(map(loose, self._known))
        self._usual = {loose(name): name for name in self._known if uses[loose(name)] == 1}

    def mend(self, chunks: Iterable[Rows]) -> Iterator[Rows]:
        """Rows that a file or frame holds together are spelled alike, so the first one decides."""
        for chunk in chunks:
            if any(self._respelled(value) != value for value in chunk.values[:1]):
                chunk.values = list(map(self._respelled, chunk.values))
            yield chunk

    def _respelled(self, value: bytes) -> bytes:
        try:
            record = parse(value)
        except FormatError:
            return value
        names = {key: self._name(key, record) for key in record.keys() - self._known}
        if all(key == name for key, name in names.items()):
            return value
        return msgspec.json.encode({names.get(key, key): cell for key, cell in record.items()})

    def _name(self, key: str, record: Record) -> str:
        usual = self._usual.get(loose(key), key)
        return key if usual in record else usual
