"""Two methods that never look for change: no learning at all, and learning on a schedule."""

import msgspec
import numpy as np

from leafwatch.models.answers import Answers
from leafwatch.models.change.labelled import Labelled
from leafwatch.models.policies.parts import Method, Moment, Needs, Parts
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import DriftEvent

CHUNK = 100
# Passive mining remembers this many chunks, and the history until it has them.
CHUNKS_KEPT = 5


def everywhere(rows: Array) -> Array:
    return np.ones(len(rows), bool)


class Static(Method, tag="static"):
    """The first model, for ever."""


class Chunked(Method):
    """Holds answers back until they make a chunk."""

    waiting: list[Answers] = msgspec.field(default_factory=list)

    def needs(self, parts: Parts) -> Needs:
        return Needs(1.0)

    def on_answers(self, answers: Answers, parts: Parts, now: Moment) -> list[DriftEvent]:
        self.waiting.append(answers)
        if sum(map(len, self.waiting)) < CHUNK:
            return []
        chunk, self.waiting = self.waiting, []
        asked = Labelled.of_answers(chunk[0])
        for each in chunk[1:]:
            asked = asked.plus(Labelled.of_answers(each), len(asked) + len(each))
        events, wanted = self.on_chunk(asked, parts, now) if len(asked) else ([], True)
        for each in chunk if wanted else []:
            parts.learner.learn(each)
        return events

    def on_chunk(self, chunk: Labelled, parts: Parts, now: Moment) -> tuple[list[DriftEvent], bool]:
        """Act on a chunk. Returns what there is to say, and whether to learn from it."""
        return [], True

    def retract(self, serials: Array, parts: Parts) -> None:
        parts.learner.retract(serials)
        self.waiting = [_without(each, serials) for each in self.waiting]


class Passive(Chunked, tag="passive"):
    """Random labels, and a rebuild after each chunk on a sliding window of them."""

    starts: list[float] = msgspec.field(default_factory=list)

    def on_chunk(self, chunk: Labelled, parts: Parts, now: Moment) -> tuple[list[DriftEvent], bool]:
        self.starts = [*self.starts, float(chunk.positions.min())][-CHUNKS_KEPT:]
        if len(self.starts) == CHUNKS_KEPT:
            parts.forget(self.starts[0], everywhere, "on schedule")
        return [], True


def _without(answers: Answers, serials: Array) -> Answers:
    kept = ~np.isin(answers.serials, serials)
    labels, asked, chances = answers.labels[kept], answers.asked[kept], answers.chances[kept]
    return Answers(answers.serials[kept], answers.examples.take(kept), labels, asked, chances)
