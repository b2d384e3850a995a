"""Seeded damage to packed structures.

`python -m tests.formats.fuzzing COUNT SEED` feeds damaged models and states, with good checksums,
to their readers, and runs those that they accept. Compiled code checks its indices only if
NUMBA_BOUNDSCHECK is set.
"""

import hashlib
import random
import sys
import traceback
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import zstandard

from leafwatch.agents.single import FAULTS
from leafwatch.models import model as models
from leafwatch.models.monitor import Monitor
from leafwatch.models.sampler import Sampler
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.arrays import unpack
from leafwatch.schemas.candidates import Candidates
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.message import FORMAT_VERSION, decode
from leafwatch.schemas.queries import Label, Query
from leafwatch.schemas.topics import TOPICS
from tests.formats.specimens import RECORDS, SAMPLES, SETTINGS
from tests.pipelines import batch_of, classifier_of

ODD_VALUES = [-1, 0, 1, 2**31, 2**63, -1e300, float("nan"), "", None, [], {}, True]


def damaged(packed, count, seed=0):
    """Copies of `packed`, most of them still valid MessagePack with one part changed."""
    chance = random.Random(seed)
    for _ in range(count):
        if chance.random() < 0.1:
            at = chance.randrange(len(packed))
            yield packed[:at] + chance.randbytes(chance.randrange(3)) + packed[at + 1 :]
            continue
        tree = msgspec.msgpack.decode(packed)
        holder, key = chance.choice(list(_places(tree)))
        holder[key] = _changed(holder[key], chance)
        yield msgspec.msgpack.encode(tree)


def _is_array(node):
    return isinstance(node, list) and len(node) == 3 and isinstance(node[2], bytes)


def _places(node):
    if isinstance(node, dict | list) and not _is_array(node):
        for key in list(node if isinstance(node, dict) else range(len(node)))[:40]:
            # Arrays are what compiled code indexes with, so they are hit more often.
            yield from [(node, key)] * (5 if _is_array(node[key]) else 1)
            yield from _places(node[key])


def _changed(node, chance):
    if _is_array(node) and node[2]:
        array = _changed_array(np.frombuffer(node[2], node[0]).reshape(node[1]).copy(), chance)
        return [array.dtype.str, list(array.shape), array.tobytes()]
    if isinstance(node, list) and node and chance.random() < 0.7:
        return chance.choice([node[1:], node + node[-1:], node[::-1]])
    return chance.choice(ODD_VALUES)


def _changed_array(array, chance):
    if not array.ndim or chance.random() < 0.4:
        array = np.atleast_1d(array)
        wider = np.concatenate([array, array], axis=-1)
        other = np.zeros(array.shape, chance.choice(["<f4", "<f8", "<i4", "<i8", "|u1"]))
        return chance.choice([array[1:], array[..., 1:], array[:0], array[None], wider, other])
    if array.dtype.kind in "iu":
        top = np.iinfo(array.dtype)
        values = [top.min, top.max, 0, min(top.max, array.size), min(top.max, int(array.max()) + 1)]
    else:
        values = [np.nan, np.inf, -np.inf, 0, -1, 6e4]
    array.flat[chance.choice([slice(None), 0, chance.randrange(array.size)])] = chance.choice(
        values
    )
    return array


def fuzz_model(data, count, seed=0):
    """Count the outcomes. Any but "refused" and "ran" is a fault."""
    outcomes = Counter()
    for packed in damaged(zstandard.decompress(data[models._HEADER.size :]), count, seed):
        body = zstandard.compress(packed, 1)
        checksum = hashlib.sha256(body).digest()
        header = models._HEADER.pack(models._MAGIC, models.MODEL_FORMAT, len(packed), checksum)
        try:
            model = models.Model.from_bytes(header + body)
        except FormatError:
            outcomes["refused"] += 1
            continue
        except Exception as error:
            outcomes[f"reading raised {_describe(error)}"] += 1
            continue
        try:
            classifier = classifier_of(model)
            classifier.classify(batch_of([*RECORDS, b"{}"]))
            classifier.revoke(0)
            outcomes["ran"] += 1
        except Exception as error:
            outcomes[f"classifying raised {_describe(error)}"] += 1
    return outcomes


def fuzz_state(kind, found, count, seed=0):
    """Count the outcomes. A "fault" is one that an agent survives, and any other must not occur."""
    outcomes = Counter()
    for packed in damaged(found[f"{kind.__name__.lower()}-state"], count, seed):
        try:
            _exercise(kind(SETTINGS, unpack(packed, kind.State)), found)
            outcomes["ran"] += 1
        except LeafwatchError:
            outcomes["refused"] += 1
        except Exception as error:
            # These are numba's words. numpy's name the index.
            survived = isinstance(error, FAULTS) and str(error) != "index is out of bounds"
            outcomes["fault" if survived else f"raised {_describe(error)}"] += 1
    return outcomes


def _exercise(agent, found):
    """Give it one of each message that it reads, as if they were news."""
    for name, data in found.items():
        if (role := name.split(".")[0]) in agent.reads and role != "commands":
            message = decode(data, TOPICS[role].message)
            if isinstance(message, Candidates):
                message.partition += 1
            if isinstance(message, Query):
                for number in range(3):
                    agent.handle(msgspec.structs.replace(message, id=str(number)), 20.0)
            agent.handle(message, 20.0)
    for number in range(4):
        agent.handle(Label(number, "fraud", msgspec.Raw(RECORDS[number])), 20.0)
    agent.tick(1_000.0)


def _describe(error):
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "site-packages" not in f[0]]
    return f"{type(error).__name__} at {Path(frames[-1].filename).name}:{frames[-1].lineno}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    with zipfile.ZipFile(SAMPLES / f"v{FORMAT_VERSION}.zip") as archive:
        stored = {name: archive.read(name) for name in archive.namelist()}
    tries, first_seed = map(int, sys.argv[1:])
    results = {"Model": fuzz_model(stored["model"], tries, first_seed)}
    for each in (Monitor, Sampler, Trainer):
        results[each.__name__] = fuzz_state(each, stored, tries, first_seed)
    print(msgspec.json.encode(results).decode())
