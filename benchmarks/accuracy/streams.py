"""The streams that accuracy is measured on."""

import functools
from collections.abc import Callable, Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from river import datasets
from river.datasets import synth
from sklearn.datasets import load_digits

from leafwatch.files import Rows, read_rows

MAIN = (
    "bank_marketing",
    "covertype",
    "electricity",
    "gas_sensor",
    "insects_gradual",
    "kdd99",
    "noaa_weather",
    "nycflights13",
    "rialto",
)


class Stream(NamedTuple):
    name: str
    read: Callable[[], Rows]
    history: int = 1_000
    delay: int = 200


def main_streams(folder: Path) -> list[Stream]:
    return [Stream(name, _file(folder, name, 0, 60_000)) for name in MAIN]


def creditcard(folder: Path) -> Stream:
    return Stream("creditcard", _file(folder, "creditcard", 0, None), 20_000, 0)


def unseen_streams(folder: Path) -> list[Stream]:
    """Stretches, histories and generators that no default was chosen on."""
    stretches = {"covertype": 400_000, "kdd99": 440_000, "nycflights13": 280_000, "rialto": 62_000}
    return [
        *(
            Stream(f"{name} from row {first:,}", _file(folder, name, first, first + 20_000))
            for name, first in stretches.items()
        ),
        Stream("covertype, history 100,000", _file(folder, "covertype", 250_000, 370_000), 100_000),
        Stream("noaa_weather, history 100", _file(folder, "noaa_weather", 0, None), 100),
        Stream("waveform", _made(lambda: synth.Waveform(seed=1, has_noise=True).take(10_000))),
        Stream("rotating hyperplane", _made(_hyperplane)),
        Stream("moving clusters", _made(_clusters)),
    ]


def stable_streams() -> list[Stream]:
    """Data that does not change, where a plain forest is hard to beat."""
    return [
        Stream("phishing", _made(datasets.Phishing), 200),
        Stream("bananas", _made(datasets.Bananas), 200),
        Stream("image segments", _made(datasets.ImageSegments), 200),
        Stream("digits", _made(_digits), 200),
        Stream("shuttle", _made(lambda: datasets.Shuttle().take(12_000))),
        Stream("Agrawal, history 20,000", _made(lambda: _agrawal([4], 30_000)), 20_000),
    ]


def switching_streams() -> list[Stream]:
    """The rule that gives the class is replaced every 15,000 rows."""
    return [
        Stream("new rules", _made(lambda: _agrawal([1, 3, 6], 15_000)), 10_000),
        Stream("a rule returns", _made(lambda: _agrawal([3, 6, 3], 15_000)), 10_000),
    ]


def _file(folder: Path, name: str, first: int, end: int | None) -> Callable[[], Rows]:
    @functools.cache
    def read() -> Rows:
        chunks = list(read_rows(folder / f"{name}.csv.gz", "label", skip=first, limit=end))
        values = [value for chunk in chunks for value in chunk.values]
        return Rows(values, [label for chunk in chunks for label in chunk.labels])

    return read


def _made(source: Callable[[], Iterable[tuple[dict[Any, Any], Any]]]) -> Callable[[], Rows]:
    @functools.cache
    def read() -> Rows:
        records, labels = zip(*source(), strict=True)
        named = ({f"x{name}": value for name, value in record.items()} for record in records)
        values = [msgspec.json.Encoder(enc_hook=float).encode(record) for record in named]
        return Rows(values, list(map(str, labels)))

    return read


def _digits() -> Iterable[Any]:
    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    return ((dict(enumerate(images[row])), labels[row]) for row in order)


def _agrawal(rules: list[int], rows: int) -> Iterable[Any]:
    return chain.from_iterable(
        islice(synth.Agrawal(rule, seed=seed, perturbation=0.05), rows)
        for seed, rule in enumerate(rules, 1)
    )


def _hyperplane() -> Iterable[Any]:
    return synth.Hyperplane(seed=1, n_drift_features=5, mag_change=0.001).take(20_000)


def _clusters() -> Iterable[Any]:
    return synth.RandomRBFDrift(1, 1, 4, n_drift_centroids=25, change_speed=0.0002).take(20_000)
