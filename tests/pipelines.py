"""Small streams and in-memory pipelines for tests."""

import copy
import csv
import functools
import json

import numpy as np

from leafwatch.files import Rows
from leafwatch.models.classifier import Batch, Classifier
from leafwatch.models.history import read_history
from leafwatch.models.model import Model
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.settings import Settings


def orders(count, seed=0, flip_from=None):
    """Records and classes. From row `flip_from` on, the rule is reversed."""
    random = np.random.default_rng(seed)
    amounts, ages = random.uniform(0, 100, (2, count)).round(2).tolist()
    countries = random.choice(["DE", "FR", "US"], count).tolist()
    records = [
        {"amount": amount, "age": age, "country": country}
        for amount, age, country in zip(amounts, ages, countries, strict=True)
    ]
    flipped = np.arange(count) >= (count if flip_from is None else flip_from)
    return records, np.where((np.array(amounts) > 60) ^ flipped, "fraud", "ok").tolist()


def as_rows(records, labels):
    return Rows([json.dumps(record).encode() for record in records], list(labels))


def write_csv(path, records, labels):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, [*records[0], "label"])
        writer.writeheader()
        writer.writerows(r | {"label": c} for r, c in zip(records, labels, strict=True))
    return path


@functools.cache
def _first_state():
    return Trainer.start(read_history([as_rows(*orders(600))], Settings()), Settings()).state


def trained(settings=None):
    """A trainer of its own for each caller, and its first model."""
    trainer = Trainer(settings or Settings(), copy.deepcopy(_first_state()))
    return trainer, models_in(trainer.tick(0.0))[0]


def classifier_of(model, settings=None, partitions=1):
    classifier = Classifier(settings or Settings(), "records", model)
    for partition in range(partitions):
        classifier.assign(partition, 0, partitions)
    return classifier


def batch_of(values, start=0, partition=0, rate=100):
    offsets = np.arange(start, start + len(values))
    return Batch(partition, offsets, offsets / rate, list(values))


def only(kind, outputs):
    return [output for output in outputs if isinstance(output, kind)]


def models_in(outputs):
    return only(Model, outputs)
