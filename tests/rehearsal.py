"""The default policy, the monitor's watch and the sampler's spending, without the learner.

The served model is the first reference model and never changes, so a run takes a fraction of a
second and tests can afford many seeds.
"""

import copy
import functools
from collections import deque
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from leafwatch.models.answers import Answers
from leafwatch.models.budget import Budget
from leafwatch.models.change.baseline import Baseline
from leafwatch.models.change.pool import Pool
from leafwatch.models.change.shift_watch import ShiftWatch
from leafwatch.models.features import Column, Features
from leafwatch.models.picks import Pick
from leafwatch.models.policies.active_testing import ActiveTesting
from leafwatch.models.policies.parts import Parts
from leafwatch.models.policies.policy import Policy
from leafwatch.models.policies.spending import Spending
from leafwatch.models.values import category_code
from leafwatch.models.windows import Merged
from leafwatch.scenarios import Stage, generate
from leafwatch.schemas.drift import Incident, Verdict, Window
from leafwatch.schemas.examples import Examples
from leafwatch.schemas.histograms import Tally
from leafwatch.schemas.settings import Settings

HISTORY, ROUND, WINDOW, DELAY, RATE = 10_000, 50, 1_000, 200, 100


@dataclass
class IdleLearner:
    gain: float = 0.0
    forgotten: list = field(default_factory=list)

    def observe(self, pool):
        pass

    def learn(self, answers):
        pass

    def retract(self, serials):
        pass

    def forget(self, before, affected):
        self.forgotten.append((before, affected))


class LeastSure:
    def offer(self, candidates):
        self.candidates = candidates

    def choose(self, count, taken):
        order = np.argsort(self.candidates.examples.probabilities.max(1)).tolist()
        free = [index for index in order if not taken(self.candidates.ids[index])]
        return [Pick(self.candidates, index, "uncertain", 0.0, None) for index in free[:count]]


@dataclass
class Table:
    features: Features
    classes: list
    rows: np.ndarray
    labels: np.ndarray


def table_of(columns, labels):
    described, matrix = [], []
    for name, values in columns.items():
        if values.dtype.kind == "U":
            texts, which = np.unique(values, return_inverse=True)
            described.append(Column(name, "category", texts.tolist()))
            matrix.append(np.array([category_code(text) for text in texts.tolist()])[which])
        else:
            described.append(Column(name, "number"))
            matrix.append(values)
    classes, indices = np.unique(labels, return_inverse=True)
    rows = np.column_stack(matrix).astype(np.float32)
    return Table(Features(described), classes.tolist(), rows, indices.astype(np.int32))


def baseline_of(table, history):
    rows, labels = table.rows[:history], table.labels[:history]
    return Baseline.start(rows, labels, table.features, table.classes, Settings(), 1)


@functools.cache
def scenario_baseline(family):
    stream = generate(family, [Stage("00", HISTORY)])
    return baseline_of(table_of(stream.columns, stream.labels), HISTORY)


def policy_of(baseline, gain=0.0):
    parts = Parts(IdleLearner(gain), copy.deepcopy(baseline), Pool.empty(baseline.usual.shape[1]))
    return Policy(ActiveTesting(), parts)


def window_of(tree, rows, start=0.0, seconds=10.0, decisions=None, classes=("a",), **changes):
    reference = tree.reference
    tally = Tally(
        reference,
        np.bincount(tree.leaves(rows), minlength=len(reference.shares)),
        np.isnan(rows).sum(0),
        np.zeros(rows.shape[1], np.int64),
        list(classes),
        np.array([len(rows)]) if decisions is None else np.bincount(decisions, None, len(classes)),
        {},
    )
    plain = {"imputed": None, "complete": True, "absent": [], "late": 0, "dead_letters": 0}
    return Merged(start, start + seconds, tally, len(rows), tombstones=0, **plain | changes)


def examples_of(model, table, first=0):
    """The table's rows from `first` on, as a classifier serving `model` would forward them."""
    rows = table.rows[first:]
    opinion, count = model.opinion(rows), len(rows)
    classes = len(table.classes)
    probabilities = np.repeat(opinion.error[:, None] / (classes - 1), classes, 1)
    probabilities[np.arange(count), opinion.predicted] = 1 - opinion.error
    nothing = np.zeros((count, 0), np.float32)
    decisions = opinion.predicted.astype(np.int32)
    return Examples(rows, nothing, nothing, probabilities, decisions, np.arange(float(count)))


@dataclass
class Rehearsal:
    policy: Policy
    right: np.ndarray
    # Each with the number of records seen by then.
    events: list = field(default_factory=list)
    # The row after the history, and the chance if it is an audit.
    queries: list = field(default_factory=list)

    def of_kind(self, kind):
        return [(row, event) for row, event in self.events if isinstance(event, kind)]

    @property
    def verdicts(self):
        return self.of_kind(Verdict)


def rehearse(table, history, policy, settings=None, examples=None):
    settings = settings or Settings(budget=0.01)
    if examples is None:
        examples = examples_of(policy.parts.baseline.test.model, table, history)
    labels, classes = table.labels[history:], table.classes
    run = Rehearsal(policy, examples.decisions == labels)
    watch, spending, budget = ShiftWatch(), Spending(LeastSure()), Budget()
    due, asked, tree = deque(), set(), policy.parts.baseline.tree

    def publish(events, seen):
        for event in events:
            run.events.append((seen, event))
            spending.hear(event)
            if isinstance(event, Window | Incident):
                publish(policy.on_event(event, classes, settings), seen)

    for end in range(ROUND, len(labels) + 1, ROUND):
        now, batch = end / RATE, examples.take(slice(end - ROUND, end))
        policy.observe(batch, settings)
        if end % WINDOW == 0:
            seen = examples.take(slice(end - WINDOW, end))
            window = window_of(tree, seen.rows, now - 10, 10, seen.decisions, classes)
            publish(watch.review(window, settings), end)
            tree = policy.parts.baseline.tree
        candidates = SimpleNamespace(
            records=ROUND,
            examples=batch,
            ids=range(end - ROUND, end),
            uniform=np.ones(ROUND, bool),
            leaves=tree.leaves(batch.rows),
        )
        earned = budget.earn(ROUND, now, settings)
        available = budget.available(settings)
        for pick in spending.pick(candidates, earned, available, asked.__contains__, settings):
            row = candidates.ids[pick.index]
            asked.add(row)
            budget.spend(1)
            run.queries.append((row, pick.chance))
            due.append((end + DELAY, row, pick.chance))
        arrived = [due.popleft() for _ in range(sum(when <= end for when, _, _ in due))]
        if arrived:
            rows = np.array([row for _, row, _ in arrived])
            chances = np.array([chance for _, _, chance in arrived], float)
            answers = Answers(rows, examples.take(rows), labels[rows], rows >= 0, chances)
            publish(policy.on_answers(answers, now, classes, settings), end)
    return run


def rehearse_scenario(family, stages, seed):
    """Runs of one family share their history, and differ in the audits that `seed` draws."""
    stream = generate(family, [Stage("00", HISTORY), *stages])
    table, policy = table_of(stream.columns, stream.labels), policy_of(scenario_baseline(family))
    return stream, rehearse(table, HISTORY, policy, Settings(budget=0.01, seed=seed))
