"""The small monitoring tree, whose leaves the classifiers count."""

import msgspec

from leafwatch.models.change.trees import Trees
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.histograms import Reference


class LeafTree(msgspec.Struct):
    """One tree over raw rows, and what its histograms are compared with."""

    splits: Trees
    reference: Reference

    def leaves(self, rows: Array) -> Array:
        """The leaf of each row, as int32."""
        leaves: Array = self.splits.descend(rows)[0]
        return leaves

    def check(self, features: int) -> None:
        """Raise `FormatError` unless the tree is safe to run on rows this wide."""
        self.splits.check(features)
        reference = self.reference
        if (
            len(self.splits.roots) != 1
            or {reference.shares.shape, reference.errors.shape} != {(self.splits.size,)}
            or {reference.missing.shape, reference.unseen.shape} != {(features,)}
            or len(reference.features) != features
        ):
            raise FormatError("the monitoring tree does not match its reference")
