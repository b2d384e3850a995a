"""Trees, packed into eight bytes a node."""

import msgspec
import numpy as np

from leafwatch.models.compiling import compiled
from leafwatch.models.learner.serving.checks import require, require_array
from leafwatch.models.learner.serving.lanes import LANES, above, add
from leafwatch.schemas.arrays import Array

# A node is two words: (left child << 16 | input), and the bits of its cut. The right child follows
# the left. A leaf is its own left child. In place of a cut it has the LEAF tag, its
# two commonest classes and the second one's share of 255.
LEAF = 0x60000000
FIRST_SHIFT, SECOND_SHIFT, CLASS_MASK, SHARE_MASK = 18, 8, 0x3FF, 0xFF

u32, u64 = np.uint32, np.uint64


@compiled
def _vote(blocks: Array, starts: Array, nodes: Array, cuts: Array, votes: Array) -> None:
    """Send each block down all trees at once, breadth first, as a mask of rows for each node.

    Queues grow by adding a condition to their length, since a branch would often be mispredicted.
    """
    trees = len(starts) - 1
    unit = np.float32(1 / (SHARE_MASK * trees))
    roots, places = np.empty((2, len(nodes) + 1), u32)
    masks, leaf_masks = np.empty((2, len(nodes) + 1), u64)
    leaves, sums = np.empty(len(nodes) + 1, u32), np.empty((len(votes), LANES), np.float32)
    for number in range(len(blocks)):
        block, first = blocks[number], number * LANES
        rows = min(LANES, votes.shape[1] - first)
        for tree in range(trees):
            roots[tree], places[tree], masks[tree] = starts[tree], 0, ~u64(0) >> u64(LANES - rows)
        head, tail, reached = u64(0), u64(trees), u64(0)
        while head < tail:
            root, place, mask = roots[head], places[head], masks[head]
            head += u64(1)
            word = nodes[root + place, 0]
            child = u32(word >> u32(16))
            leaves[reached], leaf_masks[reached] = nodes[root + place, 1], mask
            reached += u64(child == place)
            mask *= u64(child != place)
            right = mask & above(block, word & u32(0xFFFF), cuts[root + place, 1])
            roots[tail], places[tail], masks[tail] = root, child, mask ^ right
            tail += u64(mask != right)
            roots[tail], places[tail], masks[tail] = root, child + u32(1), right
            tail += u64(right != u64(0))
        sums[:] = 0
        for index in range(reached):
            leaf, mask = leaves[index], leaf_masks[index]
            second = unit * np.float32(leaf & SHARE_MASK)
            add(sums, leaf >> FIRST_SHIFT & CLASS_MASK, mask, unit * np.float32(255) - second)
            if second:
                add(sums, leaf >> SECOND_SHIFT & CLASS_MASK, mask, second)
        for label in range(len(votes)):
            out, summed = votes[label, first:], sums[label]
            for row in range(rows):
                out[row] = summed[row]


class Forest(msgspec.Struct):
    # int64: where each tree begins, and where the last one ends.
    starts: Array
    nodes: Array

    @classmethod
    def of(cls, trees: list[Array]) -> "Forest":
        return cls(np.cumsum([0, *map(len, trees)]), np.concatenate(trees))

    def vote(self, blocks: Array, votes: Array) -> None:
        """Fill `votes`, which is [classes, rows], for inputs that are `in_blocks`."""
        _vote(blocks, self.starts, self.nodes, self.nodes.view(np.float32), votes)

    def check(self, width: int, classes: int) -> None:
        """Not compiled: commands that only read a model would take half a second longer."""
        require_array(self.starts, np.int64, (None,), "forest")
        require_array(self.nodes, u32, (None, 2), "forest")
        sizes = np.diff(self.starts)
        require(len(sizes) and sizes.min() > 0 and self.starts.min() == 0, "forest")
        require(self.starts[0] == 0 and self.starts[-1] == len(self.nodes), "forest")
        words, payloads = self.nodes.T
        place = np.arange(len(words)) - np.repeat(self.starts[:-1], sizes)
        children = words >> 16
        leaf = children == place
        inside = (children > place) & (children + 1 < np.repeat(sizes, sizes))
        require((leaf | inside).all() and (words & 0xFFFF).max() < width, "forest")
        # The walk's queues have room for each node once.
        splits = (children + np.repeat(self.starts[:-1], sizes))[~leaf]
        require(np.bincount(np.r_[splits, splits + 1]).max(initial=0) <= 1, "forest")
        payloads = payloads[leaf]
        require((payloads >> 28 == LEAF >> 28).all(), "forest")
        for shift in (FIRST_SHIFT, SECOND_SHIFT):
            require((payloads >> shift & CLASS_MASK).max() < classes, "forest")
