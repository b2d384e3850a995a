"""The trainer: candidates, queries, labels and windows in; verdicts and models out."""

import logging
from typing import Self

import msgspec
import numpy as np

from leafwatch.models.answer_book import Entry, as_answers
from leafwatch.models.hashing import draws
from leafwatch.models.history import History
from leafwatch.models.intake import Arrival, Changes, Intake
from leafwatch.models.learner.context import Context
from leafwatch.models.learner.costs import check_costs
from leafwatch.models.model import Model
from leafwatch.models.naming import check_names
from leafwatch.models.policies.policy import start_policy
from leafwatch.models.record_clock import RecordClock
from leafwatch.models.records import RecordReader
from leafwatch.models.releases import Releases
from leafwatch.models.shapes import check_shapes
from leafwatch.models.trainer_state import TrainerState
from leafwatch.models.trial import Built
from leafwatch.schemas.candidates import Candidates
from leafwatch.schemas.cards import Card
from leafwatch.schemas.commands import Restore, Undo, Unpin
from leafwatch.schemas.drift import Estimate, Incident, Window
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.message import ClassName, Message, encode
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.queries import Label, Query
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.standing import Standing

log = logging.getLogger(__name__)
_RETRY_SECONDS = 30
_UNREADABLE = "this label's record cannot be read"

Output = Message | Model


class Trainer:
    State = TrainerState
    reads = ("queries", "candidates", "drift", "labels", "commands")

    def __init__(self, settings: Settings, state: TrainerState) -> None:
        state.check()
        self.settings = state.standing.under(settings)
        self.state = state
        check_names(settings, state.features.fields)
        check_costs(self.settings, self.classes)
        self._reader = RecordReader(state.features, self.settings)

    @classmethod
    def start(cls, history: History, settings: Settings, first_version: int = 1) -> Self:
        """Learn from `history`. The first tick gives the first model."""
        names = history.classes.names
        policy = start_policy(
            history.rows,
            history.labels,
            history.features,
            names,
            settings,
            first_tree=first_version << 20,
        )
        build = policy.build(names, settings)
        assert build is not None
        build.reason = f"trained on {len(history.rows):,} rows of history"
        releases = Releases.begin(build, len(names), first_version)
        intake = Intake(history.classes)
        state = TrainerState(history.features, Standing.of(settings), intake, policy, releases)
        return cls(settings, state)

    @property
    def classes(self) -> list[ClassName]:
        return self.state.intake.classes.names

    def move_to(self, clock: RecordClock) -> None:
        """Carry on under another pipeline's clock, from where that stands."""
        self.state.epoch += clock.position - self.state.clock.position
        self.state.clock = clock

    def handle(self, message: object, now: float) -> list[Output]:
        state = self.state
        match message:
            case Candidates():
                self._observe(message)
            case Query() if message.model >= state.releases.lineage:
                check_shapes(message.seen, state.lengths())
                seen = message.seen.moved(-state.epoch)
                entry = Entry(message.id, seen, True, message.chance, message.expires)
                state.intake.book.open(entry)
            case Label():
                return self.receive(message, now)
            case Window() | Incident():
                events = state.policy.on_event(message, self.classes, self.settings)
                for event in events:
                    if isinstance(event, Estimate):
                        state.accuracy = event.accuracy
                return [*events]
            case Undo():
                # Labels that still wait may lie in the range too.
                joined = self._join(now)
                undone = state.intake.undo(message.since, message.until, now)
                return joined + self._apply(undone, now)
            case Unpin():
                return [*state.releases.unpin(now)]
        return []

    def receive(
        self, label: Label, now: float, origin: str | None = None, value: bytes | None = None
    ) -> list[Output]:
        """Let a label wait for the next tick. `origin` and `value` are those of its message."""
        intake, record, fault = self.state.intake, bytes(label.record), None
        if record != b"null":
            # What waits is stored, so it may hold no private field.
            try:
                record = self._reader.public(record)
            except FormatError as error:
                record, fault = b"null", f"{_UNREADABLE}: {error}"
        public = encode(msgspec.structs.replace(label, record=msgspec.Raw(record)))
        arrival = Arrival(now, public, origin, None if self.settings.private else value)
        if fault and str(label.id) not in intake.book:
            return [arrival.dead_letter(fault, str(label.id))]
        intake.waiting.append(arrival)
        return self._join(now) if intake.is_full else []

    def restore(
        self, command: Restore, model: Model | None, now: float, origin: str | None = None
    ) -> list[Output]:
        """Serve the retained `model` that `command` names, or say why not."""
        if model is None:
            fault = "is no longer retained"
        elif (
            model.features != self.state.features
            or model.card.lineage != self.state.releases.lineage
        ):
            fault = "comes from another run of train, which this pipeline's labels do not fit"
        else:
            built = Built(model.predictor, len(model.classes), model.version)
            return [*self.state.releases.restore(built, command.pin, now)]
        reason = f"version {command.version} {fault}"
        return [DeadLetter(origin, reason, encode(command), "restore")]

    def tick(self, now: float) -> list[Output]:
        state, releases = self.state, self.state.releases
        state.intake.book.expire(now)
        outputs = self._join(now) if state.intake.waiting else []
        # The margin keeps rounding from skipping a build when ticks are exactly this far apart.
        if now - releases.built_at >= 0.99 * self.settings.broadcast_seconds:
            outputs += self._build(now)
        if releases.due is not None:
            outputs.append(self._release(*releases.due, now))
        return outputs

    def _observe(self, received: Candidates) -> None:
        state = self.state
        candidates = state.clock.advance(received)
        if candidates is None or candidates.lineage != state.releases.lineage:
            return
        check_shapes(candidates.examples, state.lengths())
        sample = np.flatnonzero(candidates.uniform)
        if not len(sample):
            return
        # Every partition has the same quota, so quiet ones are thinned to the busiest one's rate.
        weight = state.weights[candidates.partition] = candidates.records / len(sample)
        if (share := weight / max(state.weights.values())) < 1:
            sample = sample[draws(candidates.offsets[sample], -1 - candidates.partition) < share]
        if len(sample):
            state.policy.observe(
                candidates.examples.take(sample).moved(-state.epoch), self.settings
            )

    def _join(self, now: float) -> list[Output]:
        changes = self.state.intake.join(now, self._unasked)
        return self._apply(changes, now)

    def _unasked(self, label: Label) -> Entry:
        decoded = self._reader.read([bytes(label.record)])
        if decoded.rejects:
            raise FormatError(f"{_UNREADABLE}: {decoded.rejects[0][1]}")
        scores = self.state.releases.serving.predictor.score(decoded.rows, Context())
        position = self.state.clock.position_of(label.origin or str(label.id)) - self.state.epoch
        return Entry(
            str(label.id), scores.examples(np.arange(1), np.full(1, float(position))), False
        )

    def _apply(self, changes: Changes, now: float) -> list[Output]:
        state = self.state
        outputs: list[Output] = [*changes.messages]
        if changes.retract:
            state.policy.retract(np.array(changes.retract, np.int64))
        if changes.learn:
            answers = as_answers(list(changes.learn.values()))
            # The book's entries are unpacked only now.
            check_shapes(answers.examples, state.lengths())
            # The paper's other methods are compared as they were published, with no safety net.
            if self.settings.policy == "leafwatch":
                outputs += state.releases.weigh(answers, now)
            outputs += state.policy.on_answers(answers, now, self.classes, self.settings)
        return outputs

    def _build(self, now: float) -> list[Output]:
        state = self.state
        try:
            build = state.policy.build(self.classes, self.settings)
            if build is None:
                return []
            build.predictor.check(len(state.features.columns), len(self.classes))
            build.tree.check(len(state.features.columns))
        except Exception as error:
            # Whatever went wrong, answers must still be stored and the last model must serve.
            log.exception(
                "Building a model failed; version %d keeps serving", state.releases.version
            )
            state.releases.built_at = now + _RETRY_SECONDS
            if state.failure is not None:
                return []
            state.failure = f"failed-build-{state.releases.version}"
            summary = f"Building a model failed with {type(error).__name__}. See the trainer's log."
            return [Incident(now, state.failure, "failed-build", "open", summary)]
        state.releases.built_at = now
        state.releases.add(build, len(self.classes))
        failure, state.failure = state.failure, None
        if failure is None:
            return []
        return [Incident(now, failure, "failed-build", "closed", "Models are being built again.")]

    def _release(self, reason: str, milestone: bool, now: float) -> Model:
        state, releases = self.state, self.state.releases
        releases.version, releases.due = releases.version + 1, None
        card = Card(
            version=releases.version,
            lineage=releases.lineage,
            time=now,
            reason=reason,
            milestone=milestone,
            pinned=releases.pinned is not None,
            labels=state.intake.book.labels,
            accuracy=state.accuracy,
        )
        classes = self.classes[: releases.serving.classes]
        predictor = releases.serving.predictor
        return Model(
            card, state.features, classes, predictor, releases.tree, Standing.of(self.settings)
        )
