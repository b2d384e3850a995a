"""The label budget: a share of records, and a number per hour or day."""

import math

import msgspec

from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.pace import DEFAULT_BUDGET, DEFAULT_LABELS_PER_DAY

# Unspent budget is saved up to what this many records earn, or a quarter of an hour's or day's.
SAVED_RECORDS = 20_000
SAVED_PERIOD = 0.25
_SLOTS = 100


class Quota(msgspec.Struct):
    """At most so many queries in any period, paced so that some are always left for later."""

    saved: float
    time: float
    # Queries by hundredth of the period.
    spent: dict[int, int] = {}

    def earn(self, now: float, labels: float, period: int) -> float:
        elapsed = max(0.0, now - self.time)
        self.time += elapsed
        cap = max(1.0, labels * SAVED_PERIOD)
        earned = labels * elapsed / period
        self.saved = min(cap, self.saved + earned)
        oldest = self._slot(period) - _SLOTS
        self.spent = {slot: count for slot, count in self.spent.items() if slot >= oldest}
        # Savings past half the cap are offered within minutes, so a new pipeline starts learning.
        return earned + max(0.0, self.saved - cap / 2) * min(1.0, elapsed / 60)

    def available(self, labels: float) -> float:
        return min(self.saved, math.ceil(labels) - sum(self.spent.values()))

    def spend(self, count: int, period: int) -> None:
        self.saved -= count
        self.spent[self._slot(period)] = self.spent.get(self._slot(period), 0) + count

    def _slot(self, period: int) -> int:
        return int(self.time * _SLOTS // period)


class Budget(msgspec.Struct):
    """Allows a query only when every limit that is set allows it."""

    # What the share of records has earned and is not spent yet.
    saved: float = 0.0
    # By period, in seconds.
    quotas: dict[int, Quota] = {}
    spent: int = 0

    def earn(self, records: int, now: float, settings: Settings) -> float:
        """Account for new records and time. Returns the labels that the tightest limit gained."""
        share, limits = limits_of(settings)
        earned = [float(records)]
        if share is not None:
            earned.append(share * records)
            self.saved = min(max(2.0, share * SAVED_RECORDS, earned[-1]), self.saved + earned[-1])
        self.quotas = {
            period: self.quotas.get(period) or Quota(labels * SAVED_PERIOD, now)
            for period, labels in limits.items()
        }
        earned += [self.quotas[period].earn(now, limits[period], period) for period in limits]
        return min(earned)

    def available(self, settings: Settings) -> int:
        share, limits = limits_of(settings)
        allowed = [] if share is None else [self.saved]
        allowed += [q.available(limits[p]) for p, q in self.quotas.items() if p in limits]
        return max(0, int(min(allowed, default=0)))

    def spend(self, count: int) -> None:
        self.spent += count
        self.saved = max(0.0, self.saved - count)
        for period, quota in self.quotas.items():
            quota.spend(count, period)


def limits_of(settings: Settings) -> tuple[float | None, dict[int, float]]:
    """The share of records, and labels by period. The defaults hold only if none is set."""
    periods = {3_600: settings.labels_per_hour, 86_400: settings.labels_per_day}
    limits = {period: labels for period, labels in periods.items() if labels is not None}
    if settings.budget is None and not limits:
        return DEFAULT_BUDGET, {86_400: DEFAULT_LABELS_PER_DAY}
    return settings.budget, limits
