import base64
import contextlib
import json

import numpy as np
import pytest

from leafwatch.agents.app import running
from leafwatch.agents.committer import Checkpoint, Committer
from leafwatch.agents.kafka.embedded import embedded_broker
from leafwatch.agents.kafka.log import Log, origin_of
from leafwatch.models import intake
from leafwatch.models.sampler import Sampler
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.arrays import pack
from leafwatch.schemas.commands import Restore, Undo, Unpin
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from tests.live import Live, Witness, wait_for
from tests.pipelines import orders


def ask_and_answer(live, seed=1):
    """With agents running, buy some answers. Returns their queries once a model has used them."""
    before = len(live.read("queries"))

    def asked():
        live.send(orders(300, seed)[0])
        return live.read("queries")[before + 10 :] and live.read("queries")[before:]

    queries = wait_for(asked)
    known = live.cards()[-1].labels
    live.answer(queries)
    wait_for(lambda: live.cards()[-1].labels > known)
    return queries


def answers_held(live):
    return live.state("trainer", Trainer).intake.book.labels


@pytest.mark.parametrize("broker", ["kafka", "embedded"])
def test_answers_lead_to_new_models_that_go_live(broker, request):
    with contextlib.ExitStack() as stack:
        if broker == "kafka":
            live = request.getfixturevalue("live")
        else:
            settings = Settings(budget=0.1, window_seconds=1, idle_seconds=1)
            live = Live(stack.enter_context(embedded_broker(settings)))
            live.train()
        witness = Witness()
        stack.enter_context(running(live.settings, observer=witness))
        ask_and_answer(live)
        wait_for(lambda: witness.served[-1] > 1)
        wait_for(lambda: any(event["kind"] == "window" for event in live.read("drift")))


def test_answers_and_open_queries_outlive_their_topics(live):
    with running(live.settings):
        answered = ask_and_answer(live)
        live.send(orders(600, 2)[0])
        live.expect("queries", len(answered) + 1)
    # One more turn, so that the trainer has seen every query.
    witness = Witness()
    with running(live.settings, ["trainer"], witness):
        wait_for(lambda: witness.ticks["trainer"])
    still_open = live.read("queries")[len(answered) :]
    live.expire("labels")
    live.expire("queries")
    assert not live.read("labels")

    live.answer(still_open)
    with running(live.settings, ["trainer"]):
        wait_for(lambda: answers_held(live) == len(answered) + len(still_open))
    assert not live.read("dead-letters")


def test_a_second_copy_stands_by_and_takes_over_with_the_same_budget(live):
    first, second = Witness(), Witness()
    with contextlib.ExitStack() as later:
        with running(live.settings, ["classifier", "sampler"], first):
            wait_for(lambda: first.now("sampler") == "active")
            later.enter_context(running(live.settings, ["classifier", "sampler"], second))
            live.send(orders(1_000, 1)[0])
            before = len(live.expect("queries", 1))
            wait_for(lambda: second.now("sampler") == "standby")
            assert first.statuses["sampler"] == ["starting", "active"]
            assert "active" not in second.statuses["sampler"]
        wait_for(lambda: second.now("sampler") == "active")
        wait_for(lambda: live.send(orders(200, 2)[0]) or len(live.read("queries")) > before)
    ids = [query["id"] for query in live.read("queries")]
    assert len(set(ids)) == len(ids) == live.state("sampler", Sampler).budget.spent
    assert len(ids) <= 0.1 * len(live.raw("records"))


def test_messages_that_make_no_sense_become_dead_letters_and_stop_nothing(live, monkeypatch):
    handle = Trainer.handle

    def brittle(self, message, now):
        if isinstance(message, Unpin):
            self.state.intake.book.labels = -1_000
            raise KeyError
        return handle(self, message, now)

    monkeypatch.setattr(Trainer, "handle", brittle)
    with running(live.settings):
        queries = ask_and_answer(live)
        live.publish(Unpin())
        live.send([b"{", {"id": "x"}, {"v": 99, "id": "x", "label": "ok"}, None], "labels")
        wait_for(lambda: len({letter["origin"] for letter in live.read("dead-letters")}) == 4)
        queries += ask_and_answer(live, seed=2)
        wait_for(lambda: answers_held(live) >= len({query["id"] for query in queries}))
    reasons = " ".join(letter["reason"] for letter in live.read("dead-letters"))
    assert "the trainer failed on it" in reasons
    assert "Upgrade leafwatch" in reasons


def test_a_trainer_that_keeps_failing_does_not_stop_the_classifier(live, monkeypatch):
    monkeypatch.setattr(Trainer, "tick", lambda *_: np.zeros(1)[1])
    witness = Witness()
    with running(live.settings, ["classifier", "trainer"], witness):
        wait_for(lambda: witness.now("trainer") == "recovering")
        live.send(orders(5)[0])
        live.expect("predictions", 5)


def test_a_label_with_an_origin_is_joined_to_its_record_and_to_no_other_topic(live, monkeypatch):
    monkeypatch.setattr(intake, "QUERY_WAIT_SECONDS", 0)
    records, labels = orders(3)
    live.send(records)
    live.send([records[0]], "predictions")
    origins = [f"{live.names['records']}:0:{offset}" for offset in (0, 2, 99)]
    origins += [f"{live.names['predictions']}:0:0", f"{live.names['records']}:7:0", "nonsense"]
    live.send([{"id": n, "label": labels[0], "origin": o} for n, o in enumerate(origins)], "labels")
    live.send([{"id": f"{live.names['records']}:0:1", "label": labels[1]}], "labels")
    with running(live.settings, ["trainer"]):
        letters = live.expect("dead-letters", 4)
    assert answers_held(live) == 3
    assert [(letter["origin"], base64.b64decode(letter["value"])) for letter in letters] == [
        (origin_of(label), label.value()) for label in live.raw("labels")[2:6]
    ]


def test_operators_can_restore_a_version_and_undo_answers(live):
    with running(live.settings):
        ask_and_answer(live)
        live.publish(Restore(1, pin=True), Restore(777), Undo(0, 2e10))
        wait_for(lambda: live.cards()[-1].pinned and not answers_held(live))
        (letter,) = live.expect("dead-letters", 1)
    assert "version 1" in live.cards()[-1].reason
    assert "777" in letter["reason"]


def test_a_damaged_checkpoint_is_an_error_and_never_a_fresh_budget(live):
    live.send([json.dumps({"v": 99}).encode()], "state", key="manifest", partition=1)
    with (
        pytest.raises(LeafwatchError, match=r"sampler cannot read its checkpoint.*Upgrade"),
        running(live.settings, ["sampler"]) as stopped,
    ):
        wait_for(stopped.is_set)
    live.train(replace=True)
    assert live.state("sampler", Sampler)


def test_training_again_needs_replace_once_there_are_answers(live):
    witness = Witness()
    with running(live.settings, observer=witness):
        ask_and_answer(live)
        with pytest.raises(LeafwatchError, match="--replace"):
            live.train()
        assert answers_held(live) > 0
        newest = live.cards()[-1].version

        model = live.train(replace=True)
        assert model.version > newest
        assert answers_held(live) == 0
        wait_for(lambda: witness.served[-1] >= model.version)

        def asked_anew():
            live.send(orders(300, 3)[0])
            fresh = [query for query in live.read("queries") if query["model"] >= model.version]
            return fresh[10:] and fresh

        live.answer(wait_for(asked_anew))
        wait_for(lambda: live.cards()[-1].labels > 0)
    assert live.cards()[-1].lineage == model.version


def test_training_again_is_free_before_any_answer(live):
    assert live.train().version > 1
    live.send([{"id": "unread", "label": "ok"}], "labels")
    with pytest.raises(LeafwatchError, match="--replace"):
        live.train()


@pytest.mark.parametrize(
    ("agent", "given"),
    [("trainer", {"costs": {"fruad>ok": 5}}), ("classifier", {"private": ("cuntry",)})],
)
def test_an_agent_stops_on_a_setting_that_names_nothing(live, agent, given):
    with (
        pytest.raises(LeafwatchError, match=r"fruad|cuntry"),
        running(Live(live.settings, **given).settings, [agent]) as stopped,
    ):
        wait_for(stopped.is_set)


def test_a_checkpoint_whose_arrays_disagree_is_refused_until_it_is_replaced(live):
    state = live.state("trainer", Trainer)
    state.policy.parts.learner.memory.labels[0] = 10**6
    with Log(live.settings) as log, contextlib.closing(Committer(log, "trainer")) as committer:
        committer.commit([], Checkpoint(pack(state), {}))
    with (
        pytest.raises(
            LeafwatchError, match=r"cannot read its checkpoint: Memory.labels.*--replace"
        ),
        running(live.settings, ["trainer"]) as stopped,
    ):
        wait_for(stopped.is_set)
    live.train(replace=True)
    live.state("trainer", Trainer).check()
