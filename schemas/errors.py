"""Errors meant for users: each says what happened, where, and what to do."""


class LeafwatchError(Exception):
    """A failure the user can remedy. Commands print its text with no traceback."""


class FormatError(LeafwatchError):
    """Bytes that are corrupt, partial, past a limit, or from a newer release."""
