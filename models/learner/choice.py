"""Chooses the candidates whose labels would teach the most.

A label is worth the doubt that it would remove from the records around it: the fall in variance
of a Gaussian process over the recent stream, given the labels just asked for (the idea of Zhu et
al. 2007). That favours records that are useful, typical of many others, and unlike one another.
"""

import math
import statistics
from collections.abc import Callable

import msgspec
import numpy as np
from scipy.linalg.lapack import sposv

from leafwatch.models.compiling import compiled
from leafwatch.models.learner.serving.kernel import likeness
from leafwatch.models.learner.serving.usefulness import REASONS, REPRESENTATIVE
from leafwatch.models.picks import Pick
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.candidates import Candidates
from leafwatch.schemas.examples import stack_padded

# How many candidates are held, how many of them are weighed in full, how many records stand for
# the stream, and how many picks are remembered.
HELD, FINALISTS, CROWD, ASKED = 100, 32, 200, 120
# A label stops speaking for its neighbours after about this many later ones.
ASKED_AGE = 200.0
# A label's noise in the process, and the power with which a record's own usefulness counts.
NOISE, OWN = 0.15, 2.0
# How far apart typical records are by their values, and by the experts' votes.
VALUES, VOTES = 0.6, 0.8
# With fewer labels than this to spend, some are kept back for better moments.
RESERVE = 6
_ROUNDS = 200

f32 = np.float32
# [i, j]: how far the i-th pick still speaks for the j-th.
_FADED = np.exp(-abs(np.subtract.outer(*[np.arange(ASKED + 1)] * 2)) / ASKED_AGE).astype(f32)


class Looks(msgspec.Struct):
    """What records are compared by."""

    values: Array
    votes: Array
    usefulness: Array

    @classmethod
    def of(cls, candidates: Candidates, chosen: Array | list[int]) -> "Looks":
        seen = candidates.examples
        values = np.concatenate([seen.rows[chosen], seen.context[chosen]], axis=1)
        return cls(values, seen.votes[chosen], candidates.usefulness[chosen])

    @classmethod
    def join(cls, parts: list["Looks"]) -> "Looks":
        columns = zip(*map(msgspec.structs.astuple, parts), strict=True)
        return cls(*(stack_padded(column) for column in columns))

    def last(self, count: int) -> "Looks":
        return Looks(self.values[-count:], self.votes[-count:], self.usefulness[-count:])


class Chooser(msgspec.Struct):
    held: list[Candidates] = []
    # The newest uniform candidates, which stand for the stream, and the newest picks.
    crowd: list[Looks] = []
    asked: list[Looks] = []
    # The best worth on offer at each of the latest choices.
    offers: list[float] = []

    def offer(self, candidates: Candidates) -> None:
        self.held.append(candidates)
        while sum(len(batch.ids) for batch in self.held[1:]) >= HELD:
            del self.held[0]
        self.crowd.append(Looks.of(candidates, np.flatnonzero(candidates.uniform)))
        while sum(len(looks.votes) for looks in self.crowd[1:]) >= CROWD or len(self.crowd) > CROWD:
            del self.crowd[0]

    def choose(self, count: int, taken: Callable[[str], bool]) -> list[Pick]:
        """At most `count` picks, the best first."""
        finalists = self._finalists(FINALISTS + 2 * count, taken) if count > 0 else []
        if not finalists:
            return []
        parts = [Looks.of(batch, chosen) for batch, chosen in finalists]
        sources = [(batch, index) for batch, chosen in finalists for index in chosen]
        everyone = Looks.join([*self.asked, *parts, *self.crowd])
        asked = sum(len(looks.votes) for looks in self.asked)
        covariance = _covariance(everyone, asked, len(sources))
        doubts = everyone.usefulness[asked:] + 1e-3
        own = doubts[: len(sources)] ** OWN
        # Finalists were not drawn at random, so each speaks for itself alone.
        crowd = np.where(np.arange(len(doubts)) < len(sources), 0, doubts)
        typical = statistics.median(doubts[: len(sources)].tolist())
        picks: list[Pick] = []
        while len(picks) < min(count, len(sources)):
            variances = covariance.diagonal().clip(0)
            removed = covariance**2 @ crowd + variances**2 * doubts[: len(sources)]
            worth = np.where(own > 0, own * removed / (variances + NOISE), -1)
            best = int(worth.argmax())
            if not picks:
                self.offers = [*self.offers[-_ROUNDS:], float(worth[best])]
            if worth[best] < self._bar(count - len(picks)):
                break
            batch, index = sources[best]
            reason = batch.reasons[index] if doubts[best] > typical else REPRESENTATIVE
            picks.append(Pick(batch, index, REASONS[reason], float(doubts[best]), None))
            self.asked = [Looks.join([*self.asked, Looks.of(batch, [index])]).last(ASKED)]
            explained = covariance[best] / (variances[best] + NOISE)
            covariance -= np.outer(covariance[:, best], explained)
            own[best] = 0
        return picks

    def _bar(self, savings: int) -> float:
        """The less is saved, the better a moment must be to spend it."""
        if savings >= RESERVE:
            return 0.0
        return sorted(self.offers)[int(0.8 * (1 - savings / RESERVE) * len(self.offers))]

    def _finalists(
        self, count: int, taken: Callable[[str], bool]
    ) -> list[tuple[Candidates, list[int]]]:
        """The most useful candidates that nobody has asked about, by batch."""
        places = [(b, i) for b, batch in enumerate(self.held) for i in range(len(batch.ids))]
        chosen: dict[int, list[int]] = {}
        if places:
            usefulness = np.concatenate([batch.usefulness for batch in self.held])
            for place in np.argsort(-usefulness, kind="stable").tolist():
                batch, index = places[place]
                if not taken(self.held[batch].ids[index]):
                    chosen.setdefault(batch, []).append(index)
                    if not (count := count - 1):
                        break
        return [(self.held[batch], indices) for batch, indices in chosen.items()]


def _covariance(everyone: Looks, asked: int, finalists: int) -> Array:
    """[finalists, finalists + crowd], given the labels of the first `asked` of `everyone`."""
    points = _points(everyone.values, everyone.votes.reshape(len(everyone.votes), -1))
    alike = likeness(points[: asked + finalists], points)
    covariance = alike[asked:, asked:]
    if asked:
        among = alike[:asked, :asked] * _FADED[:asked, :asked]
        among.flat[:: asked + 1] += NOISE
        across = alike[:asked, asked:] * _FADED[asked, :asked, None]
        solution, failed = sposv(among.T, across[:, :finalists], overwrite_a=True)[1:]
        if not failed:
            covariance = covariance - solution.T @ across
    return covariance.astype(float)


def _points(values: Array, votes: Array) -> Array:
    parts = _spread_out(_standardised(values), VALUES), _spread_out(votes, VOTES)
    return np.concatenate(parts, axis=1)


@compiled
def _standardised(values: Array) -> Array:
    """Each column in its own mean deviations, with outliers pulled in."""
    rows, width = values.shape
    out, means, spreads = np.empty((rows, width), f32), np.zeros(width, f32), np.zeros(width, f32)
    for i in range(rows):
        for j in range(width):
            value = values[i, j]
            out[i, j] = min(max(value, f32(-1e15)), f32(1e15)) if value == value else f32(0)
            means[j] += out[i, j] / f32(rows)
    for i in range(rows):
        for j in range(width):
            spreads[j] += abs(out[i, j] - means[j]) / f32(rows)
    for i in range(rows):
        for j in range(width):
            score = (out[i, j] - means[j]) / (spreads[j] + f32(1e-20))
            out[i, j] = min(max(score, f32(-4)), f32(4))
    return out


def _spread_out(points: Array, apart: float) -> Array:
    centred: Array = points - np.full(len(points), 1 / len(points), f32) @ points
    centred *= apart / math.sqrt(2 * np.vdot(centred, centred) / len(points) + 1e-6)
    return centred
