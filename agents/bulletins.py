"""Keeping a single agent's bulletin up to date."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec

from leafwatch.models.budget import limits_of
from leafwatch.schemas.bulletins import Bulletin, Learned, Spent
from leafwatch.schemas.drift import Estimate, Incident, Verdict, Window

if TYPE_CHECKING:
    from leafwatch.agents.term import Logic

# Keeps the manifest within a message.
INCIDENTS = 50


def revise(old: Bulletin, agent: str, logic: "Logic", outputs: Iterable[object]) -> Bulletin:
    """The bulletin to commit with `outputs`. Other threads may still be reading `old`."""
    new = msgspec.structs.replace(old, incidents=dict(old.incidents), declared=dict(old.declared))
    for output in outputs:
        match output:
            case Incident(state="closed"):
                new.incidents.pop(output.id, None)
            case Incident():
                new.incidents[output.id] = output
            case Window():
                new.window = output
            case Estimate():
                new.estimate = output
            case Verdict():
                new.verdict = output
                new.declared[output.case + (output.sign or "")] = time.time()
    new.incidents = dict(list(new.incidents.items())[-INCIDENTS:])
    state = logic.state
    if agent == "sampler":
        share, quotas = limits_of(logic.settings)
        new.spent = Spent(
            share=share,
            per_hour=quotas.get(3_600),
            per_day=quotas.get(86_400),
            records=state.clock.position,
            queries=state.budget.spent,
            available=state.budget.available(logic.settings),
        )
    elif agent == "trainer":
        book = state.intake.book
        new.learned = Learned(book.labels, book.pending, state.releases.pinned is not None)
    return new
