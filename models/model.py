"""A model: all that a classifier needs, and its form as bytes."""

import hashlib
import struct
from typing import Self

import msgspec
import zstandard

from leafwatch.models.change.leaf_tree import LeafTree
from leafwatch.models.features import Features
from leafwatch.models.learner.predictor import Predictor
from leafwatch.schemas import limits
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.cards import Card
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.settings.standing import Standing

MODEL_FORMAT = 1
_MAGIC = b"leafwatch model\n"
# Magic, format version, size before compression, and the SHA-256 of what follows.
_HEADER = struct.Struct("<16sHQ32s")


class Model(msgspec.Struct):
    card: Card
    features: Features
    classes: list[ClassName]
    predictor: Predictor
    tree: LeafTree
    standing: Standing

    @property
    def version(self) -> int:
        return self.card.version

    @property
    def milestone(self) -> bool:
        return self.card.milestone

    def check(self) -> None:
        """Raise `FormatError` unless compiled code can run this model safely."""
        width = len(self.features.columns)
        if width > limits.FEATURES or not 0 < len(self.classes) <= limits.CLASSES:
            raise FormatError(f"the model has {width} features and {len(self.classes)} classes")
        self.predictor.check(width, len(self.classes))
        self.tree.check(width)

    def to_bytes(self) -> bytes:
        packed = pack(self)
        _check_size(len(packed))
        body = zstandard.compress(packed, 1)
        return _HEADER.pack(_MAGIC, MODEL_FORMAT, len(packed), hashlib.sha256(body).digest()) + body

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        if len(data) < _HEADER.size or not data.startswith(_MAGIC):
            raise FormatError("this is not a leafwatch model")
        _, version, size, checksum = _HEADER.unpack_from(data)
        if version > MODEL_FORMAT:
            raise FormatError(
                f"the model has format version {version}, and this release reads up to "
                f"{MODEL_FORMAT}. Upgrade leafwatch."
            )
        _check_size(size)
        body = data[_HEADER.size :]
        if hashlib.sha256(body).digest() != checksum:
            raise FormatError("the model is corrupt or incomplete: its checksum does not match")
        try:
            packed = zstandard.ZstdDecompressor().stream_reader(body).read(size)
        except zstandard.ZstdError as error:
            raise FormatError(f"the model cannot be decompressed: {error}") from error
        model = unpack(packed, cls)
        model.check()
        return model


def _check_size(size: int) -> None:
    if size > limits.MODEL_BYTES:
        raise FormatError(f"the model takes {size:,} bytes; the limit is {limits.MODEL_BYTES:,}")
