"""Loading new models beside the classifier, so that a swap costs it nothing."""

import logging
import threading

from confluent_kafka import KafkaException

from leafwatch.agents.kafka.failures import REMEDIES
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.model_store import ModelStore
from leafwatch.agents.shell import Process
from leafwatch.models.model import Model
from leafwatch.models.naming import awaiting_train, check_names
from leafwatch.schemas.settings import Settings

logger = logging.getLogger(__name__)

CHECK_SECONDS = 0.05


class ModelFollower:
    """Holds the newest model that could be loaded. One that falls behind skips versions."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._log = Log(process.settings)
        self._store = ModelStore(self._log)
        self._model: Model | None = None
        self._end = 0
        self._tried: set[str] = set()
        self._failure: Exception | None = None
        self._closed = threading.Event()
        self._check()
        threading.Thread(target=self._follow, name="leafwatch-models", daemon=True).start()

    @property
    def model(self) -> Model | None:
        if self._failure:
            raise self._failure
        return self._model

    def close(self) -> None:
        self._closed.set()

    def _follow(self) -> None:
        try:
            while not self._closed.wait(CHECK_SECONDS):
                self._check()
        except Exception as failure:
            # Handed to the classifier, which would otherwise serve an ageing model unnoticed.
            self._failure = failure
        finally:
            self._log.close()

    def _check(self) -> None:
        try:
            if (end := self._log.bounds(self._store.topic)[1]) == self._end:
                return
            entries = self._store.catalogue().entries
            untried = [entry for entry in entries if entry.sha256 not in self._tried]
            model = self._store.newest(untried, self._process.observer.refused)
            if model and self._model is None:
                _check_settings(self._process.settings, model)
            self._model = model or self._model
            self._end, self._tried = end, {entry.sha256 for entry in entries}
        except KafkaException as failure:
            if failure.args[0].code() in REMEDIES:
                raise
            logger.debug("Cannot look for a new model: %s", failure.args[0].str())
            self._closed.wait(1)


def _check_settings(settings: Settings, model: Model) -> None:
    check_names(settings, model.features.fields)
    if fields := awaiting_train(settings, model.features):
        logger.warning(
            "--ignore and --categories take effect at the next `leafwatch train`. Until then the "
            "model uses %s as before.",
            ", ".join(fields),
        )
