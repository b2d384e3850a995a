import contextlib
import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafwatch.models.monitor import Monitor
from leafwatch.models.sampler import Sampler
from leafwatch.models.trainer import Trainer
from leafwatch.schemas import limits
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.checkpoints import Manifest, cut, digest
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.message import encode
from tests.formats.fuzzing import damaged
from tests.formats.specimens import specimens

KINDS = {"monitor": Monitor, "sampler": Sampler, "trainer": Trainer}

parts = st.one_of(st.binary(max_size=9), st.just(b"\x93\xa3"), st.integers(0, 90_000).map(bytes))


def manifest_of(packed):
    pieces = [bytes(piece) for piece in cut(packed)]
    return Manifest({}, len(packed), b"".join(map(digest, pieces)), 0), pieces


@settings(derandomize=True, deadline=None)
@given(st.lists(parts, max_size=12).map(b"".join), st.randoms())
def test_pieces_fit_a_message_and_join_in_any_order_among_others(packed, order):
    manifest, pieces = manifest_of(packed)
    assert all(0 < len(piece) <= limits.MESSAGE_BYTES for piece in pieces)
    values = [*pieces, b"an older piece"]
    order.shuffle(values)
    assert manifest.join(values) == packed


def test_a_piece_that_is_missing_or_altered_is_noticed():
    manifest, pieces = manifest_of(random.Random(0).randbytes(300_000))
    for values in (pieces[1:], [pieces[0] + b"!", *pieces[1:]]):
        with pytest.raises(FormatError, match="1 of its pieces"):
            manifest.join(values)


def test_a_manifest_cannot_make_more_than_the_size_it_states():
    piece = bytes(500_000)
    with pytest.raises(FormatError, match="do not add up"):
        Manifest({}, len(piece), digest(piece) * 30_000, 0).join([piece])


def test_the_manifest_of_a_large_state_fits_a_message():
    manifest, _ = manifest_of(random.Random(0).randbytes(1 << 20) * 200)
    assert len(encode(manifest)) < limits.MESSAGE_BYTES / 4


@pytest.mark.parametrize("agent", KINDS)
def test_no_state_holds_raw_json(agent):
    """`pack` would splice it into the MessagePack as it is, and nothing could read the result."""
    seen, pending = set(), [msgspec.inspect.type_info(KINDS[agent].State)]
    while pending:
        node = pending.pop()
        assert not isinstance(node, msgspec.inspect.RawType)
        if id(node) not in seen and isinstance(node, msgspec.Struct | tuple):
            seen.add(id(node))
            is_tuple = isinstance(node, tuple)
            pending += node if is_tuple else [getattr(node, n) for n in node.__struct_fields__]


@pytest.mark.parametrize("agent", KINDS)
def test_a_state_reads_back_exactly_and_a_damaged_one_is_refused_or_well_typed(agent):
    packed, kind = specimens()[f"{agent}-state"], KINDS[agent].State
    # As values, since a whole number in a float's place reads back as a float. A diff of
    # megabytes would take minutes to print.
    before, after = (msgspec.msgpack.decode(data) for data in (packed, pack(unpack(packed, kind))))
    is_same = before == after
    assert is_same
    refused = 0
    for data in damaged(packed, count=150):
        refused += 1
        with contextlib.suppress(FormatError):
            assert isinstance(unpack(data, kind), kind)
            refused -= 1
    assert refused > 20
