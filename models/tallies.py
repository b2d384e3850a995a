"""Adding up counts that were made under one tree."""

from collections.abc import Sequence

import numpy as np

from leafwatch.schemas.histograms import Tally

# How many new categories of a feature are kept as examples.
NEW_VALUES = 5


def add_tallies(tallies: Sequence[Tally]) -> Tally:
    total = tallies[0]
    for tally in tallies[1:]:
        # The list of classes only grows, so the shorter one is a prefix of the longer.
        fewer, more = sorted((total, tally), key=lambda each: len(each.classes))
        predicted = np.array(more.predicted)
        predicted[: len(fewer.predicted)] += fewer.predicted
        new_values = {
            name: sorted({*total.new_values.get(name, ()), *values})[:NEW_VALUES]
            for name, values in tally.new_values.items()
        }
        total = Tally(
            tally.reference,
            total.leaves + tally.leaves,
            total.missing + tally.missing,
            total.unseen + tally.unseen,
            more.classes,
            predicted,
            total.new_values | new_values,
        )
    return total
