import csv
import dataclasses
import io
import logging
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from leafwatch.agents.kafka.cluster import connect
from leafwatch.labelling import guard, limits
from leafwatch.labelling.server import serving
from leafwatch.labelling.service import open_labelling
from leafwatch.schemas.commands import Undo
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.queries import Label
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.sources import load_settings
from tests.labellers import RECORD, Client, query
from tests.live import wait_for

TOKEN = "a-token-for-this-test"


def test_labellers_at_once_answer_each_query_once(served):
    served.ask(*(query(f"crowd{n}") for n in range(40)))

    def work(labeller):
        while ids := served.ids(labeller):
            assert served.call("/api/labels", {"id": ids[0], "label": " Fraud"}).json["sent"] == 1

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, "abcd"))
    assert sorted(served.labels()) == sorted((id_, "fraud") for id_ in served.asked)


def test_an_audit_shows_no_guess_and_nothing_shows_a_private_field(served):
    record = RECORD | {"email": "secret", "their": {"guess": "theirs"}}
    served.ask(
        query("plain", record, prediction="ours"),
        query("blind", record, prediction="ours", reason="audit", priority=0.123, chance=0.456),
    )
    shown = {each["id"]: each for each in served.take("a", 2)}
    for id_ in shown:
        served.call("/api/skip", {"labeller": "a", "id": id_})
    lines = served.call("/api/export", b"").body.decode().splitlines()
    for form in (str(shown["plain"]), *(line for line in lines if "q~plain" in line)):
        assert "ours" in form and "theirs" in form and "secret" not in form
    (blind_line,) = (line for line in lines if "q~blind" in line)
    for form in (str(shown["blind"]), blind_line):
        assert not [word for word in ("ours", "theirs", "secret") if word in form]
    assert shown["blind"].keys() == {"id", "record", "prediction", "reason", "time", "expires"}
    unasked = {"id": "private", "label": "ok", "record": record}
    assert served.call("/api/labels", [unasked, {"id": "plain", "label": "ok"}]).json["sent"] == 2
    assert "secret" not in str(served.read("labels"))


def test_a_sheet_holds_its_queries_until_it_comes_back(served):
    served.ask(*(query(f"sheet{n}", priority=1 / (n + 1)) for n in range(3)))
    sheet = served.call("/api/export?limit=2", b"").body.decode("utf-8-sig")
    assert served.ids("a", 3) == ["sheet2"]
    header, first, second = csv.reader(io.StringIO(sheet))
    first[1] = "spam"
    filled = "\r\n".join(map(";".join, (header, first, second))).encode()
    assert served.call("/api/import", filled).json["unknown_classes"] == ["spam"]
    receipt = served.call("/api/import?new_class=spam", filled).json
    assert (receipt["sent"], receipt["blank"]) == (1, 1)
    assert served.labels() == [("sheet0", "spam")]
    assert served.ids("b", 3) == ["sheet1"]


def test_a_chargeback_on_an_audit_is_learned_but_does_not_answer_it(served):
    served.ask(*(query(id_, reason="audit") for id_ in ("x", "y", "replied")))
    assert served.call("/api/import", b"id,label\nx,fraud\nq~replied,ok\n").json["unasked"] == 1
    for name in ("fraud", "ok"):
        served.call("/api/labels", {"id": "y", "label": name, "record": RECORD})
    sent = served.read("labels")[-4:]
    assert [each["id"] for each in sent] == ["unasked:x", "replied", "unasked:y", "unasked:y"]
    assert all(each["record"] == RECORD for each in sent)
    held = served.take("a", 3)
    assert [each["id"] for each in held] == ["y", "x"]
    served.call("/api/labels", {"id": "x", "label": "fraud", "origin": "records:0:0"})
    assert served.open_queries() == 2
    served.call("/api/labels", [each | {"label": "ok"} for each in held])
    assert served.open_queries() == 0


def test_a_chargeback_closes_any_other_query_and_says_that_it_came_unasked(served):
    served.ask(query("charged"), query("answered"))
    served.call("/api/import", b"id,label\ncharged,fraud\nq~answered,ok\n")
    assert [each["origin"] for each in served.read("labels")[-2:]] == ["records:0:0", None]
    assert served.open_queries() == 0


def test_one_unusable_label_stops_them_all_and_each_refusal_says_why(served):
    served.ask(query("good"))
    records = served.names["records"]
    faults = {
        'no query has the id "unknown"': {"id": "unknown", "label": "ok"},
        'Did you mean "fraud"?': {"id": "good", "label": "fruad"},
        "the label is blank": {"id": "good", "label": " "},
        "label 1 says otherwise": {"id": "good", "label": "fraud"},
        '"amount" holds text': {"id": "a", "label": "ok", "record": {"amount": "much"}},
        "no value in any": {"id": "b", "label": "ok", "record": {}},
        "an array": {"id": "c", "label": "ok", "record": [1]},
        "there is no record at": {"id": f"{records}:0:5", "label": "ok"},
        "not of the form": {"id": "d", "label": "ok", "origin": "elsewhere:0:0"},
        "the id is empty": {"id": "", "label": "ok", "record": RECORD},
    }
    labels = [{"id": "good", "label": "ok"}, *faults.values()]
    reply = served.call("/api/labels", labels)
    assert (reply.status, served.labels()) == (422, [])
    for number, (words, reason) in enumerate(zip(faults, reply.json["reasons"], strict=True), 2):
        assert reason.startswith(f"label {number}: ") and words in reason
    receipt = served.call("/api/labels?skip_refused=true", labels).json
    assert (receipt["sent"], receipt["refused"], served.labels()) == (1, 10, [("good", "ok")])


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/api/labels", b"{", 400),
        ("/api/labels", b'{"id": "\xff", "label": 1}', 400),
        ("/api/labels", b'{"id": 1, "label": 1, "record": ' + b"[" * 100_000, 400),
        ("/api/labels", {"id": "x", "lable": "ok"}, 400),
        ("/api/labels?newclass=x", [], 400),
        ("/api/labels?new_class=" + "x" * 201, [], 400),
        ("/api/take", {"labeller": "a", "count": 10**6}, 400),
        ("/api/export?limit=0", b"", 400),
        ("/api/import", b"", 400),
        ("/api/import", b"id,class\n1,ok\n", 400),
        ("/api/import", b"PK\x03\x04\xff\x00", 400),
        ("/api/take", None, 405),
        ("/api/nothing", None, 404),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_bad_request_gets_an_error_in_json(served, path, body, status):
    reply = served.call(path, body)
    assert reply.status == status
    assert reply.json["error"]


def test_too_many_labels_are_refused_whole(served, monkeypatch):
    monkeypatch.setattr(limits, "LABELS", 2)
    served.ask(*(query(f"many{n}") for n in range(3)))
    reply = served.call("/api/labels", [{"id": id_, "label": "ok"} for id_ in served.asked])
    assert "Send them in parts" in reply.json["error"]
    assert served.labels() == []


def test_an_answer_that_kafka_refuses_is_not_confirmed_and_can_be_sent_again(served):
    admin = connect(served.settings)

    def limit_labels(size):
        entry = ConfigEntry("max.message.bytes", size, incremental_operation=AlterConfigOpType.SET)
        topic = ConfigResource("topic", served.names["labels"], incremental_configs=[entry])
        admin.incremental_alter_configs([topic])[topic].result()

    served.ask(query("probe"), query("refused"))
    limit_labels("10")
    try:
        wait_for(lambda: served.call("/api/labels", {"id": "probe", "label": "ok"}).status != 200)
        reply = served.call("/api/labels", {"id": "refused", "label": "ok"})
        assert (reply.status, reply.json["error"][:9]) == (503, "Not saved")
        assert "refused" in served.ids("a", 2)
    finally:
        limit_labels("1000000")
    wait_for(lambda: served.call("/api/labels", {"id": "refused", "label": "ok"}).status == 200)
    assert served.labels().count(("refused", "ok")) == 1


def test_a_restart_finds_the_same_open_queries_and_reads_a_bounded_stretch(served, monkeypatch):
    served.publish(query("expired", expires=time.time() - 1))
    served.send([b"not json", b'{"id": 1}'], "queries")
    wait_for(lambda: served.call("/api/labels", {"id": "expired", "label": "ok"}).status == 200)
    served.ask(*map(query, ["untouched", "taken-back", "blank", "7", "undone"]))
    served.publish(
        Label("taken-back", "ok"), Label("taken-back", None), Label("blank", ""), Label(7, "ok")
    )
    since = served.raw("labels")[-1].timestamp()[1] / 1000 + 0.001
    served.publish(Label("undone", "ok"))
    wait_for(lambda: served.open_queries() == 3)
    served.publish(Undo(since, since + 1e6))
    expected = {"untouched", "taken-back", "blank", "undone"}
    wait_for(lambda: set(served.ids("a", 9)) == expected)
    with open_labelling(served.settings) as again:
        assert {each.id for each in again.take("a", 9)} == expected
    monkeypatch.setitem(limits.START_OFFSETS, "queries", 3)
    with open_labelling(served.settings) as again:
        assert {each.id for each in again.take("a", 9)} == {"blank", "undone"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.example:80", "Sec-Fetch-Site": "same-origin"},
        {"Host": "[bad"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_other_sites_can_neither_read_nor_write(served, headers):
    label = {"id": "forged", "label": "ok", "record": RECORD}
    assert served.call("/api/labels", label, headers).status == 403
    assert served.call("/api/status", None, headers).status == 403
    assert served.call("/api/status", None, {"Origin": served.address}).status == 200


def test_any_address_but_loopback_needs_a_token():
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "labels.example"):
        with pytest.raises(LeafwatchError, match="LEAFWATCH_LABEL_TOKEN"):
            guard.require_token(Settings(host=host))
        guard.require_token(Settings(host=host, label_token=TOKEN))
    with pytest.raises(LeafwatchError, match="16 or more") as refusal:
        load_settings({"label_token": "hunter2"})
    assert "hunter2" not in str(refusal.value)


def test_a_token_guards_every_action_and_is_never_logged(served, caplog):
    caplog.set_level(logging.DEBUG)
    settings = dataclasses.replace(served.settings, label_token=TOKEN)
    with serving(settings) as (address, _):
        client = Client(address)
        for path in ("take", "skip", "hold", "labels", "export", "import", "status"):
            for given in ("", "Bearer ", f"Bearer {TOKEN}x", "Bearer zoë", TOKEN):
                assert client.call(f"/api/{path}", b"{}", {"Authorization": given}).status == 401
        headers = {"Authorization": f"Bearer {TOKEN}", "Host": "labels.example"}
        assert client.call("/api/status", None, headers).status == 200
        port = int(address.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port)) as raw:
            raw.sendall(f"GET / HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\x01\r\n\r\n".encode())
            assert b" 400 " in raw.recv(100)
    assert TOKEN not in caplog.text + repr(settings)
