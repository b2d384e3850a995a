"""The few records that a classifier forwards to the sampler and the trainer."""

from collections.abc import Sized
from typing import Self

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
    # The model that was serving when this was sent, its monitoring tree and its lineage.
    model: int
    tree: int
    lineage: int
    classes: list[ClassName]
    # The rest has one entry for each candidate, in the order of the stream.
    ids: list[str]
    # Each record's JSON, without its private fields.
    bodies: list[str]
    offsets: Array
    # The version of the model that classified it.
    versions: Array
    # `positions` count from the start of the range; readers move them onto their own clock.
    examples: Examples
    leaves: Array
    # Whether it belongs to the uniform sample, which alone stands for the stream.
    uniform: Array
    usefulness: Array
    # Indices into the learner's reasons for wanting a label.
    reasons: Array

    def take(self, chosen: Array) -> Self:
        """The same range, with only the candidates at the `chosen` indices."""
        return msgspec.structs.replace(
            self,
            ids=[self.ids[index] for index in chosen],
            bodies=[self.bodies[index] for index in chosen],
            examples=self.examples.take(chosen),
            **{name: getattr(self, name)[chosen] for name in _ARRAYS},
        )

    def __post_init__(self) -> None:
        columns: list[Sized] = [
            self.bodies,
            self.examples,
            *(getattr(self, name) for name in _ARRAYS),
        ]
        if any(len(column) != len(self.ids) for column in columns):
            raise ValueError("the columns of these candidates differ in length")


_ARRAYS = ("offsets", "versions", "leaves", "uniform", "usefulness", "reasons")
