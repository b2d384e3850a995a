"""The faults of a chaos run."""

import random
import signal
import time

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewPartitions

from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.topics import AGENTS
from tests.chaos.workers import SESSION_SECONDS

KINDS = (
    *(f"kill {agent}" for agent in AGENTS),
    *(f"pause {agent}" for agent in AGENTS),
    "add classifier",
    "remove classifier",
    "add partition",
    "kill leader",
    "kill cluster",
)
MOST_CLASSIFIERS, MOST_PARTITIONS = 3, 12


def schedule(seed, count):
    """Every kind as often as the others, in a seeded order."""
    order, faults = random.Random(seed), []
    while len(faults) < count:
        faults += order.sample(KINDS, len(KINDS))
    return faults[:count]


class Faults:
    def __init__(self, cluster, workers, pipeline, seed):
        self.cluster, self.workers, self.pipeline = cluster, workers, pipeline
        self.random = random.Random(seed)
        self._connect()

    def _connect(self):
        self.admin = AdminClient({"bootstrap.servers": self.cluster.bootstrap, "log_level": 0})

    def wait(self, seconds):
        deadline = time.monotonic() + seconds
        self.until(lambda: time.monotonic() >= deadline)

    def until(self, condition, seconds=180):
        """Wait for a true value, through any outage, waking paused workers meanwhile."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.workers.tend()
            try:
                if value := condition():
                    return value
            except (KafkaException, LeafwatchError):
                # An admin client keeps asking a group's old coordinator.
                self._connect()
            time.sleep(0.2)
        raise AssertionError(f"the pipeline did not recover within {seconds} s")

    def strike(self, kind):
        """Cause one fault, and return what it hit."""
        match kind.split():
            case ["kill", "leader"]:
                return self._kill_leader()
            case ["kill", "cluster"]:
                return self._kill_cluster()
            case ["add", "partition"]:
                return self.until(self._add_partition)
            case ["add", "classifier"]:
                self._remove_classifiers(keep=MOST_CLASSIFIERS - 1)
                self.workers.start("classifier")
                return "a new one"
            case ["remove", "classifier"]:
                worker = self.working("classifier")
                if len(self.workers.awake("classifier")) <= 2:
                    self.workers.start("classifier")
                self.workers.end(worker, signal.SIGTERM)
            case ["kill", agent]:
                worker = self.working(agent)
                self.workers.end(worker, signal.SIGKILL)
                self.workers.start(*worker.agents)
            case ["pause", agent]:
                worker = self.working(agent)
                self.workers.pause(worker, SESSION_SECONDS + self.random.uniform(2, 5))
        return worker.name

    def working(self, agent):
        """A worker that has the agent's partitions now, so that no fault is wasted on a standby."""

        def find():
            group = f"{self.pipeline}.{agent}"
            described = self.admin.describe_consumer_groups([group], request_timeout=3)
            members = described[group].result().members
            busy = {each.client_id for each in members if each.assignment.topic_partitions}
            return [worker for worker in self.workers.awake(agent) if worker.name in busy]

        return self.random.choice(self.until(find))

    def _remove_classifiers(self, keep):
        for worker in self.workers.awake("classifier")[keep:]:
            self.workers.end(worker, signal.SIGTERM)

    def _partitions(self, role):
        topic = f"{self.pipeline}.{role}"
        return list(self.admin.list_topics(topic, timeout=3).topics[topic].partitions.values())

    def _add_partition(self):
        topic, count = f"{self.pipeline}.records", len(self._partitions("records")) + 1
        if count <= MOST_PARTITIONS:
            self.admin.create_partitions([NewPartitions(topic, count)])[topic].result()
        return f"{min(count, MOST_PARTITIONS)} partitions"

    def _kill_leader(self):
        # Losing a broker while another is still catching up would lose a majority.
        self.until(self._all_in_sync)
        role = self.random.choice(["records", "predictions", "state", "labels", "models"])
        leader = self.random.choice(self.until(lambda: self._partitions(role))).leader
        self.cluster.kill(leader)
        self.until(lambda: all(each.leader not in (leader, -1) for each in self._partitions(role)))
        self.cluster.start(leader)
        return f"broker {leader}, a leader of {role}"

    def _kill_cluster(self):
        self.until(self._all_in_sync)
        for step in (self.cluster.kill, self.cluster.start):
            for node in range(self.cluster.size):
                step(node)
        self.until(self._all_in_sync)
        return "all brokers"

    def _all_in_sync(self):
        cluster = self.admin.list_topics(timeout=3)
        return len(cluster.brokers) == self.cluster.size and all(
            len(partition.isrs) == len(partition.replicas) and partition.leader >= 0
            for topic in cluster.topics.values()
            for partition in topic.partitions.values()
        )
