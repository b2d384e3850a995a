"""`status`, `models` and `undo`, as an operator uses them."""

import json
import random
import time
import uuid
import zipfile
from datetime import datetime

import pytest
from click.testing import CliRunner

from leafwatch.agents.app import running
from leafwatch.agents.kafka.embedded import embedded_broker
from leafwatch.agents.metrics.recorder import Recorder
from leafwatch.cli import main
from leafwatch.control import model_files, versions
from leafwatch.control.model_files import read_model, write_export
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.arrays import pack
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import AGENTS
from leafwatch.status.reading import read_status
from tests.live import Live, truth, wait_for
from tests.pipelines import orders, trained


def leafwatch(live, *arguments, fails=False):
    where = ["--bootstrap", live.settings.bootstrap, "--pipeline", live.settings.pipeline]
    result = CliRunner().invoke(main, [*map(str, arguments), *where], catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output


def status(live):
    return json.loads(leafwatch(live, "status", "--json"))


def teach(live, count, name=truth):
    """Send labels that bring their records, and wait for a model that has learned them."""
    before, records = live.cards()[-1], orders(count, seed=len(live.raw("labels")) + 1)[0]
    labels = [{"id": uuid.uuid4().hex, "label": name(each), "record": each} for each in records]
    learned = live.state("trainer", Trainer).intake.book.labels + count
    live.send(labels, "labels")
    wait_for(lambda: live.state("trainer", Trainer).intake.book.labels == learned)
    if not before.pinned:
        wait_for(lambda: live.cards()[-1].version > before.version)


def served(live):
    """The version that classifies a record which is sent now."""
    count = len(live.raw("predictions"))
    live.send(orders(1)[0])
    return live.expect("predictions", count + 1)[-1]["model"]


def new_pipeline(bootstrap):
    name = f"test-{uuid.uuid4().hex[:12]}"
    return Live(Settings(bootstrap=bootstrap, pipeline=name, budget=0.5, window_seconds=1))


@pytest.fixture(scope="module")
def live(bootstrap):
    live = new_pipeline(bootstrap)
    live.train()
    with running(live.settings):
        live.send(orders(300)[0])
        live.expect("predictions", 300)
        teach(live, 100)
        yield live


@pytest.fixture(autouse=True)
def no_wait_for_records(monkeypatch):
    monkeypatch.setattr(versions, "ADOPTION_SECONDS", 0.1)


def test_status_shows_a_running_pipeline(live):
    wait_for(lambda: (now := status(live))["budget"] and now["agents"]["classifier"]["lag"] == 0)
    now = status(live)
    assert {name: agent["copies"] for name, agent in now["agents"].items()} == dict.fromkeys(
        AGENTS, 1
    )
    assert now["budget"]["share"] == 0.5
    assert now["answers"]["labels"] >= 100
    assert "at most 50% of records" in leafwatch(live, "status")


def test_with_no_agents_status_shows_the_backlog_and_nothing_is_changed(kafka_settings):
    idle = Live(kafka_settings, partitions=2)
    assert "leafwatch train" in leafwatch(idle, "status", fails=True)
    idle.train()
    idle.send(orders(25)[0])
    assert status(idle)["agents"]["classifier"] == {"copies": 0, "lag": 25}
    assert leafwatch(idle, "status").count("not running") == 4
    for command in (["models", "rollback", 1], ["models", "pin"], ["undo", "--since", "1h"]):
        assert "No trainer is running" in leafwatch(idle, *command, fails=True)
    assert idle.raw("commands") == []


def test_status_gives_the_reason_for_the_newest_dead_letter(kafka_settings):
    idle = Live(kafka_settings)
    idle.train()
    assert "Dead letter" not in leafwatch(idle, "status")
    idle.publish(*(DeadLetter(f"records:0:{n}", f"reason {n}", b"secret") for n in range(9)))
    assert "records:0:8: reason 8" in " ".join(leafwatch(idle, "status").split())
    assert status(idle)["dead_letter"].keys() == {"time", "origin", "reason"}


def test_status_works_on_the_embedded_broker():
    with embedded_broker(Settings()) as settings:
        Live(settings).train()
        now = read_status(settings)
    assert now.model.version == 1
    assert now.agents["trainer"].copies is None


def test_a_pinned_model_serves_while_learning_goes_on_until_it_is_unpinned(live, tmp_path):
    assert "pinned to version 1" in leafwatch(live, "models", "pin", 1)
    pinned = live.cards()[-1].version
    wait_for(lambda: served(live) >= pinned)
    teach(live, 50)
    assert status(live)["answers"]["pinned"]
    files = [tmp_path / "first", tmp_path / "now"]
    leafwatch(live, "models", "export", files[0], "--version", 1)
    leafwatch(live, "models", "export", files[1])
    first, now = (pack(read_model(file).predictor) for file in files)
    assert first == now

    assert "unpinned" in leafwatch(live, "models", "unpin")
    leafwatch(live, "models", "export", files[1])
    assert pack(read_model(files[1]).predictor) != first
    assert "Nothing is pinned" in leafwatch(live, "models", "unpin")


def test_a_rollback_is_listed_and_is_an_open_incident_until_it_ends(live):
    def rollbacks():
        return [each for each in status(live)["incidents"] if each["cause"] == "rollback"]

    assert "rolled back to version 1" in leafwatch(live, "models", "rollback", 1)
    listed = json.loads(leafwatch(live, "models", "list", "--json"))
    assert "rolled back to version 1" in [card["reason"] for card in listed["versions"]]
    assert "(serving)" in leafwatch(live, "models", "list")
    assert len(rollbacks()) == 1
    leafwatch(live, "models", "unpin")
    assert rollbacks() == []


def test_a_version_that_is_gone_is_refused_by_the_command_or_else_the_trainer(live, monkeypatch):
    assert "not retained. These are: 1" in leafwatch(live, "models", "rollback", 9_999, fails=True)
    # As when it leaves the catalogue between the command's look and the trainer's.
    gone, cards = trained()[1].card, live.cards()
    gone.version = 9_999
    monkeypatch.setattr(versions, "retained", lambda settings: [gone, *cards])
    assert "no longer retained" in leafwatch(live, "models", "rollback", 9_999, fails=True)


def test_undo_takes_back_the_answers_of_its_span_and_no_others(live):
    def moment():
        # Kafka's timestamps are whole milliseconds.
        time.sleep(0.005)
        return datetime.now().astimezone().isoformat()

    before, since = live.state("trainer", Trainer).intake.book.labels, moment()
    teach(live, 30, lambda record: "fraud")
    span = ["--since", since, "--until", moment()]
    teach(live, 10)
    assert "Would take back 30 answers" in leafwatch(live, "undo", *span, "--dry-run")
    assert status(live)["answers"]["labels"] == before + 40
    assert "Took back 30 answers" in leafwatch(live, "undo", *span)
    assert status(live)["answers"]["labels"] == before + 10
    assert "No answer" in leafwatch(live, "undo", *span)


@pytest.mark.parametrize("span", [["5000"], ["soon"], ["2999-01-01"], ["1h", "--until", "2h"]])
def test_undo_refuses_a_span_that_is_none(span):
    assert CliRunner().invoke(main, ["undo", "--since", *span]).exit_code == 2


def test_an_imported_model_predicts_alike_and_goes_on_learning(live, bootstrap, tmp_path):
    file, target = tmp_path / "model.zip", new_pipeline(bootstrap)
    leafwatch(live, "models", "export", file)
    assert "Published version 1: imported" in leafwatch(target, "models", "import", file)
    leafwatch(target, "models", "export", tmp_path / "again.zip")
    source, copy = read_model(file), read_model(tmp_path / "again.zip")
    assert pack(copy.predictor) == pack(source.predictor)
    assert copy.card.labels == source.card.labels >= 100

    with running(target.settings):
        target.send(orders(600, seed=5)[0])
        queries = target.expect("queries", 10)
        target.answer(queries)
        wait_for(lambda: target.cards()[-1].labels == copy.card.labels + len(queries))
    assert target.raw("dead-letters") == []

    assert "--replace" in leafwatch(target, "models", "import", file, fails=True)
    before = read_tree(target, tmp_path)
    leafwatch(target, "models", "import", file, "--replace")
    # The monitor follows the tree with the highest id.
    assert read_tree(target, tmp_path) > before
    assert "from before" in leafwatch(target, "models", "rollback", 1, fails=True)


def test_a_pin_outlasts_a_restart_in_the_metrics_and_travels_with_an_export(bootstrap, tmp_path):
    source, target, recorder = new_pipeline(bootstrap), new_pipeline(bootstrap), Recorder("p")
    source.train()
    with running(source.settings, ["trainer"]):
        wait_for(lambda: status(source)["agents"]["trainer"]["copies"])
        leafwatch(source, "models", "pin")
    with running(source.settings, ["trainer"], recorder):
        labels = {"pipeline": "p", "agent": "trainer", "cause": "rollback"}
        read = recorder.instruments.registry.get_sample_value
        wait_for(lambda: read("leafwatch_open_incidents", labels) == 1)
    leafwatch(source, "models", "export", tmp_path / "m")
    assert "It is pinned" in leafwatch(target, "models", "import", tmp_path / "m")


def read_tree(live, folder):
    leafwatch(live, "models", "export", folder / "tree", "--model-only")
    return read_model(folder / "tree").tree.reference.tree


def test_a_file_without_the_trainer_predicts_but_is_not_imported(kafka_settings, tmp_path):
    write_export(tmp_path / "m", trained()[1], None)
    assert read_model(tmp_path / "m").version == 1
    output = leafwatch(Live(kafka_settings), "models", "import", tmp_path / "m", fails=True)
    assert "nothing to go on learning from" in output


def test_a_damaged_file_is_refused_or_reads_the_same(tmp_path):
    trainer, model = trained()
    file, draw, refused = tmp_path / "m", random.Random(0), 0
    write_export(file, model, state := pack(trainer.state))
    whole = file.read_bytes()
    places = [
        *range(100),
        *range(len(whole) - 200, len(whole)),
        *draw.sample(range(len(whole)), 30),
    ]
    flipped = (whole[:at] + bytes([draw.randrange(256)]) + whole[at + 1 :] for at in places)
    for data in [b"", b"a,b\n", whole[: len(whole) // 2], *flipped]:
        file.write_bytes(data)
        try:
            assert model_files.read_trainer(file) in (state, None)
            assert read_model(file).card == model.card
        except LeafwatchError:
            refused += 1
    assert refused > 100


def test_a_file_that_could_inflate_without_bound_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "m", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("leafwatch-format", "1")
        archive.writestr("model", trained()[1].to_bytes())
    with pytest.raises(LeafwatchError, match="not an exported model"):
        read_model(tmp_path / "m")


@pytest.mark.parametrize(("stated", "message"), [("2", "Upgrade leafwatch"), ("1" * 99, "limit")])
def test_a_file_from_a_later_release_or_past_a_limit_is_refused(tmp_path, stated, message):
    with zipfile.ZipFile(tmp_path / "m", "w") as archive:
        archive.writestr("leafwatch-format", stated)
    with pytest.raises(LeafwatchError, match=message):
        read_model(tmp_path / "m")
