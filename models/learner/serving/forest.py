"""Trees, packed into eight bytes a node."""

import msgspec
import numpy as np

from leafwatch.models.learner.serving.compiling import compiled, require, require_array
from leafwatch.schemas.arrays import Array

# A node is two words: (left child << 16 | input), and the bits of its cut. The right child follows
# the left. A leaf is its own left child, with a cut too high to pass, so a walk needs no branch.
# The cut's low bits hold the leaf's two commonest classes and the second one's share of 255.
LEAF = 0x60000000
FIRST_SHIFT, SECOND_SHIFT, CLASS_MASK, SHARE_MASK = 18, 8, 0x3FF, 0xFF
_LANES = 16

u32, u64 = np.uint32, np.uint64


@compiled
def _vote(inputs: Array, starts: Array, nodes: Array, cuts: Array, votes: Array) -> None:
    """Walk many rows down a tree at once, so that the processor overlaps their loads."""
    count, width = inputs.shape
    flat = inputs.reshape(count * width)
    at, row = np.empty(count, u32), np.empty(count, u32)
    ends = np.empty(count, u32)
    unit = np.float32(1 / (SHARE_MASK * (len(starts) - 1)))
    for tree in range(len(starts) - 1):
        root = u64(starts[tree])
        for i in range(count):
            at[i], row[i] = 0, i
        walking = u64(count)
        while walking:
            kept = u64(0)
            for lane in range(walking):
                node, i = at[lane], row[lane]
                word = nodes[root + node, 0]
                value = flat[u64(i) * u64(width) + u64(word & u32(0xFFFF))]
                child = u32((word >> u32(16)) + u32(value > cuts[root + node, 1]))
                ends[i], at[kept], row[kept] = child, child, i
                kept += u64(child > node)
            walking = kept
        for i in range(count):
            leaf = nodes[root + ends[i], 1]
            second = np.float32(leaf & SHARE_MASK)
            votes[u64(leaf >> FIRST_SHIFT & CLASS_MASK), i] += unit * (np.float32(255) - second)
            votes[u64(leaf >> SECOND_SHIFT & CLASS_MASK), i] += unit * second


class Forest(msgspec.Struct):
    # int64: where each tree begins, and where the last one ends.
    starts: Array
    nodes: Array

    @classmethod
    def of(cls, trees: list[Array]) -> "Forest":
        return cls(np.cumsum([0, *map(len, trees)]), np.concatenate(trees))

    def vote(self, inputs: Array, votes: Array) -> None:
        """Add to `votes`, which is [classes, rows]."""
        _vote(inputs, self.starts, self.nodes, self.nodes.view(np.float32), votes)

    def check(self, width: int, classes: int) -> None:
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
        payloads = payloads[leaf]
        require((payloads >> 28 == LEAF >> 28).all(), "forest")
        for shift in (FIRST_SHIFT, SECOND_SHIFT):
            require((payloads >> shift & CLASS_MASK).max() < classes, "forest")
