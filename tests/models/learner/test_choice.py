import functools
import json

import numpy as np

from leafwatch.models.learner.choice import RESERVE, Chooser
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.candidates import Candidates
from tests.pipelines import batch_of, classifier_of, only, orders, trained


@functools.cache
def model():
    return trained()[1]


def rounds(records, size=50):
    classifier = classifier_of(model())
    for start in range(0, len(records), size):
        values = [json.dumps(record).encode() for record in records[start : start + size]]
        classifier.classify(batch_of(values, start))
        yield from only(Candidates, classifier.tick(1.0 + start))


def picks_from(records, count=RESERVE + 2, taken=lambda id: False):
    chooser = Chooser()
    for candidates in rounds(records):
        chooser.offer(candidates)
    return chooser.choose(count, taken)


def record_of(pick):
    return json.loads(pick.candidates.bodies[pick.index])


def test_the_first_picks_lie_near_the_boundary():
    distances = [abs(record_of(pick)["amount"] - 60) for pick in picks_from(orders(300, 1)[0])[:3]]
    assert max(distances) < 6


def test_copies_of_one_doubtful_record_do_not_fill_a_batch():
    records = orders(300, 1)[0]
    records[-40::4] = [{"amount": 60.0, "age": 50.0, "country": "DE"}] * 10
    first = [record_of(pick) for pick in picks_from(records)[:4]]
    assert 1 <= first.count(records[-4]) <= 2


def test_a_group_of_records_unlike_any_known_is_asked_about_as_novel():
    records = orders(300, 1)[0]
    records[-30::3] = [{"amount": -1e5 - n, "age": 1e6, "country": "XX"} for n in range(10)]
    strange = [pick for pick in picks_from(records) if record_of(pick)["country"] == "XX"]
    assert strange[0].reason == "novel"


def test_no_record_is_picked_twice_or_once_taken():
    picks = picks_from(orders(100, 1)[0], 500, lambda id: id.endswith("0"))
    ids = [pick.candidates.ids[pick.index] for pick in picks]
    assert len(set(ids)) == len(ids) == 90
    assert not any(id.endswith("0") for id in ids)


def test_labels_kept_back_are_few_and_the_state_stays_small():
    chooser, saved, sizes = Chooser(), 0, []
    for candidates in rounds(orders(6_000, 1)[0]):
        chooser.offer(candidates)
        saved += 3
        saved -= len(chooser.choose(saved, lambda id: False))
        assert 0 <= saved < RESERVE
        sizes.append(len(pack(chooser)))
        chooser = unpack(pack(chooser), Chooser)
    assert sizes[-1] < 1.1 * np.median(sizes)
