import numpy as np

from leafwatch.models.learner.fitting.spreading import spread_labels
from tests.lessons import Classroom, everywhere, first_sign, points

HISTORY, TEST = points(1_500), points(1_000, seed=1)


def checks(rows):
    """A concept that takes hundreds of labels to learn."""
    return (np.floor(1.2 * rows[:, :2]).sum(1) % 2).astype(np.int32)


def change_to(room, concept, labels, seed, affected=everywhere):
    """Ten labels reveal the change, a verdict follows, and then the rest come."""
    began, rows = room.position, points(labels, seed)
    room.tell(rows[:10], concept(rows[:10]))
    room.learner.forget(began, affected)
    room.build()
    room.tell(rows[10:], concept(rows[10:]), batch=max(10, labels // 8))


def test_a_verdict_repairs_its_region_and_spares_the_rest():
    def region(rows):
        return rows[:, 2] > 0.5

    def concept(rows):
        return np.where(region(rows), first_sign(rows), checks(rows))

    room = Classroom(HISTORY, checks(HISTORY))
    change_to(room, concept, 150, 2, region)
    inside = region(TEST)
    assert room.accuracy(TEST[inside], concept(TEST[inside])) > 0.65
    assert room.accuracy(TEST[~inside], concept(TEST[~inside])) > 0.8


def test_forgetting_twice_is_forgetting_once():
    room = Classroom(HISTORY, checks(HISTORY))
    room.tell(TEST[:20], first_sign(TEST[:20]))
    room.learner.forget(0.0, lambda rows: rows[:, 0] > 0)
    once = room.learner.memory.trust()
    room.learner.forget(0.0, lambda rows: rows[:, 0] > 0)
    assert once.min() < 0.1
    np.testing.assert_array_equal(room.learner.memory.trust(), once)


def test_a_concept_that_comes_back_is_recalled_from_a_few_labels():
    room = Classroom(HISTORY, checks(HISTORY))
    change_to(room, first_sign, 200, 2)
    assert room.accuracy(TEST, first_sign(TEST)) > 0.9
    change_to(room, checks, 50, 3)
    assert room.accuracy(TEST, checks(TEST)) > 0.85


def test_a_concept_that_comes_back_is_recalled_without_a_verdict():
    room = Classroom(HISTORY, checks(HISTORY))
    change_to(room, first_sign, 200, 2)
    rows = points(80, seed=3)
    room.tell(rows, checks(rows))
    assert room.accuracy(TEST, checks(TEST)) > 0.85


def test_an_unrelated_rule_discounts_all_old_labels_though_the_verdict_names_no_region():
    room = Classroom(HISTORY, checks(HISTORY))
    change_to(room, first_sign, 60, 2, lambda rows: ~everywhere(rows))
    assert (room.learner.memory.taught[: len(HISTORY)] < 0).all()
    assert room.accuracy(TEST, first_sign(TEST)) > 0.9


def test_a_new_concept_recalls_nothing():
    room = Classroom(HISTORY, checks(HISTORY))
    change_to(room, first_sign, 100, 2)
    change_to(room, lambda rows: first_sign(rows[:, 3:]), 100, 3)
    assert (room.learner.memory.taught[:-100] < 0).all()


def test_classes_that_swap_in_a_region_are_relearned_from_the_old_labels():
    def concept(rows):
        return checks(rows) ^ (rows[:, 2] > 0)

    room = Classroom(HISTORY, checks(HISTORY))
    # The verdict draws the region too wide.
    change_to(room, concept, 100, 2, lambda rows: rows[:, 2] > -0.5)
    taught = room.learner.memory.taught[: len(HISTORY)]
    assert np.mean(taught == concept(HISTORY)) > 0.8


def test_a_false_verdict_is_undone():
    room = Classroom(HISTORY, checks(HISTORY))
    change_to(room, checks, 50, 2)
    assert room.accuracy(TEST, checks(TEST)) > 0.85


def two_lines(count, seed):
    rows, labels = 0.05 * points(count, seed, width=2), np.arange(count, dtype=np.int32) % 2
    rows[:, 0] += np.random.default_rng(seed).uniform(0, 4, count)
    rows[:, 1] += labels
    return rows, labels


def test_labels_spread_along_clusters_and_weigh_less_than_real_ones():
    (seeds, labels), (pool, truth) = two_lines(40, 0), two_lines(600, 1)
    chosen, guesses, trust = spread_labels(seeds, labels, np.ones(40, bool), pool)
    assert len(chosen) > 400
    np.testing.assert_array_equal(guesses, truth[chosen])
    assert 0 < trust * len(chosen) < len(seeds)


def test_labels_do_not_spread_where_clusters_say_nothing_of_them():
    (seeds, labels), (pool, _) = two_lines(60, 0), two_lines(600, 1)
    shuffled = np.random.default_rng(0).permutation(labels)
    assert not len(spread_labels(seeds, shuffled, np.ones(60, bool), pool)[0])


def test_a_rebuild_learns_from_the_pool_until_real_labels_abound():
    room = Classroom(*two_lines(400, 0))
    room.see(two_lines(800, 1)[0])
    rows, labels = two_lines(450, 2)
    room.tell(rows[:30], 1 - labels[:30])
    room.learner.forget(0.0, everywhere)
    room.build()
    guesses = room.learner.change.guesses
    assert np.mean(guesses.labels == (guesses.rows[:, 1] < 0.5)) > 0.99
    assert room.accuracy(rows, 1 - labels) > 0.99
    room.tell(rows[30:], 1 - labels[30:], batch=140)
    assert room.learner.change.guesses is None
