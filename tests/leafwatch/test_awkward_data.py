"""Awkward columns and labels, through the whole loop."""

import numpy as np
import pytest

from leafwatch.backtesting.run import run_backtest
from leafwatch.schemas.drift import Incident, Verdict, Window
from leafwatch.schemas.message import encode
from leafwatch.schemas.settings import Settings
from tests.pipelines import as_rows, orders

HISTORY, CHANGE, ROWS = 1_000, 4_000, 9_000


def backtest(
    change=lambda row, record: record, rows=ROWS, relabel=lambda row, label: label, **options
):
    records, labels = orders(rows)
    records = [change(row, record) for row, record in enumerate(records)]
    labels = [relabel(row, label) for row, label in enumerate(labels)]
    settings = Settings(budget=0.02, window_seconds=10, **options)
    return run_backtest([as_rows(records, labels)], settings, history=HISTORY)


def alarms(result):
    return [event for _, event in result.events if isinstance(event, Incident | Verdict)]


@pytest.fixture(scope="module")
def plain():
    return backtest(rows=CHANGE)


def test_row_numbers_ids_and_timestamps_change_nothing(plain):
    def bookkeeping(row, record):
        return record | {"n": row, "ref": f"r-{row * 7919:x}", "when": 1.7e9 + row + row % 3}

    result = backtest(bookkeeping, CHANGE)
    assert set(result.features.ignored) == {"n", "ref", "when"}
    assert np.array_equal(result.confidences, plain.confidences)
    assert not alarms(result)


def test_how_values_and_labels_are_spelled_after_the_history_changes_nothing(plain):
    def as_text(row, record):
        return record if row < HISTORY else {k: f" {v}".lower() for k, v in record.items()}

    result = backtest(as_text, CHANGE, lambda row, label: label if row < HISTORY else label.upper())
    assert result.classes == plain.classes
    assert np.array_equal(result.confidences, plain.confidences)


def test_only_empty_and_constant_columns_train_and_run_with_no_shift():
    result = backtest(lambda row, record: {"empty": None, "same": 1, "word": "x"}, CHANGE)
    windows = [event for _, event in result.events if isinstance(event, Window)]
    assert {(window.ps, window.ls) for window in windows} == {(0, 0)}
    assert np.isfinite(result.confidences).all()


@pytest.mark.parametrize("kind", [float, str])
def test_a_column_that_was_empty_in_the_history_is_learned_from_later(kind):
    def late(row, record):
        value = record["amount"] if kind is float else f"band {record['amount'] // 20}"
        return {"age": record["age"], "late": None if row < HISTORY else value}

    result = backtest(late)
    assert not result.dead_letters
    assert np.mean(result.truth[-2_000:] == result.decisions[-2_000:]) > 0.8


def test_a_feature_that_disappears_is_named_with_its_missing_rate():
    result = backtest(
        lambda row, r: r if row < CHANGE else {"amount": r["amount"], "country": r["country"]}
    )
    assert not result.dead_letters
    assert result.accuracy > 0.9
    summary = alarms(result)[0].summary
    assert "age" in summary
    assert "missing" in summary


def test_endless_new_categories_are_classified_and_reported():
    result = backtest(lambda row, r: r if row < CHANGE else r | {"country": f"land {row}"})
    assert not result.dead_letters
    assert result.accuracy > 0.9
    summary = alarms(result)[0].summary
    assert "country" in summary
    assert "new" in summary


def test_the_largest_numbers_disturb_no_other_record(plain):
    def huge(row, record):
        return record | {"age": (-1) ** row * 3.4e38} if row % 97 == 0 else record

    result = backtest(huge, CHANGE)
    assert np.isfinite(result.confidences).all()
    assert result.accuracy > plain.accuracy - 0.02


def test_a_private_field_is_in_no_event_model_or_reason():
    def secret(row, record):
        return record | {
            "user": {"mail": f"SECRET{row % 5}"},
            "age": "SECRET" if row == 2_000 else 1,
        }

    result = backtest(secret, CHANGE, private=("user.mail",))
    assert len(result.dead_letters) == 1
    assert b"SECRET" not in encode([result.events, result.dead_letters, result.features])
