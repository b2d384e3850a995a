"""Every method, through the real backtest."""

import functools

import numpy as np
import pytest

from leafwatch.backtesting.run import run_backtest
from leafwatch.files import Rows
from leafwatch.models.policies.policy import Policy
from leafwatch.models.policies.spending import Spending
from leafwatch.models.sampler import Sampler
from leafwatch.models.trainer import Trainer
from leafwatch.scenarios import Stage, generate
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.drift import DriftEvent, Window
from leafwatch.schemas.message import decode, encode
from leafwatch.schemas.settings import Settings
from tests.pipelines import as_rows


def backtest(policy, case):
    stages = [Stage("00", 2_500), Stage(case, 5_000, drift_rate=0.3)]
    stream = generate("waves", stages, 1)
    settings = Settings(policy=policy, budget=0.05, broadcast_seconds=5)
    return run_backtest([Rows(stream.values(), stream.labels)], settings, history=1_500)


cached = functools.cache(backtest)


def gain(result):
    truth = result.truth[-1_500:]
    return (result.decisions[-1_500:] == truth).mean() - (result.frozen[-1_500:] == truth).mean()


def test_static_buys_nothing_and_keeps_its_first_model():
    result = cached("static", "11+")
    assert (len(result.queries), len(result.cards)) == (0, 1)


def test_indirect_is_blind_to_pure_concept_drift():
    result = cached("indirect", "10")
    assert (result.queries, result.verdicts) == ([], [])


@pytest.mark.parametrize("policy", ["leafwatch", "passive", "indirect", "direct", "selective"])
def test_every_method_that_learns_recovers_from_a_drift_that_traffic_follows(policy):
    result = cached(policy, "11+")
    assert gain(result) > 0.1
    assert policy in ("passive", "selective") or result.verdicts[-1][1].case[0] == "1"
    assert policy == "leafwatch" or {reason for _, _, reason in result.queries} == {"audit"}
    assert all(decode(encode(event), DriftEvent) == event for _, event in result.events)


@pytest.mark.parametrize("policy", ["leafwatch", "selective"])
def test_a_restart_from_a_checkpoint_after_any_window_changes_nothing(policy, monkeypatch):
    expected = cached(policy, "11+")

    def restarting(agent, name, kind):
        handle = agent.handle

        def restarted(self, message, now):
            if isinstance(message, Window):
                setattr(self.state, name, unpack(pack(getattr(self.state, name)), kind))
            return handle(self, message, now)

        monkeypatch.setattr(agent, "handle", restarted)

    restarting(Trainer, "policy", Policy)
    restarting(Sampler, "spending", Spending)
    result = backtest(policy, "11+")
    assert (result.events, result.queries) == (expected.events, expected.queries)


@pytest.mark.parametrize(
    ("history", "field"),
    [
        (2, lambda row: row % 7),
        (300, lambda row: 1),
        (300, lambda row: None if row % 3 else 3e38 * (-1) ** row),
        (300, lambda row: f"value {row % 50 if row < 600 else row}"),
    ],
)
def test_awkward_histories_with_one_class_run_on_into_others(history, field):
    records = [{"field": field(row), "constant": 1} for row in range(3_300)]
    labels = ["first" if row < 600 else f"later {row % 3}" for row in range(3_300)]
    settings = Settings(budget=0.2, window_seconds=2, broadcast_seconds=10)
    result = run_backtest([as_rows(records, labels)], settings, history=history)
    windows = [event for _, event in result.events if isinstance(event, Window)]
    assert np.isfinite([(each.ps, each.ls, each.ps_threshold) for each in windows]).all()
    assert all(decode(encode(event), DriftEvent) == event for _, event in result.events)
    assert (result.decisions[-100:] > 0).all()
