import contextlib
import subprocess
import sys

import msgspec
import numpy as np
import pytest

from leafwatch.models.learner.context import WARM_UP, Context
from leafwatch.models.learner.predictor import Predictor
from leafwatch.models.learner.serving.forest import LEAF, Forest
from leafwatch.models.learner.serving.kernel import likeness
from leafwatch.models.learner.serving.lanes import in_blocks
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.errors import FormatError
from tests.lessons import Classroom, first_sign, points

ROWS = points(4_000)
ROWS[:, 3] = np.arange(4_000) * 7 % 60


@pytest.fixture(scope="module")
def predictor():
    return Classroom(ROWS[:500], first_sign(ROWS[:500] + 0.5 * ROWS[500:1_000]), [3]).predictor


def said(predictor, *batches):
    context = Context()
    return np.concatenate([predictor.score(rows, context).probabilities for rows in batches])


def test_scores_do_not_depend_on_how_batches_are_cut(predictor):
    cut = said(predictor, *np.split(ROWS, [0, 1, 18, 600, 601]))
    np.testing.assert_allclose(cut, said(predictor, ROWS), atol=1e-4)


def test_no_score_depends_on_a_later_row(predictor):
    other = np.r_[ROWS[:100], 9 * ROWS[200:300]]
    np.testing.assert_array_equal(said(predictor, other)[:100], said(predictor, ROWS[:200])[:100])


def test_warming_up_restores_the_context(predictor):
    warmed = said(predictor, ROWS[-WARM_UP - 100 :])
    np.testing.assert_allclose(warmed[-100:], said(predictor, ROWS)[-100:], atol=1e-4)


def test_one_huge_value_is_soon_forgotten(predictor):
    spoiled = ROWS[:600].copy()
    spoiled[100, :3] = 3e38
    np.testing.assert_allclose(
        said(predictor, spoiled)[400:], said(predictor, ROWS)[400:600], atol=0.02
    )


def test_a_partition_follows_the_level_as_closely_as_the_whole_stream_does(predictor):
    rows = ROWS + 3 * np.sin(np.arange(len(ROWS), dtype=np.float32) / 50)[:, None]
    whole = predictor.score(rows, Context()).context[::4, -3:]
    parts = (predictor.score(rows[::4], Context.among(n)).context[:, -3:] for n in (4, 1))
    paced, unpaced = (np.abs(part - whole).mean() for part in parts)
    assert paced < unpaced / 2


def test_stored_examples_get_the_same_probabilities_again(predictor):
    seen = predictor.score(ROWS, Context()).examples(np.arange(50, 250), np.zeros(200))
    np.testing.assert_allclose(predictor.believe(seen), seen.probabilities, atol=1e-4)
    np.testing.assert_array_equal(predictor.decide(seen), seen.decisions)


def test_the_fast_kernel_is_the_laplace_kernel():
    one, other = points(30), 3 * points(40, seed=1)
    exact = np.exp(-np.linalg.norm(one[:, None] - other, axis=2))
    np.testing.assert_allclose(likeness(one, other), exact, rtol=1e-3)


def array_fields(value):
    if isinstance(value, list):
        for each in value:
            yield from array_fields(each)
    elif isinstance(value, msgspec.Struct):
        for name in value.__struct_fields__:
            if isinstance(getattr(value, name), np.ndarray):
                yield value, name
            yield from array_fields(getattr(value, name))


def test_an_array_of_the_wrong_type_or_shape_is_refused(predictor):
    copy = unpack(pack(predictor), Predictor)
    copy.check(4, 2)
    for owner, name in array_fields(copy):
        good = getattr(owner, name)
        for bad in (good.astype(np.float16 if good.dtype.kind == "f" else np.uint8), good[None]):
            setattr(owner, name, bad)
            with pytest.raises(FormatError):
                copy.check(4, 2)
        setattr(owner, name, good)


@pytest.mark.parametrize(("features", "classes"), [(3, 2), (4, 1), (4, 3)])
def test_a_predictor_for_other_features_or_classes_is_refused(predictor, features, classes):
    with pytest.raises(FormatError):
        predictor.check(features, classes)


def test_damaged_indices_are_refused_or_harmless(predictor):
    random, copy = np.random.default_rng(0), unpack(pack(predictor), Predictor)
    indices = [getattr(*field) for field in array_fields(copy)]
    for array in (each.reshape(-1) for each in indices if each.dtype.kind in "iu" and each.size):
        for _ in range(30):
            place = random.integers(len(array))
            good = array[place]
            array[place] ^= array.dtype.type(1 << random.integers(31))
            with contextlib.suppress(FormatError):
                copy.check(4, 2)
                np.testing.assert_allclose(said(copy, ROWS[:64]).sum(1), 1, atol=1e-4)
            array[place] = good


def test_classifiers_and_samplers_load_neither_scikit_learn_nor_the_fitting_code():
    code = (
        "import sys, leafwatch.models.learner.predictor, leafwatch.models.learner.choice;"
        "print([name for name in sys.modules if 'sklearn' in name or 'learner.fitting' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def walk(forest, tree, row):
    nodes, place = forest.nodes[forest.starts[tree] :], 0
    while (child := nodes[place, 0] >> 16) != place:
        place = child + (row[nodes[place, 0] & 0xFFFF] > nodes.view(np.float32)[place, 1])
    return int(nodes[place, 1])


@pytest.mark.parametrize("count", [1, 63, 64, 65, 200])
def test_a_forest_votes_as_if_each_row_walked_alone(predictor, count):
    forest = predictor.experts.forests[1]
    inputs = points(count * predictor.encoding.width, seed=count)[:, 0].reshape(count, -1).copy()
    expected, trees = np.zeros((2, count)), len(forest.starts) - 1
    for tree in range(trees):
        for index, row in enumerate(inputs):
            leaf = walk(forest, tree, row)
            expected[leaf >> 18 & 0x3FF, index] += (255 - leaf % 256) / 255 / trees
            expected[leaf >> 8 & 0x3FF, index] += leaf % 256 / 255 / trees
    votes = np.full((2, count), np.nan, np.float32)
    forest.vote(in_blocks(inputs), votes)
    np.testing.assert_allclose(votes, expected, atol=1e-5)


def test_checking_a_model_runs_no_compiled_code(predictor, tmp_path):
    (tmp_path / "predictor").write_bytes(pack(predictor))
    code = (
        "import pathlib, sys; from leafwatch.models.learner.predictor import Predictor;"
        "from leafwatch.schemas.arrays import unpack; import numba.core.dispatcher as numba;"
        "numba.Dispatcher.compile = None;"
        "unpack(pathlib.Path(sys.argv[1]).read_bytes(), Predictor).check(4, 2); print('sound')"
    )
    command = [sys.executable, "-c", code, tmp_path / "predictor"]
    assert subprocess.check_output(command, text=True).strip() == "sound"


def test_a_tree_whose_splits_share_children_is_refused():
    words = np.array([1, 3, 3, 3, 4], np.uint32) << 16
    forest = Forest.of([np.column_stack([words, np.full(5, LEAF, np.uint32)])])
    with pytest.raises(FormatError):
        forest.check(1, 2)
