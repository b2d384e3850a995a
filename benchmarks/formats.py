"""CPU time to read a record from a file and from each format of the records topic.

python -m benchmarks.formats STREAMS_FOLDER
"""

import argparse
import functools
import json
import time
from collections.abc import Callable
from pathlib import Path

from confluent_kafka.schema_registry.avro import AvroDeserializer

from leafwatch.agents.formats import Converter
from leafwatch.files import read_rows
from leafwatch.models.inference import infer_features
from leafwatch.models.records import RecordReader
from leafwatch.schemas.settings import Settings
from tests.producers import CONFIG, Producers
from tests.registries import StandIn

STREAMS = ("electricity", "nycflights13", "covertype", "gas_sensor")
FORMATS = ("json", "json-schema", "protobuf", "avro")
BATCH = 2_000
HISTORY = 1_000
FILE_ROWS = 100_000


def microseconds(work: Callable[[], object], records: int, runs: int = 7) -> float:
    """The best of several runs, for each record."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times) / records * 1e6


def measure(path: Path, registry: str) -> dict[str, float]:
    def count_rows() -> int:
        return sum(len(chunk.values) for chunk in read_rows(path, "label", limit=FILE_ROWS))

    costs = {"csv.gz file": microseconds(count_rows, count_rows(), runs=1)}
    values = [v for chunk in read_rows(path, "label", limit=BATCH) for v in chunk.values]
    records = list(map(json.loads, values))
    reader = RecordReader(infer_features(values[:HISTORY], Settings()), Settings())
    producers = Producers(registry)

    def read(converter: Converter, batch: list[bytes]) -> None:
        assert len(reader.read(converter.to_json(batch).values).kept) == len(batch)

    for name in FORMATS:
        batch = values if name == "json" else list(map(producers.flat(name, records[0]), records))
        converter = Converter(Settings(format=name, registry=registry))
        costs[name] = microseconds(functools.partial(read, converter, batch), BATCH)
        costs[f"{name}, one at a time"] = microseconds(
            functools.partial(read, converter, batch[:1]), 1, runs=100
        )
    theirs = AvroDeserializer(producers.client, conf=CONFIG)
    costs["AvroDeserializer alone"] = microseconds(lambda: list(map(theirs, batch)), BATCH)
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("streams", type=Path, help="The folder that holds NAME.csv.gz.")
    folder = parser.parse_args().streams
    with StandIn() as registry:
        results = [measure(folder / f"{name}.csv.gz", registry.url) for name in STREAMS]
    print("| µs a record (times JSON) |", " | ".join(STREAMS), "|")
    print("|---" * (len(STREAMS) + 1) + "|")
    for row in results[0]:
        cells = (f"{costs[row]:.2f} ({costs[row] / costs['json']:.1f}×)" for costs in results)
        print(f"| {row} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
