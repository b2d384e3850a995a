"""Decision trees over raw rows, as plain arrays with a compiled descent."""

import msgspec
import numpy as np

from leafwatch.models.compiling import compiled
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.errors import FormatError

# How a split sends a row left.
AT_MOST, AT_MOST_OR_MISSING, EQUAL = range(3)


class Trees(msgspec.Struct):
    """Trees that share one table of splits. A negative root or child `c` is leaf `~c`."""

    # int32 [trees]
    roots: Array
    # For each split: int32 column, float32 threshold or category, uint8 test, int32 [left, right].
    columns: Array
    values: Array
    tests: Array
    children: Array

    @property
    def size(self) -> int:
        """How many leaves there are in all."""
        return len(self.columns) + len(self.roots)

    def descend(self, rows: Array) -> Array:
        """The leaf of every row in every tree, as int32 [trees, rows]."""
        leaves: Array = _descend(
            rows, self.roots, self.columns, self.values, self.tests, self.children
        )
        return leaves

    def check(self, features: int) -> None:
        """Raise `FormatError` unless every descent ends and stays within its arrays."""
        splits = self.columns.size
        layout = [(array.dtype, array.shape) for array in msgspec.structs.astuple(self)]
        if layout != [
            (np.int32, (self.roots.size,)),
            (np.int32, (splits,)),
            (np.float32, (splits,)),
            (np.uint8, (splits,)),
            (np.int32, (splits, 2)),
        ]:
            raise FormatError("a tree's arrays have the wrong types or shapes")
        links = np.concatenate([self.roots, self.children.ravel()])
        if (
            ((self.columns < 0) | (self.columns >= features) | (self.tests > EQUAL)).any()
            or ((links >= splits) | (links < -self.size)).any()
            or ((self.children >= 0) & (self.children <= np.arange(splits)[:, None])).any()
        ):
            raise FormatError("a tree points outside itself or its features")


@compiled
def _descend(
    rows: Array, roots: Array, columns: Array, values: Array, tests: Array, children: Array
) -> Array:
    leaves = np.empty((len(roots), len(rows)), np.int32)
    for tree in range(len(roots)):
        for row in range(len(rows)):
            node = roots[tree]
            while node >= 0:
                value, split, test = rows[row, columns[node]], values[node], tests[node]
                if test == AT_MOST:
                    right = not value <= split
                elif test == AT_MOST_OR_MISSING:
                    right = value > split
                else:
                    right = value != split
                node = children[node, np.intp(right)]
            leaves[tree, row] = ~node
    return leaves
