"""Starting a pipeline from what another has learned."""

import time
from pathlib import Path

import msgspec

from leafwatch.agents.training import publish_trainer
from leafwatch.control.model_files import read_trainer
from leafwatch.models.answer_book import AnswerBook
from leafwatch.models.intake import Intake
from leafwatch.models.model import Model
from leafwatch.models.trainer import Trainer
from leafwatch.models.trainer_state import TrainerState
from leafwatch.schemas.arrays import unpack
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.settings import Settings


def import_model(settings: Settings, path: Path, replace: bool) -> Model:
    state = _read_state(path)
    return publish_trainer(settings, lambda first: adopt(state, settings, first), replace)


def adopt(state: TrainerState, settings: Settings, first_version: int) -> Trainer:
    """A trainer that goes on from another pipeline's `state`, as a new lineage."""
    old, book = state.releases, state.intake.book
    for built in filter(None, (old.trial.newest, old.trial.earlier, old.pinned)):
        built.version = first_version
    state.releases = msgspec.structs.replace(
        old,
        tree=state.policy.renumber(first_version << 20),
        lineage=first_version,
        version=first_version - 1,
        built_at=time.time(),
        due=(f"imported, as version {old.version} of its source", True),
    )
    # The source's ids may name other records here, so its queries and answers cannot be amended.
    state.intake = Intake(
        state.intake.classes, AnswerBook(serials=book.serials, labels=book.labels)
    )
    state.weights, state.failure = {}, None
    return Trainer(settings, state)


def _read_state(path: Path) -> TrainerState:
    if (packed := read_trainer(path)) is None:
        raise LeafwatchError(
            f"{path} holds a model that can predict, but nothing to go on learning from. Export "
            "it without --version and --model-only; to carry an older version, pin it first."
        )
    try:
        state = unpack(packed, TrainerState)
        state.check()
    except FormatError as error:
        raise FormatError(f"Cannot use {path}: {error}. Use the release that wrote it.") from None
    return state
