from click.testing import CliRunner

from leafwatch.agents.app import running
from leafwatch.agents.resending import resend
from leafwatch.cli import main
from leafwatch.models.records import RecordReader
from leafwatch.schemas.predictions import DeadLetter
from tests.live import wait_for
from tests.pipelines import orders


def test_a_flood_of_dead_letters_is_an_incident_and_can_be_sent_again_after_the_fix(
    live, monkeypatch
):
    read = RecordReader.read
    live.send(orders(200)[0], key=b"customer", headers=[("trace", b"1")])
    with monkeypatch.context() as patch:
        patch.setattr(RecordReader, "read", lambda self, values: read(self, [b"?"] * len(values)))
        with running(live.settings, ["classifier", "monitor"]):
            letters = live.expect("dead-letters", 200)
            wait_for(lambda: any(e.get("cause") == "dead-letters" for e in live.read("drift")))
            # Resent too early, they fail again and must still keep their first ids.
            assert resend(live.settings) == {"resent": 200}
            live.expect("dead-letters", 400)

    where = ["--bootstrap", live.settings.bootstrap, "--pipeline", live.settings.pipeline]
    assert CliRunner().invoke(main, ["resend", *where]).output == "Resent 200 records.\n"
    assert CliRunner().invoke(main, ["resend", *where]).output == "Resent 0 records.\n"
    with running(live.settings, ["classifier"]):
        predictions = live.expect("predictions", 200)
    assert [each["id"] for each in predictions] == [each["origin"] for each in letters]
    last = live.raw("records")[-1]
    assert (last.key(), dict(last.headers())["trace"]) == (b"customer", b"1")


def test_a_record_that_has_expired_is_resent_from_its_letter_and_only_once(live):
    topic = live.names["records"]
    live.send([b"first", b"second"])
    live.expire("records")
    kept, withheld = DeadLetter(f"{topic}:0:0", "", b"first"), DeadLetter(f"{topic}:0:1", "", None)
    live.publish(kept, kept, withheld, DeadLetter(f"{live.names['labels']}:0:0", "", b"label"))
    live.send([b"junk"], "dead-letters")
    assert resend(live.settings) == {"resent": 1, "gone": 1, "other": 2}
    assert [message.value() for message in live.raw("records")] == [b"first"]
