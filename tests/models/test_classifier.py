import json

import numpy as np
import pytest

from leafwatch.models.history import read_history
from leafwatch.models.shortlist import QUOTA
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.candidates import Candidates
from leafwatch.schemas.histograms import Histogram
from leafwatch.schemas.message import decode, encode
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.settings import Settings
from tests.pipelines import as_rows, batch_of, classifier_of, models_in, only, orders, trained

VALUES = as_rows(*orders(3_000, seed=1)).values


@pytest.fixture(scope="module")
def model():
    return trained()[1]


def said(outcome):
    return [json.loads(prediction) for prediction in outcome.predictions]


def test_every_record_gets_a_prediction_under_its_origin(model):
    predictions = said(classifier_of(model).classify(batch_of(VALUES[:200], start=0)))
    assert [each["id"] for each in predictions] == [f"records:0:{n}" for n in range(200)]
    right = [p["prediction"] == c for p, c in zip(predictions, orders(3_000, 1)[1], strict=False)]
    assert np.mean(right) > 0.9
    assert predictions[0].keys() == {"id", "prediction", "confidence", "model", "v"}


def test_bad_records_become_dead_letters_and_the_rest_are_classified(model):
    classifier = classifier_of(model)
    outcome = classifier.classify(batch_of([VALUES[0], b'{"amount": 1', None, b"[1]", VALUES[1]]))
    assert [each["id"] for each in said(outcome)] == ["records:0:0", "records:0:4"]
    letters = [(each.origin, each.value) for each in only(DeadLetter, outcome.messages)]
    assert letters == [("records:0:1", b'{"amount": 1'), ("records:0:3", b"[1]")]
    histogram = only(Histogram, outcome.messages + classifier.revoke(0))[-1]
    assert (histogram.dead_letters, histogram.tombstones) == (2, 1)


def test_a_batch_of_nothing_but_bad_records_is_counted(model):
    classifier = classifier_of(model)
    outcome = classifier.classify(batch_of([b"{", b"}"]))
    assert outcome.predictions == []
    assert only(Histogram, outcome.messages + classifier.revoke(0))[-1].dead_letters == 2


def test_batch_boundaries_change_no_prediction(model):
    whole = classifier_of(model).classify(batch_of(VALUES))
    classifier, cuts = classifier_of(model), [0, 1, 2, 700, 701, 2_500, 3_000]
    parts = [classifier.classify(batch_of(VALUES[a:b], a)) for a, b in zip(cuts, cuts[1:])]  # noqa: B905, RUF007
    assert [each for part in parts for each in part.predictions] == whole.predictions


def test_a_new_owner_recounts_but_does_not_predict_again(model):
    values = [b"{", *VALUES]
    first = classifier_of(model)
    before = first.classify(batch_of(values))
    second = classifier_of(model)
    start = second.assign(0, 2_500, 1)
    after = second.classify(batch_of(values[start:], start))
    assert after.predictions == before.predictions[2_499:]
    assert not only(DeadLetter, after.messages)
    histograms = [
        only(Histogram, o.messages + c.revoke(0)) for o, c in ((before, first), (after, second))
    ]
    assert encode(histograms[0]) == encode(histograms[1])


def test_ids_come_from_the_record_then_the_header_then_the_offset(model):
    classifier = classifier_of(model, Settings(id_field="order", probabilities=True))
    batch = batch_of([b'{"order": "a\\n1", "amount": 5}', b'{"amount": 5}', b'{"amount": 5}'])
    batch.origins = {0: "old:0:7", 1: "old:0:8"}
    predictions = said(classifier.classify(batch))
    assert [each["id"] for each in predictions] == ["a\n1", "old:0:8", "records:0:2"]
    assert predictions[0]["origin"] == "records:0:0"
    assert sum(predictions[0]["probabilities"].values()) == pytest.approx(1, abs=0.001)


@pytest.mark.parametrize("partitions", [1, 4, 200])
def test_candidates_stay_few_however_many_partitions(model, partitions):
    classifier, messages = classifier_of(model, partitions=partitions), []
    for tick in range(26):
        for partition in range(partitions):
            classifier.classify(batch_of(VALUES[:200], tick * 200, partition))
        messages += only(Candidates, classifier.tick(100 + tick / 2))
    assert 0 < sum(len(each.ids) for each in messages) <= 2 * QUOTA * 26


@pytest.mark.parametrize(("records", "rounds"), [(5, 0), (50, 1), (1_000, 0)])
def test_only_a_light_round_with_enough_to_choose_from_ends_early(model, records, rounds):
    classifier = classifier_of(model)
    classifier.classify(batch_of(VALUES[:records]))
    assert len(only(Candidates, classifier.tick(0.15))) == rounds
    assert len(only(Candidates, classifier.tick(0.5))) == 1 - rounds


def test_the_uniform_sample_spans_the_round_whatever_the_batches(model):
    samples = []
    for size in (3_000, 70):
        classifier = classifier_of(model)
        for start in range(0, 3_000, size):
            classifier.classify(batch_of(VALUES[start : start + size], start))
        (candidates,) = only(Candidates, classifier.tick(1.0))
        samples.append(candidates.offsets[candidates.uniform].tolist())
    assert samples[0] == samples[1]
    assert len(samples[0]) == QUOTA
    assert 1_100 < np.mean(samples[0]) < 1_900


def test_candidates_of_large_records_fit_a_message(model):
    classifier = classifier_of(model)
    padded = [value[:-1] + b', "note": "' + b"x" * 60_000 + b'"}' for value in VALUES[:200]]
    classifier.classify(batch_of(padded))
    (candidates,) = only(Candidates, classifier.tick(1.0))
    assert len(encode(candidates)) < 1_000_000
    assert decode(encode(candidates), Candidates).ids == candidates.ids != []


def test_a_field_made_private_at_train_stays_private_in_every_agent():
    records, labels = orders(300)
    rows = as_rows(
        [record | {"email": f"secret{n % 3}"} for n, record in enumerate(records)], labels
    )
    settings = Settings(private=("email",))
    (model,) = models_in(Trainer.start(read_history([rows], settings), settings).tick(0.0))
    classifier = classifier_of(model, Settings())
    outcome = classifier.classify(batch_of([*rows.values, b'{"email": "secret", "amount": "x"}']))
    messages = outcome.messages + classifier.revoke(0)
    assert [letter.value for letter in only(DeadLetter, messages)] == [None]
    assert only(Candidates, messages)
    assert b"secret" not in encode(messages)
