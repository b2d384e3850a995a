"""Settings for reaching Kafka."""

from dataclasses import dataclass, field
from typing import Annotated

from leafwatch.schemas.settings.base import about


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    bootstrap: Annotated[str, about("Kafka brokers, as HOST:PORT.")] = "localhost:9092"
    pipeline: Annotated[
        str,
        about("The name that prefixes topics and groups.", pattern=r"\A[A-Za-z0-9._-]{1,200}\Z"),
    ] = "leafwatch"
    kafka: Annotated[
        dict[str, str | int | float | bool], about("Any librdkafka setting.", secret=True)
    ] = field(default_factory=dict, repr=False)
    secret_files: Annotated[
        dict[str, str], about("librdkafka settings read from files, such as sasl.password=PATH.")
    ] = field(default_factory=dict)
    topics: Annotated[dict[str, str], about("Existing topics to use, such as records=orders.")] = (
        field(default_factory=dict)
    )
    partitions: Annotated[
        int, about("Partitions of new records and predictions topics.", ge=1, le=10_000)
    ] = 1
    replication: Annotated[
        int | None, about("Replicas of new topics. Otherwise one for each broker, up to 3.", ge=1)
    ] = None
    exactly_once: Annotated[
        bool, about("Commit predictions and offsets in Kafka transactions.")
    ] = False
