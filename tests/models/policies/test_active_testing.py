import functools

import numpy as np
import pytest

from leafwatch.models.answers import Answers
from leafwatch.scenarios import Stage, generate
from leafwatch.schemas.drift import Estimate, Incident, Verdict
from leafwatch.schemas.settings import Settings
from tests.rehearsal import (
    HISTORY,
    baseline_of,
    examples_of,
    policy_of,
    rehearse,
    rehearse_scenario,
    scenario_baseline,
    table_of,
)

BEFORE = 6_000
RUNS = [("payments", 0), ("clusters", 1)]
DRIFTS = [("10", "payments", 0), ("11+", "clusters", 1), ("11-", "clusters", 1)]


@functools.cache
def changed(case, family, seed, records=24_000, **options):
    return rehearse_scenario(family, [Stage("00", BEFORE), Stage(case, records, **options)], seed)


@pytest.mark.parametrize(("family", "seed"), RUNS)
def test_no_change_gets_no_verdict_and_at_most_half_the_budget(family, seed):
    _, run = changed("00", family, seed, 48_000)
    assert run.verdicts == run.of_kind(Incident) == []
    assert 0.003 < len(run.queries) / len(run.right) <= 0.005


@pytest.mark.parametrize(("family", "seed"), RUNS)
def test_shift_alone_is_not_called_concept_drift(family, seed):
    _, run = changed("01", family, seed, 48_000)
    assert 1 - run.right[BEFORE:].mean() > 1.35 * (1 - run.right[:BEFORE].mean())
    first, last = (verdict for _, verdict in run.verdicts)
    assert (first.case, last.case, first.id) == ("01", "01", last.id)
    assert last.drift_rate.high < min(0.2, first.drift_rate.high)
    assert run.policy.parts.learner.forgotten == []
    # Labels have cleared it, so the shifted traffic is now the reference.
    assert [each.state for _, each in run.of_kind(Incident)] == ["open", "closed"]


@pytest.mark.parametrize(("case", "family", "seed"), DRIFTS)
def test_the_last_verdict_names_the_case_and_brackets_the_drift_rate(case, family, seed):
    stream, run = changed(case, family, seed)
    verdict = run.verdicts[-1][1]
    assert verdict.case + (verdict.sign or "") == case
    assert verdict.drift_rate.low <= stream.truths[-1].drift_rate <= verdict.drift_rate.high
    assert run.verdicts[0][0] > BEFORE
    assert len(run.verdicts) <= 5


def test_a_verdict_names_the_region_and_only_its_labels_are_discounted():
    stream, run = changed("10", "payments", 0)
    verdict, (field, _, _) = run.verdicts[-1][1], stream.truths[-1].region.split()[-3:]
    assert {"country = DE", field} <= {
        part.partition(" >")[0] for part in verdict.regions[0].rule.split(" and ")
    }
    assert verdict.regions[0].rule in verdict.summary
    baseline = scenario_baseline("payments")
    discounted = [affected(baseline.usual) for _, affected in run.policy.parts.learner.forgotten]
    assert 0.06 < np.any(discounted, axis=0).mean() < 0.35


def test_a_verdict_names_the_feature_that_moved():
    stream, run = changed("01", "payments", 0, 48_000)
    feature = run.verdicts[-1][1].features[0]
    values = stream.columns[feature.name]
    assert np.median(values[-20_000:]) > 1.3 * np.median(values[:HISTORY])
    assert feature.now == pytest.approx(np.median(values[-20_000:]), rel=0.1)


def test_a_concept_that_comes_back_is_found_again():
    stages = [Stage("00", 8_000), Stage("10", 60_000, "recurring", drift_rate=0.2)]
    runs = [rehearse_scenario("clusters", stages, seed)[1] for seed in range(5)]
    # A fresh alarm rests on few labels, and the verdicts that refine it on many.
    turns = [
        {(row - 8_000) // 20_000 for row, each in run.verdicts if each.labels < 100} for run in runs
    ]
    assert all(sum(turn in found for found in turns) >= 4 for turn in range(3))


def test_a_tenth_of_the_records_changing_is_found_within_a_median_of_6000():
    stages = [Stage("00", 2_000), Stage("10", 6_000)]
    runs = [rehearse_scenario("payments", stages, seed)[1] for seed in range(11)]
    assert sum(bool(run.verdicts) for run in runs) >= 6


def test_intervals_cover_the_accuracy_of_nine_windows_in_ten():
    runs = [changed(*each)[1] for each in DRIFTS]
    covered = [
        each.low <= run.right[row - 1_000 : row].mean() <= each.high
        for run in runs
        for row, each in run.of_kind(Estimate)
        if each.low is not None
    ]
    assert np.mean(covered) >= 0.9


def test_audits_favour_confident_records_and_their_chances_stand_for_the_stream():
    stream = generate("payments", [Stage("00", HISTORY), Stage("00", 10_000)])
    table, baseline = table_of(stream.columns, stream.labels), scenario_baseline("payments")
    doubtful = examples_of(baseline.test.model, table, HISTORY).probabilities.max(1) < 0.7
    # A fifth of this budget goes on audits, and the learner's picks have no chance.
    run = rehearse(table, HISTORY, policy_of(baseline, gain=1.0), Settings(budget=0.3))
    rows, chances = np.array([each for each in run.queries if each[1]]).T
    drawn = doubtful[rows.astype(int)]
    assert drawn.mean() < 0.75 * doubtful.mean()
    assert np.average(drawn, weights=1 / chances) == pytest.approx(doubtful.mean(), rel=0.35)
    assert (1 / chances).sum() == pytest.approx(len(doubtful), rel=0.1)


def test_a_learner_that_gains_gets_the_whole_budget_and_most_of_it_to_itself():
    stream = generate("payments", [Stage("00", HISTORY), Stage("00", 20_000)])
    policy = policy_of(scenario_baseline("payments"), gain=1.0)
    run = rehearse(table_of(stream.columns, stream.labels), HISTORY, policy)
    assert len(run.queries) >= 195
    assert 0.15 < np.mean([chance is not None for _, chance in run.queries]) < 0.3


def test_a_shift_onto_the_reference_models_weak_spot_is_not_called_concept_drift():
    random = np.random.default_rng(0)
    rows = random.normal(size=(HISTORY + 30_000, 8))
    rows[HISTORY + 2_000 :] = rows[HISTORY + 2_000 :] * np.r_[0.4, 0.5, [1] * 6]
    rows[HISTORY + 2_000 :, 2:4] += (1, -0.7)
    # The product of two features decides once the strong ones are near zero.
    odds = 2.4 * rows[:, 0] + 1.6 * rows[:, 1] + 1.2 * rows[:, 2] * rows[:, 3]
    labels = odds + random.logistic(size=len(rows)) > 0
    table = table_of({f"x{i}": column for i, column in enumerate(rows.T)}, labels)
    baseline = baseline_of(table, HISTORY)
    for seed in range(2):
        run = rehearse(table, HISTORY, policy_of(baseline), Settings(budget=0.01, seed=seed))
        assert {verdict.case for _, verdict in run.verdicts} == {"01"}


class Desk:
    """Hands a policy wrong answers about the records that it is surest of."""

    def __init__(self):
        stream = generate("payments", [Stage("00", HISTORY), Stage("00", 2_000)])
        self.table = table_of(stream.columns, stream.labels)
        self.policy = policy_of(scenario_baseline("payments"))
        self.examples = examples_of(self.policy.parts.baseline.test.model, self.table, HISTORY)
        self.policy.observe(self.examples, Settings())

    def contradict(self, count, asked=True):
        rows = np.argsort(-self.examples.probabilities.max(1), kind="stable")[:count]
        seen = self.examples.take(rows)
        chances = np.full(count, 0.004 if asked else np.nan)
        answers = Answers(rows, seen, 1 - seen.decisions, np.full(count, asked), chances)
        events = self.policy.on_answers(answers, 20.0, self.table.classes, Settings())
        return rows, [event for event in events if isinstance(event, Verdict)]

    @property
    def level(self):
        return self.policy.parts.baseline.test.level


def test_labels_that_nobody_asked_for_are_no_evidence():
    desk = Desk()
    assert desk.contradict(200, asked=False)[1] == []
    assert desk.level == len(desk.policy.parts.audits.serials) == 0
    assert len(desk.contradict(20)[1]) == 1


def test_one_typo_is_no_verdict_and_taking_it_back_removes_its_evidence():
    desk = Desk()
    serials, verdicts = desk.contradict(1)
    assert verdicts == []
    assert desk.level > 0
    desk.policy.retract(serials)
    assert desk.level == len(desk.policy.parts.audits.serials) == 0


def test_the_answers_that_raise_an_alarm_discount_nothing_by_themselves():
    desk = Desk()
    assert desk.contradict(8)[1]
    parts = desk.policy.parts
    rows = parts.baseline.recent.rows
    assert len(rows) >= 8
    assert not any(affected(rows).any() for _, affected in parts.learner.forgotten)
