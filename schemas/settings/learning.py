"""Settings for what the learner aims at."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from leafwatch.schemas.settings.base import about


@dataclass(frozen=True, kw_only=True)
class LearningSettings:
    metric: Annotated[
        Literal["accuracy", "balanced", "f1"], about("What predictions and queries aim at.")
    ] = "accuracy"
    costs: Annotated[
        dict[str, Annotated[float, Meta(gt=0, le=1e9)]],
        about("The cost of a kind of mistake, as TRUE>PREDICTED=COST. Other mistakes cost 1."),
    ] = field(default_factory=dict)
    seed: Annotated[int, about("The seed of every random choice.", ge=0)] = 0
