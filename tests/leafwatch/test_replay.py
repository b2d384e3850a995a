"""One production pipeline, which `train` and `replay` start and the replay guide then reads."""

import json
import shlex
import time
import uuid
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from leafwatch.agents.app import running
from leafwatch.cli import main
from leafwatch.replaying import feeder
from leafwatch.replaying.ranges import Bound
from leafwatch.replaying.sources import open_recording
from leafwatch.schemas.commands import Undo
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import encode
from leafwatch.schemas.queries import Label
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import AGENTS
from tests.guides import blocks
from tests.labellers import query
from tests.live import Live, Witness, wait_for
from tests.pipelines import orders, write_csv

RECORDS, LABELS = orders(3_500, flip_from=1_000)
RECORDS = [record | {"email": f"secret{row % 7}"} for row, record in enumerate(RECORDS)]


class Production(Live):
    def command(self, text, fails=False):
        run = CliRunner().invoke(main, f"{text} --bootstrap {self.settings.bootstrap}")
        assert bool(run.exit_code) == fails, run.exception or run.output
        return run

    def json(self, text):
        return json.loads(self.command(f"{text} --json").stdout)

    def sizes(self):
        return {role: len(self.raw(role)) for role in self.names}


def start(stack, settings):
    witness = Witness()
    stack.enter_context(running(settings, observer=witness))
    wait_for(lambda: all("active" in witness.statuses[agent] for agent in AGENTS))


@pytest.fixture(scope="module")
def production(bootstrap, tmp_path_factory):
    name = f"test-{uuid.uuid4().hex[:12]}"
    live = Production(Settings(bootstrap=bootstrap, pipeline=name, budget=0.1))
    folder = tmp_path_factory.mktemp("replay")
    live.file = write_csv(folder / "all.csv", RECORDS, LABELS)
    live.history = write_csv(folder / "history.csv", RECORDS[:500], LABELS[:500])
    options = f"--label label --pipeline {name}"
    live.trained = live.command(
        f"train {live.file} {options} --limit 500 --partitions 2 --private email"
    )
    with ExitStack() as stack:
        start(stack, live.settings)
        live.summary = live.json(
            f"replay {live.file} {options} --skip 500 --rate 400 --label-delay 50"
        )
    return live


def test_train_says_how_it_treats_each_column_and_what_to_do_next(production):
    for expected in ("amount", "country", "email", "500", "leafwatch run"):
        assert expected in production.trained.stdout


def test_a_file_goes_out_without_its_class_and_its_queries_are_answered(production):
    assert sorted(map(json.dumps, production.read("records"))) == sorted(
        map(json.dumps, RECORDS[500:])
    )
    said = {int(each.key()): json.loads(each.value()) for each in production.raw("predictions")}
    right = [said[row]["prediction"] == LABELS[row] for row in range(500, 3_500)]
    summary = production.summary
    assert (summary["records"], summary["predictions"]) == (3_000, 3_000)
    assert summary["accuracy"] == pytest.approx(sum(right) / 3_000)
    rows = {prediction["id"]: row for row, prediction in said.items()}
    labels = production.read("labels")
    assert 0 < len(labels) == summary["labels"] <= 300
    assert all(label["label"] == LABELS[rows[label["id"]]] for label in labels)
    assert summary["models"] > 1


def test_the_guide_runs_as_written_and_leaves_production_untouched(
    production, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    name, before, outputs = production.settings.pipeline, production.sizes(), []
    labelled = Live(production.settings, pipeline=f"{name}-labelled")
    labelled.train()
    labelled.send(
        record | {"label": label} for record, label in zip(RECORDS[:300], LABELS, strict=False)
    )
    names = {word: f"{name}-{word}" for word in ("scratch", "second", "third")}
    names |= {"orders": name, "orders-labelled": labelled.names["records"]}
    names["history.csv"] = str(production.history)
    # The last block replays a file into production, as the fixture has done.
    lines = "".join(blocks("docs/replay.md", "sh")[:-1]).splitlines()
    with ExitStack() as stack:
        for line in lines:
            words = [names.get(word, word) for word in shlex.split(line)[1:]]
            if words[-1] == "&":
                start(
                    stack, Live(production.settings, pipeline=names["scratch"], budget=0).settings
                )
            else:
                outputs.append(production.command(shlex.join(words)).stdout)
        scratch = Live(production.settings, pipeline=names["scratch"])
    assert production.sizes() == before
    assert sum("of 3,000 predictions" in output for output in outputs) == 2
    ids = [{each["id"] for each in live.read("predictions")} for live in (production, scratch)]
    assert ids[0] == ids[1]
    assert len(scratch.read("labels")) == production.summary["labels"]
    saved = [json.loads(line) for line in (tmp_path / "orders.jsonl").open()]
    assert len(saved) == 3_000
    assert sum(record["label"] is not None for record in saved) == production.summary["labels"]
    assert "secret" not in json.dumps([saved, scratch.read("records")])


def test_a_backtest_of_the_past_learns_from_productions_labels(production):
    options = f"--label label --private email --from-pipeline {production.settings.pipeline}"
    learning = production.json(f"backtest {production.history} {options}")
    static = production.json(f"backtest {production.history} {options} --policy static")
    assert learning["production"]["differ"] < static["production"]["differ"]
    assert learning["accuracy"] > static["accuracy"]
    assert learning["production"]["verdicts"]["replay"]
    assert (
        production.json(f"backtest {production.history} {options} --since 10 --until 0=60,1=40")[
            "records"
        ]
        == 80
    )


def test_a_replay_never_writes_to_its_source(production):
    name = production.settings.pipeline
    for source in (f"--from-pipeline {name}", f"--from-topic {name}.records"):
        refusal = production.command(f"replay {source} --pipeline {name}", fails=True)
        assert "its own source" in refusal.stderr


def test_a_replay_that_nobody_classifies_fails_and_says_why(
    production, kafka_settings, monkeypatch
):
    monkeypatch.setattr(feeder, "PATIENCE_SECONDS", 0.2)
    Live(kafka_settings).train()
    text = f"replay {production.history} --label label --pipeline {kafka_settings.pipeline}"
    assert "leafwatch run" in production.command(text, fails=True).stderr
    assert "leafwatch run" in production.command(f"{text} --rate 5", fails=True).stderr
    assert len(Live(kafka_settings).raw("records")) < 2 * 500
    assert "smaller --skip" in production.command(f"{text} --skip 500", fails=True).stderr


def test_a_replay_of_the_wrong_file_fails_with_the_reason(production, kafka_settings, tmp_path):
    Live(kafka_settings).train()
    file = write_csv(tmp_path / "other.csv", [{"height": 1}] * 3, LABELS[:3])
    with running(kafka_settings, ["classifier"]):
        text = f"replay {file} --label label --pipeline {kafka_settings.pipeline}"
        assert "none of the features" in production.command(text, fails=True).stderr


def test_a_file_whose_headers_are_in_another_case_is_sent_as_the_history_spelled_them(
    production, kafka_settings, tmp_path
):
    live = Live(kafka_settings)
    live.train()
    shouted = [{"AMOUNT": 1.5, " Age": 30, "country": "DE", "Other": 1}]
    file = write_csv(tmp_path / "later.csv", shouted, ["ok"])
    production.command(f"replay {file} --pipeline {kafka_settings.pipeline}")
    assert live.read("records")[0].keys() == {"amount", "age", "country", "Other", "label"}


def test_unasked_labels_of_an_audited_record_are_replayed_as_unasked(kafka_settings):
    live = Live(kafka_settings)
    model, place = live.train(), f"{live.names['records']}:0:0"
    live.send(RECORDS[:1])
    live.publish(query(place, reason="audit", origin=place))
    live.publish(*(Label(id_, "fraud", origin=place) for id_ in (place, "case-1")))
    live.publish(Label(place, "ok"))
    with open_recording(live.settings, Bound(), Bound()) as recording:
        _, *unasked, audit, answer = recording.play(model)
    assert [label.id for label in unasked] == [f"unasked:{place}", "case-1"]
    assert all(json.loads(bytes(label.record)) == RECORDS[0] for label in unasked)
    assert (audit.reason, answer) == ("audit", Label(place, "ok"))


def test_labels_that_were_undone_are_not_saved_or_trained_on(kafka_settings):
    live = Live(kafka_settings)
    live.train()
    live.send(RECORDS[:3])
    places = [f"{live.names['records']}:0:{offset}" for offset in range(3)]
    for place in places:
        live.publish(Label(place, "fraud"))
    written = [message.timestamp()[1] / 1000 for message in live.raw("labels")]
    live.send([encode(Undo(written[1], written[2]))], "commands")
    live.publish(Label(places[2], "ok"))
    with open_recording(live.settings, Bound(), Bound()) as recording:
        assert [record.label for record in recording.records()] == ["fraud", None, "ok"]


def test_tombstones_are_no_records(kafka_settings):
    live = Live(kafka_settings)
    live.train()
    live.send([None] * 1_001 + RECORDS[:1])
    with open_recording(live.settings, Bound(), Bound()) as recording:
        assert len(list(recording.records())) == 1
    with pytest.raises(LeafwatchError, match="no records in that range"), ExitStack() as stack:
        stack.enter_context(open_recording(live.settings, Bound(), Bound(offset=5)))


def test_places_are_times_ages_or_offsets():
    assert Bound.parse("1970-01-02T00:00Z").time == 86_400
    assert Bound.parse("2h").time == pytest.approx(time.time() - 7_200, abs=60)
    assert Bound.parse("0=5,1=7").offsets == ((0, 5), (1, 7))
    with pytest.raises(LeafwatchError, match="Give a time"):
        Bound.parse("yesterday")


def test_the_original_pace_follows_record_time():
    pace = feeder.as_recorded()
    records = [feeder.Outgoing(b"{}", None, 0, None, at) for at in (100.0, 100.5, 104.0)]
    assert [pace(sent, record) for sent, record in enumerate(records)] == [0, 0.5, 4]
