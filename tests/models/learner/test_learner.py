import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from leafwatch.models.learner import memory
from leafwatch.models.learner.learner import Learner
from leafwatch.schemas.arrays import pack, unpack
from tests.lessons import Classroom, everywhere, first_sign, points

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
HISTORY, TEST = points(400), points(1_000, seed=1)


def test_on_stable_data_it_keeps_up_with_a_plain_forest():
    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    rows, labels = images[order].astype(np.float32), labels[order].astype(np.int32)
    forest = RandomForestClassifier(random_state=0).fit(rows[:300], labels[:300])
    room = Classroom(rows[:300], labels[:300])
    assert room.accuracy(rows[300:], labels[300:]) > forest.score(rows[300:], labels[300:]) - 0.01


def test_probabilities_are_calibrated_from_the_first_model():
    rows = points(12_000)
    chances = 1 / (1 + np.exp(-1.5 * rows[:, 0]))
    labels = (np.random.default_rng(1).random(len(rows)) < chances).astype(np.int32)
    said = Classroom(rows[:2_000], labels[:2_000]).score(rows[2_000:]).probabilities[:, 1]
    for part in np.array_split(np.argsort(said), 5):
        assert said[part].mean() == pytest.approx(labels[2_000:][part].mean(), abs=0.06)


def test_a_class_that_depends_on_the_recent_level_survives_a_new_level_without_labels():
    noise = points(3_000)
    rows = noise + np.linspace(0, 12, len(noise), dtype=np.float32)[:, None]
    room = Classroom(rows[:1_000], first_sign(noise[:1_000]))
    assert room.accuracy(rows[1_000:], first_sign(noise[1_000:])) > 0.85


def test_classes_that_come_in_runs_are_followed_without_labels():
    labels = (np.arange(5_000) // 250 % 2).astype(np.int32)
    rows = points(5_000) + np.outer(labels, [1.5, 0, 0, 0]).astype(np.float32)
    # No rule that looks at one record alone passes 78%.
    assert Classroom(rows[:3_000], labels[:3_000]).accuracy(rows[3_000:], labels[3_000:]) > 0.85


def test_labels_alone_turn_the_model_round():
    room, rows = Classroom(HISTORY, first_sign(HISTORY)), points(200, seed=2)
    room.tell(rows, 1 - first_sign(rows))
    assert room.accuracy(TEST, 1 - first_sign(TEST)) > 0.8


def test_a_history_of_one_class_learns_others():
    room, rows = Classroom(HISTORY, np.zeros(400, np.int32)), points(120, seed=2)
    assert (room.score(TEST).decisions == 0).all()
    labels = np.arange(120, dtype=np.int32) % 3
    rows[:, 1] += 8 * labels
    room.tell(rows[:60], labels[:60])
    assert room.accuracy(rows[60:], labels[60:]) > 0.95


def test_a_category_that_first_appears_later_is_learned():
    def stream(count, codes, seed):
        rows = points(count, seed)
        rows[:, 3] = np.random.default_rng(seed).choice(codes, count)
        return rows, np.where(rows[:, 3] == 777, 1 - first_sign(rows), first_sign(rows))

    room = Classroom(*stream(400, [5, 9_000_000], 0), categorical=[3])
    room.tell(*stream(200, [5, 777, 9_000_000], 1))
    assert room.accuracy(*stream(500, [777], 2)) > 0.85


def test_many_rare_categories_are_learned_in_bounded_space():
    rows = points(60_000, width=2)
    rows[:, 0] = np.random.default_rng(0).integers(0, 2**24, len(rows))
    rows[:, 1] = np.random.default_rng(1).integers(0, 400, len(rows))
    labels = (rows[:, 1] % 2).astype(np.int32)
    room = Classroom(rows[:59_000], labels[:59_000], categorical=[0, 1])
    assert room.accuracy(rows[59_000:], labels[59_000:]) > 0.97
    assert len(room.learner.counts.keys) <= 20_000
    assert len(pack(room.predictor)) < 1_000_000


@pytest.mark.parametrize("value", [np.nan, 0.0, 3e38, -3e38])
@pytest.mark.parametrize("count", [1, 2, 5, 60])
def test_columns_that_say_nothing_do_no_harm(value, count):
    rows = np.full((count, 3), value, np.float32)
    rows[:, 2] = np.nan
    room = Classroom(rows, np.arange(count, dtype=np.int32) % 2, categorical=[2])
    later = np.r_[rows, np.abs(points(20, width=3))]
    room.tell(later, np.zeros(len(later), np.int32))
    room.learner.forget(room.position, everywhere)
    room.build().check(3, len(room.classes))
    np.testing.assert_allclose(room.score(later).probabilities.sum(1), 1, atol=1e-5)


def test_a_missing_number_can_be_the_clue():
    rows, labels = points(600), np.arange(600, dtype=np.int32) * 7 % 11 % 2
    rows[labels == 1, 2] = np.nan
    assert Classroom(rows[:400], labels[:400]).accuracy(rows[400:], labels[400:]) > 0.98


def test_a_thousand_classes_work():
    centres, labels = 5 * points(1_000, width=16), np.arange(3_000, dtype=np.int32) % 1_000
    rows = centres[labels] + 0.1 * points(3_000, seed=1, width=16)
    room = Classroom(rows[:2_000], labels[:2_000])
    room.predictor.check(16, 1_000)
    assert room.accuracy(rows[2_000:], labels[2_000:]) > 0.95


def test_two_thousand_features_work():
    rows, labels = points(400, width=2_000), np.arange(400, dtype=np.int32) * 7 % 11 % 2
    rows[:, -40:] += 3 * labels[:, None]
    assert Classroom(rows[:200], labels[:200]).accuracy(rows[200:], labels[200:]) > 0.95


def test_labels_that_are_taken_back_leave_no_trace():
    room, rows = Classroom(HISTORY, first_sign(HISTORY)), points(150, seed=2)
    room.learner.retract(room.tell(rows, 1 - first_sign(rows), batch=30))
    room.build()
    assert room.accuracy(TEST, first_sign(TEST)) > 0.96


def test_unasked_labels_of_one_class_do_not_swamp_the_others():
    rows = points(20_000)
    labels = (rows[:, 0] + 0.7 * points(20_000, seed=1)[:, 0] > 1.8).astype(np.int32)
    room = Classroom(rows[:1_000], labels[:1_000])
    positives = rows[1_000:][labels[1_000:] == 1][:1_000]
    room.tell(positives, np.ones(len(positives), np.int32), batch=50, asked=False)
    assert room.score(rows[-3_000:]).decisions.mean() < 2 * labels.mean()


def test_memory_is_bounded_and_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(memory, "MOST_LABELS", 300)
    room, rows = Classroom(HISTORY, first_sign(HISTORY)), points(1_500, seed=2)
    labels = first_sign(rows)
    labels[:3] = 2
    room.tell(rows, labels, batch=100)
    assert len(room.learner.memory) < 650
    assert (room.learner.memory.labels == 2).sum() == 3


def test_a_checkpoint_goes_on_exactly_as_the_original():
    rooms, rows = [Classroom(HISTORY, first_sign(HISTORY)) for _ in range(2)], points(60, seed=2)
    for room in rooms:
        room.tell(rows[:30], first_sign(rows[:30]), audits=True)
        room.learner.forget(10.0, everywhere)
    rooms[1].learner = unpack(pack(rooms[1].learner), Learner)
    for room in rooms:
        room.tell(rows[30:], first_sign(rows[30:]), audits=True)
    assert pack(rooms[0].predictor) == pack(rooms[1].predictor)


def test_nothing_is_built_when_nothing_has_changed():
    room = Classroom(HISTORY, first_sign(HISTORY))
    room.see(TEST)
    assert room.build() is None


def test_gain_is_low_with_a_long_stable_history_and_rises_when_labels_help():
    assert Classroom(HISTORY, first_sign(HISTORY)).learner.gain == 1
    rows, later = points(20_000), points(300, seed=2)
    room = Classroom(rows, first_sign(rows))
    room.tell(later[:150], first_sign(later[:150]), batch=50, audits=True)
    assert room.learner.gain < 0.1
    room.tell(later[150:], 1 - first_sign(later[150:]), batch=25, audits=True)
    assert room.learner.gain > 0.5


def test_gain_is_high_when_a_long_history_wanders():
    rows = points(20_000) + np.sin(np.arange(20_000, dtype=np.float32) / 2_000)[:, None]
    assert Classroom(rows, first_sign(rows)).learner.gain > 0.5
