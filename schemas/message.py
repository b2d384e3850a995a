"""What all messages share: a format version, and JSON on the wire."""

import functools
from typing import Any

import msgspec

from leafwatch.schemas.arrays import from_wire, to_wire
from leafwatch.schemas.errors import FormatError

FORMAT_VERSION = 1

# A class as users spell it.
ClassName = bool | int | float | str


class Message(msgspec.Struct, kw_only=True):
    """The value of a message on one of leafwatch's topics."""

    v: int = FORMAT_VERSION

    def key(self) -> str | None:
        """The Kafka key that it is published under."""
        return None


encode = msgspec.json.Encoder(enc_hook=to_wire).encode


@functools.cache
def _decoder(expected: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(expected, dec_hook=from_wire)


def decode(data: bytes, expected: Any) -> Any:
    """Read a message of the `expected` type, or union of types, or raise `FormatError`."""
    try:
        version = _decoder(Message).decode(data).v
        if version > FORMAT_VERSION:
            raise FormatError(
                f"the message has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade leafwatch."
            )
        return _decoder(expected).decode(data)
    except (msgspec.MsgspecError, RecursionError, UnicodeDecodeError) as error:
        raise FormatError(str(error)) from error


def class_text(name: ClassName) -> str:
    """A class where only text will do, such as a JSON key or a CSV cell."""
    return name if isinstance(name, str) else encode(name).decode()
