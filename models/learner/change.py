"""Recovering from a verdict: discounting labels, recalling old ones, and guessing new ones."""

from collections.abc import Callable

import msgspec
import numpy as np

from leafwatch.models.learner.fitting.kernel import fit_space
from leafwatch.models.learner.fitting.lessons import Lessons
from leafwatch.models.learner.fitting.recall import CONCEPTS, recognise
from leafwatch.models.learner.fitting.spreading import spread_labels
from leafwatch.models.learner.memory import Memory
from leafwatch.models.learner.pool import Sample
from leafwatch.models.learner.serving.encoding import Encoding
from leafwatch.models.learner.serving.kernel import squared_distances
from leafwatch.schemas.arrays import Array

# With this many labels since a change, recovery is over and guesses are dropped.
RECOVERED = 400
_SEEDS, _ROWS_AN_ERA = 600, 3_000


class Guesses(msgspec.Struct):
    """Model-labelled records."""

    rows: Array
    contexts: Array
    labels: Array
    trust: float


class Change(msgspec.Struct):
    """The latest change of concept."""

    number: int = 0
    began: float = -np.inf
    # The position of the newest label when it was first declared.
    declared: float = -np.inf
    # Recall and spreading run again when there are this many labels since it began.
    next_review: int | None = None
    guesses: Guesses | None = None

    def discount(self, memory: Memory, before: float, affected: Callable[[Array], Array]) -> Array:
        """Stop believing the affected labels from before that position, and give their serials."""
        if before >= self.declared:
            self.number, self.declared = self.number + 1, float(memory.positions[-1])
        self.began, self.next_review = before, 0
        # Labels that were recalled during this change have been checked against it already.
        old = np.flatnonzero(
            (memory.positions < before) & (memory.eras <= 0) & (memory.eras != -self.number)
        )
        hit = old[affected(memory.rows[old])] if len(old) else old
        memory.eras[hit] = self.number
        serials: Array = memory.serials[hit]
        return serials

    def is_due(self, memory: Memory) -> bool:
        return self.next_review is not None and self._fresh(memory).sum() >= self.next_review

    def recall(self, memory: Memory, encoding: Encoding, random: np.random.Generator) -> bool:
        """Believe an old concept's labels again if it has come back, and say whether one has."""
        eras, fresh = memory.eras.clip(0), self._fresh(memory)
        groups = [
            np.flatnonzero((eras == era) & ~fresh) for era in (0, *np.unique(eras)[-CONCEPTS:])
        ]
        parts = [group[-_ROWS_AN_ERA:] for group in groups] + [np.flatnonzero(fresh)[-RECOVERED:]]
        some = memory.take(np.unique(np.concatenate(parts)))
        inputs = encoding.restore(some.rows, some.contexts)
        era = recognise(inputs, some.labels, some.eras, self._fresh(some), random)
        if era is not None:
            memory.eras[memory.eras == era] = -self.number
        return era is not None

    def guess(
        self, memory: Memory, pool: Sample | None, encoding: Encoding, importances: Array
    ) -> None:
        """Spread the believed labels over the pool's records in the regions that changed."""
        count = int(self._fresh(memory).sum())
        self.guesses, self.next_review = None, count + max(8, count // 2)
        if count >= RECOVERED:
            self.next_review = None
            return
        believed = memory.take(np.flatnonzero(memory.eras <= 0)[-_SEEDS:])
        lost = memory.take(np.flatnonzero(memory.eras == self.number)[-_SEEDS:])
        if pool is None or not len(believed) or not len(lost):
            return
        unlabelled = encoding.restore(pool.rows, pool.contexts)
        space = fit_space(unlabelled, importances)
        points = space.place(unlabelled)
        seeds, gone = (space.place(encoding.restore(m.rows, m.contexts)) for m in (believed, lost))
        fresh = self._fresh(believed)
        chosen, labels, trust = spread_labels(seeds, believed.labels, fresh, points)
        # Elsewhere the old labels still serve.
        older = np.concatenate([gone, seeds[~fresh]])
        needed = squared_distances(older, points[chosen]).argmin(0) < len(gone)
        if needed.any():
            chosen = chosen[needed]
            self.guesses = Guesses(pool.rows[chosen], pool.contexts[chosen], labels[needed], trust)

    def with_guesses(self, lessons: Lessons, encoding: Encoding) -> Lessons:
        if (guesses := self.guesses) is None:
            return lessons
        inputs = encoding.restore(guesses.rows, guesses.contexts)
        return lessons.extended(inputs, guesses.labels, guesses.trust)

    def _fresh(self, memory: Memory) -> Array:
        return (memory.positions >= self.began) & (memory.eras == 0)
