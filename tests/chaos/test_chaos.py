"""A short chaos run, and proof that its checker can fail."""

import pytest

from tests.chaos.checker import broken_promises
from tests.chaos.run import BUDGET, run_chaos

FAULTS = [
    "kill classifier",
    "pause trainer",
    "kill sampler",
    "add partition",
    "pause classifier",
    "kill monitor",
    "kill trainer",
    "kill leader",
]

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def topics(new_cluster):
    with new_cluster(size=3) as cluster:
        return run_chaos(cluster, FAULTS, seed=0, records=15_000, rate=500, gap=1)


def test_every_promise_holds_under_crashes_pauses_and_the_loss_of_a_leader(topics):
    assert broken_promises(topics, BUDGET) == {}
    assert len(topics["labels"]) > 20


def changed(seen, **fields):
    return seen._replace(value=seen.value | fields)


def without_one(field):
    return lambda seen: [each for each in seen if each.value[field] != seen[5].value[field]]


def windows(seen):
    return [each for each in seen if each.value["kind"] == "window"]


def counted(seen):
    return [each for each in seen if each.value["end"] > each.value["start"]]


PLANTED = [
    ("predictions", without_one("id"), "a record has no prediction"),
    ("predictions", lambda s: [*s, changed(s[0], id="other")], "a prediction is of no record"),
    ("predictions", lambda s: [*s, s[0]._replace(key=b"")], "not keyed like its record"),
    ("dead-letters", without_one("origin"), "a bad record has no dead letter"),
    ("dead-letters", lambda s: [*s, changed(s[0], origin=None)], "an answer became a dead letter"),
    ("dead-letters", lambda s: [*s, changed(s[0], value=None)], "lacks its record's bytes"),
    ("histograms", lambda s: without_one("window")(counted(s)), "a record is in no histogram"),
    ("histograms", lambda s: [*s, changed(counted(s)[0], block=99)], "in two histograms"),
    ("histograms", lambda s: [changed(h, dead_letters=0) for h in s], "does not match its offsets"),
    ("drift", lambda s: [*s, windows(s)[0]], "a window was emitted twice"),
    ("drift", lambda s: [*s, changed(windows(s)[0], records=10**6)], "more records than it had"),
    ("drift", lambda s: [*s, changed(windows(s)[0], start=0)], "records are in two windows"),
    ("drift", lambda s: windows(s)[1:], "records are in no window"),
    ("drift", lambda s: s + [e for e in s if e not in windows(s)], "judged a window twice"),
    (
        "drift",
        lambda s: [*s, changed(s[0], kind="incident", id="i", cause="shift", state="open")],
        "a shift was reported",
    ),
    ("drift", lambda s: s[::-1], "windows are out of order"),
    (
        "drift",
        lambda s: s + 2 * [changed(s[0], kind="incident", id="i", cause="rollback", state="open")],
        "an incident opened twice",
    ),
    ("queries", lambda s: [*s, changed(s[0], record={})], "does not show its record"),
    ("queries", lambda s: [*s, s[0]], "a record was asked about twice"),
    ("queries", lambda s: [changed(s[0], id=n) for n in range(999)], "the budget was exceeded"),
    ("labels", lambda s: [*s, changed(s[0], id="unlearned")], "an answer was lost"),
    ("labels", without_one("id"), "an answer was counted twice"),
    ("models", lambda s: [s[-1], *s], "a trainer forgot answers"),
    (
        "models",
        lambda s: [*s, changed(s[-1], entries=[s[-1].value["entries"][-1] | {"slot": 99}])],
        "too many keys",
    ),
    ("models", lambda s: [*s, s[-1]], "a version did not rise"),
]


@pytest.mark.parametrize(("role", "plant", "promise"), PLANTED, ids=[each[2] for each in PLANTED])
def test_the_checker_finds_a_planted_fault(topics, role, plant, promise):
    broken = broken_promises(topics | {role: plant(topics[role])}, BUDGET)
    assert any(promise in each for each in broken)


def test_the_checker_allows_a_repeat_only_without_exactly_once(topics):
    repeated = topics | {"predictions": topics["predictions"] + topics["predictions"][:1]}
    assert "an outcome was repeated" not in broken_promises(repeated, BUDGET)
    assert "an outcome was repeated" in broken_promises(repeated, BUDGET, exactly_once=True)
