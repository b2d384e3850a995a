"""How a setting is declared."""

from typing import Any

import msgspec


def about(description: str, *, secret: bool = False, **bounds: Any) -> msgspec.Meta:
    """A setting's help text and bounds. Options and the reference page are made from it."""
    return msgspec.Meta(description=description, extra={"secret": secret}, **bounds)
