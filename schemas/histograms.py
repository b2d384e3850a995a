"""Counts of records by leaf of the monitoring tree."""

import msgspec

from leafwatch.schemas.arrays import Array
from leafwatch.schemas.message import ClassName, Message


class Reference(msgspec.Struct):
    """What histograms of one tree are compared with."""

    tree: int
    # p_D and err of each leaf, from records that the tree was not fitted on.
    shares: Array
    errors: Array
    # How many records `shares` rests on.
    records: int
    features: list[str]
    # Each feature's usual rate of missing values, and of categories outside the known ones.
    missing: Array
    unseen: Array
    # The PS that stretches of those records usually show among themselves, beyond sampling noise.
    wander: float = 0.0


class Tally(msgspec.Struct):
    """Counts under one tree. It brings its reference, so the monitor needs no model."""

    reference: Reference
    # int64: records in each leaf, with each feature missing, and with a new category in it.
    leaves: Array
    missing: Array
    unseen: Array
    # Records by predicted class.
    classes: list[ClassName]
    predicted: Array
    # A few of the new categories, by feature name.
    new_values: dict[str, list[str]]


class Histogram(Message):
    """The running count of one partition's records in one block of offsets and one window.

    Blocks and windows depend on the log alone, so whoever counts them again gets the same
    cut, and the message with the highest `end` replaces the others. One with `start == end`
    says only that the partition is idle.
    """

    partition: int
    partitions: int
    block: int
    # When the window opens, in seconds of record time, and how long it lasts.
    window: float
    seconds: float
    start: int
    end: int
    tallies: list[Tally]
    dead_letters: int = 0
    tombstones: int = 0
