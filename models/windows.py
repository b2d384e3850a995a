"""Merging every partition's histograms into windows of record time."""

import math
from collections import Counter, defaultdict

import msgspec

from leafwatch.models.progress import Progress
from leafwatch.models.stand_ins import counts_of, stand_in
from leafwatch.models.tallies import add_tallies
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.histograms import Histogram, Tally

# In idle periods: the longest that a window waits, and how long a partition must be empty while
# others are busy, since it may only have lost its leader.
LAG_PATIENCE, SURELY_IDLE = 6, 5
# Past this many, the oldest window closes at once, so that memory stays bounded.
OPEN_WINDOWS = 1_000
# The most, as a share of records, by which one tree's counts may misweigh the partitions.
SKEW = 0.02


class Merged(msgspec.Struct):
    """One closed window."""

    start: float
    end: float
    # Counts under the tree that served most of it. None if no record could be classified.
    tally: Tally | None
    records: int
    # Counts that stand in for idle partitions, so that their absence is not a shift.
    imputed: Array | None
    # False if the tally may be no fair sample of the stream, so that it must raise no alarm.
    complete: bool
    absent: list[int]
    late: int
    dead_letters: int
    tombstones: int


class OpenWindow(msgspec.Struct):
    end: float
    # By partition, then by block.
    histograms: dict[int, dict[int, Histogram]] = {}
    # When some partition first moved past it, on the monitor's clock.
    overtaken: float | None = None
    # Partitions that fell idle in it, or woke in it.
    paused: set[int] = set()


class Windows(msgspec.Struct):
    """Closes a window when every partition has moved past it, is idle, or has been waited for."""

    open: dict[float, OpenWindow] = {}
    partitions: dict[int, Progress] = {}
    closed_until: float = -math.inf
    late: int = 0

    def add(self, histogram: Histogram, now: float, idle_seconds: float) -> None:
        number = histogram.partition
        self.expect(max(histogram.partitions, number + 1), now)
        progress = self.partitions[number]
        if histogram.start == histogram.end:
            progress.hear_idle(now, idle_seconds)
            if last := self.open.get(progress.window):
                last.paused.add(number)
            return
        if histogram.window < self.closed_until:
            self.late += max(0, histogram.end - max(histogram.start, progress.end))
        else:
            end = histogram.window + histogram.seconds
            window = self.open.setdefault(histogram.window, OpenWindow(end))
            blocks = window.histograms.setdefault(number, {})
            if histogram.end > blocks.setdefault(histogram.block, histogram).end:
                blocks[histogram.block] = histogram
            if progress.idle is not None:
                window.paused.add(number)
        progress.hear_records(histogram.window, histogram.end, now)

    def expect(self, partitions: int, now: float) -> None:
        """The records topic has at least this many partitions."""
        if not self.partitions:
            # Those that are empty from the start hold no window up.
            self.partitions = {n: Progress(now, idle_since=-math.inf) for n in range(partitions)}
        for number in range(len(self.partitions), partitions):
            self.partitions[number] = Progress(now)
            # Keys are dealt out anew, so records may be on their way to any partition.
            for progress in self.partitions.values():
                progress.idle_since = math.inf

    def forget_beyond(self, partitions: int, before: float) -> None:
        """Drop partitions that the topic has lost by being made again, once they are silent."""
        for number in reversed(range(partitions, len(self.partitions))):
            progress = self.partitions[number]
            if max(progress.heard, progress.idle or 0) >= before:
                break
            del self.partitions[number]

    def close_due(self, now: float, idle_seconds: float) -> list[Merged]:
        newest = max(self.open, default=0.0)
        for start, window in self.open.items():
            if start < newest and window.overtaken is None:
                window.overtaken = now
        closed = []
        for start, window in sorted(self.open.items()):
            ended = self._ended(window)
            complete = self._is_whole(start, ended, idle_seconds)
            if not complete and now - ended < LAG_PATIENCE * idle_seconds:
                break
            closed.append(self._close(start, complete))
        return closed

    def close_excess(self) -> list[Merged]:
        if len(self.open) <= OPEN_WINDOWS:
            return []
        start = min(self.open)
        return [self._close(start, all(p.window > start for p in self.partitions.values()))]

    def _ended(self, window: OpenWindow) -> float:
        """When the window was first known to be over, on the monitor's clock."""
        if window.overtaken is not None:
            return window.overtaken
        return max(window.end, *(progress.heard for progress in self.partitions.values()))

    def _is_whole(self, start: float, ended: float, idle_seconds: float) -> bool:
        # Records from the window's last moments are still on their way when it ends.
        at, partitions = ended + idle_seconds / 2, self.partitions.values()
        has_stopped = all(progress.was_idle(at, idle_seconds) for progress in partitions)
        return has_stopped or all(
            progress.window > start or progress.was_idle(at, SURELY_IDLE * idle_seconds)
            for progress in partitions
        )

    def _close(self, start: float, complete: bool) -> Merged:
        window = self.open.pop(start)
        self.closed_until = max(self.closed_until, window.end)
        histograms = [each for blocks in window.histograms.values() for each in blocks.values()]
        trees: dict[int, dict[int, list[Tally]]] = defaultdict(lambda: defaultdict(list))
        sizes: Counter[int] = Counter()
        for histogram in histograms:
            for tally in (each for each in histogram.tallies if each.leaves.any()):
                trees[tally.reference.tree][histogram.partition].append(tally)
                sizes[histogram.partition] += int(tally.leaves.sum())
        finished = {n for n, p in self.partitions.items() if p.window > start and sizes[n]}
        merged = Merged(
            start=start,
            end=window.end,
            tally=None,
            records=sizes.total(),
            imputed=None,
            # Part of the only partition is as fair a sample as all of it.
            complete=complete or len(self.partitions) == 1,
            absent=[n for n in self.partitions if n not in finished and (finished or not sizes[n])],
            late=self.late,
            dead_letters=sum(each.dead_letters for each in histograms),
            tombstones=sum(each.tombstones for each in histograms),
        )
        self.late = 0
        if trees:
            by_tree = [
                {n: add_tallies(t) for n, t in trees[tree].items()} for tree in sorted(trees)
            ]
            tallies = max(reversed(by_tree), key=lambda each: _sizes(each).total())
            merged.tally = add_tallies(list(tallies.values()))
            # Classifiers change trees at different moments.
            merged.complete &= _skew(_sizes(tallies), sizes) <= SKEW
            if merged.complete and len(self.partitions) > 1:
                counts = {number: counts_of(tally) for number, tally in tallies.items()}
                reference = merged.tally.reference
                merged.imputed = stand_in(counts, window.paused, self.partitions, reference)
        return merged


def _sizes(tallies: dict[int, Tally]) -> Counter[int]:
    return Counter({number: int(tally.leaves.sum()) for number, tally in tallies.items()})


def _skew(part: Counter[int], whole: Counter[int]) -> float:
    return sum(abs(part[n] / part.total() - whole[n] / whole.total()) for n in whole) / 2
