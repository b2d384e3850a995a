"""Every setting, defined once and read from leafwatch.toml, LEAFWATCH_* and options."""

from dataclasses import dataclass

from leafwatch.schemas.settings.change import ChangeSettings
from leafwatch.schemas.settings.cluster import ClusterSettings
from leafwatch.schemas.settings.labelling import LabellingSettings
from leafwatch.schemas.settings.learning import LearningSettings
from leafwatch.schemas.settings.pace import PaceSettings
from leafwatch.schemas.settings.records import RecordSettings
from leafwatch.schemas.settings.serving import ServingSettings


@dataclass(frozen=True, kw_only=True)
class Settings(
    LabellingSettings,
    ServingSettings,
    ChangeSettings,
    LearningSettings,
    PaceSettings,
    RecordSettings,
    ClusterSettings,
):
    """All of a pipeline's settings."""
