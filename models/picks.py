"""A candidate that is worth a label."""

import msgspec

from leafwatch.schemas.candidates import Candidates


class Pick(msgspec.Struct):
    """The candidate at `index`, and why. `chance` is set for audits alone."""

    candidates: Candidates
    index: int
    reason: str
    priority: float
    chance: float | None
