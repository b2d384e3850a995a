import hashlib
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafwatch.schemas import broadcast, limits
from leafwatch.schemas.broadcast import Catalogue, Entry, split
from leafwatch.schemas.cards import Card
from leafwatch.schemas.errors import FormatError


def entry(version, slot, time=0.0, milestone=False, data=b""):
    card = Card(version, 1, time, "", milestone, False, 0, None)
    return Entry(card, slot, 0, 0, len(data), hashlib.sha256(data).hexdigest())


def test_a_large_model_travels_in_chunks_that_fit_a_default_broker():
    data = random.Random(0).randbytes(3_000_000)
    chunks = [(key.encode(), value) for key, value in split(data, 1)]
    assert max(len(value) for _, value in chunks) <= limits.MESSAGE_BYTES
    listed = entry(1, 1, data=data)
    assert listed.join([(b"11/0", b"another slot"), (None, None), *chunks]) == data
    with pytest.raises(FormatError, match="of its 3,000,000 bytes"):
        listed.join(chunks[:-1])
    with pytest.raises(FormatError, match="checksum"):
        listed.join([chunks[1], chunks[0], *chunks[2:]])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.floats(0, 9_000), st.booleans()), min_size=60, max_size=200))
def test_retained_versions_are_bounded_and_never_share_a_slot(steps):
    most = broadcast.RECENT + broadcast.MILESTONES + broadcast.HOURS
    catalogue, now, milestones = Catalogue([]), 0.0, []
    for version, (seconds, milestone) in enumerate(steps, 1):
        now += seconds
        catalogue = catalogue.adding(entry(version, catalogue.free_slot(), now, milestone))
        milestones += [version] * milestone
        slots = [each.slot for each in catalogue.entries]
        assert len(set(slots)) == len(slots) <= most >= max(slots)
        versions = {each.card.version for each in catalogue.entries}
        assert versions >= {version, *milestones[-broadcast.MILESTONES :]}


def test_a_version_from_hours_ago_outlasts_a_run_of_small_updates():
    catalogue = Catalogue([])
    for version in range(1, 1_000):
        catalogue = catalogue.adding(entry(version, catalogue.free_slot(), time=10.0 * version))
    assert [each.card.version for each in catalogue.entries[:2]] == [359, 719]
