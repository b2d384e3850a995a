"""Operators' instructions to the trainer, told apart by `kind`."""

from leafwatch.schemas.message import Message


class Instruction(Message, tag_field="kind"):
    """A message on the commands topic."""


class Restore(Instruction, tag="restore"):
    """Serve a retained version again: for good if pinned, else until a newer one does better."""

    version: int
    pin: bool = False


class Unpin(Instruction, tag="unpin"):
    """Serve the newest model again."""


class Undo(Instruction, tag="undo"):
    """Take back every answer that arrived between two times, in seconds since the epoch."""

    since: float
    until: float


Command = Restore | Unpin | Undo
