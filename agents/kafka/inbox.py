"""A single agent's inputs, merged into one order."""

from collections import deque
from collections.abc import Iterable, Mapping

from confluent_kafka import Message

from leafwatch.agents.kafka.log import Log
from leafwatch.agents.kafka.tail import Tail
from leafwatch.schemas.topics import topic_names

Offsets = dict[str, dict[int, int]]

BATCH = 200
# In a backlog, people's messages are held back this long, in case their clock runs behind ours.
_DELAY_MS = {"labels": 5_000, "commands": 5_000}


class Inbox:
    """Gives messages in the order of their timestamps, and never a label before its query.

    An agent that was down for a week therefore meets its backlog as it would have met it live.
    """

    def __init__(
        self, log: Log, roles: Iterable[str], offsets: Mapping[str, dict[int, int]]
    ) -> None:
        self._log = log
        self._roles = list(roles)
        self._tails: dict[str, Tail] = {}
        self._held: dict[str, deque[Message]] = {role: deque() for role in self._roles}
        # The next offset to hand out, by topic and partition.
        self.offsets: Offsets = {}
        # Where the queries ended when the labels that are held had arrived.
        self._queries_end = 0
        # Whether the last poll had to stop short of messages that are waiting.
        self.backlog = False
        names = topic_names(log.settings)
        for role in self._roles:
            tail = self._tails[role] = Tail(log, role, offsets.get(names[role]))
            self.offsets[tail.topic] = dict(tail.positions)

    def close(self) -> None:
        for tail in self._tails.values():
            tail.close()

    def poll(self) -> tuple[list[tuple[str, Message]], bool]:
        """The next messages with their topics' roles, and whether they are all there is."""
        for role, tail in self._tails.items():
            if not self._held[role]:
                self._held[role].extend(tail.poll(most=BATCH))
                if role == "labels" and self._held[role]:
                    self._queries_end = self._log.bounds(self._tails["queries"].topic)[1]
        behind = {role for role in self._roles if not self._is_caught_up(role)}
        messages = []
        # A topic that has more to come might have something earlier than all that is held.
        while all(self._held[role] for role in behind):
            roles = [role for role in self._roles if self._held[role]]
            if not roles:
                break
            role = min(roles, key=self._time)
            message = self._held[role].popleft()
            offset = (message.offset() or 0) + 1
            self.offsets[self._tails[role].topic][message.partition() or 0] = offset
            messages.append((role, message))
        for role, tail in self._tails.items():
            if not self._held[role]:
                self.offsets[tail.topic] = {p: tail.position(p) for p in tail.positions}
        self.backlog = bool(behind and messages)
        return messages, not behind

    def lags(self) -> dict[tuple[str, int], int]:
        return {
            (tail.topic, partition): max(0, tail.end(partition) - offset)
            for tail in self._tails.values()
            for partition, offset in self.offsets[tail.topic].items()
        }

    def _is_caught_up(self, role: str) -> bool:
        tail = self._tails[role]
        return tail.caught_up and (role != "queries" or tail.position(0) >= self._queries_end)

    def _time(self, role: str) -> int:
        return self._held[role][0].timestamp()[1] + _DELAY_MS.get(role, 0)
