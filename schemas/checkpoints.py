"""An agent's state on its topic: pieces known by their digests, followed by a manifest.

State is mostly arrays that seldom change, so a checkpoint writes only the pieces that are new.
"""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec

from leafwatch.schemas import limits
from leafwatch.schemas.broadcast import Offset
from leafwatch.schemas.bulletins import Bulletin
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.message import Message

MANIFEST_KEY = "manifest"
DIGEST_BYTES = 16
# How a packed array begins. Cutting here keeps a piece the same when what precedes it grows.
_ARRAY_START = b"\x93\xa3"


class Manifest(Message):
    """One checkpoint: how to put the state together, and where its inputs resume."""

    # The next offset to read, by topic and partition.
    offsets: dict[str, dict[int, Offset]]
    size: Annotated[int, msgspec.Meta(ge=0, le=limits.STATE_BYTES)]
    # The digest of each piece, in order and end to end.
    digests: bytes
    # Every piece lies at or after this offset.
    since: Offset
    bulletin: Bulletin = msgspec.field(default_factory=Bulletin)

    def key(self) -> str:
        return MANIFEST_KEY

    def join(self, values: Iterable[bytes]) -> bytes:
        """The packed state, from the values that lie between `since` and this manifest."""
        order = [
            self.digests[i : i + DIGEST_BYTES] for i in range(0, len(self.digests), DIGEST_BYTES)
        ]
        wanted = set(order)
        found = {name: value for value in values if (name := digest(value)) in wanted}
        if len(found) < len(wanted):
            raise FormatError(f"{len(wanted) - len(found)} of its pieces are missing or corrupt")
        pieces = [found[name] for name in order]
        if sum(map(len, pieces)) != self.size:
            raise FormatError(f"its pieces do not add up to {self.size:,} bytes")
        return b"".join(pieces)


def digest(piece: bytes | memoryview) -> bytes:
    return hashlib.sha256(piece).digest()[:DIGEST_BYTES]


def cut(packed: bytes) -> Iterator[memoryview]:
    """Pieces whose edges follow the content. Any cut would be correct; this one repeats."""
    # Larger states get larger pieces, so that the manifest fits in a message.
    longest = min(max(1 << 16, 1 << (len(packed) >> 11).bit_length()), 1 << 19)
    view, start = memoryview(packed), 0
    while start < len(packed):
        shortest = start + longest // 4
        end = packed.find(_ARRAY_START, shortest, start + longest)
        if end < 0:
            end = packed.rfind(_ARRAY_START, start + 1, shortest + 1)
        if end < 0:
            end = start + longest
        yield view[start:end]
        start = end
