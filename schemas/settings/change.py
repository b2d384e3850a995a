"""Settings for watching change."""

from dataclasses import dataclass
from typing import Annotated, Literal

from leafwatch.schemas.settings.base import about


@dataclass(frozen=True, kw_only=True)
class ChangeSettings:
    policy: Annotated[
        Literal["leafwatch", "static", "passive", "indirect", "direct", "selective"],
        about("When to buy labels and rebuild."),
    ] = "leafwatch"
