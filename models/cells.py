"""The compiled loops of the record reader."""

import numpy as np

from leafwatch.models.compiling import compiled, inlined
from leafwatch.models.values import LARGEST
from leafwatch.schemas.arrays import Array

_NIL, _FLOAT = 0xC0, 0xCB


@compiled
def suspects(data: Array, sizes: Array, largest: int, deepest: int) -> tuple[Array, bool]:
    """Which of the joined values may be too large or too deep, and whether all are ASCII."""
    found = np.zeros(len(sizes), np.bool_)
    start, bits = 0, np.uint8(0)
    for index, size in enumerate(sizes):
        value = data[start : start + size]
        brackets = np.int32(0)
        for at in range(size):
            # "[" and "{" differ in one bit.
            brackets = np.int32(brackets + (np.uint8(value[at] | 0x20) == np.uint8(0x7B)))
        found[index] = size > largest or brackets > deepest
        start += size + 1
    for at in range(len(data)):
        bits = np.uint8(bits | data[at])
    return np.flatnonzero(found), bool(bits < 0x80)


@inlined
def _big_endian(data: Array, at: int, size: int) -> np.uint64:
    value = np.uint64(0)
    for index in range(size):
        value = (value << np.uint64(8)) | np.uint64(data[np.uint64(at + index)])
    return value


@inlined
def _end(data: Array, at: int) -> int:
    """Where a MessagePack scalar ends, or the header of an array or map."""
    tag = int(data[at])
    if 0xA0 <= tag <= 0xBF:
        return at + 1 + (tag & 0x1F)
    if 0xCC <= tag <= 0xD3:
        return at + 1 + (1 << (tag & 3))
    if 0xD9 <= tag <= 0xDB:
        width = 1 << (tag - 0xD9)
        return at + 1 + width + int(np.int64(_big_endian(data, at + 1, width)))
    if 0xDC <= tag <= 0xDF:
        return at + (5 if tag & 1 else 3)
    return at + (9 if tag == _FLOAT else 1)


@compiled
def fill(
    data: Array, slots: Array, numeric: Array, keys: Array, meanings: Array, rows: Array
) -> list[tuple[int, int, int, int, int]]:
    """Copy the slots of structs, which msgspec wrote as MessagePack, to `rows`.

    Numbers are copied. Anything else is looked up by its hash in `keys` and `meanings`. Returns
    the row, column, hash, start and end of each value that was not found there.
    """
    unknown = []
    at = _end(data, 0)
    for row in range(len(rows)):
        at = _end(data, at)
        slot = 0
        while slot < len(slots):
            column, inside = slots[slot, 0], slots[slot, 1]
            if slots[slot, 2]:
                at = _end(data, at)
            tag = data[at]
            slot += 1 + inside
            if tag == _FLOAT and column >= 0 and numeric[column]:
                value = np.uint64(_big_endian(data, at + 1, 8)).view(np.float64)
                rows[row, column] = value if abs(value) <= LARGEST else np.nan
                at += 9
                continue
            start, at = at, _end(data, at)
            if 0x80 <= tag <= 0x8F or tag == 0xDE or tag == 0xDF:
                slot -= inside
            elif tag != _NIL and column >= 0:
                # FNV-1a, in wrapping signed arithmetic.
                key = (column + 1) * 0x2545F4914F6CDD1D
                for index in range(start, at):
                    key = (key ^ data[index]) * 0x100000001B3
                key = (key ^ (key >> 32)) * 0x2545F4914F6CDD1D
                key = (key ^ (key >> 32)) | (1 << 62)
                place = key & (len(keys) - 1)
                if keys[place] == key:
                    rows[row, column] = meanings[place]
                else:
                    unknown.append((row, column, key, start, at))
    return unknown
