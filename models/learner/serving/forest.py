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
    """Walk several rows down a tree in step, so that the processor overlaps their loads."""
    at = np.empty(_LANES, u32)
    unit = np.float32(1 / (SHARE_MASK * (len(starts) - 1)))
    for tree in range(len(starts) - 1):
        words, tree_cuts = nodes[starts[tree] :], cuts[starts[tree] :]
        for first in range(0, len(inputs), _LANES):
            lanes = min(_LANES, len(inputs) - first)
            for lane in range(_LANES):
                at[lane] = 0
            moved = u32(1)
            while moved:
                moved = u32(0)
                for lane in range(lanes):
                    node = at[lane]
                    word = words[node, 0]
                    value = inputs[u64(first + lane), word & u32(0xFFFF)]
                    at[lane] = child = u32((word >> u32(16)) + u32(value > tree_cuts[node, 1]))
                    moved |= child ^ node
            for lane in range(lanes):
                leaf, row = words[at[lane], 1], u64(first + lane)
                second = unit * np.float32(leaf & SHARE_MASK)
                votes[u64(leaf >> FIRST_SHIFT & CLASS_MASK), row] += unit * np.float32(255) - second
                votes[u64(leaf >> SECOND_SHIFT & CLASS_MASK), row] += second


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
