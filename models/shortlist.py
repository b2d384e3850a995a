"""Keeping the few records of a round that go forward as candidates."""

from dataclasses import dataclass

import numpy as np

from leafwatch.models.hashing import draws
from leafwatch.models.learner.predictor import Scores
from leafwatch.models.predictions import Names
from leafwatch.schemas import limits
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.examples import Examples

# Each round, the whole pipeline forwards this many records at random and as many by usefulness.
QUOTA = 64
ROUND_SECONDS = 0.5
# Past this many partitions rounds grow longer, so that the number of messages stays bounded.
_PARTITIONS_A_ROUND = 16
# A round that would forward nearly all its records anyway ends early, so that queries are fresher:
# after this share of its time, if the whole pipeline then has between these numbers of records.
_SOONEST = 0.25
_ENOUGH, _TOO_MANY = 50, 2 * QUOTA


def records_a_round(rate: float) -> int:
    """About how many records `Shortlist.is_due` lets a round hold, at `rate` a second in all."""
    usual = rate * ROUND_SECONDS
    soonest = max(usual * _SOONEST, _ENOUGH)
    return max(1, round(usual if soonest > _TOO_MANY else min(usual, soonest)))


@dataclass
class Entries:
    """Records that may yet become candidates."""

    ids: list[str]
    values: list[bytes]
    examples: Examples
    offsets: Array
    versions: Array
    usefulness: Array
    reasons: Array
    # Their draws for the uniform sample: the lowest get in.
    lots: Array


class Shortlist:
    """One partition's round. Only records that beat those already held are copied."""

    def __init__(self, partitions: int, salt: int) -> None:
        self._quota = QUOTA // min(partitions, _PARTITIONS_A_ROUND)
        self._seconds = ROUND_SECONDS * max(1.0, partitions / _PARTITIONS_A_ROUND)
        self._salt = salt
        self._parts: list[Entries] = []
        self._lots = np.empty(0)
        self._doubts = np.empty(0, np.float32)
        self.start = 0
        self.end = 0
        self.time = 0.0
        self.records = 0

    def is_due(self, seconds: float) -> bool:
        """Whether a round that has lasted this long is over."""
        # The margins allow for rounding, and for partitions that are not quite equal.
        is_light = 0.7 * _ENOUGH <= self.records * QUOTA / self._quota <= 1.25 * _TOO_MANY
        return self.records > 0 and seconds >= 0.99 * self._seconds * (_SOONEST if is_light else 1)

    def offer(
        self, scores: Scores, skip: int, names: Names, values: list[bytes], version: int
    ) -> None:
        """Consider the scored rows after the first `skip`, which the other arguments describe."""
        offsets = names.offsets
        lots = draws(offsets, self._salt)
        usefulness = scores.usefulness[skip:]
        self._lots, by_lot = _lowest(self._lots, lots, self._quota)
        self._doubts, by_use = _lowest(self._doubts, -usefulness, self._quota)
        chosen = np.flatnonzero(by_lot | by_use)
        if not self.records:
            self.start = int(offsets[0])
        if len(chosen):
            entries = Entries(
                names.ids(chosen),
                [values[index] for index in chosen.tolist()],
                scores.examples(chosen + skip, (chosen + self.records).astype(np.float64)),
                offsets[chosen],
                np.full(len(chosen), version),
                usefulness[chosen],
                scores.reasons[chosen + skip],
                lots[chosen],
            )
            self._parts.append(entries)
        self.records += len(offsets)
        self.end = int(offsets[-1]) + 1

    def finalists(self) -> tuple[Entries, Array]:
        """The round's candidates in stream order, and which of them form the uniform sample."""
        parts = self._parts
        ids = [each for part in parts for each in part.ids]
        values = [each for part in parts for each in part.values]
        examples = Examples.join([part.examples for part in parts])
        offsets, versions, usefulness, reasons, lots = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("offsets", "versions", "usefulness", "reasons", "lots")
        )
        by_lot = lots.argsort().argsort()
        by_use = np.lexsort((lots, -usefulness)).argsort()
        # Arrays travel as base64, a third larger, and records as text with their quotes escaped.
        numbers = examples.rows[0].size + examples.context[0].size + 2 * examples.votes[0].size
        shown = np.minimum(np.fromiter(map(len, values), int), limits.SHOWN_BYTES)
        sizes = 2 * shown + np.fromiter(map(len, ids), int) + 6 * numbers
        quota, fits = self._quota, sizes < limits.MESSAGE_BYTES // 2
        while (
            sizes[kept := fits & (np.minimum(by_lot, by_use) < quota)].sum() > limits.MESSAGE_BYTES
        ):
            quota //= 2
        chosen = np.flatnonzero(kept)
        entries = Entries(
            [ids[index] for index in chosen.tolist()],
            [values[index] for index in chosen.tolist()],
            examples.take(chosen),
            *(column[chosen] for column in (offsets, versions, usefulness, reasons, lots)),
        )
        return entries, by_lot[chosen] < quota


def _lowest(held: Array, offered: Array, count: int) -> tuple[Array, Array]:
    """The lowest `count` of both arrays, and a mask of the offered ones among them."""
    both = np.concatenate((held, offered))
    if len(both) <= count:
        return both, np.ones(len(offered), bool)
    best = np.argpartition(both, count - 1)[:count]
    mask = np.zeros(len(both), bool)
    mask[best] = True
    return both[best], mask[len(held) :]
