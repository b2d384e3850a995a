"""The labelling guide, run against a real broker and real agents."""

import csv
import json
import os
import re
import signal
import subprocess
import uuid

import pytest
from click.testing import CliRunner

from leafwatch.agents import term
from leafwatch.agents.app import running
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.model_store import ModelStore
from leafwatch.cli import main
from leafwatch.models.learner.context import Context
from leafwatch.models.records import RecordReader
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.settings import Settings
from tests.guides import blocks
from tests.live import Live, start_command, truth, wait_for
from tests.pipelines import as_rows, orders, write_csv

GUIDE = "docs/labelling.md"


class Reader(Live):
    """Someone who follows the guide, with this pipeline's name for "orders"."""

    def own(self, text):
        return re.sub(r"\borders\b", self.settings.pipeline, text)

    def command(self, line, fails=False):
        arguments = self.own(line).removeprefix("leafwatch ")
        run = CliRunner().invoke(main, f"{arguments} --bootstrap {self.settings.bootstrap}")
        assert bool(run.exit_code) == fails, run.exception or run.output
        return run.output

    def curl(self, line, address):
        line = self.own(line).replace("127.0.0.1:8765", address)
        environment = os.environ | {"no_proxy": "*"}
        return json.loads(subprocess.check_output(line, shell=True, env=environment))

    def intake(self):
        return self.state("trainer", Trainer).intake

    def learned(self, id_):
        intake = self.intake()
        entry = intake.book.find(id_)
        return entry and entry.label is not None and intake.classes.names[entry.label]

    def share_of(self, name, records):
        """How much of `records` the newest model gives to a class."""
        with Log(self.settings) as log:
            model = ModelStore(log).load()
        values = as_rows(records, []).values
        rows = RecordReader(model.features, self.settings).read(values).rows
        decisions = model.predictor.score(rows, Context()).decisions
        return sum(model.classes[index] == name for index in decisions) / len(records)


@pytest.fixture(scope="module")
def reader(bootstrap):
    name = f"test-{uuid.uuid4().hex[:12]}"
    reader = Reader(Settings(bootstrap=bootstrap, pipeline=name, budget=0.1, window_seconds=1))
    reader.train()
    reader.send(orders(1_000, seed=1)[0])
    with pytest.MonkeyPatch.context() as patch:
        # The tests read the trainer's checkpoints.
        patch.setattr(term, "QUIET_COMMIT_SECONDS", 0.3)
        with running(reader.settings, ["classifier", "sampler", "trainer"]):
            reader.expect("queries", 4)
            yield reader


@pytest.fixture(scope="module")
def address(reader):
    (line,) = commands(0)
    arguments = reader.own(line).split()[1:]
    with start_command(*arguments, bootstrap=reader.settings.bootstrap, port=0) as process:
        try:
            address = process.stdout.readline().partition("http://")[2].strip()
            assert address, process.stderr.read()
            yield address
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0, process.stderr.read()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def commands(block):
    return blocks(GUIDE, "sh")[block].replace("\\\n", "").splitlines()


def test_an_answer_over_http_is_learned(reader, address):
    take, answer = commands(1)
    first, _ = reader.curl(take, address)["queries"]
    assert reader.curl(answer.replace("orders.records:0:17", first["id"]), address)["sent"] == 1
    assert wait_for(lambda: reader.learned(first["id"])) == "fraud"
    assert reader.intake().book.find(first["id"]).asked


def test_a_sheet_is_learned_and_a_typo_in_it_is_named(reader, tmp_path):
    export, import_ = commands(2)
    reader.command(export)
    assert "may hold answers" in reader.command(export, fails=True)
    with (tmp_path / "queries.csv").open(encoding="utf-8-sig", newline="") as file:
        first, second, *_ = csv.DictReader(file)
    right = truth({"amount": float(first["amount"])})
    write_csv(tmp_path / "queries.csv", [{"id": first["id"]}, {"id": second["id"]}], [right, "okk"])
    before = len(reader.raw("labels"))
    assert 'line 3: there is no class "okk"' in reader.command(import_, fails=True)
    assert len(reader.raw("labels")) == before
    write_csv(tmp_path / "queries.csv", [{"id": first["id"]}, {"id": second["id"]}], [right, ""])
    assert reader.command(import_) == "Labels sent: 1. Rows left blank: 1.\n"
    assert wait_for(lambda: reader.learned(first["id"].removeprefix("q~"))) == right


def test_labels_on_the_topic_do_what_the_guide_says(reader):
    example, labels = blocks(GUIDE, "json")
    query = reader.read("queries")[-1]
    assert query.keys() == json.loads(example).keys() | {"seen"}
    lines = reader.own(labels.replace("orders.records:0:17", query["id"])).encode().splitlines()
    reader.send(lines[:2], "labels")
    wait_for(lambda: reader.learned(query["id"]) == "fraud")
    reader.send(lines[2:], "labels")
    wait_for(lambda: reader.learned("case-82") and reader.learned("case-83"))
    assert not reader.learned(query["id"])


def test_unasked_labels_teach_the_model_what_it_never_asked_about(reader, address, tmp_path):
    by_id, by_record, over_http = commands(3)
    # Small payments, all "ok" in the history, turn out to be fraud.
    small = [record for record in orders(3_000, seed=2)[0] if record["amount"] < 25]
    unseen, reviewed = small[:100], small[100:]
    assert reader.share_of("fraud", unseen) < 0.1

    predictions = reader.expect("predictions", 1_000)
    asked = {query["id"] for query in reader.read("queries")}
    ids = [
        prediction["id"]
        for prediction, record in zip(predictions, reader.read("records"), strict=True)
        if record["amount"] < 25 and prediction["id"] not in asked
    ][:20]
    lines = [f"{id_},fraud" for id_ in ids]
    (tmp_path / "chargebacks.csv").write_text("\n".join(["prediction,outcome", *lines]))
    assert "Labels sent: 20." in reader.command(by_id)
    write_csv(tmp_path / "reviewed.csv", reviewed, ["fraud"] * len(reviewed))
    for _ in range(2):
        assert f"unasked: {len(reviewed)}." in reader.command(by_record)
    (tmp_path / "cases.csv").write_text(f"id,at,label\n007,{ids[0]},fraud\n")
    reader.command("import-labels cases.csv --origin at --pipeline orders")
    assert reader.curl(over_http, address)["unasked"] == 1

    wait_for(lambda: reader.learned("case-81"))
    book = reader.intake().book
    for id_ in (*ids, "007"):
        assert book.find(id_).seen.rows[0, 1] < 25
    assert not book.find("007").asked
    assert 20 + len(reviewed) < book.labels < 30 + len(reviewed)
    wait_for(lambda: reader.share_of("fraud", unseen) > 0.8, 30)
    assert reader.read("dead-letters") == []
