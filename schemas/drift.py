"""The messages of the drift topic, told apart by `kind`."""

from typing import Literal

import msgspec

from leafwatch.schemas.message import Message


class DriftMessage(Message, tag_field="kind"):
    """Something leafwatch has to say about the stream at record time `time`."""

    time: float


class Movement(msgspec.Struct):
    """How one feature, or the share of one class, differs from what was usual."""

    name: str
    # What `before` and `now` measure. All but the median are shares of records, from 0 to 1.
    measure: Literal["median", "share", "missing", "new-categories", "class-share"]
    before: float
    now: float
    summary: str
    # The category that a share is of, or a few of the new ones.
    values: list[str] = msgspec.field(default_factory=list)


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
    tombstones: int = 0
    # Features whose rate of missing values or of new categories is out of the ordinary.
    features: list[Movement] = msgspec.field(default_factory=list)


class Incident(DriftMessage, tag="incident"):
    """A lasting condition, reported when it opens, changes and closes."""

    id: str
    cause: Literal["shift", "class-share", "dead-letters", "new-class", "rollback", "failed-build"]
    state: Literal["open", "update", "closed"]
    summary: str
    features: list[Movement] = msgspec.field(default_factory=list)
    # For a shift, the monitoring tree that saw it.
    tree: int | None = None


class Interval(msgspec.Struct):
    """An estimate with its 95% interval, from 0 to 1."""

    value: float
    low: float
    high: float


class Region(msgspec.Struct):
    """Records whose class has changed."""

    rule: str
    # Its share of all records, now and before the change.
    share: float
    share_before: float
    # The estimated share of its records that have another class now.
    changed: float
    labels: int


class Watched(msgspec.Struct):
    """How the model that the records carry is doing."""

    accuracy: Interval
    # Whether the audits prove leafwatch's own model more accurate.
    outdone: bool
    summary: str


class Verdict(DriftMessage, tag="verdict"):
    """Which of the paper's cases a change is. A later verdict with the same id refines it."""

    id: str
    case: Literal["01", "10", "11"]
    sign: Literal["+", "-"] | None
    summary: str
    # cr under the present traffic. For 01, `high` is the drift that the labels rule out.
    drift_rate: Interval
    labels: int
    # What leafwatch did about it.
    action: str
    regions: list[Region] = msgspec.field(default_factory=list)
    features: list[Movement] = msgspec.field(default_factory=list)
    watched: Watched | None = None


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
    watched: Watched | None = None


class Condition(msgspec.Struct, frozen=True):
    """A test of one column of a row. Columns -2 and -1 are the prediction and its sureness."""

    column: int
    test: Literal["<=", ">", "=", "!="]
    value: float
    # Whether a missing value passes.
    missing: bool = False


class Suspicion(DriftMessage, tag="suspicion"):
    """Not an alarm: a request for audits of records that meet many of these rules."""

    labels: int
    rules: list[list[Condition]]
    weights: list[float]


DriftEvent = Window | Incident | Verdict | Estimate | Suspicion
