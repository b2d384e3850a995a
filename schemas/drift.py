"""The messages of the drift topic, told apart by `kind`."""

from typing import Literal

from leafwatch.schemas.message import Message


class DriftMessage(Message, tag_field="kind"):
    """Something leafwatch has to say about the stream at record time `time`."""

    time: float


class Window(DriftMessage, tag="window"):
    """Leaf statistics of the records from `start` to `time`, in percent."""

    start: float
    records: int
    tree: int
    ps: float
    ls: float
    ps_threshold: float
    ls_threshold: float
    leaves: list[int]
    class_shares: dict[str, float]
    dead_letters: int
    # Partitions that were idle or behind, and records that came after their window closed.
    absent: list[int]
    late: int


class Incident(DriftMessage, tag="incident"):
    """A lasting condition, reported when it opens, changes and closes."""

    id: str
    cause: Literal["shift", "dead-letters", "new-class", "rollback", "failed-build"]
    state: Literal["open", "update", "closed"]
    summary: str


class Verdict(DriftMessage, tag="verdict"):
    """Which of the paper's cases a change is. A later verdict may refine an earlier one."""

    case: Literal["01", "10", "11"]
    sign: Literal["+", "-"] | None
    summary: str


class Estimate(DriftMessage, tag="estimate"):
    """The trainer's view after a window: accuracy, evidence of drift, and need for labels."""

    accuracy: float | None
    low: float | None
    high: float | None
    # The concept test's statistic as a share of its threshold.
    evidence: float
    # How fast to buy audit labels and labels to learn from, as multiples of the budget's rate.
    audit_need: float
    learning_need: float


DriftEvent = Window | Incident | Verdict | Estimate
