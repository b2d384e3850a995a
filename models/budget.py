"""The label budget: a share of records, and a number per hour or day."""

import math

import msgspec

from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.pace import DEFAULT_BUDGET, DEFAULT_LABELS_PER_DAY

# Unspent budget is saved up to what this many records earn, or a quarter of an hour's or day's.
SAVED_RECORDS = 20_000
SAVED_PERIOD = 0.25
_SLOTS = 100
# A new quota may offer this share of its labels at once.
_HEAD_START = 0.025


class Quota(msgspec.Struct):
    """At most so many queries in any period, paced so that some are always left for later."""

    saved: float
    time: float
    # Queries by hundredth of the period.
    spent: dict[int, int] = {}
    # What it has earned while a tighter limit held the offer down.
    credit: float = 0.0

    def earn(self, now: float, labels: float, period: int) -> None:
        elapsed = max(0.0, now - self.time)
        self.time += elapsed
        cap = max(1.0, labels * SAVED_PERIOD)
        earned = labels * elapsed / period
        self.saved = min(cap, self.saved + earned)
        oldest = self._slot(period) - _SLOTS
        self.spent = {slot: count for slot, count in self.spent.items() if slot >= oldest}
        # Savings past half the cap are offered within minutes, so a new pipeline starts learning.
        surplus = max(0.0, self.saved - cap / 2)
        self.credit = min(self.credit + surplus * elapsed / 60, surplus) + earned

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
    # What the share has earned while a tighter limit held the offer down.
    credit: float = 0.0

    def earn(self, records: int, now: float, settings: Settings) -> float:
        """Account for new records and time. Returns the labels that the tightest limit offers.

        Records that come in bursts earn at other moments than time does, so each keeps a credit.
        """
        share, limits = limits_of(settings)
        if share is None:
            self.credit = float(records)
        else:
            earned = share * records
            self.credit = min(self.credit, self.saved) + earned
            self.saved = min(max(2.0, share * SAVED_RECORDS, earned), self.saved + earned)
        self.quotas = {
            period: self.quotas.get(period)
            or Quota(labels * SAVED_PERIOD, now, credit=labels * _HEAD_START)
            for period, labels in limits.items()
        }
        for period, quota in self.quotas.items():
            quota.earn(now, limits[period], period)
        accounts: list[Budget | Quota] = [self, *self.quotas.values()]
        offered = min(account.credit for account in accounts)
        for account in accounts:
            account.credit -= offered
        return offered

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
