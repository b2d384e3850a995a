"""Settings for how fast labels are bought, windows close and models go out."""

from dataclasses import dataclass
from typing import Annotated

from leafwatch.schemas.settings.base import about

DEFAULT_BUDGET = 0.01
DEFAULT_LABELS_PER_DAY = 1_000
# A backtest's labelled rows, and its records a second.
BACKTEST_HISTORY = 1_000
BACKTEST_RATE = 100


@dataclass(frozen=True, kw_only=True)
class PaceSettings:
    budget: Annotated[
        float | None,
        about(
            "The most queries, as a share of records, such as 0.05. With no limit set: "
            f"{DEFAULT_BUDGET}, and {DEFAULT_LABELS_PER_DAY} a day.",
            ge=0,
            le=1,
        ),
    ] = None
    labels_per_hour: Annotated[float | None, about("The most queries in an hour.", ge=0)] = None
    labels_per_day: Annotated[float | None, about("The most queries in a day.", ge=0)] = None
    query_seconds: Annotated[
        float, about("How long a query stays open without an answer.", gt=0)
    ] = 7 * 86_400
    window_seconds: Annotated[float, about("A window's length in record time.", gt=0)] = 10
    idle_seconds: Annotated[
        float,
        about(
            "How long a window waits when the stream has stopped. It waits up to six times as "
            "long for a single partition.",
            gt=0,
        ),
    ] = 10
    broadcast_seconds: Annotated[float, about("The least time between two models.", ge=0)] = 0.15
