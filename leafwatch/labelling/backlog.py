"""Which queries are open, in what order they are worth answering, and who holds each."""

import bisect
import math
from collections import Counter, OrderedDict
from collections.abc import Iterator
from operator import attrgetter

import msgspec

from leafwatch.labelling import limits
from leafwatch.models.hashing import fingerprint
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.queries import AUDIT, UNASKED, Label, Question

# A query to learn from loses half its worth in this time, as the model that asked moves on.
HALF_LIFE_SECONDS = 3_600
# One query in this many is an audit, while both kinds are open.
AUDIT_TURN = 3
_SKIPS_A_QUERY = 20


class Entry(msgspec.Struct, gc=False):
    question: Question
    rank: float
    label: ClassName | None = None
    answered: float = 0.0
    holder: str | None = None
    held_until: float = 0.0
    skipped_by: tuple[str, ...] = ()
    # Whether it stands in a queue. Closed entries stay there until the next `tidy`.
    queued: bool = False


class Stray(msgspec.Struct, gc=False):
    """A label with no query: it came unasked, or was read before its query."""

    label: ClassName | None
    answered: float
    has_record: bool
    has_origin: bool


class Backlog:
    """The newest queries and their answers. It does no I/O and reads no clock."""

    def __init__(self) -> None:
        self.entries: OrderedDict[str, Entry] = OrderedDict()
        self.open: set[str] = set()
        # How many standing answers name each class.
        self.named: Counter[ClassName] = Counter()
        # False once there may be ids that the trainer knows and this does not.
        self.complete = True
        self._strays: OrderedDict[int, Stray] = OrderedDict()
        # Each has its best entry last.
        self._audits: list[Entry] = []
        self._others: list[Entry] = []
        self._hands: dict[str, list[Entry]] = {}
        self._bytes = self._turn = self._lineage = 0

    def ask(self, question: Question) -> None:
        if question.id in self.entries or question.model < self._lineage:
            return
        # The record is a view, which would keep the whole message alive.
        question.record = question.record.copy()
        entry = self.entries[question.id] = Entry(question, _rank(question))
        self._bytes += len(question.record)
        early = self._strays.pop(fingerprint(question.id), None) if self._strays else None
        if early and early.has_origin and question.reason == AUDIT:
            self._strays[fingerprint(UNASKED + question.id)], early = early, None
        self._settle(entry, *((early.label, early.answered) if early else (None, 0.0)))
        while len(self.entries) > limits.QUERIES or self._bytes > limits.QUERY_RECORD_BYTES:
            self._drop(next(iter(self.entries.values())))
            self.complete = False

    def answer(self, label: Label, time: float) -> None:
        """As for the trainer, a label with an origin came unasked."""
        id_ = str(label.id)
        entry = self.entries.get(id_)
        if entry and label.origin and self.keeps_apart(entry):
            id_ = UNASKED + id_
        elif entry:
            self._settle(entry, label.label, time)
            return
        key = fingerprint(id_)
        earlier = self._strays.pop(key, None)
        has_record = brings_record(label) or bool(earlier and earlier.has_record)
        self._strays[key] = Stray(label.label, time, has_record, bool(label.origin))
        if len(self._strays) > limits.QUERIES:
            self._strays.popitem(last=False)
            self.complete = False

    def keeps_apart(self, entry: Entry) -> bool:
        """Whether an unasked label for this query's record is filed beside it.

        If chargebacks answered audits, more audits of fraud would be answered than others.
        """
        return entry.question.reason == AUDIT and (
            entry.label is None or self.standing(UNASKED + entry.question.id) is not None
        )

    def undo(self, since: float, until: float) -> None:
        for entry in self.entries.values():
            if entry.label is not None and since <= entry.answered <= until:
                self._settle(entry, None, 0.0)

    def begin_lineage(self, lineage: int) -> None:
        """Drop the queries from before the last `train`, whose answers the trainer cannot use."""
        if lineage > self._lineage:
            self._lineage = lineage
            for entry in [e for e in self.entries.values() if e.question.model < lineage]:
                self._drop(entry)

    def standing(self, id_: str) -> Entry | Stray | None:
        """What is known of a record that the trainer can find by its id alone."""
        if entry := self.entries.get(id_):
            return entry
        stray = self._strays.get(fingerprint(id_))
        return stray if stray and stray.has_record else None

    def take(self, labeller: str, count: int, now: float, seconds: float) -> list[Question]:
        """Hold the best `count` for `labeller`, starting with those that it holds already."""
        held = self._hands.get(labeller, ())
        hand = [e for e in held if e.holder == labeller and self._is_open(e, now)]
        for entry in hand[:count]:
            entry.held_until = now + seconds
        audits, others = (self._free(q, labeller, now) for q in (self._audits, self._others))
        while len(hand) < count:
            first, second = (others, audits) if (self._turn + 1) % AUDIT_TURN else (audits, others)
            if (best := next(first, None) or next(second, None)) is None:
                break
            best.holder, best.held_until = labeller, now + seconds
            hand.append(best)
            self._turn += 1
        self._hands[labeller] = hand
        return [entry.question for entry in hand[:count]]

    def hold(self, labeller: str, id_: str, now: float, seconds: float) -> None:
        """Put one query first in a labeller's hand, unless somebody else has it."""
        entry = self.entries.get(id_)
        if entry and (entry.holder == labeller or entry.held_until <= now):
            entry.holder, entry.held_until = labeller, now + seconds
            rest = (other for other in self._hands.get(labeller, ()) if other is not entry)
            self._hands[labeller] = [entry, *rest]

    def skip(self, labeller: str, id_: str) -> None:
        """Leave a query to the others."""
        if entry := self.entries.get(id_):
            entry.skipped_by = (*entry.skipped_by[1 - _SKIPS_A_QUERY :], labeller)
            if entry.holder == labeller:
                self.release(id_)

    def release(self, id_: str) -> None:
        if entry := self.entries.get(id_):
            entry.holder, entry.held_until = None, 0.0

    def tidy(self, now: float) -> None:
        """Close what has expired, and forget labellers who have gone."""
        for queue in (self._audits, self._others):
            for entry in queue:
                if not self._is_open(entry, now):
                    entry.queued = False
                    self.open.discard(entry.question.id)
            queue[:] = [entry for entry in queue if entry.queued]
        self._hands = {
            labeller: hand
            for labeller, hand in self._hands.items()
            if any(entry.holder == labeller and entry.held_until > now for entry in hand)
        }

    def _is_open(self, entry: Entry, now: float) -> bool:
        return entry.question.expires > now and entry.question.id in self.open

    def _free(self, queue: list[Entry], labeller: str, now: float) -> Iterator[Entry]:
        for entry in reversed(queue):
            is_free = entry.held_until <= now and labeller not in entry.skipped_by
            if is_free and self._is_open(entry, now):
                yield entry

    def _settle(self, entry: Entry, label: ClassName | None, time: float) -> None:
        self._unname(entry)
        entry.label, entry.answered = label, time
        question = entry.question
        if label is not None:
            self.named[label] += 1
            self.open.discard(question.id)
            self.release(question.id)
            return
        self.open.add(question.id)
        if not entry.queued:
            entry.queued = True
            queue = self._audits if question.reason == AUDIT else self._others
            bisect.insort(queue, entry, key=attrgetter("rank"))

    def _unname(self, entry: Entry) -> None:
        if entry.label is not None:
            self.named[entry.label] -= 1
            if not self.named[entry.label]:
                del self.named[entry.label]

    def _drop(self, entry: Entry) -> None:
        question = entry.question
        self._unname(entry)
        self._bytes -= len(question.record)
        self.open.discard(question.id)
        del self.entries[question.id]
        # It may stand in a queue or a hand a little longer.
        question.record, question.expires = msgspec.Raw(b"{}"), -math.inf


def brings_record(label: Label) -> bool:
    return bool(label.origin) or bytes(label.record) != b"null"


def _rank(question: Question) -> float:
    """The logarithm of its worth, plus a term that is the same for all at any moment."""
    # Audits go by time alone: any order that heeds the record would bias the accuracy estimate.
    worth = 1.0 if question.reason == AUDIT else max(question.priority, 1e-9)
    return math.log2(worth) + question.time / HALF_LIFE_SECONDS
