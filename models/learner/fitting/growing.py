"""Grows one randomised tree, in the manner of Geurts et al. 2006.

scikit-learn spends longer setting up a tree of this size than this takes to grow it, and the
trainer regrows a few for every label.
"""

from typing import NamedTuple

import numpy as np

from leafwatch.models.compiling import compiled, inlined
from leafwatch.models.learner.serving.forest import FIRST_SHIFT, LEAF, SECOND_SHIFT, SHARE_MASK
from leafwatch.schemas.arrays import Array

f32 = np.float32
u32 = np.uint32
i32, u64 = np.int32, np.uint64
# Columns of the table of nodes.
_START, _END, _CHILD, _INPUT, _FIRST, _SECOND = range(6)
_CUT, _IMPURITY, _SHARE, _GAIN = range(4)
_DRAWS = 4096


class Shape(NamedTuple):
    """A split is the best of `cuts` even cuts, at a random offset, on each of `tries` inputs."""

    tries: int
    cuts: int
    # The fewest rows in a leaf, and the most nodes.
    leaf: int
    nodes: int


def grow(
    inputs: Array,
    labels: Array,
    weights: Array,
    members: Array,
    random: np.random.Generator,
    shape: Shape,
) -> tuple[Array, Array]:
    """A packed tree for the `members` of `inputs` [rows, inputs], and each input's importance."""
    nodes = min(shape.nodes, 2 * len(members) + 1)
    links, values = np.zeros((nodes, 6), i32), np.zeros((nodes, 4), f32)
    draws = random.random(_DRAWS, f32)
    count = _grow(inputs, labels, weights, members.astype(u32), links, values, draws, *shape[:3])
    links, values = links[:count].astype(u32), values[:count]
    split = links[:, _CHILD] > 0
    share = (values[:, _SHARE] * SHARE_MASK + 0.5).astype(u32)
    leaves = LEAF | links[:, _FIRST] << FIRST_SHIFT | links[:, _SECOND] << SECOND_SHIFT | share
    tree = np.empty((count, 2), u32)
    tree[:, 0] = np.where(split, links[:, _CHILD], np.arange(count)) << 16 | links[:, _INPUT]
    tree[:, 1] = np.where(split, values[:, _CUT].view(u32), leaves)
    return tree, np.bincount(links[:, _INPUT], values[:, _GAIN], inputs.shape[1])


@compiled
def _grow(
    inputs: Array,
    labels: Array,
    weights: Array,
    members: Array,
    links: Array,
    values: Array,
    draws: Array,
    tries: int,
    cuts: int,
    leaf: int,
) -> int:
    """Split the most impure nodes first, so that a limit on nodes costs the least."""
    classes, width = labels.max() + 1, inputs.shape[1]
    totals, present, left = np.zeros(classes, f32), np.zeros(classes, u32), np.zeros(classes, f32)
    lows, highs, order = np.empty(width, f32), np.empty(width, f32), np.empty(width, u32)
    starts, scales = np.empty(tries, f32), np.empty(tries, f32)
    # The weight of each class, and the number of rows, in each part of each input that is tried.
    sums, counts = np.zeros((classes, tries, cuts + 1), f32), np.zeros((tries, cuts + 1), i32)
    links[0, _END], values[0, _IMPURITY] = len(members), np.inf
    count, drawn, bar, highest = 1, 0, f32(np.inf), f32(0)
    node = -1
    while True:
        node += 1
        if node == count:
            if highest == 0:
                return count
            node, bar, highest = 0, highest / f32(2), f32(0)
        if values[node, _IMPURITY] < bar:
            highest = max(highest, values[node, _IMPURITY])
            continue
        start, end = u32(links[node, _START]), u32(links[node, _END])
        kinds = _weigh(labels, weights, members, start, end, totals, present)
        whole, purity = _describe(totals, present, kinds, links, values, node)
        if kinds == 1 or end - start < 2 * leaf or count + 2 > len(links):
            continue
        if whole - purity < bar and len(links) <= 2 * len(members):
            values[node, _IMPURITY] = max(f32(0), whole - purity)
            highest = max(highest, values[node, _IMPURITY])
            continue

        varied = _find_varied(inputs, members, start, end, lows, highs, order)
        tried = min(tries, varied)
        for j in range(tried):
            drawn = (drawn + 2) % (_DRAWS - 1)
            other = min(varied - 1, j + int(draws[drawn] * (varied - j)))
            order[j], order[other] = order[other], order[j]
            scales[j] = f32(cuts) / (highs[order[j]] - lows[order[j]])
            starts[j] = lows[order[j]] - draws[drawn + 1] / scales[j]
        counts[:] = 0
        for c in range(kinds):
            sums[present[c]] = 0
        for i in range(start, end):
            member = members[i]
            label, weight = u32(labels[member]), weights[member]
            for j in range(u64(tried)):
                place = u32(min(f32(cuts), (inputs[member, order[j]] - starts[j]) * scales[j]))
                sums[label, j, place] += weight
                if leaf > 1:
                    counts[j, place] += 1

        best, best_input, best_cut = f32(0), u32(0), f32(0)
        for j in range(tried):
            on_left, weight = 0, f32(0)
            for c in range(kinds):
                left[present[c]] = 0
            for part in range(cuts):
                on_left += counts[j, part]
                pure_left, pure_right = f32(0), f32(0)
                for c in range(kinds):
                    label = present[c]
                    weight += sums[label, j, part]
                    left[label] += sums[label, j, part]
                    pure_left += left[label] * left[label]
                    pure_right += (totals[label] - left[label]) * (totals[label] - left[label])
                is_roomy = leaf == 1 or min(on_left, end - start - on_left) >= leaf
                if is_roomy and 0 < weight < whole * f32(0.99999):
                    score = pure_left / weight + pure_right / (whole - weight)
                    # Of cuts that part the same rows, keep one at random.
                    draw = draws[(drawn + j * cuts + part) % _DRAWS]
                    if score > best or (score == best and draw < 0.4):
                        best, best_input = score, order[j]
                        best_cut = starts[j] + f32(part + 1) / scales[j]
        if best == 0:
            continue

        middle = np.int64(start)
        for i in range(start, end):
            member = members[i]
            members[i], members[middle] = members[middle], member
            middle += inputs[member, best_input] <= best_cut
        if start < middle < end:
            links[node, _CHILD], links[node, _INPUT] = count, best_input
            values[node, _CUT], values[node, _GAIN] = best_cut, max(f32(0), best - purity)
            links[count, _START], links[count, _END] = start, middle
            links[count + 1, _START], links[count + 1, _END] = middle, end
            values[count, _IMPURITY] = values[count + 1, _IMPURITY] = np.inf
            count += 2


@inlined
def _weigh(
    labels: Array,
    weights: Array,
    members: Array,
    start: u32,
    end: u32,
    totals: Array,
    present: Array,
) -> int:
    """Sum each class's weight in a node, list the classes that it holds, and count them."""
    totals[:], kinds = 0, 0
    for i in range(start, end):
        label = u32(labels[members[i]])
        if totals[label] == 0:
            present[kinds] = label
            kinds += 1
        totals[label] += weights[members[i]]
    return kinds


@inlined
def _describe(
    totals: Array, present: Array, kinds: int, links: Array, values: Array, node: int
) -> tuple[f32, f32]:
    """Make the node a leaf for now, and give its weight and its purity."""
    whole, squares, most, next_most = f32(0), f32(0), f32(0), f32(0)
    first, second = present[0], present[0]
    for c in range(kinds):
        total = totals[present[c]]
        whole += total
        squares += total * total
        if total > most:
            first, second, most, next_most = present[c], first, total, most
        elif total > next_most:
            second, next_most = present[c], total
    links[node, _FIRST], links[node, _SECOND] = first, second
    values[node, _SHARE], values[node, _IMPURITY] = next_most / (most + next_most), 0
    return whole, squares / whole


@inlined
def _find_varied(
    inputs: Array, members: Array, start: u32, end: u32, lows: Array, highs: Array, order: Array
) -> int:
    """Find every input's range in a node, list the inputs that vary there, and count them."""
    lows[:], highs[:] = np.inf, -np.inf
    # Four rows at a time, since each pass must wait for the stores of the one before.
    last = int(end) - 1
    for i in range(start, end, 4):
        a, b = members[i], members[min(i + 1, last)]
        c, d = members[min(i + 2, last)], members[min(i + 3, last)]
        for j in range(u64(len(lows))):
            w, x, y, z = inputs[a, j], inputs[b, j], inputs[c, j], inputs[d, j]
            lows[j] = min(min(w, x), min(y, z), lows[j])
            highs[j] = max(max(w, x), max(y, z), highs[j])
    varied = 0
    for j in range(len(lows)):
        order[varied] = j
        varied += highs[j] - lows[j] >= 1e-5
    return varied
