"""Kafka's errors in users' terms."""

import contextlib
import re
from collections.abc import Iterator, Mapping

from confluent_kafka import KafkaError, KafkaException

from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings

_GRANT = "Grant the ACLs that `leafwatch topics` prints."
# Errors that no retry cures, each with its remedy.
REMEDIES = {
    KafkaError._AUTHENTICATION: "Check sasl.mechanism, sasl.username and sasl.password.",
    KafkaError._SSL: "Check security.protocol, and that ssl.ca.location holds the brokers' CA.",
    KafkaError.TOPIC_AUTHORIZATION_FAILED: _GRANT,
    KafkaError.GROUP_AUTHORIZATION_FAILED: _GRANT,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: _GRANT,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: _GRANT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL: (
        "Stop all classifiers before changing exactly_once or partition.assignment.strategy."
    ),
    KafkaError.INVALID_SESSION_TIMEOUT: "Set session.timeout.ms to a value that the brokers allow.",
    KafkaError.MSG_SIZE_TOO_LARGE: "Let leafwatch's topics take messages of 1 MB.",
}
_UNREACHABLE = (
    "Check that the brokers are up, that --bootstrap names them, and that security.protocol in "
    "the kafka setting suits that port. `make kafka` starts a local broker."
)


def explain(error: KafkaError, settings: Settings) -> LeafwatchError:
    cause = redact(error.str(), settings.kafka).rstrip(".")
    remedy = REMEDIES.get(error.code(), _UNREACHABLE)
    return LeafwatchError(f"Kafka at {settings.bootstrap} failed: {cause}. {remedy}")


@contextlib.contextmanager
def explained(settings: Settings) -> Iterator[None]:
    """Turn Kafka's exceptions into users' errors, for commands that do not retry."""
    try:
        yield
    except KafkaException as failure:
        raise explain(failure.args[0], settings) from None


@contextlib.contextmanager
def unmasked() -> Iterator[None]:
    """confluent-kafka buries a fatal error in SystemErrors if a callback follows it. Dig it out."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KafkaException):
            raise cause from None
        raise


def redact(text: str, given: Mapping[str, object]) -> str:
    for name, value in given.items():
        if value != "" and re.search(r"password|secret|passphrase|key\.pem|\.config$", name):
            text = text.replace(str(value), "[hidden]")
    return text
