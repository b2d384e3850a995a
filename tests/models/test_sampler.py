import msgspec

from leafwatch.models.sampler import Sampler, SamplerState
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.candidates import Candidates
from leafwatch.schemas.settings import Settings
from tests.pipelines import as_rows, batch_of, classifier_of, only, orders, trained

VALUES = as_rows(*orders(2_000, seed=3)).values
SETTINGS = Settings(budget=0.2)


def rounds(size, origins=False):
    classifier = classifier_of(trained()[1])
    for start in range(0, len(VALUES), size):
        batch = batch_of(VALUES[start : start + size], start)
        batch.origins = {n: f"resent-{(start + n) % 60}" for n in range(size)} if origins else {}
        classifier.classify(batch)
        yield from only(Candidates, classifier.tick(1.0 + start))


def test_candidates_that_come_twice_earn_and_cost_nothing_even_after_a_restart():
    sampler = Sampler(SETTINGS)
    queries = [query for each in rounds(50) for query in sampler.handle(each, 0.0)]
    assert 0 < len(queries) <= 400
    restarted = Sampler(SETTINGS, unpack(pack(sampler.state), SamplerState))
    assert [query for each in rounds(70) for query in restarted.handle(each, 0.0)] == []
    assert restarted.state.clock.position == 2_000


def test_a_record_that_is_sent_again_is_not_paid_for_twice():
    sampler = Sampler(SETTINGS)
    ids = [query.id for each in rounds(50, origins=True) for query in sampler.handle(each, 0.0)]
    assert 0 < len(ids) == len(set(ids))


def test_a_topic_that_was_made_again_is_sampled_again():
    sampler, first = Sampler(SETTINGS), list(rounds(50))
    for each in first + [msgspec.structs.replace(each, time=each.time + 99) for each in first[:4]]:
        sampler.handle(each, 0.0)
    assert sampler.state.clock.position == 2_200


def test_a_burst_into_a_new_pipeline_is_asked_about_under_the_default_budget():
    sampler = Sampler(Settings())
    assert len([query for each in rounds(500) for query in sampler.handle(each, 0.0)]) >= 15
