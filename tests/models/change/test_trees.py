import msgspec
import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from leafwatch.models.change.growing import Design
from leafwatch.models.change.rules import Rules, in_words, node_rules, tidy
from leafwatch.models.features import Column, Features
from leafwatch.models.values import category_code
from leafwatch.schemas.drift import Condition
from leafwatch.schemas.errors import FormatError

CATEGORICAL = np.array([False, True, False])


def grown(seed):
    random = np.random.default_rng(seed)
    rows = np.column_stack(
        [random.normal(size=900), random.integers(6, size=900) * 1e6, random.integers(4, size=900)]
    ).astype(np.float32)
    rows[random.random(rows.shape) < 0.15] = np.nan
    labels = (rows[:, 0] > 0) ^ (rows[:, 1] == 2e6) ^ np.isnan(rows[:, 1]) ^ np.isnan(rows[:, 2])
    design = Design.of(rows[:600], CATEGORICAL)
    tree = DecisionTreeClassifier(max_leaf_nodes=40, random_state=seed)
    tree.fit(design.matrix(rows[:600]), labels[:600])
    rows[-20:, 1] = 77
    return rows, design, tree, design.trees([tree])


@pytest.mark.parametrize("seed", range(5))
def test_raw_rows_reach_the_leaves_that_scikit_learn_gives_them(seed):
    rows, design, tree, trees = grown(seed)
    trees.check(3)
    theirs = np.searchsorted(
        np.flatnonzero(tree.tree_.children_left < 0), tree.apply(design.matrix(rows))
    )
    assert (trees.descend(rows)[0] == theirs).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_row_meets_the_rule_of_its_own_leaf_and_of_no_other(seed):
    rows, _, _, trees = grown(seed)
    rules = node_rules(trees)
    met = Rules.of([rules[~leaf] for leaf in range(trees.size)]).met(rows)
    assert (met == np.eye(trees.size, dtype=bool)[trees.descend(rows)[0]]).all()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("columns", lambda columns: columns + 3),
        ("columns", lambda columns: columns.astype(np.float32)),
        ("children", lambda children: children * 0),
        ("children", lambda children: children - 1_000),
        ("children", lambda children: children[:-1]),
        ("roots", lambda roots: roots + 1_000),
    ],
)
def test_a_damaged_tree_is_refused_before_it_runs(name, damage):
    trees = grown(0)[3]
    with pytest.raises(FormatError):
        msgspec.structs.replace(trees, **{name: damage(getattr(trees, name))}).check(3)


def test_a_rule_reads_without_what_its_other_conditions_imply():
    features = Features([Column("amount", "number"), Column("country", "category", ["DE", "FR"])])
    rule = [
        Condition(0, ">", 50),
        Condition(1, "!=", category_code("FR")),
        Condition(0, ">", 200),
        Condition(1, "=", category_code("DE")),
    ]
    assert in_words(tidy(rule), features, []) == "amount > 200 and country = DE"
