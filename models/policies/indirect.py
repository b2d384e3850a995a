"""Active mining (Fan et al. 2004): buy labels only when PS or LS passes its threshold."""

import numpy as np

from leafwatch.models.change.labelled import Labelled
from leafwatch.models.policies.parts import Moment, Needs, Parts
from leafwatch.models.policies.passive import Chunked
from leafwatch.models.policies.plain_verdict import plain_verdict
from leafwatch.schemas.drift import DriftEvent, Incident, Window

# The sample is bought from savings, at this many times the budget's rate.
HASTE = 4.0
# The loss is too high when it is this many times what it was.
TOLERABLE = 1.25


class Indirect(Chunked, tag="indirect"):
    # The position of the alarm, while its sample is being bought.
    alarm: float | None = None

    def needs(self, parts: Parts) -> Needs:
        return Needs(0.0 if self.alarm is None else HASTE)

    def on_event(self, event: Window | Incident, parts: Parts, now: Moment) -> list[DriftEvent]:
        current = event.tree == parts.baseline.tree.reference.tree
        if (
            isinstance(event, Incident)
            and current
            and event.state != "closed"
            and self.alarm is None
        ):
            self.alarm, self.waiting = parts.pool.position, []
        return []

    def on_chunk(self, chunk: Labelled, parts: Parts, now: Moment) -> tuple[list[DriftEvent], bool]:
        if (alarm := self.alarm) is None:
            return [], False
        self.alarm, baseline, tree = None, parts.baseline, parts.baseline.tree
        opinion = baseline.test.model.opinion(chunk.rows)
        wrong = opinion.predicted != chunk.labels
        before = float(baseline.test.model.opinion(baseline.usual).error.mean())
        if wrong.mean() <= TOLERABLE * before:
            return [plain_verdict("01", wrong, before, now.time, "Kept the model.")], False
        # A leaf in which most of the sample is wrong takes its classes from the sample alone.
        balance = np.bincount(tree.leaves(chunk.rows), 2.0 * wrong - 1, tree.splits.size)
        parts.forget(alarm, lambda rows: balance[tree.leaves(rows)] > 0, "the loss was too high")
        baseline.add(chunk)
        baseline.renew(now.classes, now.settings, parts.pool.since(alarm))
        return [plain_verdict("11", wrong, before, now.time, "Updated the leaves.")], True
