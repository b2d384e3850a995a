"""Learns from the history and from answers, and builds predictors."""

from collections.abc import Callable
from typing import Self

import msgspec
import numpy as np

from leafwatch.models.answers import Answers
from leafwatch.models.learner.change import Change
from leafwatch.models.learner.context import Context
from leafwatch.models.learner.costs import check_costs, mistake_costs
from leafwatch.models.learner.fitting.categories import CategoryCounts
from leafwatch.models.learner.fitting.encoding import fit_encoding, replay_history
from leafwatch.models.learner.fitting.school import School
from leafwatch.models.learner.fitting.stacking import Stack
from leafwatch.models.learner.gain import Gain
from leafwatch.models.learner.memory import Memory, sample_history
from leafwatch.models.learner.pool import Pool
from leafwatch.models.learner.predictor import Predictor
from leafwatch.models.learner.serving.encoding import Encoding
from leafwatch.models.learner.serving.experts import SHARES, Experts
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.examples import Examples
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.settings import Settings

# How many labels the experts that favour recent ones learn from: usually, and in a rebuild.
LESSONS, REBUILD_LESSONS, LESSON_POWER = 2_000, 12_000, 0.6
STEADY_LESSONS = 40_000
# A model waits for one mistake or two other labels, and one more for each this many kept.
LABELS_A_BUILD = 10_000
# Taking back this many labels at once starts a rebuild.
MANY_RETRACTIONS = 10
# So does altering some share of the old labels after a change.
SOME, MANY = 0.005, 0.4


class Learner(msgspec.Struct):
    encoding: Encoding
    counts: CategoryCounts
    memory: Memory
    pool: Pool
    school: School
    seed: int
    stack: Stack = msgspec.field(default_factory=Stack)
    change: Change = msgspec.field(default_factory=Change)
    progress: Gain = msgspec.field(default_factory=Gain)
    builds: int = 0
    # Labels since the last build, with mistakes counted twice. None calls for a rebuild.
    news: int | None = None
    # The classes and costs that the last build was for.
    aim: str = ""

    @classmethod
    def start(
        cls,
        rows: Array,
        labels: Array,
        categorical: Array,
        classes: list[ClassName],
        settings: Settings,
    ) -> Self:
        """Learn from a labelled history, given in the order of the stream."""
        check_costs(settings, classes)
        random = np.random.default_rng(settings.seed)
        held = min(len(rows) // 4, 5_000, 1_000_000 // len(classes), 2_000_000 // rows.shape[1])
        kept, mass = sample_history(labels, rows.shape[1], held, random)
        columns = np.flatnonzero(categorical).astype(np.int32)
        counts = CategoryCounts.start(rows[kept], columns, len(classes))
        encoding = fit_encoding(rows[kept], categorical, counts)
        contexts = replay_history(rows, labels, kept, encoding, counts)
        positions = np.flatnonzero(kept) - float(len(rows))
        memory = Memory.of(rows[kept], contexts, labels[kept], positions, mass=mass)
        early, late = memory.take(slice(len(memory) - held)), memory.take(slice(-held, None))
        pool, school = Pool.start(labels, len(classes)), School.start(encoding, random)
        learner = cls(encoding, counts, early, pool, school, settings.seed)
        experts = learner._teach(len(classes), random)
        if held:
            learner._rehearse(experts, late, len(classes))
        learner.memory = memory
        history = memory.lessons(encoding, len(classes), STEADY_LESSONS, 0, random)
        learner.progress.survey(history, school.steady.importances)
        return learner

    @property
    def gain(self) -> float:
        """From 0 to 1: how much labels still improve the model."""
        return self.progress.level

    def observe(self, pool: Examples) -> None:
        """Take in a uniform sample of unlabelled records."""
        if len(pool):
            self.pool.add(pool)

    def learn(self, answers: Answers) -> None:
        if not len(answers):
            return
        seen, asked, labels = answers.examples, answers.asked, answers.labels
        contexts = self._contexts(answers)
        self.memory = self.memory.joined(
            Memory.of(seen.rows, contexts, labels, seen.positions, answers.serials, asked)
        )
        self.counts.count(seen.rows[asked], labels[asked])
        self.stack.add(seen.votes[asked], labels[asked], answers.serials[asked])
        self.change.hear(seen.probabilities[asked], labels[asked])
        if len(audits := np.flatnonzero(np.isfinite(answers.chances))):
            self.progress.audit(seen.take(audits), labels[audits])
        if self.news is not None:
            self.news += len(answers) + int((seen.decisions != labels).sum())

    def retract(self, serials: Array) -> None:
        """Take back labels that were corrected or undone."""
        gone = np.isin(self.memory.serials, serials) & (self.memory.serials >= 0)
        if not gone.any():
            return
        counted = self.memory.take(gone & self.memory.asked)
        self.counts.count(counted.rows, counted.labels, -1)
        self.memory = self.memory.take(~gone)
        self.stack.drop(serials)
        if self.news is not None:
            self.news = None if gone.sum() >= MANY_RETRACTIONS else self.news + MANY_RETRACTIONS

    def forget(self, before: float, affected: Callable[[Array], Array]) -> None:
        """Discount the labels from before a position whose rows are `affected`, and rebuild."""
        self.stack.drop(self.change.discount(self.memory, before, affected))
        self.news = None

    def build(self, classes: list[ClassName], settings: Settings) -> Predictor | None:
        """A new predictor, or None if too little has changed."""
        aim = f"{len(classes)} {settings.metric} {settings.costs}"
        enough = 2 + len(self.memory) // LABELS_A_BUILD
        if self.news is not None and self.news < enough and aim == self.aim:
            return None
        self.builds += 1
        random = np.random.default_rng([self.seed, self.builds])
        if len(self.counts.columns):
            self.counts.mark(self.memory.rows[-200:][self.memory.serials[-200:] >= 0])
            self.encoding = msgspec.structs.replace(self.encoding, categories=self.counts.table())
        self.change.watch_for_return(self.memory, self.encoding, random)
        if self.change.is_due(self.memory):
            self._review_change(random)
        experts = self._teach(len(classes), random)
        counts = np.bincount(self.memory.taught[self.memory.taught >= 0], minlength=len(classes))
        # A class is scarce until it has 300 labels, or a fifth of an even share.
        wanted = min(300, 0.2 * counts.mean()) + 1
        predictor = Predictor(
            self.encoding,
            experts,
            self.stack.fit(len(classes)),
            mistake_costs(settings, classes, *self.pool.outlook(len(classes))).astype(np.float32),
            np.maximum(0, 1 - counts / wanted).astype(np.float32),
        )
        self.progress.review(
            predictor, counts, settings.metric != "accuracy" or bool(settings.costs)
        )
        self.news, self.aim = 0, aim
        return predictor

    def _review_change(self, random: np.random.Generator) -> None:
        altered = self.change.salvage(self.memory, self.encoding, random)
        if altered > SOME:
            self.news = None
        if altered > MANY:
            # The experts that cast those votes are about to become quite different ones.
            self.stack.drop(self.stack.serials)
        self.school.renew_steady()
        importances = self.school.recent.importances
        self.change.guess(self.memory, self.pool.records(), self.encoding, importances)

    def _teach(self, classes: int, random: np.random.Generator) -> Experts:
        memory, encoding = self.memory, self.encoding
        if trees := self.school.steady_trees_due(self.news, len(memory), hurried=self.builds > 1):
            everything = memory.lessons(encoding, classes, STEADY_LESSONS, 0, random)
            self.school.steady.regrow_steady(everything, encoding.plain_width, trees, random)
        size = REBUILD_LESSONS if self.news is None else LESSONS
        lessons = memory.lessons(encoding, classes, size, LESSON_POWER, random)
        lessons = self.change.with_guesses(lessons, encoding)
        return self.school.teach(lessons, self.news, self.stack.blend.weights, random)

    def _rehearse(self, experts: Experts, late: Memory, classes: int) -> None:
        """Start the blend from how `experts` do on the end of the history, which they lacked."""
        votes, _ = experts.vote(self.encoding.restore(late.rows, late.contexts), classes)
        context, blend = Context(), self.stack.prior
        context.fit(0, classes)
        blend.follow(blend.mix(votes), context, votes[SHARES])
        self.stack.rehearse(votes.transpose(2, 0, 1), late.labels)

    def _contexts(self, answers: Answers) -> Array:
        """Records that come unasked have no place in a stream, so the pool stands in for it."""
        contexts = answers.examples.context.copy()
        if not answers.asked.all():
            usual = (self.pool.records() or self.memory).rows[-500:]
            context = Context()
            context.fit(self.encoding.moving, 0)
            self.encoding.encode(usual, context)
            context.records, context.pace = len(usual), 0.0
            inputs = self.encoding.encode(answers.examples.rows[~answers.asked], context)
            contexts[~answers.asked] = inputs[:, self.encoding.context_start :]
        return contexts
