"""Stable stand-ins for random numbers and for ids."""

import hashlib
import zlib

import numpy as np

from leafwatch.schemas.arrays import Array


def draws(offsets: Array, salt: int) -> Array:
    """A number in [0, 1) for each offset, the same however batches are cut (SplitMix64)."""
    mixed = (offsets.astype(np.uint64) + np.uint64(fingerprint(str(salt)))) * _GOLDEN
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    uniform: Array = (mixed >> np.uint64(11)) * 2.0**-53
    return uniform


def fingerprint(text: str) -> int:
    """63 bits that stand for an id of any length."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1


def partition_of(row: int, partitions: int) -> int:
    """The partition that both `replay` and the backtest give a file's row."""
    return zlib.crc32(b"%d" % row) % partitions


_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
