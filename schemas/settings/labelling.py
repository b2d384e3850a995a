"""Settings for the labelling page."""

from dataclasses import dataclass, field
from typing import Annotated

from leafwatch.schemas.settings.base import about

LABEL_PORT = 8765


@dataclass(frozen=True, kw_only=True)
class LabellingSettings:
    label_token: Annotated[
        str | None,
        about(
            "The secret that the labelling page asks for: 16 or more ASCII characters, no spaces.",
            secret=True,
            pattern=r"\A[!-~]{16,1000}\Z",
        ),
    ] = field(default=None, repr=False)
