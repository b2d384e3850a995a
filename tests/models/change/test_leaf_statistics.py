import numpy as np
import pytest

from leafwatch.models.change.leaf_statistics import ls, ls_threshold, ps, ps_threshold
from leafwatch.models.change.leaf_tree import LeafTree
from leafwatch.models.change.shift_watch import ShiftWatch
from leafwatch.models.change.trees import AT_MOST, EQUAL, Trees
from leafwatch.schemas.histograms import Reference
from leafwatch.schemas.settings import Settings
from tests.rehearsal import window_of

DE, FR = 7.0, 8.0


def reference_of(shares, errors, records=10_000):
    none = np.zeros(2)
    return Reference(1, np.array(shares), np.array(errors), records, ["a", "b"], none, none)


def test_ps_and_ls_match_values_worked_out_by_hand():
    # amount <= 100: leaf 0. Otherwise country = DE: leaf 1, and any other: leaf 2.
    splits = Trees(
        np.array([0], np.int32),
        np.array([0, 1], np.int32),
        np.array([100, DE], np.float32),
        np.array([AT_MOST, EQUAL], np.uint8),
        np.array([[~0, 1], [~1, ~2]], np.int32),
    )
    tree = LeafTree(splits, reference_of([0.5, 0.3, 0.2], [0.1, 0.2, 0.4]))
    tree.check(2)
    rows = np.array([[100, DE]] * 2 + [[250, DE]] * 3 + [[101, FR]] * 5, np.float32)
    (window,) = ShiftWatch().review(window_of(tree, rows), Settings())

    assert window.leaves == [2, 3, 5]
    # (|0.2 - 0.5| + |0.3 - 0.3| + |0.5 - 0.2|) / 2
    assert window.ps == pytest.approx(30)
    # Le = 0.02 + 0.06 + 0.20 and La = 0.05 + 0.06 + 0.08
    assert window.ls == pytest.approx(9)


def test_ls_is_zero_when_traffic_moves_between_leaves_that_err_alike():
    stream, reference = np.array([0.1, 0.7, 0.2]), np.array([0.7, 0.1, 0.2])
    assert ps(stream, reference) == pytest.approx(0.6)
    assert ls(stream, reference, np.array([0.1, 0.1, 0.4])) == pytest.approx(0)


@pytest.mark.parametrize("records", [20, 1_000, 20_000_000])
@pytest.mark.parametrize(("leaves", "known"), [(2, 100), (48, 500), (48, 10_000)])
def test_chance_passes_a_threshold_no_more_often_than_allowed(records, leaves, known):
    random = np.random.default_rng(records + leaves)
    truth, errors = random.dirichlet(np.full(leaves, 2)), random.uniform(0, 0.5, leaves)
    passed = np.zeros(2)
    for _ in range(300):
        reference = reference_of(random.multinomial(known, truth) / known, errors, known)
        stream = random.multinomial(records, truth) / records
        passed += (
            ps(stream, reference.shares) > ps_threshold(reference, records, 0.02),
            ls(stream, reference.shares, errors) > ls_threshold(reference, records, 0.02),
        )
    assert (passed <= 0.02 * 300).all()
