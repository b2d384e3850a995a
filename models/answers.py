"""Labels joined to the records they are about."""

import msgspec

from leafwatch.schemas.arrays import Array
from leafwatch.schemas.examples import Examples


class Answers(msgspec.Struct):
    """Labels that have just arrived."""

    # int64: a serial number for each, by which it can be taken back.
    serials: Array
    examples: Examples
    # int32: class indices, which may be past those that the examples' votes cover.
    labels: Array
    # False for labels that arrived unasked. Their coming may depend on the class, so they
    # train the model and are evidence of nothing.
    asked: Array
    # For audits, the chance of being asked. NaN for the others.
    chances: Array

    def __len__(self) -> int:
        return len(self.labels)
