"""Plain numeric arrays inside messages, models and checkpoints. Nothing is ever pickled."""

import math
from typing import Any, Literal, TypeVar, get_origin

import msgspec
import numpy as np

from leafwatch.schemas.errors import FormatError

# Spelled without NDArray, whose alias msgspec cannot see through in every numpy release.
Array = np.ndarray[Any, np.dtype[Any]]
T = TypeVar("T")


class WireArray(msgspec.Struct, array_like=True):
    """An array as it travels: element type, shape, and little-endian bytes in row order."""

    dtype: Literal[
        "|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8"
    ]
    shape: list[int]
    data: bytes


def to_wire(value: object) -> object:
    """The msgspec encoding hook for numpy's arrays and scalars."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "buif":
        return [value.dtype.str, value.shape, value.tobytes()]
    raise TypeError(f"{type(value).__name__} is neither plain data nor a numeric array")


def from_wire(expected: type, value: object) -> object:
    """The msgspec decoding hook that reverses `to_wire`."""
    if (get_origin(expected) or expected) is not np.ndarray:
        raise TypeError(f"{expected} is neither plain data nor a numeric array")
    wire = msgspec.convert(value, WireArray)
    dtype = np.dtype(wire.dtype)
    if min(wire.shape, default=0) < 0 or math.prod(wire.shape) * dtype.itemsize != len(wire.data):
        raise ValueError(f"{len(wire.data)} bytes do not make an array of shape {wire.shape}")
    # A writable copy: numba would compile every kernel again for read-only arrays.
    return np.frombuffer(wire.data, dtype).reshape(wire.shape).copy()


def pack(value: object) -> bytes:
    """Serialise nested structs, dataclasses and arrays."""
    return msgspec.msgpack.encode(value, enc_hook=to_wire)


def unpack(data: bytes, expected: type[T]) -> T:
    """Read what `pack` wrote, checking every type."""
    try:
        return msgspec.msgpack.decode(data, type=expected, dec_hook=from_wire)
    except (msgspec.MsgspecError, RecursionError, UnicodeDecodeError) as error:
        raise FormatError(f"not a valid {expected.__name__}: {error}") from error
