"""The commands of docs/formats.md, on a real broker."""

import contextlib
import json
import re
import shlex
from pathlib import Path

import jsonschema
import pytest

from tests.live import Live, start_command, wait_for
from tests.pipelines import orders, write_csv
from tests.producers import avro_record

GUIDE = (Path(__file__).parents[3] / "docs" / "formats.md").read_text()
TRAIN, RUN, SCHEMAS = re.findall(r"^leafwatch (.*)$", GUIDE, re.MULTILINE)
RECORDS, LABELS = orders(600)


@pytest.fixture
def live(kafka_settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Live(kafka_settings)


@contextlib.contextmanager
def started(live, command, registry=""):
    arguments = shlex.split(command.replace("http://localhost:8081", registry))
    cluster = {"bootstrap": live.settings.bootstrap, "pipeline": live.settings.pipeline}
    with Path("log").open("w") as log:
        process = start_command(*arguments, log=log, port=0, window_seconds=1, **cluster)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def finish(live, command):
    with started(live, command) as process:
        assert process.wait() == 0, Path("log").read_text()


def test_the_guide_classifies_avro_and_its_schemas_fit_every_message(live, real):
    write_csv(Path("history.csv"), RECORDS, LABELS)
    finish(live, TRAIN + " --private email")
    first = real.flat("avro", RECORDS[0])
    # The second version renames a feature and a private field.
    renamed = avro_record(total="double", age="double", country="string", mail="string")
    renamed["fields"][0]["aliases"], renamed["fields"][3]["aliases"] = ["amount"], ["email"]
    second = real.avro(renamed)
    later = [second(record | {"total": record["amount"], "mail": "SECRET"}) for record in RECORDS]
    live.send([*map(first, RECORDS), first(RECORDS[0])[:-1], *later])
    with started(live, RUN + " --budget 0.1", real.url):
        predictions = live.expect("predictions", 2 * len(RECORDS))
        [letter] = live.expect("dead-letters", 1)
        live.expect("queries", 1)
        live.send(later)
        live.expect("drift", 1)
    right = [p["prediction"] == label for p, label in zip(predictions, LABELS * 2, strict=True)]
    assert sum(right) > 0.9 * len(right)
    assert "avro schema" in letter["reason"]
    finish(live, SCHEMAS)
    for role in ["predictions", "histograms", "candidates", "queries", "drift", "dead-letters"]:
        schema = json.loads(Path("schemas", f"{role}.schema.json").read_text())
        messages = live.read(role)
        assert "SECRET" not in str(messages)
        for message in (messages[0], messages[-1]):
            jsonschema.validate(message, schema)


def test_a_registry_outage_pauses_the_classifier_and_a_stop_still_ends_it(
    live, producers, stand_in
):
    live.train()
    live.send(map(producers.flat("protobuf", RECORDS[0]), RECORDS))
    command = f"run classifier --format protobuf --registry {stand_in.url}"
    stand_in.failure, asked = 503, stand_in.requests
    with started(live, command) as process:
        wait_for(lambda: stand_in.requests >= asked + 2)
        assert not live.read("predictions")
        stand_in.failure = None
        live.expect("predictions", len(RECORDS))

        of_a_new_schema = producers.flat("protobuf", {"amount": 1})({"amount": 1})
        stand_in.failure, asked = 503, stand_in.requests
        live.send([of_a_new_schema])
        wait_for(lambda: stand_in.requests > asked)
        process.terminate()
        assert process.wait(60) == 0
    assert "HTTP 503" in Path("log").read_text()
    stand_in.failure = None
    with started(live, command):
        last = f"{live.names['records']}:0:{len(RECORDS)}"
        wait_for(lambda: live.read("predictions")[-1]["id"] == last)
    assert not live.read("dead-letters")
