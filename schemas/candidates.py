"""The few records that a classifier forwards to the sampler and the trainer."""

import msgspec

from leafwatch.schemas.arrays import Array
from leafwatch.schemas.examples import Examples
from leafwatch.schemas.message import ClassName, Message


class Candidates(Message):
    """A uniform sample and the most useful of one partition's records from `start` to `end`."""

    topic: str
    partition: int
    start: int
    end: int
    # How many records that range held.
    records: int
    time: float
    model: int
    tree: int
    classes: list[ClassName]
    # The rest has one entry for each candidate, in the order of the stream.
    ids: list[str]
    # Each record's JSON, without its private fields.
    bodies: list[msgspec.Raw]
    offsets: Array
    # `positions` count from the start of the range; readers move them onto their own clock.
    examples: Examples
    leaves: Array
    # Whether it belongs to the uniform sample, which alone stands for the stream.
    uniform: Array
    usefulness: Array
    # Indices into the learner's reasons for wanting a label.
    reasons: Array
