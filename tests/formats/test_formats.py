import contextlib
import json
import os
import subprocess
import sys
import zipfile

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from leafwatch.models.model import Model
from leafwatch.models.monitor import Monitor
from leafwatch.models.sampler import Sampler
from leafwatch.models.shapes import SHAPES
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.arrays import Array, pack, unpack
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.message import FORMAT_VERSION, Message, decode, encode
from leafwatch.schemas.queries import Label
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import TOPICS
from tests.formats.specimens import RECORDS, SAMPLES, specimens
from tests.pipelines import batch_of, classifier_of

seeded = settings(derandomize=True, deadline=None)
DTYPES = st.sampled_from(["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)


class Holder(Message):
    array: Array


def messages(found):
    """Each message's bytes, with the type that its topic carries."""
    return [
        (data, TOPICS[name.split(".")[0]].message) for name, data in found.items() if "." in name
    ]


@seeded
@given(arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0)), st.booleans())
def test_arrays_come_back_bit_for_bit_from_both_codecs(array, transposed):
    holder = Holder(array.T if transposed else array)
    for back in (decode(encode(holder), Holder).array, unpack(pack(holder), Holder).array):
        assert (back.dtype, back.shape) == (array.dtype, holder.array.shape)
        assert back.tobytes() == holder.array.tobytes()


@pytest.mark.parametrize(
    "wire", [["|O", [1], "AAAAAAAAAAA="], ["<f4", [2**40], ""], ["<f4", [-1, -1], "AAAAAA=="], 7]
)
def test_an_array_that_lies_about_itself_is_refused(wire):
    with pytest.raises(FormatError):
        decode(json.dumps({"array": wire}).encode(), Holder)


def test_objects_are_never_packed():
    with pytest.raises(TypeError):
        pack(np.array([object()]))


@seeded
@given(st.text() | st.integers(-(2**63), 2**63), st.text() | st.booleans() | st.integers(-9, 9))
def test_a_label_keeps_the_spelling_of_its_id_and_class(id_, name):
    back = decode(encode(Label(id_, name)), Label)
    assert (back.id, back.label, type(back.label)) == (id_, name, type(name))


def test_every_message_reads_back_exactly_and_a_newer_version_is_refused():
    assert {name.split(".")[0] for name in specimens()} >= TOPICS.keys() - {"records"}
    for data, kind in messages(specimens()):
        assert json.loads(encode(decode(data, kind))) == json.loads(data)
        with pytest.raises(FormatError, match="Upgrade"):
            decode(json.dumps(json.loads(data) | {"v": FORMAT_VERSION + 1}).encode(), kind)


@settings(seeded, max_examples=300)
@given(st.data())
def test_a_damaged_message_raises_nothing_but_a_format_error(draws):
    data, kind = draws.draw(st.sampled_from(messages(specimens())))
    fields = json.loads(data)
    fields[draws.draw(st.sampled_from(sorted(fields)))] = draws.draw(JSON)
    at = draws.draw(st.integers(0, len(data)))
    for each in (json.dumps(fields).encode(), data[:at] + draws.draw(st.binary()) + data[at:]):
        with contextlib.suppress(FormatError):
            assert isinstance(decode(each, kind), kind)


def test_a_model_with_any_byte_changed_or_cut_off_is_refused():
    data = specimens()["model"]
    for at in [*range(16), *range(26, 70), *range(70, len(data), len(data) // 50)]:
        for each in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(FormatError):
                Model.from_bytes(each)


def test_a_forged_model_or_state_is_refused_or_runs_within_its_arrays(tmp_path):
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.formats.fuzzing", "400", "0"]
    done = subprocess.run(command, env=os.environ | checked, capture_output=True, timeout=240)
    assert done.returncode == 0, done.stderr.decode()
    outcomes = json.loads(done.stdout)
    assert outcomes.pop("Model").keys() == {"refused", "ran"}
    for counts in outcomes.values():
        assert counts.keys() - {"fault"} == {"refused", "ran"}


def descendants(kind):
    return [each for child in kind.__subclasses__() for each in (child, *descendants(child))]


def test_every_part_whose_shapes_are_listed_exists():
    kinds = {f"{kind.__module__}.{kind.__name__}" for kind in descendants(msgspec.Struct)}
    assert [name for name in SHAPES if not any(kind.endswith(name) for kind in kinds)] == []


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_what_every_format_version_stored_still_opens(version):
    with zipfile.ZipFile(SAMPLES / f"v{version}.zip") as archive:
        stored = {name: archive.read(name) for name in archive.namelist()}
    for data, kind in messages(stored):
        assert decode(data, kind).v == version
    outcome = classifier_of(Model.from_bytes(stored["model"])).classify(batch_of(RECORDS))
    assert outcome.decisions.tolist() == json.loads(stored["model-decisions"])
    for kind in (Monitor, Sampler, Trainer):
        state = unpack(stored[f"{kind.__name__.lower()}-state"], kind.State)
        kind(Settings(), state).tick(100.0)
