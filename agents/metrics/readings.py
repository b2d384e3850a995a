"""The gauges that a bulletin gives."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args, get_type_hints

from leafwatch.agents.metrics.catalogue import CLASS_CHARACTERS, CLASSES, OTHER_CLASSES
from leafwatch.agents.metrics.instruments import Reading
from leafwatch.schemas.bulletins import Bulletin
from leafwatch.schemas.drift import Incident

CASES = ("01", "10", "11", "11+", "11-")
CAUSES: tuple[str, ...] = get_args(get_type_hints(Incident)["cause"])


class ClassLabels:
    """Label values for users' classes. A class keeps its series, so series never pile up."""

    def __init__(self) -> None:
        self._named: list[str] = []

    def shares(self, by_class: dict[str, float]) -> dict[str, float]:
        shares = dict.fromkeys(self._named, 0.0)
        for name, share in sorted(by_class.items(), key=lambda item: -item[1]):
            label = name[:CLASS_CHARACTERS]
            if label not in self._named and len(self._named) < CLASSES:
                self._named.append(label)
            label = label if label in self._named else OTHER_CLASSES
            shares[label] = shares.get(label, 0.0) + share
        return shares


def readings_of(agent: str, bulletin: Bulletin, classes: ClassLabels) -> Iterator[Reading]:
    causes = Counter[str](incident.cause for incident in bulletin.incidents.values())
    for cause in CAUSES:
        yield "open_incidents", causes[cause], agent, cause
    if window := bulletin.window:
        yield "ps_ratio", window.ps / 100
        yield "ps_threshold_ratio", window.ps_threshold / 100
        yield "ls_ratio", window.ls / 100
        yield "ls_threshold_ratio", window.ls_threshold / 100
        yield "window_timestamp_seconds", window.time
        yield "absent_partitions", len(window.absent)
        for label, share in classes.shares(window.class_shares).items():
            yield "class_share_ratio", share, label
    if spent := bulletin.spent:
        yield "budget_spent_labels", spent.queries
        yield "budget_available_labels", spent.available
        yield "budget_limit_ratio", spent.share
        yield "budget_limit_labels", spent.per_hour, "hour"
        yield "budget_limit_labels", spent.per_day, "day"
    if estimate := bulletin.estimate:
        yield "accuracy_ratio", estimate.accuracy
        yield "accuracy_low_ratio", estimate.low
        yield "accuracy_high_ratio", estimate.high
        if estimate.watched:
            yield "watched_accuracy_ratio", estimate.watched.accuracy.value
        yield "concept_evidence_ratio", estimate.evidence
    if learned := bulletin.learned:
        yield "learned_labels", learned.labels
        yield "pending_queries", learned.pending
        yield "model_pinned", learned.pinned
        for case in CASES:
            yield "verdict_timestamp_seconds", bulletin.declared.get(case, 0), case
