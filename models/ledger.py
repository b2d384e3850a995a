"""An append-only log of entries by id, which forgets its oldest past a size."""

from collections.abc import Iterator

import msgspec
import numpy as np

from leafwatch.models.hashing import fingerprint
from leafwatch.schemas.arrays import Array

PAGE_BYTES = 250_000
PAGES = 256


class Page(msgspec.Struct):
    """Arrays that only grow, so that a checkpoint rewrites the last page alone."""

    keys: Array = msgspec.field(default_factory=lambda: np.empty(0, np.int64))
    bounds: Array = msgspec.field(default_factory=lambda: np.zeros(1, np.int64))
    data: Array = msgspec.field(default_factory=lambda: np.empty(0, np.uint8))

    def entry(self, index: int) -> bytes:
        return self.data[self.bounds[index] : self.bounds[index + 1]].tobytes()


class Ledger(msgspec.Struct):
    pages: list[Page] = []

    def put(self, entry_id: str, entry: bytes) -> None:
        if not self.pages or len(self.pages[-1].data) >= PAGE_BYTES:
            self.pages = [*self.pages[1 - PAGES :], Page()]
        page = self.pages[-1]
        page.keys = np.append(page.keys, fingerprint(entry_id))
        page.data = np.concatenate((page.data, np.frombuffer(entry, np.uint8)))
        page.bounds = np.append(page.bounds, len(page.data))

    def get(self, entry_id: str) -> bytes | None:
        """The newest entry under this id."""
        key = fingerprint(entry_id)
        for page in reversed(self.pages):
            if len(found := (page.keys == key).nonzero()[0]):
                return page.entry(found[-1])
        return None

    def newest_first(self) -> Iterator[bytes]:
        """The newest entry of every id."""
        seen = set()
        for page in reversed(self.pages):
            for index, key in reversed(list(enumerate(page.keys.tolist()))):
                if key not in seen:
                    seen.add(key)
                    yield page.entry(index)
