"""The topics and ACLs of a pipeline, as commands for a cluster's administrator."""

import shlex
from collections.abc import Iterable, Iterator

from leafwatch.agents.kafka.cluster import new_topic
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import TOPICS, topic_names


def provisioning_script(settings: Settings, principal: str) -> Iterator[str]:
    """Lines for a shell that has Kafka's tools on its path. Its arguments go to every tool."""

    def command(tool: str, *arguments: str) -> str:
        return shlex.join([tool, "--bootstrap-server", settings.bootstrap, *arguments]) + ' "$@"'

    def allow(operations: list[str], *resources: str) -> str:
        granted = ["--allow-principal", principal, *_each("--operation", operations)]
        return command("kafka-acls.sh", "--add", *granted, *resources)

    names = topic_names(settings)
    yield "set -e"
    for role, topic in TOPICS.items():
        if role == "records" and role in settings.topics:
            continue
        new = new_topic(settings, role, settings.replication or 3)
        yield f"# {topic.description}"
        yield command(
            "kafka-topics.sh",
            *("--create", "--if-not-exists", "--topic", new.topic),
            *("--partitions", str(new.num_partitions)),
            *("--replication-factor", str(new.replication_factor)),
            *_each("--config", (f"{key}={value}" for key, value in (new.config or {}).items())),
        )
    own = [name for role, name in names.items() if role != "records"]
    prefix = (f"{settings.pipeline}.", "--resource-pattern-type", "prefixed")
    yield "# What the agents and commands need"
    yield allow(["Read"], "--topic", names["records"])
    yield allow(["Read", "Write", "DescribeConfigs"], *_each("--topic", own))
    yield allow(["Read"], "--group", *prefix)
    yield allow(["Write"], "--transactional-id", *prefix)
    yield "# Only `leafwatch replay` and `leafwatch resend` write records:"
    yield "# " + allow(["Write"], "--topic", names["records"])


def _each(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (option, value)]
