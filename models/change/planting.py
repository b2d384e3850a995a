"""Grow the monitoring tree and measure its reference."""

import math

import numpy as np
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor

from leafwatch.models.change.growing import Design
from leafwatch.models.change.leaf_statistics import ps, ps_noise
from leafwatch.models.change.leaf_tree import LeafTree
from leafwatch.models.change.trees import Trees
from leafwatch.models.features import Features
from leafwatch.models.values import category_code
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.histograms import Reference

LEAVES = 48
FEWEST_IN_A_LEAF = 10
# The most classes, and the most features, that the tree tries to tell apart.
TARGETS = 24
# Two equal classes have a variance of 0.8 on this scale.
FEATURES_VARIANCE = 0.3


def grow_splits(rows: Array, labels: Array, features: Features, seed: int) -> Trees:
    """Split mostly by class, and a little by the features, so that a shift in any of them shows."""
    design = Design.of(rows, features.categorical)
    matrix = design.matrix(rows)
    shares = np.bincount(labels) / len(labels)
    common = np.argsort(-shares)[: min(TARGETS, np.count_nonzero(shares))]
    # Rare classes weigh more, so that they get leaves of their own and their growth shows.
    classes = (labels[:, None] == common) * shares[common] ** -0.35
    # Dates move on whatever happens.
    steady = np.flatnonzero([features.columns[column].kind != "date" for column in design.columns])
    ranks = rankdata(
        np.nan_to_num(matrix[:, np.random.default_rng(seed).permutation(steady)[:TARGETS]]), axis=0
    )
    ranks *= math.sqrt(FEATURES_VARIANCE / max(ranks.var(0).sum(), 1e-9))
    tree = DecisionTreeRegressor(
        max_leaf_nodes=LEAVES,
        min_samples_leaf=max(FEWEST_IN_A_LEAF, len(rows) // 400),
        max_features=min(len(design.columns), 64),
        random_state=seed,
    )
    return design.trees([tree.fit(matrix, np.column_stack([classes, ranks]))])


def measure(
    splits: Trees, number: int, sample: Array, tried: Array, losses: Array, features: Features
) -> LeafTree:
    """Take p_D from a uniform `sample` in stream order, and err from the `losses` on `tried`."""
    leaves = splits.descend(sample)[0]
    shares = np.bincount(leaves, minlength=splits.size) / len(sample)
    where = splits.descend(tried)[0]
    # One record's worth of the overall loss speaks for leaves that none reached.
    errors = (np.bincount(where, losses, splits.size) + losses.mean()) / (
        np.bincount(where, minlength=splits.size) + 1
    )
    reference = Reference(
        tree=number,
        shares=shares,
        errors=errors,
        records=len(sample),
        features=features.names,
        missing=np.isnan(sample).mean(0),
        unseen=_unseen(sample, features),
        wander=_wander(leaves, shares),
    )
    return LeafTree(splits, reference)


def _unseen(sample: Array, features: Features) -> Array:
    rates = np.zeros(sample.shape[1])
    for index in np.flatnonzero(features.categorical):
        codes, counts = np.unique(sample[:, index], return_counts=True)
        known = np.isin(codes, [category_code(text) for text in features.columns[index].known])
        # Good and Turing: categories seen once tell how often unseen ones will come.
        rates[index] = counts[~np.isnan(codes) & (~known | (counts == 1))].sum() / len(sample)
    return rates


def _wander(leaves: Array, shares: Array) -> float:
    """The usual PS of a stretch of the sample against all of it, less what sampling explains."""
    stretches = np.array_split(leaves, min(len(leaves), max(8, len(leaves) // 500)))
    seen = [ps(np.bincount(each, None, len(shares)) / len(each), shares) for each in stretches]
    noise = 1.08 * ps_noise(shares, 1 / len(stretches[-1]))
    return math.sqrt(max(0.0, np.mean(np.square(seen)) - noise**2))
