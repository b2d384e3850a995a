"""The sampler: candidates in, queries out, within the budget."""

import msgspec
import numpy as np

from leafwatch.models.budget import Budget
from leafwatch.models.hashing import fingerprint
from leafwatch.models.picks import Pick
from leafwatch.models.policies.spending import Spending
from leafwatch.models.record_clock import RecordClock
from leafwatch.models.shapes import check_shapes
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.candidates import Candidates
from leafwatch.schemas.drift import DriftEvent
from leafwatch.schemas.message import Message
from leafwatch.schemas.queries import Query
from leafwatch.schemas.settings import Settings

# Offsets rule out repeats of a message. This many ids rule out a record that was sent again.
REMEMBERED_IDS = 100_000


class SamplerState(msgspec.Struct):
    clock: RecordClock = msgspec.field(default_factory=RecordClock)
    budget: Budget = msgspec.field(default_factory=Budget)
    spending: Spending = msgspec.field(default_factory=Spending)
    lineage: int = 0
    # A ring of the fingerprints of ids that were asked about.
    asked: Array = msgspec.field(default_factory=lambda: np.zeros(REMEMBERED_IDS, np.int64))


class Sampler:
    State = SamplerState
    reads = ("drift", "candidates")

    def __init__(self, settings: Settings, state: SamplerState | None = None) -> None:
        self.settings = settings
        self.state = state or SamplerState()
        check_shapes(self.state)
        self._asked = set(self.state.asked.tolist())

    def handle(self, message: object, now: float) -> list[Message]:
        if isinstance(message, DriftEvent):
            self.state.spending.hear(message)
        elif isinstance(message, Candidates) and (fresh := self.state.clock.advance(message)):
            return self._ask(fresh, now)
        return []

    def tick(self, now: float) -> list[Message]:
        return []

    def _ask(self, candidates: Candidates, now: float) -> list[Message]:
        state = self.state
        earned = state.budget.earn(candidates.records, now, self.settings)
        if candidates.lineage > state.lineage:
            # After another `train`, held candidates have other features and classes.
            state.lineage, state.spending = candidates.lineage, Spending()
        if candidates.lineage < state.lineage or not candidates.ids:
            return []
        available = state.budget.available(self.settings)
        picks = state.spending.pick(candidates, earned, available, self._is_taken, self.settings)
        queries: list[Message] = []
        for pick in picks:
            if len(queries) < available and not self._is_taken(pick.candidates.ids[pick.index]):
                queries.append(self._query(pick, now))
        return queries

    def _is_taken(self, record_id: str) -> bool:
        return fingerprint(record_id) in self._asked

    def _query(self, pick: Pick, now: float) -> Query:
        source, index, state = pick.candidates, pick.index, self.state
        slot = state.budget.spent % len(state.asked)
        self._asked.discard(int(state.asked[slot]))
        state.asked[slot] = fingerprint(source.ids[index])
        self._asked.add(int(state.asked[slot]))
        state.budget.spend(1)
        return Query(
            id=source.ids[index],
            record=msgspec.Raw(source.bodies[index]),
            prediction=source.classes[source.examples.decisions[index]],
            reason=pick.reason,
            priority=float(pick.priority),
            origin=f"{source.topic}:{source.partition}:{source.offsets[index]}",
            time=now,
            expires=now + self.settings.query_seconds,
            model=int(source.versions[index]),
            chance=pick.chance,
            seen=source.examples.take([index]),
        )
