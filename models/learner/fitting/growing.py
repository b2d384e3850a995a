"""Grows one randomised tree, in the manner of Geurts et al. 2006.

scikit-learn spends longer setting up a tree of this size than this takes to grow it, and the
trainer regrows a few for every label.
"""

import numpy as np

from leafwatch.models.compiling import compiled
from leafwatch.models.learner.serving.forest import FIRST_SHIFT, LEAF, SECOND_SHIFT, SHARE_MASK
from leafwatch.schemas.arrays import Array

f32, i32, u32 = np.float32, np.int32, np.uint32
# Columns of the table of nodes.
_START, _END, _CHILD, _INPUT, _FIRST, _SECOND = range(6)
_CUT, _IMPURITY, _SHARE, _GAIN = range(4)


def grow(
    columns: Array,
    labels: Array,
    weights: Array,
    members: Array,
    random: np.random.Generator,
    *,
    tries: int,
    cuts: int,
    leaf: int,
    nodes: int,
) -> tuple[Array, Array]:
    """A packed tree for the `members` of `columns` [inputs, rows], and each input's importance.

    A split is the best of `cuts` evenly spaced cuts, at a random offset, on each of `tries` inputs.
    """
    nodes = min(nodes, 2 * len(members) + 1)
    links, values = np.zeros((nodes, 6), i32), np.zeros((nodes, 4), f32)
    classes = int(labels.max()) + 1
    count = _grow(
        columns,
        labels,
        weights,
        members.astype(u32),
        links,
        values,
        np.zeros((cuts + 3, classes), f32),
        np.zeros(cuts + 1, i32),
        np.zeros(classes, u32),
        np.arange(len(columns), dtype=u32),
        np.empty(len(members), f32),
        random.random(4096, f32),
        tries,
        leaf,
    )
    links, values = links[:count].astype(u32), values[:count]
    split = links[:, _CHILD] > 0
    share = (values[:, _SHARE] * SHARE_MASK + 0.5).astype(u32)
    leaves = LEAF | links[:, _FIRST] << FIRST_SHIFT | links[:, _SECOND] << SECOND_SHIFT | share
    tree = np.empty((count, 2), u32)
    tree[:, 0] = np.where(split, links[:, _CHILD], np.arange(count)) << 16 | links[:, _INPUT]
    tree[:, 1] = np.where(split, values[:, _CUT].view(u32), leaves)
    return tree, np.bincount(links[:, _INPUT], values[:, _GAIN], len(columns))


@compiled
def _grow(
    columns: Array,
    labels: Array,
    weights: Array,
    members: Array,
    links: Array,
    values: Array,
    sums: Array,
    counts: Array,
    present: Array,
    order: Array,
    gathered: Array,
    draws: Array,
    tries: int,
    leaf: int,
) -> int:
    """Split the most impure nodes first, so that a limit on nodes costs the least."""
    cuts, totals, left = len(counts) - 1, sums[-1], sums[-2]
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
        kinds = 0
        for i in range(start, end):
            label = u32(labels[members[i]])
            if totals[label] == 0:
                present[kinds] = label
                kinds += 1
            totals[label] += weights[members[i]]
        whole, purity, most, next_most = f32(0), f32(0), f32(0), f32(0)
        first, second = present[0], present[0]
        for c in range(kinds):
            total = totals[present[c]]
            whole += total
            purity += total * total
            if total > most:
                first, second, most, next_most = present[c], first, total, most
            elif total > next_most:
                second, next_most = present[c], total
        purity /= whole
        links[node, _FIRST], links[node, _SECOND] = first, second
        values[node, _SHARE] = next_most / (most + next_most)
        values[node, _IMPURITY] = 0
        best, best_input, best_cut, tried = f32(0), u32(0), f32(0), 0
        if kinds == 1 or end - start < 2 * leaf or count + 2 > len(links):
            tried = tries
        elif whole - purity < bar and len(links) <= 2 * len(members):
            values[node, _IMPURITY], tried = max(f32(0), whole - purity), tries
            highest = max(highest, values[node, _IMPURITY])

        for j in range(len(order)):
            if tried == tries:
                break
            drawn = (drawn + 2) % (len(draws) - 1)
            other = min(len(order) - 1, j + int(draws[drawn] * (len(order) - j)))
            order[j], order[other] = order[other], order[j]
            column = columns[order[j]]
            low, high = f32(np.inf), f32(-np.inf)
            for i in range(start, end):
                gathered[i] = value = column[members[i]]
                low, high = min(low, value), max(high, value)
            if high - low < 1e-5:
                continue
            tried += 1
            offset, scale = draws[drawn + 1], f32(cuts) / (high - low)
            for part in range(cuts + 1):
                counts[part] = 0
                for c in range(kinds):
                    sums[part, present[c]] = left[present[c]] = 0
            for i in range(start, end):
                place = u32(min(f32(cuts), (gathered[i] - low) * scale + offset))
                sums[place, u32(labels[members[i]])] += weights[members[i]]
                counts[place] += 1
            on_left, weight = 0, f32(0)
            for part in range(cuts):
                on_left += counts[part]
                pure_left, pure_right = f32(0), f32(0)
                for c in range(kinds):
                    label = present[c]
                    weight += sums[part, label]
                    left[label] += sums[part, label]
                    pure_left += left[label] * left[label]
                    pure_right += (totals[label] - left[label]) * (totals[label] - left[label])
                if min(on_left, end - start - on_left) >= leaf and weight < whole * f32(0.99999):
                    score = pure_left / weight + pure_right / (whole - weight)
                    # Of cuts that part the same rows, keep one at random.
                    if score > best or (score == best and draws[(drawn + part) % 4096] < 0.4):
                        best, best_input = score, order[j]
                        best_cut = low + (f32(part + 1) - offset) / scale
        for c in range(kinds):
            totals[present[c]] = 0
        if best == 0:
            continue

        middle = np.int64(start)
        for i in range(start, end):
            member = members[i]
            members[i], members[middle] = members[middle], member
            middle += columns[best_input, member] <= best_cut
        if start < middle < end:
            links[node, _CHILD], links[node, _INPUT] = count, best_input
            values[node, _CUT], values[node, _GAIN] = best_cut, max(f32(0), best - purity)
            links[count, _START], links[count, _END] = start, middle
            links[count + 1, _START], links[count + 1, _END] = middle, end
            values[count, _IMPURITY] = values[count + 1, _IMPURITY] = np.inf
            count += 2
