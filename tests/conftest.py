"""One real broker for the whole run, and a pipeline of its own for each test."""

import contextlib
import os
import tempfile
import uuid
from pathlib import Path

import pytest

from leafwatch.schemas.settings import Settings
from tests.kafka.cluster import MISSING, Cluster, can_start


def pytest_xdist_setupnodes(config):
    """Start the broker before parallel workers, which inherit its address."""
    if can_start() and not os.environ.get("LEAFWATCH_TEST_BOOTSTRAP"):
        stack = contextlib.ExitStack()
        config.add_cleanup(stack.close)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="leafwatch-kafka-")))
        os.environ["LEAFWATCH_TEST_BOOTSTRAP"] = stack.enter_context(Cluster(folder)).bootstrap


@pytest.fixture(scope="session")
def new_cluster(tmp_path_factory):
    """Makes clusters, for tests that break or secure a broker and so cannot share one."""
    if not can_start():
        reason = f"This test needs a real Kafka broker: {MISSING}."
        if os.environ.get("LEAFWATCH_TEST_REQUIRE_KAFKA"):
            pytest.fail(reason)
        pytest.skip(reason)
    return lambda **options: Cluster(tmp_path_factory.mktemp("kafka"), **options)


@pytest.fixture(scope="session")
def bootstrap(request):
    """The shared broker's address. LEAFWATCH_TEST_BOOTSTRAP names one that is already running."""
    if running := os.environ.get("LEAFWATCH_TEST_BOOTSTRAP"):
        yield running
        return
    with request.getfixturevalue("new_cluster")() as cluster:
        yield cluster.bootstrap


@pytest.fixture
def pipeline():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def kafka_settings(bootstrap, pipeline):
    return Settings(bootstrap=bootstrap, pipeline=pipeline)


@pytest.fixture
def live(kafka_settings):
    """A trained pipeline with no agent running, and windows that close quickly."""
    from tests.live import Live

    pipeline = Live(kafka_settings, budget=0.1, window_seconds=1, idle_seconds=1)
    pipeline.train()
    return pipeline
