"""One small instance of every stored format, from a short run of the four plain classes.

`python -m tests.formats.specimens` stores them as the samples of the current format version.
Run it once for each new version, and never over the samples of one that has been released.
"""

import functools
import hashlib
import json
import zipfile
from pathlib import Path

from leafwatch.models.history import read_history
from leafwatch.models.monitor import Monitor
from leafwatch.models.sampler import Sampler
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.arrays import pack
from leafwatch.schemas.broadcast import Catalogue, Entry
from leafwatch.schemas.checkpoints import Manifest, cut, digest
from leafwatch.schemas.commands import Restore, Undo, Unpin
from leafwatch.schemas.message import FORMAT_VERSION, decode, encode
from leafwatch.schemas.queries import Label, Query
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import TOPICS, role_of
from tests.pipelines import as_rows, batch_of, classifier_of, models_in, orders

SAMPLES = Path(__file__).with_name("samples")
SETTINGS = Settings(budget=0.2, window_seconds=1)
RECORDS = as_rows(*orders(20, seed=9)).values


@functools.cache
def specimens() -> dict[str, bytes]:
    """Bytes by name. A message's name is its topic's role, a dot, and its type."""
    settings = SETTINGS
    trainer = Trainer.start(read_history([as_rows(*orders(150))], settings), settings)
    (model,) = models_in(trainer.tick(0.0))
    classifier = classifier_of(model, settings)
    agents = {"monitor": Monitor(settings), "sampler": Sampler(settings), "trainer": trainer}
    records, labels = orders(1_000, seed=1, flip_from=400)
    values = [b"{", *as_rows(records, labels).values[1:]]
    found = {}

    def deliver(messages, now):
        for message in messages:
            if models_in([message]):
                classifier.swap(message)
                continue
            role = role_of(message)
            found[f"{role}.{type(message).__name__}"] = data = encode(message)
            for agent in agents.values():
                if role in agent.reads:
                    deliver(agent.handle(decode(data, TOPICS[role].message), now), now)
            if isinstance(message, Query):
                deliver([Label(message.id, labels[int(message.id.split(":")[-1])])], now)

    for start in range(0, len(values), 50):
        now = (start + 50) / 100
        outcome = classifier.classify(batch_of(values[start : start + 50], start))
        deliver(outcome.messages + classifier.tick(now), now)
        for agent in agents.values():
            deliver(agent.tick(now), now)
    deliver(
        [Restore(1, pin=True), Unpin(), Undo(0, 1), Label("no query", "ok", origin="t:0:1")], now
    )

    data = classifier.model.to_bytes()
    entry = Entry(classifier.model.card, 0, 0, 1, len(data), hashlib.sha256(data).hexdigest())
    states = {f"{name}-state": pack(agent.state) for name, agent in agents.items()}
    packed = states["monitor-state"]
    manifest = Manifest({"t": {0: 1}}, len(packed), b"".join(map(digest, cut(packed))), 0)
    deliver([Catalogue([entry]), manifest], now)
    expected = classifier_of(classifier.model).classify(batch_of(RECORDS)).decisions.tolist()
    return (
        found
        | states
        | {"predictions.Prediction": outcome.predictions[0], "model": data}
        | {"model-decisions": json.dumps(expected).encode()}
    )


if __name__ == "__main__":
    SAMPLES.mkdir(exist_ok=True)
    with zipfile.ZipFile(SAMPLES / f"v{FORMAT_VERSION}.zip", "w") as archive:
        for name, data in sorted(specimens().items()):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_LZMA)
