import msgspec
import numpy as np
import pytest

from leafwatch.scenarios import Stage, generate
from leafwatch.schemas.drift import Estimate
from tests.rehearsal import HISTORY, examples_of, policy_of, rehearse, scenario_baseline, table_of


def served(change):
    """A stream whose examples `change` may tamper with, and its estimates."""
    stream = generate("payments", [Stage("00", HISTORY), Stage("00", 40_000)])
    table, baseline = table_of(stream.columns, stream.labels), scenario_baseline("payments")
    examples = examples_of(baseline.test.model, table, HISTORY)
    examples = msgspec.structs.replace(examples, **change(examples, table.labels[HISTORY:]))
    run = rehearse(table, HISTORY, policy_of(baseline), examples=examples)
    return run, [event for _, event in run.of_kind(Estimate)]


def test_audits_correct_a_model_that_is_too_sure_of_itself():
    def spoil(examples, _):
        flipped = np.random.default_rng(0).random(len(examples)) < 0.25
        return {
            "decisions": examples.decisions ^ flipped,
            "probabilities": np.where(
                flipped[:, None], examples.probabilities[:, ::-1], examples.probabilities
            ),
        }

    run, estimates = served(spoil)
    truth = run.right.mean()
    assert truth < 0.72
    assert np.mean([each.accuracy for each in estimates[20:]]) == pytest.approx(truth, abs=0.07)
    assert np.mean([each.low <= truth <= each.high for each in estimates[10:]]) >= 0.9


@pytest.mark.parametrize(
    ("errors", "confidence", "outdone"), [(0.4, 0.99, True), (0.05, np.nan, False)]
)
def test_a_watched_model_gets_an_estimate_and_is_told_when_it_is_outdone(
    errors, confidence, outdone
):
    def watch(_, labels):
        wrong = np.random.default_rng(0).random(len(labels)) < errors
        return {"watched": labels ^ wrong, "watched_confidence": np.full(len(labels), confidence)}

    estimates = served(watch)[1]
    last = estimates[-1].watched
    assert last.accuracy.low <= 1 - errors <= last.accuracy.high < last.accuracy.low + 0.3
    assert ("own model would do better" in last.summary) == last.outdone == outdone
    assert any(each.watched.outdone for each in estimates[5:]) == outdone
