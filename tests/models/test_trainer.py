import itertools
import json

import msgspec
import numpy as np
import pytest

from leafwatch.models import intake, ledger
from leafwatch.models.intake import QUERY_WAIT_SECONDS
from leafwatch.models.learner.context import Context
from leafwatch.models.trainer import Trainer
from leafwatch.models.trainer_state import TrainerState
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.commands import Restore, Undo, Unpin
from leafwatch.schemas.drift import Incident
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.message import decode, encode
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.queries import Label, Query
from leafwatch.schemas.settings import Settings
from tests.pipelines import as_rows, batch_of, classifier_of, models_in, only, orders, trained

RECORDS, TRUTH = orders(1_500, seed=4)
VALUES = as_rows(RECORDS, TRUTH).values
WRONG = ["ok" if label == "fraud" else "fraud" for label in TRUTH]


class Desk:
    """A trainer, with what it has passed on to its policy."""

    def __init__(self, monkeypatch):
        self.trainer, self.first = trained()
        self.rows = classifier_of(self.first).classify(batch_of(VALUES)).rows
        self.scores = self.first.predictor.score(self.rows, Context())
        self.clock = itertools.count(1)
        self.held = {}
        policy = type(self.trainer.state.policy)
        on_answers, retract = policy.on_answers, policy.retract

        def learn(policy, answers, *rest):
            facts = zip(answers.examples.positions, answers.labels, answers.asked, strict=True)
            self.held |= dict(zip(answers.serials.tolist(), facts, strict=True))
            return on_answers(policy, answers, *rest)

        def unlearn(policy, serials):
            for serial in serials.tolist():
                del self.held[serial]
            return retract(policy, serials)

        monkeypatch.setattr(policy, "on_answers", learn)
        monkeypatch.setattr(policy, "retract", unlearn)

    def query(self, row):
        seen = self.scores.examples(np.array([row]), np.array([float(row)]))
        body = msgspec.Raw(VALUES[row])
        return Query(
            str(row), body, "ok", "uncertain", 1.0, f"r:0:{row}", 0.0, 600.0, 1, None, seen
        )

    def send(self, *messages, now=None):
        now = now or next(self.clock)
        handled = [output for message in messages for output in self.trainer.handle(message, now)]
        return handled + self.trainer.tick(now)

    def answer(self, rows, labels):
        return self.send(*map(self.query, rows), *(Label(str(row), labels[row]) for row in rows))

    def learned(self):
        return sorted(
            (int(row), self.trainer.classes[label]) for row, label, _ in self.held.values()
        )

    def accuracy(self, model):
        decisions = model.predictor.score(self.rows, Context()).decisions
        return np.mean(np.array(model.classes)[decisions] == TRUTH)


@pytest.fixture
def desk(monkeypatch):
    return Desk(monkeypatch)


def test_an_answer_counts_once_and_the_latest_wins_at_the_records_place(desk):
    desk.send(desk.query(7), desk.query(3), Label("7", "ok"), Label(7, " OK "), Label("3", "ok"))
    assert desk.learned() == [(3, "ok"), (7, "ok")]
    desk.send(desk.query(7), Label("7", "fraud"), Label("3", None))
    assert desk.learned() == [(7, "fraud")]
    assert desk.trainer.state.intake.book.labels == 1


def test_a_label_that_overtakes_its_query_waits_for_it(desk):
    assert only(DeadLetter, desk.send(Label("5", "ok"))) == []
    desk.send(desk.query(5))
    assert desk.learned() == [(5, "ok")]


def test_a_label_for_an_unknown_id_becomes_a_dead_letter(desk):
    desk.send(Label("nobody", "ok"), now=1)
    (letter,) = only(DeadLetter, desk.send(now=1 + QUERY_WAIT_SECONDS))
    assert json.loads(letter.value)["id"] == "nobody"
    assert "no query" in letter.reason
    assert desk.learned() == []


@pytest.mark.parametrize(
    "value",
    [
        b'{"id": "nobody",  "label": "ok", "by": "ann"}',
        b'{"id": "1",  "label": " "}',
        b'{"id": "c-1",  "label": "ok", "record": {"amount": "abc"}}',
        b'{"id": "c-1",  "label": "ok", "record": [1]}',
    ],
)
def test_a_labels_dead_letter_has_its_origin_and_bytes_even_after_a_restart(desk, value):
    desk.send(desk.query(1))
    outputs = desk.trainer.receive(decode(value, Label), 1.0, "labels:0:7", value)
    desk.trainer = Trainer(Settings(), unpack(pack(desk.trainer.state), TrainerState))
    (letter,) = only(DeadLetter, outputs + desk.send(now=1 + QUERY_WAIT_SECONDS))
    assert (letter.origin, letter.value) == ("labels:0:7", value)


def test_a_typo_that_no_answer_confirms_becomes_a_dead_letter_with_its_origin(desk, monkeypatch):
    monkeypatch.setattr(intake, "_UNCONFIRMED_CLASSES", 1)
    desk.send(desk.query(1), desk.query(2))
    for row, name in ((1, "fruad"), (2, "okk")):
        desk.trainer.receive(Label(row, name), 1.0, f"labels:0:{row}")
    (letter,) = only(DeadLetter, desk.send())
    assert (letter.origin, json.loads(letter.value)["label"]) == ("labels:0:1", "fruad")


def test_a_label_that_waits_in_a_checkpoint_of_the_first_release_is_still_joined(desk):
    desk.send(desk.query(1))
    stored = msgspec.msgpack.decode(pack(desk.trainer.state))
    stored["intake"]["waiting"] = [[1.0, encode(Label("1", "ok"))]]
    desk.trainer = Trainer(Settings(), unpack(pack(stored), TrainerState))
    desk.send()
    assert desk.learned() == [(1, "ok")]


def test_a_chargeback_under_a_querys_id_is_learned_but_is_no_evidence(desk):
    def evidence():
        return sorted((int(row), bool(asked)) for row, _, asked in desk.held.values())

    audit = msgspec.structs.replace(desk.query(1), reason="audit", chance=0.01)
    desk.send(audit, desk.query(2), *(Label(row, "fraud", origin=f"r:0:{row}") for row in (1, 2)))
    assert evidence() == [(1, False), (2, False)]
    assert desk.trainer.state.intake.book.pending == 1
    desk.send(Label(1, "fraud"))
    assert evidence() == [(1, False), (1, True), (2, False)]
    desk.send(Label(1, None, origin="r:0:1"))
    assert evidence() == [(1, True), (2, False)]


def test_a_query_that_is_sent_back_with_a_label_added_is_answered(desk):
    audit = msgspec.structs.replace(desk.query(1), reason="audit", chance=0.01)
    echo = msgspec.json.decode(encode(audit)) | {"label": "fraud"}
    desk.send(audit, decode(encode(echo), Label))
    assert [bool(asked) for _, _, asked in desk.held.values()] == [True]
    assert desk.trainer.state.intake.book.pending == 0


def test_an_unanswered_query_expires_and_a_late_answer_is_still_used(desk):
    desk.send(desk.query(1), desk.query(2), Label("2", "ok"))
    assert desk.trainer.state.intake.book.pending == 1
    desk.send(now=10_000)
    assert desk.trainer.state.intake.book.pending == 0
    desk.send(Label("1", "ok"), now=10_001)
    assert desk.learned() == [(1, "ok"), (2, "ok")]


def test_one_typo_disturbs_nothing_and_a_second_answer_makes_a_class(desk):
    desk.send(*map(desk.query, (1, 2, 3)), Label("1", "fruad"), Label("2", "refund"))
    assert (desk.learned(), len(desk.trainer.classes)) == ([], 2)
    (incident,) = only(Incident, desk.send(Label("3", "Refund"), Label("1", "fraud")))
    assert incident.cause == "new-class"
    assert desk.learned() == [(1, "fraud"), (2, "refund"), (3, "refund")]


def test_an_unasked_label_trains_the_model_but_is_marked_as_no_evidence(desk):
    chargeback = Label("c-1", "fraud", msgspec.Raw(VALUES[0]))
    unreadable = Label("c-2", "fraud", msgspec.Raw(b'{"amount": "abc"}'))
    (letter,) = only(DeadLetter, desk.send(chargeback, chargeback, unreadable))
    assert "amount" in letter.reason
    assert [asked for _, _, asked in desk.held.values()] == [False]


def test_a_private_field_in_a_label_is_neither_stored_nor_passed_on():
    trainer, _ = trained(Settings(private=("card",)))
    records = (b'{"amount": 1, "card": "x-123"}', b'{"amount": "abc", "card": "x-123"}', b'"x-123"')
    labels = (Label(number, "ok", msgspec.Raw(record)) for number, record in enumerate(records))
    outputs = [out for each in labels for out in trainer.receive(each, 1.0, "l:0:1", encode(each))]
    assert b"x-123" not in pack(trainer.state)
    letters = only(DeadLetter, outputs + trainer.tick(1.0))
    assert [b"x-123" in letter.value for letter in letters] == [False, False]
    assert trainer.state.intake.book.labels == 1


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"costs": {"fruad>ok": 5}}, "names no mistake"),
        ({"private": ("cuntry",)}, 'Did you mean "country"'),
        ({"watch": "amout"}, 'Did you mean "amount"'),
        ({"categories": ("zip",)}, "the history lacks"),
    ],
)
def test_a_misspelled_setting_that_only_run_was_given_is_refused(given, error):
    with pytest.raises(LeafwatchError, match=error):
        trained(Settings(**given))


def test_a_query_of_another_width_never_reaches_the_learner(desk):
    query = desk.query(1)
    query.seen.rows = query.seen.rows[:, :1]
    with pytest.raises(FormatError, match="rows"):
        desk.send(query)


def test_a_burst_of_wrong_labels_can_be_undone(desk):
    desk.answer(range(10), TRUTH)
    for start in range(10, 610, 100):
        desk.answer(range(start, start + 100), WRONG)
    outputs = desk.send(Undo(1.5, 100)) + desk.send() + desk.send()
    assert desk.learned() == list(enumerate(TRUTH[:10]))
    assert desk.accuracy(models_in(outputs)[-1]) > 0.9


def test_a_wrong_class_that_was_undone_is_not_confirmed_by_a_later_slip(desk):
    desk.send(desk.query(1), desk.query(2), Label("1", "fruad"), now=5)
    desk.send(Undo(4, 6), now=7)
    desk.send(Label("2", "fruad"), now=8)
    assert (desk.learned(), len(desk.trainer.classes)) == ([], 2)


def test_a_query_expires_before_an_earlier_one_that_was_given_longer(desk):
    desk.send(msgspec.structs.replace(desk.query(1), expires=1e6), desk.query(2))
    desk.send(now=10_000)
    assert desk.trainer.state.intake.book.pending == 1


def test_a_model_that_is_clearly_worse_is_rolled_back(desk):
    releases, outputs = desk.trainer.state.releases, []
    for start in range(0, 1_000, 100):
        outputs += desk.answer(range(start, start + 100), WRONG)
    spoiled = releases.trial.newest
    assert desk.accuracy(models_in(outputs)[-1]) < 0.5
    desk.trainer, _ = trained()
    desk.trainer.state.releases.trial.newest = spoiled
    outputs = desk.answer(range(1_000, 1_200), TRUTH)
    assert [(each.cause, each.state) for each in only(Incident, outputs)] == [("rollback", "open")]
    assert desk.accuracy(models_in(outputs)[-1]) > 0.9


def test_a_pinned_version_serves_until_it_is_unpinned(desk):
    desk.trainer.restore(Restore(1, pin=True), desk.first, 1.0)
    outputs = [
        out for start in range(0, 300, 50) for out in desk.answer(range(start, start + 50), TRUTH)
    ]
    assert {pack(model.predictor) for model in models_in(outputs)} == {pack(desk.first.predictor)}
    assert all(model.card.pinned for model in models_in(outputs))
    (newest,) = models_in(desk.send(Unpin()))
    assert not newest.card.pinned
    assert pack(newest.predictor) != pack(desk.first.predictor)


def test_a_failed_build_loses_no_answer_and_is_tried_again(desk, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(type(desk.trainer.state.policy), "build", lambda *_: 1 / 0)
        outputs = desk.answer(range(60), TRUTH)
    assert [each.cause for each in only(Incident, outputs)] == ["failed-build"]
    assert (models_in(outputs), len(desk.learned())) == ([], 60)
    outputs = desk.send(now=100)
    assert [each.state for each in only(Incident, outputs)] == ["closed"]
    assert [model.version for model in models_in(outputs)] == [2]


def test_a_restarted_trainer_carries_on_exactly_as_it_would_have(desk):
    desk.answer(range(50), TRUTH)
    desk.send(*map(desk.query, range(50, 120)), Label("early", "ok"))
    restarted = Trainer(Settings(), unpack(pack(desk.trainer.state), TrainerState))
    built = []
    for trainer in (desk.trainer, restarted):
        desk.trainer = trainer
        outputs = desk.send(*(Label(str(row), TRUTH[row]) for row in range(50, 120)), now=50)
        built.append([model.to_bytes() for model in models_in(outputs)])
    assert built[0] == built[1] != []


def test_the_ledger_forgets_its_oldest_past_its_size(monkeypatch):
    monkeypatch.setattr(ledger, "PAGES", 3)
    book = ledger.Ledger()
    for number in range(100):
        book.put(str(number), bytes([number]) * 50_000)
    assert len(pack(book)) < 3 * (ledger.PAGE_BYTES + 1_000)
    assert (book.get("0"), book.get("99")) == (None, bytes([99]) * 50_000)
