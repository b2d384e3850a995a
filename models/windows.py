"""Merging every partition's histograms into windows of record time."""

import math
from collections import Counter

import msgspec
import numpy as np

from leafwatch.models.tallies import add_tallies
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.histograms import Histogram, Tally

# A partition that is behind but still reporting is waited for this many idle periods.
LAG_PATIENCE = 6
# Past this many, the oldest window closes at once, so that memory stays bounded.
OPEN_WINDOWS = 1_000
# A partition of a slow stream often has no records in a window, but never lacks this many.
NOT_BY_CHANCE = 20


class Merged(msgspec.Struct):
    """One closed window."""

    start: float
    end: float
    # Counts under the tree that served most of it. None if no record could be classified.
    tally: Tally | None
    records: int
    # Leaf counts that stand in for absent partitions, so that their absence is not a shift.
    imputed: Array | None
    # False if a partition is behind, so that the window may raise no alarm.
    complete: bool
    absent: list[int]
    late: int
    dead_letters: int
    tombstones: int


class Progress(msgspec.Struct):
    """What is known of one partition."""

    # When it last reported records, on the monitor's clock.
    heard: float
    # Its watermark: the newest window it has reached.
    window: float = -math.inf
    end: int = 0
    # When its classifier last said that there is nothing to read, while that is fresh news.
    idle: float | None = None
    # Its leaf counts in the last window that it completed.
    usual: Array | None = None
    usual_tree: int = -1


class OpenWindow(msgspec.Struct):
    end: float
    # By partition, then by block.
    histograms: dict[int, dict[int, Histogram]] = {}
    # When some partition first moved past it, on the monitor's clock.
    overtaken: float | None = None


class Windows(msgspec.Struct):
    """Closes a window when every partition has moved past it or has been waited for."""

    open: dict[float, OpenWindow] = {}
    partitions: dict[int, Progress] = {}
    closed_until: float = -math.inf
    late: int = 0
    # The last window in which keys may have moved between partitions.
    remapped: float = -math.inf

    def add(self, histogram: Histogram, now: float) -> None:
        self._grow(max(histogram.partitions, histogram.partition + 1), histogram.window, now)
        progress = self.partitions[histogram.partition]
        progress.idle = now if histogram.start == histogram.end else None
        if progress.idle is not None:
            return
        progress.heard = now
        progress.window = max(progress.window, histogram.window)
        if histogram.window < self.closed_until:
            self.late += max(0, histogram.end - max(histogram.start, progress.end))
        else:
            end = histogram.window + histogram.seconds
            window = self.open.setdefault(histogram.window, OpenWindow(end))
            blocks = window.histograms.setdefault(histogram.partition, {})
            if histogram.end > blocks.setdefault(histogram.block, histogram).end:
                blocks[histogram.block] = histogram
        progress.end = max(progress.end, histogram.end)

    def close_due(self, now: float, idle_seconds: float) -> list[Merged]:
        for progress in self.partitions.values():
            # One that was busy until just now may only have lost its leader, or its producer.
            was_busy = progress.end and now - progress.heard < LAG_PATIENCE * idle_seconds
            if progress.idle is not None and (was_busy or now - progress.idle > idle_seconds):
                progress.idle = None
        newest = max(self.open, default=0.0)
        for start, window in self.open.items():
            if start < newest and window.overtaken is None:
                window.overtaken = now
        closed = []
        for start in sorted(self.open):
            if not self._is_due(start, now, idle_seconds):
                break
            closed.append(self.close(start))
        return closed

    def close_excess(self) -> list[Merged]:
        return [self.close(min(self.open))] if len(self.open) > OPEN_WINDOWS else []

    def _grow(self, count: int, window: float, now: float) -> None:
        if 0 < len(self.partitions) < count:
            # Adding partitions deals the keys out anew, so what each usually holds is void.
            self.remapped = max(window, max(self.open, default=window))
            for progress in self.partitions.values():
                progress.usual = None
        for number in range(len(self.partitions), count):
            self.partitions[number] = Progress(now)

    def _is_due(self, start: float, now: float, idle_seconds: float) -> bool:
        window = self.open[start]
        waited_for = any(
            progress.window <= start and now - progress.heard < idle_seconds
            for progress in self.partitions.values()
        )
        if window.overtaken is None:
            return not waited_for and now >= window.end + idle_seconds
        if waited_for:
            return now - window.overtaken >= LAG_PATIENCE * idle_seconds
        # A quiet partition may yet report records from the window's last moments.
        all_passed = all(progress.window > start for progress in self.partitions.values())
        return all_passed or now - window.overtaken >= idle_seconds / 2

    def close(self, start: float) -> Merged:
        window = self.open.pop(start)
        self.closed_until = max(self.closed_until, window.end)
        histograms = [each for blocks in window.histograms.values() for each in blocks.values()]
        tallies = [(each.partition, tally) for each in histograms for tally in each.tallies]
        merged = Merged(
            start=start,
            end=window.end,
            tally=None,
            records=sum(int(tally.leaves.sum()) for _, tally in tallies),
            imputed=None,
            complete=True,
            absent=[],
            late=self.late,
            dead_letters=sum(each.dead_letters for each in histograms),
            tombstones=sum(each.tombstones for each in histograms),
        )
        self.late = 0
        if tallies:
            sizes: Counter[int] = Counter()
            for _, tally in tallies:
                sizes[tally.reference.tree] += int(tally.leaves.sum())
            tree = max(sizes, key=lambda each: (sizes[each], each))
            current = [(number, tally) for number, tally in tallies if tally.reference.tree == tree]
            merged.tally = add_tallies([tally for _, tally in current])
            counts = np.zeros((len(self.partitions), len(merged.tally.leaves)), np.int64)
            for number, tally in current:
                counts[number] += tally.leaves
            self._stand_in(merged, counts, tree)
        return merged

    def _stand_in(self, merged: Merged, counts: Array, tree: int) -> None:
        """Top up partitions that are short of records with what they usually hold."""
        totals = counts.sum(axis=1)
        finished = {n for n, p in self.partitions.items() if p.window > merged.start and totals[n]}
        usual = {
            number: progress.usual
            for number, progress in self.partitions.items()
            if progress.usual is not None and progress.usual_tree == tree
        }
        # How busy this window is, next to the usual one.
        if yardstick := finished & usual.keys():
            pace = sum(totals[n] for n in yardstick) / sum(usual[n].sum() for n in yardstick)
        else:
            pace = max((totals[n] / leaves.sum() for n, leaves in usual.items()), default=1.0)
        imputed = np.zeros(counts.shape[1])
        for number, progress in self.partitions.items():
            if number in finished:
                if merged.start > self.remapped:
                    progress.usual, progress.usual_tree = counts[number], tree
                continue
            if finished or not totals[number]:
                merged.absent.append(number)
            if number in usual:
                lacking = usual[number] * max(0.0, pace - totals[number] / usual[number].sum())
                imputed += lacking
                # A stand-in is only a guess at records that are still to come.
                if progress.idle is None and lacking.sum() >= NOT_BY_CHANCE:
                    merged.complete = False
                if yardstick:
                    # The next window is measured against this one, so keep in step with it.
                    progress.usual = usual[number] * pace
            elif number in merged.absent and progress.idle is None:
                merged.complete = merged.complete and progress.window > merged.start
        if imputed.sum() >= 1:
            merged.imputed = np.rint(imputed).astype(np.int64)
