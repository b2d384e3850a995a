import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score

from leafwatch.models.learner.costs import check_costs, mistake_costs
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from tests.lessons import Classroom, points

ROWS = points(24_000)
LABELS = (ROWS[:, 0] + points(24_000, seed=1)[:, 0] > 2.5).astype(np.int32)


def decisions(**settings):
    return Classroom(ROWS[:4_000], LABELS[:4_000], **settings).score(ROWS[4_000:]).decisions


def test_each_aim_beats_the_others_at_its_own_measure():
    truth, said = LABELS[4_000:], {m: decisions(metric=m) for m in ("accuracy", "balanced", "f1")}
    said["costs"] = decisions(costs={"1>0": 10})
    assert max(said, key=lambda aim: np.mean(said[aim] == truth)) == "accuracy"
    assert max(said, key=lambda aim: balanced_accuracy_score(truth, said[aim])) == "balanced"
    assert max(said, key=lambda aim: f1_score(truth, said[aim])) == "f1"
    assert min(said, key=lambda aim: (said[aim] != truth) @ (1 + 9 * truth)) == "costs"


@pytest.mark.parametrize(
    ("classes", "mistake"),
    [(["ok", "fraud"], "fraud > ok"), ([0, 1], "1.0>0"), (["<5", ">5"], ">5><5")],
)
def test_a_cost_finds_its_classes_however_they_are_spelled(classes, mistake):
    costs = mistake_costs(Settings(costs={mistake: 7}), classes, np.array([0.5, 0.5]))
    assert costs.tolist() == [[0, 1], [7, 0]]


@pytest.mark.parametrize("mistake", ["fraud", "fruad>ok", "ok>ok", ">"])
def test_a_cost_that_names_no_mistake_is_refused(mistake):
    with pytest.raises(LeafwatchError, match="ok, fraud"):
        check_costs(Settings(costs={mistake: 7}), ["ok", "fraud"])
