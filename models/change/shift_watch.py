"""Compares each window's histogram with its reference."""

import msgspec

from leafwatch.models.change.leaf_statistics import ls, ps
from leafwatch.models.windows import Merged
from leafwatch.schemas.drift import DriftEvent, Window
from leafwatch.schemas.settings import Settings


class ShiftWatch(msgspec.Struct):
    def review(self, window: Merged, settings: Settings) -> list[DriftEvent]:
        tally = window.tally
        if tally is None or not tally.leaves.sum():
            return []
        reference = tally.reference
        counts = tally.leaves if window.imputed is None else tally.leaves + window.imputed
        shares = counts / counts.sum()
        predicted = tally.predicted / max(tally.predicted.sum(), 1)
        return [
            Window(
                time=window.end,
                start=window.start,
                records=window.records,
                tree=reference.tree,
                ps=100 * ps(shares, reference.shares),
                ls=100 * ls(shares, reference.shares, reference.errors),
                ps_threshold=100,
                ls_threshold=100,
                leaves=tally.leaves.tolist(),
                class_shares=dict(zip(map(str, tally.classes), predicted.tolist(), strict=False)),
                dead_letters=window.dead_letters,
                absent=window.absent,
                late=window.late,
            )
        ]
