import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import leafwatch
from tests.guides import blocks
from tests.live import Live
from tests.pipelines import orders, trained, write_csv

RECORDS, LABELS = orders(2_000)
LABELLED = [record | {"label": label} for record, label in zip(RECORDS, LABELS, strict=True)]


def test_the_guide_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("docs/python.md", "python")), names)
    assert names["result"].verdicts["case"][-1] in ("10", "11")
    assert names["predictions"]["row"].to_list() == list(range(2_000, 3_000))
    assert (tmp_path / "payments.html").exists()


def test_frames_lists_and_files_give_one_result_in_the_callers_own_frames(tmp_path):
    file = write_csv(tmp_path / "orders.csv", RECORDS, LABELS)
    inputs = (pd.DataFrame(LABELLED), pl.DataFrame(LABELLED), LABELLED, file)
    results = [leafwatch.backtest(each, "label", history=500, budget=0.05) for each in inputs]
    assert [type(r.predictions) for r in results] == [pd.DataFrame, *[pl.DataFrame] * 3]
    assert len({tuple(result.predictions["confidence"]) for result in results}) == 1
    frame = results[0].predictions
    assert (frame.prediction == frame.label).mean() == results[0].accuracy
    assert frame.queried_at.count() == results[0].labels > 0
    assert results[0].windows.records.sum() == results[1].classes["records"].sum() == 1_500
    assert "summary" in results[0].verdicts


def test_a_model_loaded_from_kafka_predicts_as_in_scikit_learn(kafka_settings):
    Live(kafka_settings).train()
    model = leafwatch.load_model(
        bootstrap=kafka_settings.bootstrap, pipeline=kafka_settings.pipeline
    )
    frame = pd.DataFrame(LABELLED)
    probabilities = model.predict_proba(frame)
    assert np.mean(model.predict(frame) == LABELS) > 0.9
    assert (model.classes_[probabilities.argmax(axis=1)] == model.predict(frame)).mean() > 0.99
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-4)
    in_two = [model.predict_proba(frame[:700]), model.predict_proba(frame[700:], resume=True)]
    np.testing.assert_allclose(np.concatenate(in_two), probabilities, atol=1e-4)
    respelled = frame.rename(columns={"amount": "Amount"})
    np.testing.assert_array_equal(model.predict_proba(respelled), probabilities)
    assert model.predict([]).shape == (0,)
    with pytest.raises(leafwatch.LeafwatchError, match=r"record 1: .*amount"):
        model.predict([{"amount": 1}, {"amount": "abc"}])


def test_the_loop_learns_from_the_users_labeller_and_survives_its_failures():
    asked = []

    def reversed_rule(query, record):
        asked.append(query.id)
        if len(asked) == 3:
            raise ConnectionError
        return np.str_("ok" if record["amount"] > 60 else "fraud")

    pipeline = leafwatch.Pipeline(LABELLED[:500], "label", reversed_rule, budget=0.1)
    with pytest.raises(ConnectionError):
        pipeline.classify(RECORDS)
    for _ in range(2):
        predictions = pipeline.classify([*RECORDS, {"amount": "abc"}])["prediction"].to_list()
    assert asked[2] == asked[3]
    assert np.mean(np.array(predictions[1_000:-1]) != LABELS[1_000:]) > 0.85
    assert predictions[-1] is None
    assert len(pipeline.dead_letters) == 2


def test_a_misspelled_setting_is_named():
    with pytest.raises(leafwatch.LeafwatchError, match='Did you mean "budget"'):
        leafwatch.backtest(LABELLED, "label", bugdet=0.1)


def test_results_line_up_with_the_pandas_rows_that_they_are_about():
    frame = pd.DataFrame(LABELLED[:900], index=range(900, 0, -1))
    joined = frame.join(leafwatch.backtest(frame, "label", history=500).predictions.add_suffix("_"))
    assert joined.label[500:].tolist() == joined.label_[500:].tolist()
    pipeline = leafwatch.Pipeline(frame[:500], "label", lambda query, record: None)
    batch = frame[500:].assign(said=pipeline.classify(frame[500:]).prediction)
    assert (batch.said == batch.label).mean() > 0.9


def test_a_model_goes_to_another_process_with_its_stream():
    model = leafwatch.PublishedModel(trained()[1])
    model.predict(RECORDS[:100])
    copy = pickle.loads(pickle.dumps(model))
    ours, theirs = (each.predict_proba(RECORDS[100:200], resume=True) for each in (model, copy))
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: leafwatch.backtest(RECORDS, pd.Series(LABELS)), "name of the class column"),
        (lambda: leafwatch.backtest(np.zeros((9, 3)), "label"), "no field names"),
        (lambda: leafwatch.backtest(None, "label"), "no field names"),
        (lambda: leafwatch.PublishedModel(trained()[1]).predict(RECORDS[0]), "in a list"),
        (lambda: leafwatch.load_model("orders"), "pipeline="),
        (lambda: leafwatch.load_model(__file__, version=3), "holds one model"),
        (lambda: leafwatch.backtest(LABELLED, "label").report("/no/such.html"), "Cannot write"),
    ],
)
def test_mistakes_get_a_cause_and_a_remedy(call, advice):
    with pytest.raises(leafwatch.LeafwatchError, match=advice):
        call()
