import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner

from leafwatch.backtesting.run import run_backtest
from leafwatch.backtesting.scores import calibration, per_class
from leafwatch.cli import main
from leafwatch.schemas.message import encode
from leafwatch.schemas.settings import Settings
from leafwatch.spreadsheets import cell
from tests.pipelines import as_rows, orders, write_csv

HISTORY, DELAY = 500, 200
RECORDS, LABELS = orders(4_000, flip_from=1_200)


def backtest(records=RECORDS, labels=LABELS, **options):
    settings = Settings(**{"budget": 0.05} | options)
    return run_backtest([as_rows(records, labels)], settings, history=HISTORY, label_delay=DELAY)


def said(result, rows=None):
    names = [result.classes[decision] for decision in result.decisions[:rows]]
    return names, result.confidences[:rows].tolist()


def spoil(labels, rows):
    other = {"ok": "fraud", "fraud": "ok"}
    return [other[label] if row in rows else label for row, label in enumerate(labels)]


@pytest.fixture(scope="module")
def result():
    return backtest()


def test_a_drift_is_repaired_within_the_budget(result):
    assert np.mean((result.decisions == result.truth)[-700:]) > 0.85
    assert np.mean((result.frozen == result.truth)[-700:]) < 0.15
    for spent, (row, newest, _) in enumerate(result.queries, 1):
        assert HISTORY <= row <= newest
        assert spent <= 0.05 * (newest + 1 - HISTORY) + 1e-9


def test_the_same_seed_gives_the_same_run_and_another_does_not(result):
    again = backtest()
    assert (said(again), encode(again.events)) == (said(result), encode(result.events))
    assert backtest(seed=1).queries != result.queries


def test_no_prediction_depends_on_a_label_that_was_never_queried(result):
    unasked = set(range(HISTORY, len(LABELS))) - {row for row, _, _ in result.queries}
    assert said(backtest(labels=spoil(LABELS, unasked))) == said(result)


def test_no_prediction_depends_on_a_label_that_has_not_arrived(result):
    in_flight = {row for row, newest, _ in result.queries if newest + DELAY >= 2_000}
    spoiled = backtest(labels=spoil(LABELS, in_flight))
    assert said(spoiled, 2_001 - HISTORY) == said(result, 2_001 - HISTORY)
    assert said(spoiled) != said(result)


@pytest.mark.parametrize("partitions", [1, 3])
def test_no_prediction_depends_on_a_later_row(partitions):
    cut = 1_733
    other, _ = orders(600, seed=9)
    changed = RECORDS[:cut] + [record | {"amount": record["amount"] * 50} for record in other]
    runs = [
        backtest(records, LABELS[: len(records)], partitions=partitions)
        for records in (RECORDS[:2_400], changed, RECORDS[:cut])
    ]
    assert said(runs[0], cut - HISTORY) == said(runs[1], cut - HISTORY) == said(runs[2])


def test_a_history_of_one_class_learns_the_others_when_they_come():
    result = backtest(labels=["ok"] * HISTORY + orders(4_000)[1][HISTORY:])
    assert np.mean((result.decisions == result.truth)[-700:]) > 0.85


def test_queries_are_answered_under_the_records_own_ids():
    records = [record | {"order": f"o-{row}"} for row, record in enumerate(RECORDS)]
    result = backtest(records, id_field="order", partitions=2)
    assert np.mean((result.decisions == result.truth)[-700:]) > 0.8


def test_the_command_writes_predictions_events_and_a_summary(tmp_path):
    records = [*RECORDS[:1_999], {"amount": "abc"}]
    file = write_csv(tmp_path / "orders.csv", records + RECORDS[:9], LABELS[:2_009])
    predictions, events = tmp_path / "p.csv", tmp_path / "e.jsonl"
    options = f"--history 500 --limit 2000 --json --predictions {predictions} --events {events}"
    run = CliRunner().invoke(main, f"backtest {file} --label label {options}")
    summary, rows = json.loads(run.stdout), list(csv.DictReader(predictions.open()))
    assert [int(row["row"]) for row in rows] == list(range(500, 2_000))
    assert summary["records"] == 1_500
    assert summary["labels"] == sum(row["queried_at"] != "" for row in rows) > 0
    right = [row["prediction"] == LABELS[int(row["row"])] for row in rows]
    assert summary["accuracy"] == pytest.approx(np.mean(right))
    assert rows[-1]["prediction"] == ""
    assert "row 1999" in run.stderr
    windows = [e for e in map(json.loads, events.open()) if e["kind"] == "window"]
    assert sum(window["records"] for window in windows) == 1_499
    assert all(500 <= window["row"] < 2_000 and window["ps"] >= 0 for window in windows)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--label lable", 'Did you mean "label"'),
        ("--label label --history 99", "smaller --history"),
        ("--label label --budget 5", "budget"),
        ("--label label --predictions {file}", "overwritten"),
        ("--label label --events {file}.d/events", "does not exist"),
    ],
)
def test_mistakes_get_a_cause_and_a_remedy(tmp_path, options, advice):
    file = write_csv(tmp_path / "orders.csv", RECORDS[:50], LABELS[:50])
    run = CliRunner().invoke(main, f"backtest {file} {options.format(file=file)}")
    assert run.exit_code != 0
    assert advice in run.stderr


def test_scores_match_values_worked_out_by_hand():
    truth, decisions = np.array([0, 0, 0, 1, -1]), np.array([0, 1, -1, 1, 1])
    scores = [(c["precision"], c["recall"], c["f1"]) for c in per_class(truth, decisions, "ab")]
    assert scores == [(1, 1 / 3, 0.5), (0.5, 1, 2 / 3)]
    error = calibration(truth, decisions, np.array([0.95, 0.65, 0, 0.65, 0.5]))["error"]
    assert error == pytest.approx((0.05 + 0.3) / 3)


def test_text_stays_text_in_a_spreadsheet():
    formulas = ["=1+1", "+A1", "-2+SUM(A1)", "@x", "\tx", " =x"]
    assert [cell(text) for text in formulas] == [f"'{text}" for text in formulas]
    assert [cell(value) for value in (-1, "+", "-0.5", True, "ok")] == [
        "-1",
        "+",
        "-0.5",
        "true",
        "ok",
    ]
