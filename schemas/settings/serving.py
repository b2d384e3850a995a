"""Settings for HTTP and logs."""

from dataclasses import dataclass
from typing import Annotated

from leafwatch.schemas.settings.base import about


@dataclass(frozen=True, kw_only=True)
class ServingSettings:
    host: Annotated[str, about("The address that HTTP binds to.")] = "127.0.0.1"
    port: Annotated[int | None, about("The port for HTTP.", ge=0, le=65_535)] = None
