"""The agents' log: a line for each event, with no record's contents and no secret."""

import json
import logging
import math
import time
import traceback
from datetime import UTC, datetime

from leafwatch.agents.kafka.failures import redact
from leafwatch.agents.observer import Observer
from leafwatch.models.model import Model
from leafwatch.schemas.drift import Incident, Verdict
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import parse_origin

logger = logging.getLogger(__name__)

# A topic full of bad records must not fill the disk as well.
DEAD_LETTER_SECONDS = 10


def start_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(settings))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("leafwatch").setLevel(settings.log_level.upper())


class Lines(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = redact(record.getMessage(), self._settings.kafka)
        failure = record.exc_info and record.exc_info[1]
        trace = _trace(failure) if failure else ""
        if self._settings.log_format == "text":
            # Escaped, so that nothing quoted can pass for a line of its own.
            line = "".join(each if each.isprintable() else repr(each)[1:-1] for each in message)
            return f"{moment} {record.levelname} {line}\n{trace}".rstrip()
        fields: dict[str, object] = {
            "time": moment,
            "level": record.levelname.lower(),
            "pipeline": self._settings.pipeline,
            "logger": record.name,
            "message": message,
        }
        for argument in record.args or ():
            if isinstance(argument, str) and (origin := parse_origin(argument)):
                fields |= zip(("topic", "partition", "offset"), origin, strict=True)
        return json.dumps(fields | ({"traceback": trace} if trace else {}))


def _trace(failure: BaseException) -> str:
    """Where it was raised, and its type. Its text may quote a record, and is left out."""
    return "".join(traceback.format_tb(failure.__traceback__)) + type(failure).__name__


class Journal(Observer):
    """Logs what the agents publish. Reasons and summaries may quote records, so they stay out."""

    def __init__(self) -> None:
        # By agent: when a dead letter was last logged, and how many have been passed over since.
        self._letters: dict[str, tuple[float, int]] = {}

    def sent(self, agent: str, message: object) -> None:
        match message:
            case DeadLetter():
                self._dead_letter(agent, message)
            case Incident():
                logger.info("Incident %s (%s): %s", message.id, message.cause, message.state)
            case Verdict():
                logger.info("Verdict: case %s%s", message.case, message.sign or "")
            case Model():
                level = logging.INFO if message.milestone else logging.DEBUG
                logger.log(level, "Published version %d", message.version)

    def _dead_letter(self, agent: str, letter: DeadLetter) -> None:
        logged_at, passed = self._letters.get(agent, (-math.inf, 0))
        if (now := time.monotonic()) - logged_at < DEAD_LETTER_SECONDS:
            self._letters[agent] = logged_at, passed + 1
            return
        self._letters[agent] = now, 0
        logger.warning(
            "The %s made a dead letter of %s%s. The dead-letters topic says why.",
            agent,
            letter.origin or "a message",
            f", and {passed:,} more since the last such line" if passed else "",
        )
