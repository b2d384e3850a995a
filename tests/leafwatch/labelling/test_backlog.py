import random

import msgspec
import pytest

from leafwatch.labelling import limits
from leafwatch.labelling.backlog import HALF_LIFE_SECONDS, Backlog
from leafwatch.schemas.queries import Label, Question


def question(id_, priority=0.5, time=0.0, reason="uncertain", expires=1e9, model=1):
    return Question(id_, msgspec.Raw(b'{"a":1}'), "ok", reason, priority, "", time, expires, model)


def backlog_of(*questions):
    backlog = Backlog()
    for each in questions:
        backlog.ask(each)
    return backlog


def take(backlog, labeller, count=100, now=0):
    return [each.id for each in backlog.take(labeller, count, now, 300)]


def test_priority_orders_queries_and_halves_with_age():
    backlog = backlog_of(
        question("stale", 0.9, -2 * HALF_LIFE_SECONDS),
        question("low", 0.3),
        question("worthless", -1.0),
        question("high", 0.8),
        question("older", 0.9, -HALF_LIFE_SECONDS),
    )
    assert take(backlog, "a") == ["high", "older", "low", "stale", "worthless"]


def test_audits_get_their_turn_newest_first_whatever_their_priority():
    audits = [question(f"audit{n}", 1e-6 / (n + 1), n - 1e5, "audit") for n in range(4)]
    backlog = backlog_of(*audits, *(question(f"q{n}", 100) for n in range(50)))
    one_each = [take(backlog, f"labeller{n}", 1)[0] for n in range(9)]
    assert one_each[2::3] == ["audit3", "audit2", "audit1"]


def test_a_hold_lapses_unless_it_is_renewed():
    backlog = backlog_of(question("q"))
    assert take(backlog, "a") == take(backlog, "a", now=200) == ["q"]
    assert take(backlog, "b", now=400) == []
    assert take(backlog, "b", now=501) == ["q"]
    backlog.hold("a", "q", 502, 300)
    assert take(backlog, "a", now=502) == []


def test_expired_queries_are_not_offered_but_can_still_be_answered():
    backlog = backlog_of(question("q", expires=10))
    assert take(backlog, "a", now=11) == []
    backlog.tidy(11)
    assert not backlog.open
    assert backlog.standing("q")


def test_a_label_read_before_its_query_closes_it():
    backlog = Backlog()
    backlog.answer(Label("q", "ok"), 1)
    backlog.ask(question("q"))
    assert not backlog.open


def test_queries_from_before_the_last_train_are_dropped():
    backlog = backlog_of(question("old"), question("new", model=20_001))
    take(backlog, "a")
    backlog.begin_lineage(20_001)
    backlog.ask(question("late"))
    assert take(backlog, "a") == ["new"]
    assert backlog.standing("old") is None


@pytest.mark.parametrize(("limit", "value"), [("QUERIES", 10), ("QUERY_RECORD_BYTES", 70)])
def test_past_a_limit_the_oldest_queries_go(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    backlog = backlog_of(*(question(str(n), time=n) for n in range(25)))
    assert take(backlog, "a") == [str(n) for n in range(24, 14, -1)]
    assert not backlog.complete


@pytest.mark.parametrize("seed", range(20))
def test_whatever_happens_no_query_is_lost_or_with_two_labellers(seed):
    draw, backlog = random.Random(seed), Backlog()
    asked, answers, holds, skips = set(), {}, {}, set()
    for now in range(0, 12_000, 30):
        id_, who = str(draw.randrange(25)), draw.choice("abc")
        match draw.choice(["ask", "answer", "take", "take", "skip", "tidy"]):
            case "ask":
                backlog.ask(question(id_, draw.random(), now, draw.choice(["audit", "novel"])))
                asked.add(id_)
            case "answer":
                answers[id_] = draw.choice(["ok", None, None])
                backlog.answer(Label(id_, answers[id_]), now)
                if answers[id_]:
                    holds.pop(id_, None)
            case "skip" if holds.get(id_, [None])[0] == who:
                backlog.skip(who, id_)
                skips.add((who, id_))
                del holds[id_]
            case "tidy":
                backlog.tidy(now)
            case "take":
                given = take(backlog, who, 4, now)
                assert len(given) == len(set(given))
                for each in given:
                    holder, until = holds.get(each, (who, 0))
                    assert holder == who or until <= now
                    assert not answers.get(each)
                    assert (who, each) not in skips
                    holds[each] = (who, now + 300)
    unanswered = {id_ for id_ in asked if not answers.get(id_)}
    assert sorted(take(backlog, "newcomer", now=1e6)) == sorted(unanswered)
    assert backlog.named.total() == len(asked - unanswered)


@pytest.mark.parametrize("label_first", [False, True])
def test_a_label_with_an_origin_closes_a_query_but_never_an_audit(label_first):
    backlog = Backlog()
    for reason in ("audit", "uncertain"):
        if not label_first:
            backlog.ask(question(reason, reason=reason))
        backlog.answer(Label(reason, "fraud", origin="records:0:1"), 1)
        backlog.ask(question(reason, reason=reason))
    assert backlog.open == {"audit"}
    assert backlog.standing("unasked:audit").label == "fraud"
