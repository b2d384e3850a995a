"""Seeded damage to packed structures.

Run as a module, it feeds damaged models with good checksums to the reader, and classifies with
those that it accepts. Compiled code checks its indices only if NUMBA_BOUNDSCHECK is set.
"""

import hashlib
import random
import sys
import traceback
import warnings
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import zstandard

from leafwatch.models import model as models
from leafwatch.schemas.errors import FormatError
from tests.formats.specimens import RECORDS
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


def _describe(error):
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "site-packages" not in f[0]]
    return f"{type(error).__name__} at {Path(frames[-1].filename).name}:{frames[-1].lineno}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    print(
        msgspec.json.encode(fuzz_model(Path(sys.argv[1]).read_bytes(), int(sys.argv[2]))).decode()
    )
