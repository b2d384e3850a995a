import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from leafwatch.models.budget import SAVED_RECORDS, Budget
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.settings import Settings

ROUNDS = st.lists(
    st.tuples(st.integers(0, 50_000), st.floats(0, 2_000), st.booleans()), max_size=60
)


def spend(limits, rounds):
    """Spends all it may in the rounds that say so, and restarts after each."""
    budget, now, spent = Budget(), 0.0, []
    for records, seconds, greedy in rounds:
        now += seconds
        budget.earn(records, now, limits)
        spent.append((now, budget.available(limits) * greedy))
        budget.spend(spent[-1][1])
        budget = unpack(pack(budget), Budget)
    return spent


@settings(deadline=None, derandomize=True)
@given(st.floats(0, 1), ROUNDS)
def test_queries_never_exceed_the_share_of_records_seen(share, rounds):
    spent = np.cumsum([count for _, count in spend(Settings(budget=share), rounds)])
    assert (spent <= share * np.cumsum([records for records, _, _ in rounds]) + 1e-6).all()


@settings(deadline=None, derandomize=True)
@given(st.integers(0, 500), ROUNDS)
def test_no_hour_holds_more_queries_than_the_limit(limit, rounds):
    spent = spend(Settings(labels_per_hour=limit), rounds)
    for end, _ in spent:
        assert sum(count for time, count in spent if end - 3_600 < time <= end) <= limit


def test_one_limit_that_is_set_is_the_only_one():
    fast, slow = [(100_000, 1, True)] * 100, [(10, 60, True)] * 600
    assert sum(count for _, count in spend(Settings(budget=0.01), fast)) == 100_000
    assert sum(count for _, count in spend(Settings(labels_per_hour=100), slow)) > 900


def test_the_defaults_suit_a_human_team_on_any_stream():
    day = [(10_000_000, 864, True)] * 100
    assert 900 < sum(count for _, count in spend(Settings(), day)) <= 1_000
    assert sum(count for _, count in spend(Settings(), [(100, 864, True)] * 100)) == 100


def test_unspent_budget_is_saved_up_to_a_cap():
    rounds = [(1_000, 1, False)] * 500 + [(0, 1, True)]
    assert spend(Settings(budget=0.01), rounds)[-1][1] == 0.01 * SAVED_RECORDS


def test_records_that_come_in_hourly_bursts_are_offered_what_the_hours_earned():
    budget, offered = Budget(), 0.0
    for hour in range(24):
        for step in range(100):
            earned = budget.earn(100, 3_600 * hour + step / 100, Settings())
            budget.spend(min(int(offered % 1 + earned), budget.available(Settings())))
            offered += earned
    assert 900 < budget.spent <= 1_000
