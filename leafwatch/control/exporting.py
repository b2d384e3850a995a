"""Writing a pipeline's model to a file."""

from pathlib import Path

from leafwatch.agents.committer import read_checkpoint
from leafwatch.agents.kafka.cluster import require_topics
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.model_store import ModelStore
from leafwatch.control.model_files import write_export
from leafwatch.models.model import Model
from leafwatch.schemas.settings import Settings


def export_model(settings: Settings, path: Path, version: int | None, model_only: bool) -> Model:
    """Only the model being served has the trainer's state to go with it."""
    require_topics(settings, ["models", "state"])
    with Log(settings) as log:
        checkpoint = None if model_only or version is not None else read_checkpoint(log, "trainer")
        model = ModelStore(log).load(version)
    write_export(path, model, checkpoint.packed if checkpoint else None)
    return model
