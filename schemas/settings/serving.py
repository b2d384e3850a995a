"""Settings for HTTP and logs."""

from dataclasses import dataclass
from typing import Annotated, Literal

from leafwatch.schemas.settings.base import about

# Where `run` looks for a free port, so that several processes can share a machine.
METRICS_PORTS = range(9480, 9580)


@dataclass(frozen=True, kw_only=True)
class ServingSettings:
    host: Annotated[str, about("The address that HTTP binds to.", min_length=1)] = "127.0.0.1"
    port: Annotated[
        int | None,
        about(
            f"The port for HTTP. Otherwise `run` takes the first free one from {METRICS_PORTS[0]}.",
            ge=0,
            le=65_535,
        ),
    ] = None
    log_format: Annotated[
        Literal["text", "json"], about("How the agents write their log to standard error.")
    ] = "text"
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], about("The least that is worth logging.")
    ] = "info"
