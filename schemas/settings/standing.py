"""Settings that `train` stores with the pipeline, so that no agent can be started without them."""

import dataclasses
from typing import Any

import msgspec

from leafwatch.schemas.settings import Settings


class Standing(msgspec.Struct):
    id_field: str | None
    private: tuple[str, ...]
    watch: str | None
    watch_confidence: str | None
    metric: str
    costs: dict[str, float]

    @classmethod
    def of(cls, settings: Settings) -> "Standing":
        return msgspec.convert(settings, cls, from_attributes=True)

    def under(self, settings: Settings) -> Settings:
        """Fill in what `settings` leaves at its default. A private field stays private."""
        defaults = Settings()
        values: dict[str, Any] = {
            name: value
            for name, value in msgspec.structs.asdict(self).items()
            if getattr(settings, name) == getattr(defaults, name)
        }
        values["private"] = tuple(dict.fromkeys(self.private + settings.private))
        return dataclasses.replace(settings, **values)
