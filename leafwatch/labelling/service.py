"""The actions that the page, the API and the commands share."""

import contextlib
import functools
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from leafwatch.agents.kafka.clients import REQUEST_SECONDS
from leafwatch.agents.kafka.cluster import require_topics
from leafwatch.agents.kafka.failures import explained
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.kafka.outbox import Outbox
from leafwatch.agents.model_store import ModelStore
from leafwatch.labelling.follower import READS, Follower
from leafwatch.labelling.outline import Outline, Shown
from leafwatch.labelling.vetting import Given, Receipt, Refused, Unconfirmed, Vetting
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import ClassName, encode
from leafwatch.schemas.queries import Label
from leafwatch.schemas.settings import Settings
from leafwatch.status.reading import Status, StatusReader

logger = logging.getLogger(__name__)

HOLD_SECONDS = 300
REFRESH_SECONDS = 5
_DELIVERY = {"message.timeout.ms": 1_000 * REQUEST_SECONDS, "linger.ms": 1}


class Labelling:
    """A pipeline's queries as Kafka had them at the start, or as it has them while `live`."""

    def __init__(self, settings: Settings, resources: contextlib.ExitStack) -> None:
        self.settings, self._resources = settings, resources
        # While live: the pipeline's state as last read, and why following it fails, if it does.
        self.status: Status | None = None
        self.troubles: dict[str, str] = {}
        # A log serves one thread at a time.
        following, models = (resources.enter_context(Log(settings)) for _ in range(2))
        self._store = ModelStore(models)
        self.outline = Outline(self._store.load(), settings)
        self._follower = Follower(following, resources)
        self._backlog, self._lock = self._follower.backlog, self._follower.changed
        self._sending = threading.Lock()
        self._outbox = Outbox(settings, _DELIVERY)
        resources.callback(lambda: self._outbox.close())
        self._is_live = False
        self._backlog.begin_lineage(self.outline.card.lineage)
        self._follower.catch_up()
        self._backlog.tidy(time.time())

    @property
    def open_queries(self) -> int:
        return len(self._backlog.open)

    def proposed_classes(self) -> list[ClassName]:
        with self._lock:
            return self.outline.proposed(self._backlog.named)

    def take(self, labeller: str, count: int, seconds: float = HOLD_SECONDS) -> list[Shown]:
        with self._lock:
            questions = self._backlog.take(labeller, count, time.time(), seconds)
        return list(map(self.outline.show, questions))

    def hold(self, labeller: str, id_: str) -> None:
        with self._lock:
            self._backlog.hold(labeller, id_, time.time(), HOLD_SECONDS)

    def skip(self, labeller: str, id_: str) -> None:
        with self._lock:
            self._backlog.skip(labeller, id_)

    def release(self, ids: Iterable[str]) -> None:
        with self._lock:
            for id_ in ids:
                self._backlog.release(id_)

    def send(
        self, labels: Iterable[Given], new_classes: Sequence[str] = (), skip_refused: bool = False
    ) -> Receipt:
        """Check every label, then publish them. It returns once Kafka has them all."""
        vetting = Vetting(self.outline, self._backlog, new_classes)
        passed = vetting.passed(labels)
        if vetting.receipt.refused and not skip_refused:
            raise Refused(vetting.receipt)
        offsets = self._publish(passed)
        if offsets and self._is_live:
            self._follower.wait_for_label(max(offsets))
        vetting.receipt.sent = len(offsets)
        return vetting.receipt

    @contextlib.contextmanager
    def live(self) -> Iterator[None]:
        """Follow the topics and the newest model beside the block."""
        stop = threading.Event()
        threads = [
            threading.Thread(target=self._repeat, args=(step, pause, stop), daemon=True)
            for step, pause in ((self._follower.poll, 0), (self._refresh, REFRESH_SECONDS))
        ]
        for thread in threads:
            thread.start()
        self._is_live = True
        try:
            yield
        finally:
            self._is_live = False
            stop.set()
            for thread in threads:
                thread.join()

    def _publish(self, labels: list[Label]) -> list[int]:
        if not self._sending.acquire(timeout=REQUEST_SECONDS):
            raise Unconfirmed("Kafka has not yet taken the labels before these.")
        try:
            with explained(self.settings):
                return self._outbox.store("labels", 0, ((x.key(), encode(x)) for x in labels))
        except LeafwatchError as error:
            # An outbox remembers its failure, and may hold labels that must not arrive later.
            self._outbox.close()
            self._outbox = Outbox(self.settings, _DELIVERY)
            raise Unconfirmed(error) from None
        finally:
            self._sending.release()

    def _refresh(self) -> None:
        with self._lock:
            self._backlog.tidy(time.time())
        if self._store.catalogue().newest != self.outline.card.version:
            self.outline = Outline(self._store.load(), self.settings)
            with self._lock:
                self._backlog.begin_lineage(self.outline.card.lineage)
        self.status = self._status_reader.read()

    @functools.cached_property
    def _status_reader(self) -> StatusReader:
        return self._resources.enter_context(StatusReader(self.settings))

    def _repeat(self, step: Callable[[], None], pause: float, stop: threading.Event) -> None:
        """Whatever fails, the page must say so, and go on when it can."""
        name = step.__name__
        while not stop.is_set():
            try:
                with explained(self.settings):
                    step()
                trouble = None
            except LeafwatchError as error:
                trouble = str(error)
                if name not in self.troubles:
                    logger.warning("%s", trouble)
            except Exception:
                trouble = "Following the pipeline failed. See the log of `leafwatch label`."
                logger.exception("Following the pipeline failed")
            if trouble is None:
                self.troubles.pop(name, None)
            else:
                self.troubles[name] = trouble
            stop.wait(REFRESH_SECONDS if trouble else pause)


@contextlib.contextmanager
def open_labelling(settings: Settings) -> Iterator[Labelling]:
    require_topics(settings, [*READS, "models"])
    with contextlib.ExitStack() as resources:
        yield Labelling(settings, resources)
