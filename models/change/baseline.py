"""What change is measured against. It moves only when a policy renews it."""

from collections.abc import Callable
from typing import Self

import msgspec
import numpy as np

from leafwatch.models.change.concept_test import ConceptTest
from leafwatch.models.change.labelled import Labelled, capacity
from leafwatch.models.change.leaf_tree import LeafTree
from leafwatch.models.change.planting import grow_splits, measure
from leafwatch.models.change.reference_fit import fit_reference
from leafwatch.models.change.rules import Rule, Rules
from leafwatch.models.features import Features
from leafwatch.models.learner.costs import mistake_costs
from leafwatch.schemas import limits
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.settings import Settings

KNOWN_ROWS = 20_000
RECENT_ROWS = 2_000
REMEMBERED_RULES = 6
AGREEMENT = 0.55
RowTest = Callable[[Array], Array]


class Baseline(msgspec.Struct):
    features: Features
    tree: LeafTree
    test: ConceptTest
    # A uniform sample of the traffic that the tree's reference stands for.
    usual: Array
    # The labels that the reference model was fitted on, and those that came since.
    known: Labelled
    recent: Labelled
    # Where the concept has changed before: it may well change back.
    earlier: list[Rule] = []
    # Answers about records before this position speak of a concept that is gone.
    valid_from: float = 0.0

    @classmethod
    def start(
        cls,
        rows: Array,
        labels: Array,
        features: Features,
        classes: list[ClassName],
        settings: Settings,
        tree: int,
    ) -> Self:
        most = _known_rows(features)
        known = Labelled.of_history(rows[-most:].copy(), labels[-most:].copy())
        leaf_tree, test, usual = _fit(known, None, [], features, classes, settings, tree)
        return cls(features, leaf_tree, test, usual, known, known.take(slice(0)))

    def add(self, answers: Labelled) -> Labelled:
        """Keep the answers that are about the present concept, and return them."""
        answers = answers.take(answers.positions >= self.valid_from)
        self.recent = self.recent.plus(answers, capacity(RECENT_ROWS, self.usual.shape[1]))
        return answers

    def meeting(self, rules: list[Rule]) -> RowTest:
        """A test of which raw rows meet any of the rules."""
        compiled, model = Rules.of(rules), self.test.model
        return lambda rows: np.asarray(compiled.met(model.opinion(rows).rows).any(1))

    def revise(self, before: float, rules: list[Rule]) -> None:
        """Deal with the labels that a change in these regions has made stale.

        If each old class has mostly become one new class, they are relabelled so, which keeps the
        reference model sharp enough to see the next change there. Otherwise they are dropped.
        """
        model = self.test.model
        for index, rule in enumerate(rules):
            inside = _but_not(self.meeting([rule]), self.meeting(rules[:index]))
            since = self.recent.take((self.recent.positions >= before) & inside(self.recent.rows))
            renamed = _renaming(model.opinion(since.rows).predicted, since.labels)
            self.known, self.recent = (
                _relabelled(each, (each.positions < before) & inside(each.rows), renamed)
                for each in (self.known, self.recent)
            )
        # What the old model predicted means nothing under the next one.
        plain = [[each for each in rule if each.column >= 0] for rule in rules]
        self.earlier = [*self.earlier, *filter(None, plain)][-REMEMBERED_RULES:]
        self.valid_from = before

    def renew(
        self, classes: list[ClassName], settings: Settings, traffic: Array | None = None
    ) -> None:
        """Refit on all labels. With a uniform sample of `traffic`, renew the tree too."""
        recent = msgspec.structs.replace(self.recent, beliefs=self.recent.beliefs[:, :0])
        known = self.known.plus(recent, _known_rows(self.features))
        if not len(known):
            return
        number = self.tree.reference.tree + 1
        sample = self.usual if traffic is None else traffic
        tree, self.test, _ = _fit(
            known, sample, self.earlier, self.features, classes, settings, number
        )
        self.known, self.recent = known, self.recent.take(slice(0))
        if traffic is not None:
            self.tree, self.usual = tree, traffic


def _known_rows(features: Features) -> int:
    # A category becomes many inputs, which makes a fit about three times as slow as a number does.
    return capacity(KNOWN_ROWS, len(features.columns) + 2 * int(features.categorical.sum()))


def _but_not(wanted: RowTest, unwanted: RowTest) -> RowTest:
    return lambda rows: wanted(rows) & ~unwanted(rows)


def _renaming(old: Array, new: Array) -> Array:
    """The class that each old one has become, or -1 where the answers do not agree on one."""
    renamed = np.full(limits.CLASSES, -1)
    for each in np.unique(old):
        votes = np.bincount(new[old == each])
        if votes.max() >= AGREEMENT * (votes.sum() + 1):
            renamed[each] = votes.argmax()
    return renamed


def _relabelled(answers: Labelled, stale: Array, renamed: Array) -> Labelled:
    labels = np.where(stale, renamed[answers.labels], answers.labels).astype(np.int32)
    # Their positions mark them as history, since they are no longer anybody's answers.
    positions = np.where(stale, np.minimum(answers.positions, -1), answers.positions)
    return msgspec.structs.replace(answers, labels=labels, positions=positions).take(labels >= 0)


def _fit(
    known: Labelled,
    sample: Array | None,
    earlier: list[Rule],
    features: Features,
    classes: list[ClassName],
    settings: Settings,
    number: int,
) -> tuple[LeafTree, ConceptTest, Array]:
    categorical, seed = features.categorical, settings.seed + len(known)
    fitted = fit_reference(known, categorical, seed)
    # Half the rows grow the tree and the others measure it. A single row has to do both.
    order = np.random.default_rng(seed).permutation(len(known))
    grown, tried = order[: (len(known) + 1) // 2], np.sort(order[len(known) // 2 :])
    splits = grow_splits(known.rows[grown], known.labels[grown], features, seed % 2**32)
    shares = np.bincount(known.labels, minlength=len(classes)) / len(known)
    costs = mistake_costs(settings, classes, shares)
    losses = costs[known.labels[tried], fitted.held_out.predicted[tried]]
    sample = known.rows[tried] if sample is None else sample
    tree = measure(splits, number, sample, known.rows[tried], losses, features)
    return tree, ConceptTest.of(fitted, known, categorical, splits, earlier), sample
