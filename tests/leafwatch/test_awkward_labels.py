"""Classes that come, go and grow, through the whole loop."""

import numpy as np

from leafwatch.backtesting.run import run_backtest
from leafwatch.schemas.drift import Incident
from leafwatch.schemas.settings import Settings
from tests.pipelines import as_rows, only, orders


def incidents(result):
    return only(Incident, [event for _, event in result.events])


def test_a_rare_class_that_grows_fourfold_is_noticed_and_sought_out():
    records, _ = orders(20_000)
    random = np.random.default_rng(0)
    rare = random.random(20_000) < np.where(np.arange(20_000) < 10_000, 0.005, 0.02)
    for row in np.flatnonzero(rare):
        records[row]["amount"] = random.uniform(100, 110)
    result = run_backtest([as_rows(records, rare.tolist())], Settings(budget=0.02), history=6_000)
    opened = [row for row, event in result.events if event in incidents(result)]
    assert opened and min(opened) > 10_000
    asked = [row for row, _, _ in result.queries if row >= 10_000]
    assert rare[asked].mean() > 3 * 0.02


def test_a_long_run_of_one_class_erases_no_other_and_a_new_one_is_learned():
    records, _ = orders(14_000)
    for record in records[1_000:7_000]:
        record["amount"] /= 2
    for record in records[7_000::4]:
        record["amount"] += 100
    labels = [
        "refund" if r["amount"] > 100 else "fraud" if r["amount"] > 60 else "ok" for r in records
    ]
    result = run_backtest([as_rows(records, labels)], Settings(budget=0.05), history=1_000)
    right = result.truth == result.decisions
    fraud, refund = (result.truth == result.classes.index(name) for name in ("fraud", "refund"))
    assert right[6_000:6_300][fraud[6_000:6_300]].mean() > 0.8
    assert right[-2_000:][refund[-2_000:]].mean() > 0.8
    assert "new-class" in [each.cause for each in incidents(result)]
