"""What the trainer does with windows and answers, under any method."""

import msgspec

from leafwatch.models.answers import Answers
from leafwatch.models.change.baseline import Baseline
from leafwatch.models.change.leaf_tree import LeafTree
from leafwatch.models.change.pool import Pool
from leafwatch.models.features import Features
from leafwatch.models.learner.learner import Learner
from leafwatch.models.learner.predictor import Predictor
from leafwatch.models.policies.active_testing import ActiveTesting
from leafwatch.models.policies.direct import Direct
from leafwatch.models.policies.indirect import Indirect
from leafwatch.models.policies.parts import Moment, Parts
from leafwatch.models.policies.passive import Passive, Static
from leafwatch.models.policies.selective import Selective
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import DriftEvent, Estimate, Incident, Verdict, Watched, Window
from leafwatch.schemas.examples import Examples
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.settings import Settings

AnyMethod = ActiveTesting | Static | Passive | Indirect | Direct | Selective


class Build(msgspec.Struct):
    predictor: Predictor
    tree: LeafTree
    reason: str
    # Whether it was trained or rebuilt, where others only fold labels in.
    milestone: bool


class Policy(msgspec.Struct):
    method: AnyMethod
    parts: Parts
    watched: Watched | None = None

    def observe(self, pool: Examples, settings: Settings) -> None:
        self.parts.pool.add(pool)
        if isinstance(self.method, ActiveTesting):
            self.parts.learner.observe(pool)

    def on_event(
        self, event: Window | Incident, classes: list[ClassName], settings: Settings
    ) -> list[DriftEvent]:
        events = self.method.on_event(event, self.parts, Moment(event.time, classes, settings))
        if isinstance(event, Window):
            events.append(self._estimate(event))
        return self._with_watched(events)

    def on_answers(
        self, answers: Answers, time: float, classes: list[ClassName], settings: Settings
    ) -> list[DriftEvent]:
        self.parts.audits.add(answers)
        events = self.method.on_answers(answers, self.parts, Moment(time, classes, settings))
        return self._with_watched(events)

    def retract(self, serials: Array) -> None:
        self.parts.audits.retract(serials)
        self.method.retract(serials, self.parts)

    def build(self, classes: list[ClassName], settings: Settings) -> Build | None:
        parts = self.parts
        if (predictor := parts.learner.build(classes, settings)) is None:
            return None
        rebuild, parts.rebuild = parts.rebuild, None
        return Build(
            predictor,
            parts.baseline.tree,
            rebuild or "updated with new labels",
            rebuild is not None,
        )

    def renumber(self, first_tree: int) -> LeafTree:
        """Go on in another pipeline, whose monitor knows nothing of this one's open shift."""
        tree = self.parts.baseline.tree
        reference = msgspec.structs.replace(tree.reference, tree=first_tree)
        self.parts.baseline.tree = LeafTree(tree.splits, reference)
        self.method.close_shift()
        return self.parts.baseline.tree

    def _estimate(self, window: Window) -> Estimate:
        parts = self.parts
        own, self.watched = parts.audits.estimate(window, parts.pool, parts.baseline.tree)
        needs = self.method.needs(parts)
        accuracy, low, high = msgspec.structs.astuple(own) if own else (None, None, None)
        return Estimate(
            window.time,
            accuracy,
            low,
            high,
            needs.evidence,
            needs.audit,
            needs.learning,
            self.watched,
        )

    def _with_watched(self, events: list[DriftEvent]) -> list[DriftEvent]:
        for event in events:
            if isinstance(event, Verdict):
                event.watched = self.watched
        return events


def start_policy(
    rows: Array,
    labels: Array,
    features: Features,
    classes: list[ClassName],
    settings: Settings,
    first_tree: int = 1,
) -> Policy:
    """Learn from a labelled history, in the order of the stream."""
    parts = Parts(
        Learner.start(rows, labels, features.categorical, classes, settings),
        Baseline.start(rows, labels, features, classes, settings, first_tree),
        Pool.empty(rows.shape[1]),
        rebuild="trained",
    )
    methods: dict[str, AnyMethod] = {
        "leafwatch": ActiveTesting(),
        "static": Static(),
        "passive": Passive(),
        "indirect": Indirect(),
        "direct": Direct(),
        "selective": Selective(),
    }
    return Policy(methods[settings.policy], parts)
