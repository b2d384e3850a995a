"""Recovering from a verdict: discounting labels, salvaging old ones, and guessing new ones."""

from collections.abc import Callable

import msgspec
import numpy as np

from leafwatch.models.learner.fitting.kernel import fit_space
from leafwatch.models.learner.fitting.lessons import Lessons
from leafwatch.models.learner.fitting.outworn import are_outworn
from leafwatch.models.learner.fitting.recall import recognise
from leafwatch.models.learner.fitting.revision import revise
from leafwatch.models.learner.fitting.spreading import spread_labels
from leafwatch.models.learner.memory import Memory
from leafwatch.models.learner.pool import Sample
from leafwatch.models.learner.serving.encoding import Encoding
from leafwatch.models.learner.serving.kernel import squared_distances
from leafwatch.schemas.arrays import Array

# With this many labels since a change, recovery is over and guesses are dropped.
RECOVERED = 400
# How many answers make a run of surprises, and by how much their error must pass what was expected.
LATEST, SURPRISING = 24, 0.15
_SEEDS = 600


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
    # Recall, revision and spreading run again when there are this many labels since it began.
    next_review: int | None = None
    guesses: Guesses | None = None
    # Where an old concept was last seen to come back without a verdict.
    returned: float = -np.inf
    # For the latest answers: 1 if the likeliest class was wrong, less the chance of that.
    surprises: list[float] = []

    def discount(self, memory: Memory, before: float, affected: Callable[[Array], Array]) -> Array:
        """Stop believing the affected labels from before that position, and give their serials."""
        if before < self.returned:
            return memory.serials[:0]
        if before >= self.declared:
            self.number, self.declared = self.number + 1, float(memory.positions[-1])
            memory.formerly, memory.lost = memory.taught.copy(), np.zeros(len(memory), bool)
        self.began, self.next_review = before, 0
        old = np.flatnonzero((memory.positions < before) & ~memory.lost & (memory.formerly >= 0))
        hit = old[affected(memory.rows[old])] if len(old) else old
        self._lose(memory, hit)
        serials: Array = memory.serials[hit]
        return serials

    def hear(self, probabilities: Array, labels: Array) -> None:
        wrong = probabilities.argmax(1) != labels
        self.surprises = [*self.surprises, *(wrong - 1.0 + probabilities.max(1)).tolist()][-LATEST:]

    def watch_for_return(
        self, memory: Memory, encoding: Encoding, random: np.random.Generator
    ) -> None:
        """After a run of surprises, see whether a discounted concept explains them.

        The concept test is blind to a change that comes while it still maps the one before.
        """
        if len(self.surprises) < LATEST or np.mean(self.surprises) < SURPRISING:
            return
        del self.surprises[: LATEST // 2]
        if not (memory.taught < 0).any():
            return
        latest = np.arange(len(memory)) >= len(memory) - LATEST
        inputs = _plain_inputs(memory, encoding)
        if recognise(inputs, memory.labels, memory.taught, memory.eras, latest, random):
            self.declared = self.returned = float(memory.positions[latest][0])
            self.discount(memory, self.returned, lambda rows: np.zeros(len(rows), bool))

    def is_due(self, memory: Memory) -> bool:
        return self.next_review is not None and self._fresh(memory).sum() >= self.next_review

    def salvage(self, memory: Memory, encoding: Encoding, random: np.random.Generator) -> float:
        """Recall or revise old labels, and give the share of all labels that this altered.

        Each time starts from the verdict alone, so more labels can undo an earlier mistake.
        """
        inputs = _plain_inputs(memory, encoding)
        fresh, before = self._fresh(memory), memory.taught.copy()
        if are_outworn(inputs, memory.taught, fresh, random):
            self._lose(memory, np.flatnonzero(~fresh & (memory.formerly >= 0)))
        taught = np.where(memory.lost, -1, memory.formerly)
        era = recognise(inputs, memory.labels, taught, memory.eras, fresh, random)
        known = np.flatnonzero(memory.formerly >= 0)
        revised = revise(
            inputs[known], memory.formerly[known], memory.lost[known], fresh[known], random
        )
        taught[known[revised >= 0]] = revised[revised >= 0]
        if era is not None:
            taught = np.where(memory.eras == era, memory.labels, taught)
        altered = float(np.mean(taught != before))
        memory.taught = taught.astype(np.int32)
        return altered

    def guess(
        self, memory: Memory, pool: Sample | None, encoding: Encoding, importances: Array
    ) -> None:
        """Spread the believed labels over the pool's records in the regions that changed."""
        count = int(self._fresh(memory).sum())
        self.guesses, self.next_review = None, min(RECOVERED, count + max(8, count // 2))
        if count >= RECOVERED:
            self.next_review = None
            return
        believed = memory.take(np.flatnonzero(memory.taught >= 0)[-_SEEDS:])
        lost = memory.take(np.flatnonzero(memory.lost & (memory.taught < 0))[-_SEEDS:])
        if pool is None or not len(believed) or not len(lost):
            return
        unlabelled = encoding.restore(pool.rows, pool.contexts)
        space = fit_space(unlabelled, importances)
        points = space.place(unlabelled)
        seeds, gone = (space.place(encoding.restore(m.rows, m.contexts)) for m in (believed, lost))
        fresh = self._fresh(believed)
        chosen, labels, trust = spread_labels(seeds, believed.taught, fresh, points)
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

    def _lose(self, memory: Memory, labels: Array) -> None:
        memory.lost[labels], memory.taught[labels] = True, -1
        memory.eras[labels[memory.eras[labels] == 0]] = self.number

    def _fresh(self, memory: Memory) -> Array:
        untouched = (memory.formerly == memory.labels) & ~memory.lost
        fresh: Array = untouched & (memory.positions >= self.began)
        return fresh


def _plain_inputs(memory: Memory, encoding: Encoding) -> Array:
    return encoding.restore(memory.rows, memory.contexts)[:, : encoding.plain_width]
