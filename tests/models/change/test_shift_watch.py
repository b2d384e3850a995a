import numpy as np
import pytest

from leafwatch.models.change.false_alarms import allowance
from leafwatch.models.change.shift_watch import ShiftWatch
from leafwatch.models.windows import Merged
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.drift import Incident
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.histograms import Reference, Tally
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.sources import load_settings
from tests.rehearsal import baseline_of, table_of, window_of

USUAL = np.full(40, 1 / 40)


def leaning(share):
    """Leaf shares with this PS against the usual ones."""
    return USUAL * (1 + 2 * share * np.repeat([1, -1], 20))


class Traffic:
    """Feeds a watch windows of drawn counts, through a checkpoint each time."""

    def __init__(self, shares=USUAL):
        self.random = np.random.default_rng(0)
        self.watch, self.time, self.events = ShiftWatch(), 0.0, []
        known = self.random.multinomial(10_000, shares) / 10_000
        errors, none = np.linspace(0, 0.3, 40), np.zeros(2)
        self.reference = Reference(1, known, errors, 10_000, ["amount", "country"], none, none)

    def send(self, windows, shares=USUAL, records=1_000, missing=0, new=0, rare=0.005, **changes):
        """Returns the incidents."""
        first = len(self.events)
        for _ in range(windows):
            draw = self.random.binomial
            frauds = draw(records, rare)
            tally = Tally(
                self.reference,
                self.random.multinomial(records, shares),
                np.array([draw(records, missing), 0]),
                np.array([0, draw(records, new)]),
                ["ok", "fraud"],
                np.array([records - frauds, frauds]),
                {"country": ["XK"]} if new else {},
            )
            plain = {"complete": True, "absent": [], "late": 0, "dead_letters": 0, "tombstones": 0}
            tally, end = tally if records else None, self.time + 10
            window = Merged(self.time, end, tally, records, None, **plain | changes)
            self.time = end
            self.events += self.watch.review(window, Settings())
            self.watch = unpack(pack(self.watch), ShiftWatch)
        return [event for event in self.events[first:] if isinstance(event, Incident)]


@pytest.mark.parametrize("records", [1, 20, 1_000, 20_000_000])
def test_no_change_is_no_alarm_at_any_window_size(records):
    assert Traffic().send(150, records=records) == []


def test_a_trivial_shift_is_no_event_however_many_records_prove_it():
    assert Traffic().send(20, leaning(0.02), 20_000_000, missing=0.0005) == []


def test_small_windows_add_up_to_show_a_shift():
    assert Traffic().send(40, leaning(0.3), 20)[0].state == "open"


def test_a_lasting_shift_is_one_incident_that_opens_updates_and_closes():
    traffic = Traffic()
    incidents = traffic.send(50, leaning(0.2)) + traffic.send(50, leaning(0.45)) + traffic.send(20)
    assert [each.state for each in incidents] == ["open", "update", "closed"]
    assert len({each.id for each in incidents}) == 1


def test_a_new_tree_closes_the_shift_even_with_another_number_of_leaves():
    traffic = Traffic()
    (opened,) = traffic.send(5, leaning(0.3))
    old, half = traffic.reference, np.full(20, 0.05)
    traffic.reference = Reference(2, half, half, 10_000, old.features, old.missing, old.unseen)
    (closed,) = traffic.send(5, half)
    assert (closed.id, closed.state) == (opened.id, "closed")


def test_a_window_without_some_partition_raises_no_alarm():
    assert Traffic().send(10, leaning(0.4), complete=False, absent=[1]) == []


def test_the_next_event_names_a_feature_that_turned_null_and_its_rate():
    traffic = Traffic()
    (incident,) = traffic.send(1, missing=0.6)
    (feature,) = traffic.events[0].features
    assert (feature.name, feature.measure) == ("amount", "missing")
    assert feature.now == pytest.approx(0.6, abs=0.05)
    assert "amount is missing in" in incident.summary


def test_a_category_never_seen_is_reported_with_its_text():
    (incident,) = Traffic().send(10, new=0.01)
    assert incident.features[0].values == ["XK"]
    assert "country has new values" in incident.summary


def test_a_rare_class_that_grows_is_noticed_though_ps_is_small():
    traffic = Traffic()
    assert traffic.send(20) == []
    (incident,) = traffic.send(10, rare=0.02)
    assert (incident.cause, incident.features[0].name) == ("class-share", "fraud")


def test_a_small_leaf_that_grows_fourfold_is_a_shift():
    before, after = (np.r_[share, np.full(39, (1 - share) / 39)] for share in (0.005, 0.02))
    assert [each.cause for each in Traffic(before).send(15, after)] == ["shift"]


def test_mostly_dead_letters_is_an_incident_until_the_producer_is_fixed():
    traffic = Traffic()
    assert traffic.send(5, dead_letters=100) == []
    assert traffic.send(1, records=0, dead_letters=1) == []
    incidents = traffic.send(20, records=0, dead_letters=1_000) + traffic.send(5)
    assert [(each.cause, each.state) for each in incidents] == [
        ("dead-letters", "open"),
        ("dead-letters", "closed"),
    ]


def test_a_stream_that_always_wandered_is_no_alarm_but_leaving_its_range_is():
    random = np.random.default_rng(1)
    # Every 500 records the weather changes.
    level = np.repeat(random.normal(0, 0.6, 100), 500) + random.normal(size=50_000)
    level[45_000:] += 4
    table = table_of({"level": level, "other": random.random(50_000)}, level > 0)
    tree, watch = baseline_of(table, 20_000).tree, ShiftWatch()
    alarms = [
        start
        for start in range(20_000, 50_000, 1_000)
        for event in watch.review(window_of(tree, table.rows[start : start + 1_000]), Settings())
        if isinstance(event, Incident)
    ]
    assert alarms[0] == 45_000


def test_a_shift_shows_even_in_a_feature_that_the_class_does_not_depend_on():
    random = np.random.default_rng(2)
    used, idle = random.random((2, 4_000))
    idle[3_000:] **= 3
    table = table_of({"used": used, "idle": idle}, used > 0.5)
    tree = baseline_of(table, 3_000).tree
    window, _incident = ShiftWatch().review(window_of(tree, table.rows[3_000:]), Settings())
    assert window.ps > window.ps_threshold


@pytest.mark.parametrize(
    ("period", "allowed"),
    [("100,000 records", 0.001), ("2 hours", 10 / 7_200), ("1 day", 10 / 86_400), (None, 1e-4)],
)
def test_the_false_alarm_period_counts_records_or_time(period, allowed):
    settings = load_settings({"false_alarm_every": period} if period else {})
    assert allowance(100, 10, 1, settings) == pytest.approx(allowed)


def test_by_default_a_fast_stream_does_not_make_every_label_an_alarm():
    assert allowance(5_000_000, 60, 1, Settings()) < 0.001


@pytest.mark.parametrize("period", ["30", "0 days", "often"])
def test_a_period_without_a_number_and_a_unit_is_refused(period):
    with pytest.raises(LeafwatchError, match="30 days"):
        load_settings({"false_alarm_every": period})
