"""One served pipeline for a module, with no agents, and emptied for each test."""

import uuid

import pytest

from leafwatch.agents.kafka.outbox import Outbox
from leafwatch.labelling.server import serving
from leafwatch.schemas.queries import Label
from leafwatch.schemas.settings import Settings
from tests.browser import browser, page  # noqa: F401
from tests.labellers import Client
from tests.live import Live, wait_for


class Served(Live, Client):
    def __init__(self, settings, address, labelling, outbox):
        Live.__init__(self, settings)
        Client.__init__(self, address)
        self.labelling, self.asked, self._outbox = labelling, [], outbox

    def publish(self, *messages):
        # A new producer takes half a second to send its first message.
        self._outbox.publish(messages)
        self._outbox.flush()

    def ask(self, *queries):
        expected = self.open_queries() + len(queries)
        self.asked += [each.id for each in queries]
        self.publish(*queries)
        wait_for(lambda: self.open_queries() == expected)

    def labels(self):
        """The labels on the topic for this test's queries."""
        return [(x["id"], x["label"]) for x in self.read("labels") if x["id"] in self.asked]


@pytest.fixture(scope="module")
def server(bootstrap):
    pipeline = f"test-{uuid.uuid4().hex[:12]}"
    settings = Settings(
        bootstrap=bootstrap, pipeline=pipeline, port=0, private=("email",), watch="their.guess"
    )
    Live(settings).train()
    with serving(settings) as (address, labelling), Outbox(settings) as outbox:
        yield settings, address, labelling, outbox


@pytest.fixture
def served(server):
    served = Served(*server)
    yield served
    if served.asked:
        served.publish(*(Label(id_, "ok") for id_ in served.asked))
        wait_for(lambda: served.open_queries() == 0)
