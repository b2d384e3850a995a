"""Queries made to order, and a client of the labelling API."""

import functools
import json
import time
import urllib.error
import urllib.request
from typing import NamedTuple

import msgspec
import numpy as np

from leafwatch.models.learner.context import Context
from leafwatch.schemas.queries import Query
from tests.pipelines import trained

RECORD = {"amount": 12.5, "age": 40, "country": "DE"}


@functools.cache
def _seen():
    scores = trained()[1].predictor.score(np.ones((1, 3), np.float32), Context())
    return scores.examples(np.arange(1), np.zeros(1))


def query(id_, record=RECORD, **changes):
    now = time.time()
    fields = {"prediction": "ok", "reason": "uncertain", "priority": 0.5, "origin": "records:0:0"}
    fields |= {"time": now, "expires": now + 3_600, "model": 1, "chance": None, "seen": _seen()}
    return Query(id_, msgspec.Raw(json.dumps(record).encode()), **fields | changes)


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: object

    @property
    def json(self):
        return json.loads(self.body)


class Client:
    def __init__(self, address):
        self.address = address
        self._open = urllib.request.build_opener(urllib.request.ProxyHandler({})).open

    def call(self, path, body=None, headers=None):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            response = self._open(urllib.request.Request(self.address + path, data, headers or {}))
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return Reply(response.status, response.read(), response.headers)

    def take(self, labeller, count=1):
        return self.call("/api/take", {"labeller": labeller, "count": count}).json["queries"]

    def ids(self, labeller, count=1):
        return [each["id"] for each in self.take(labeller, count)]

    def open_queries(self):
        return self.call("/api/status").json["open"]
