"""Regions of the stream as rules that a person can read and an array can evaluate."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from leafwatch.models.change.phrases import number
from leafwatch.models.change.trees import AT_MOST_OR_MISSING, EQUAL, Trees
from leafwatch.models.features import Features
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import Condition
from leafwatch.schemas.message import ClassName

Rule = list[Condition]
# Two columns follow a row's own: the predicted class, and the rank of its confidence from 0 to 1.
PREDICTED, SURENESS = -2, -1
_ALL_NUMBERS = 1e29


class Rules(msgspec.Struct):
    """Rules in arrays. Each condition is `low < value <= high`, or its opposite."""

    columns: Array
    lows: Array
    highs: Array
    opposite: Array
    missing: Array
    # Rule `r` has the conditions from `bounds[r]` to `bounds[r + 1]`.
    bounds: Array

    @classmethod
    def of(cls, rules: Sequence[Rule]) -> Self:
        conditions = [condition for rule in rules for condition in rule]
        highs = np.array([each.value for each in conditions], np.float32)
        exact = np.array([each.test in ("=", "!=") for each in conditions], bool)
        return cls(
            np.array([each.column for each in conditions], np.int32),
            np.where(exact, np.nextafter(highs, np.float32(-np.inf)), np.float32(-np.inf)),
            highs,
            np.array([each.test in (">", "!=") for each in conditions], bool),
            np.array([each.missing for each in conditions], bool),
            np.cumsum([0, *map(len, rules)]),
        )

    def met(self, rows: Array) -> Array:
        """Whether each row meets each rule, as [rows, rules]."""
        values = rows[:, self.columns]
        within = (self.lows < values) & (values <= self.highs)
        failed = np.zeros((len(rows), len(self.columns) + 1), np.int16)
        failed[:, 1:] = np.where(np.isnan(values), ~self.missing, within == self.opposite)
        so_far = failed.cumsum(1, np.int16)[:, self.bounds]
        met: Array = so_far[:, 1:] == so_far[:, :-1]
        return met


def meets(rule: Rule, rows: Array) -> Array:
    return Rules.of([rule]).met(rows)[:, 0]


def extended(rows: Array, predicted: Array, sureness: Array) -> Array:
    return np.column_stack([rows, predicted, sureness]).astype(np.float32)


def node_rules(tree: Trees) -> dict[int, Rule]:
    """The rule of every node of one tree. Leaf `l` is node `~l`."""
    rules: dict[int, Rule] = {int(tree.roots[0]): []}
    for node, (left, right) in enumerate(tree.children.tolist()):
        column, value = int(tree.columns[node]), float(tree.values[node])
        exact, missing = tree.tests[node] == EQUAL, bool(tree.tests[node] == AT_MOST_OR_MISSING)
        passed = Condition(column, "=" if exact else "<=", value, missing)
        failed = Condition(column, "!=" if exact else ">", value, not missing)
        rules[left], rules[right] = tidy([*rules[node], passed]), tidy([*rules[node], failed])
    return rules


def tidy(rule: Rule) -> Rule:
    """The same rule without conditions that others imply."""
    kept: dict[object, Condition] = {}
    named = {each.column for each in rule if each.test == "="}
    for each in rule:
        if each.test == "!=" and each.column in named:
            continue
        key = each if each.test in ("=", "!=") else (each.column, each.test)
        other = kept.get(key, each)
        value = (min if each.test == "<=" else max)(each.value, other.value)
        kept[key] = Condition(each.column, each.test, value, each.missing and other.missing)
    return list(kept.values())


def in_words(rule: Rule, features: Features, classes: list[ClassName]) -> str:
    """Such as "amount > 200 and country = DE"."""
    return " and ".join(_words(each, features, classes) for each in rule) or "all records"


def _words(condition: Condition, features: Features, classes: list[ClassName]) -> str:
    column, test, value = condition.column, condition.test, condition.value
    if column == PREDICTED:
        return f"the class used to be {classes[int(value)]}"
    if column == SURENESS:
        side, share = ("least", value) if test == "<=" else ("most", 1 - value)
        return f"among the {share:.0%} {side} clear-cut records"
    name = features.columns[column].name
    if test in ("=", "!="):
        return f"{name} {test} {features.category_name(column, value) or 'a newer category'}"
    if value > _ALL_NUMBERS:
        return f"{name} is {'present' if test == '<=' else 'missing'}"
    return f"{name} {test} {value_in_words(value, features, column)}"


def value_in_words(value: float, features: Features, column: int) -> str:
    if features.columns[column].kind == "date" and abs(value) < 1e6:
        return str(np.datetime64(round(value), "D"))
    return number(value)
