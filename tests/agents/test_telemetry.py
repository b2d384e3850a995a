import contextlib
import json
import logging
import re
import socket
import sys
import time

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from leafwatch.agents.bulletins import INCIDENTS, revise
from leafwatch.agents.health import Health
from leafwatch.agents.kafka.embedded import embedded_broker
from leafwatch.agents.logs import Journal, Lines
from leafwatch.agents.metrics import catalogue
from leafwatch.agents.metrics.readings import ClassLabels
from leafwatch.agents.metrics.recorder import Recorder
from leafwatch.agents.metrics.server import serving_http
from leafwatch.models.monitor import Monitor
from leafwatch.schemas.bulletins import Bulletin, Learned
from leafwatch.schemas.drift import Incident
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.settings import Settings
from tests.deploy.files import fetch
from tests.live import start_command, wait_for
from tests.pipelines import as_rows, batch_of, classifier_of, orders, trained

CHECKS = ("livez", "healthz", "readyz")


def serving(health=None, **settings):
    return serving_http(Settings(**settings), health or Health([]), Recorder("p"))


def codes(address):
    return [fetch(f"{address}/{path}")[0] for path in CHECKS]


def samples(recorder, name):
    text = generate_latest(recorder.instruments.registry).decode()
    found = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return [sample for sample in found if sample.name == f"leafwatch_{name}"]


def test_the_endpoints_tell_starting_waiting_stuck_and_stopped_apart():
    now = [0.0]
    health = Health(["classifier", "trainer"], lambda: now[0])
    with serving(health, port=0) as address:
        assert codes(address) == [200, 503, 503]
        health.broker(True)
        health.status("classifier", "waiting")
        health.status("trainer", "standby")
        assert codes(address) == [200, 200, 503]
        health.status("classifier", "active")
        assert codes(address) == [200, 200, 200]
        # A trainer may be busy for this long. A classifier may not.
        now[0] = 600
        assert json.loads(fetch(f"{address}/livez")[1])["problems"] == [
            "the classifier has been stuck for 600 s"
        ]
        assert re.search(r'alive\{agent="classifier".* 0.0', fetch(f"{address}/metrics")[1])
        health.alive("classifier")
        assert codes(address) == [200, 200, 200]
        health.status("trainer", "stopped")
        assert codes(address) == [503, 503, 503]
        assert fetch(f"{address}/other")[0] == 404


def test_a_lost_broker_shows_on_the_endpoints_but_asks_for_no_restart(tmp_path):
    log = tmp_path / "log"
    with contextlib.ExitStack() as broker, log.open("w") as file:
        settings = broker.enter_context(embedded_broker(Settings()))
        process = start_command("run", "monitor", log=file, bootstrap=settings.bootstrap)
        try:
            address = wait_for(lambda: re.search(r"(http://.*)/metrics", log.read_text()), 90)[1]
            wait_for(lambda: codes(address) == [200, 200, 200], 90)
            broker.close()
            wait_for(lambda: codes(address) == [200, 503, 503])
            assert "Kafka does not answer" in fetch(f"{address}/healthz")[1]
            assert re.search(r"broker_reachable.* 0.0", fetch(f"{address}/metrics")[1])
        finally:
            process.kill()
            process.wait()


def test_processes_with_default_settings_get_ports_of_their_own_on_loopback():
    with serving() as first, serving() as second:
        assert first != second
        assert first.startswith("http://127.0.0.1:")
        assert fetch(f"{second}/livez")[0] == 200


def test_a_port_that_was_asked_for_and_is_taken_is_an_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(LeafwatchError, match=f"port {port}.*--port"), serving(port=port):
            pass


def test_a_silent_client_holds_up_no_probe():
    with serving(port=0) as address:
        port = int(address.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port)):
            assert fetch(f"{address}/livez")[0] == 200


def test_class_labels_stay_few_and_short_however_the_classes_change():
    labels, seen = ClassLabels(), set()
    for window in range(20):
        names = [f"{window}-{index}-" + "x" * 190 for index in range(50)]
        shares = labels.shares(dict.fromkeys(names, 1 / 50))
        assert sum(shares.values()) == pytest.approx(1)
        seen |= shares.keys()
    assert len(seen) == catalogue.CLASSES + 1
    assert max(map(len, seen)) == catalogue.CLASS_CHARACTERS


def test_a_class_name_stays_text_in_a_metric():
    recorder, name = Recorder("p"), 'a"} 1\nleafwatch_model_pinned{x="\\é'
    recorder.instruments.show("monitor", "bulletin", [("class_share_ratio", 1, name)])
    assert [sample.labels["class"] for sample in samples(recorder, "class_share_ratio")] == [name]
    assert not samples(recorder, "model_pinned")


def test_a_copy_that_loses_the_lead_stops_speaking_for_the_agent():
    recorder = Recorder("p")
    recorder.bulletin("trainer", Bulletin(learned=Learned(7, 3, False)))
    assert [sample.value for sample in samples(recorder, "pending_queries")] == [3]
    recorder.bulletin("trainer", None)
    assert not samples(recorder, "pending_queries")


def test_a_batch_takes_the_same_calls_to_record_whatever_its_size():
    model, recorder = trained()[1], Recorder("p")

    def calls(count):
        batch, made = batch_of(as_rows(*orders(count)).values), []
        outcome = classifier_of(model).classify(batch)
        sys.setprofile(lambda *event: made.append(event))
        recorder.classified(batch, outcome, model, 0.001)
        sys.setprofile(None)
        return len(made)

    calls(1)
    assert calls(1) == calls(2_000)
    assert samples(recorder, "predictions_total")[0].value == 2_002


def test_a_bulletin_keeps_what_is_open_within_bounds():
    def after(bulletin, state, *numbers):
        incidents = [Incident(0, str(n), "rollback", state, "") for n in numbers]
        return revise(bulletin, "monitor", Monitor(Settings()), incidents)

    two = after(Bulletin(), "open", 1, 2)
    assert list(after(after(two, "update", 2), "closed", 1, 9).incidents) == ["2"]
    assert list(two.incidents) == ["1", "2"]
    assert len(after(two, "open", *range(500)).incidents) == INCIDENTS


def line(message, *arguments, failure=None, **settings):
    info = failure and (type(failure), failure, failure.__traceback__)
    record = logging.LogRecord("leafwatch.x", logging.ERROR, "", 0, message, arguments, info)
    return Lines(Settings(**settings)).format(record)


def test_a_json_line_names_topic_partition_and_offset():
    fields = json.loads(line("The %s cannot use %s", "trainer", "p.labels:2:40", log_format="json"))
    assert (fields["topic"], fields["partition"], fields["offset"]) == ("p.labels", 2, 40)


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_line_holds_no_secret_and_nothing_that_an_exception_quotes(log_format):
    contents = "".join(["4111", "-1111"])
    with pytest.raises(ValueError, match=contents) as caught:
        float(contents)
    settings = {"kafka": {"sasl.password": "hunter2"}, "log_format": log_format}
    text = line("Refused %s", "hunter2", failure=caught.value, **settings)
    assert "ValueError" in text
    assert "float(contents)" in text
    assert contents not in text
    assert "hunter2" not in text


def test_an_agent_that_crashes_ends_the_process_without_quoting_a_record():
    crash = (
        "from leafwatch.agents import app; from leafwatch.cli import main;"
        "app.run_agents = lambda *_: float('4111' + '-1111'); main()"
    )
    process = start_command("run", program=(sys.executable, "-c", crash))
    log = process.communicate(timeout=90)[1]
    assert process.returncode == 1
    assert "ValueError" in log
    assert "4111-1111" not in log


def test_quoted_text_cannot_forge_a_line():
    assert line("Saw %s", "a\nERROR b\x1b[2J").endswith(r"Saw a\nERROR b\x1b[2J")


def test_a_flood_of_dead_letters_takes_few_lines_and_is_counted(caplog, monkeypatch):
    journal, now = Journal(), time.monotonic()
    for offset in range(1_001):
        monkeypatch.setattr(time, "monotonic", lambda late=offset // 1_000: now + 60 * late)
        journal.sent("classifier", DeadLetter(f"t:0:{offset}", 'saw "contents"', None))
    assert len(caplog.messages) == 2
    assert "t:0:1000, and 999 more" in caplog.messages[1]
    assert "contents" not in caplog.text
