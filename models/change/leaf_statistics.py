"""PS and LS (Fan et al. 2004) as shares from 0 to 1, and how large chance alone can make them."""

import math

import numpy as np

from leafwatch.schemas.arrays import Array
from leafwatch.schemas.histograms import Reference

# Shifts this small are not worth telling anyone, however many records prove them.
TRIVIAL_PS = 0.05
TRIVIAL_LS = 0.01


def ps(stream: Array, reference: Array) -> float:
    """The share of records that would have to change leaf for the two to agree."""
    return float(np.abs(stream - reference).sum() / 2)


def ls(stream: Array, reference: Array, errors: Array) -> float:
    """How far the expected loss moves if every leaf keeps its own error rate."""
    return float(abs(errors @ (stream - reference)))


def ps_noise(shares: Array, variance: float) -> float:
    """The mean PS between two samples of one distribution. `variance` is 1/n + 1/m."""
    return float(np.sqrt(shares * (1 - shares) * variance / (2 * math.pi)).sum())


def ps_threshold(reference: Reference, records: float, chance: float) -> float:
    """The PS that `records` of an unchanged stream pass with at most this chance."""
    variance = 1 / records + 1 / reference.records
    # McDiarmid's inequality: one record moves PS by at most 1/n, whatever the leaves are.
    noise = ps_noise(reference.shares, variance) + math.sqrt(-math.log(chance) * variance / 2)
    return min(1.0, math.hypot(noise, TRIVIAL_PS, wander_limit(reference, chance)))


def ls_threshold(reference: Reference, records: float, chance: float) -> float:
    """The same for LS, which is a difference of two means, by Bernstein's inequality."""
    variance = 1 / records + 1 / reference.records
    errors, surprise = reference.errors, math.log(2 / chance)
    loss = float(errors @ reference.shares)
    spread = math.sqrt(reference.shares @ (errors - loss) ** 2)
    span = float(np.ptp(errors))
    noise = spread * math.sqrt(2 * surprise * variance) + span * surprise * variance * 2 / 3
    return math.hypot(noise, max(TRIVIAL_LS, loss / 10), span * wander_limit(reference, chance))


def wander_limit(reference: Reference, chance: float) -> float:
    """How far autocorrelated records stray: as a normal tail would, levelling off at 1."""
    return float(1 - (1 - reference.wander) ** math.sqrt(-2 * math.log(chance)))


def effect(share: Array, usual: Array) -> Array:
    """Cohen's h: a difference of shares on the scale where its variance is 1/n + 1/m."""
    difference: Array = 2 * (np.arcsin(np.sqrt(share)) - np.arcsin(np.sqrt(usual)))
    return difference


def moved(share: Array, records: float, usual: Array, known: float, chance: float) -> Array:
    """Which shares differ from the usual ones, which rest on `known` records, beyond chance."""
    pooled = (share * records + usual * known) / (records + known)
    surprise = records * _divergence(share, pooled) + known * _divergence(usual, pooled)
    beyond: Array = surprise > math.log(2 * len(share) / chance)
    return beyond


def _divergence(p: Array, q: Array) -> Array:
    p, q = np.clip(p, 1e-12, 1 - 1e-12), np.clip(q, 1e-12, 1 - 1e-12)
    nats: Array = p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
    return nats
