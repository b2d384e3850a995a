"""Keeps a classifier on a Kafka stream accurate while the world changes."""

import importlib
from typing import TYPE_CHECKING

# Loaded on first use, so that the command line starts quickly.
_HOMES = {
    "Backtest": "api.backtests",
    "backtest": "api.backtests",
    "Pipeline": "api.pipeline",
    "PublishedModel": "api.published",
    "load_model": "api.published",
    "LeafwatchError": "schemas.errors",
    "Query": "schemas.queries",
}
__all__ = [
    "Backtest",
    "LeafwatchError",
    "Pipeline",
    "PublishedModel",
    "Query",
    "backtest",
    "load_model",
]

if TYPE_CHECKING:
    from leafwatch.api.backtests import Backtest, backtest
    from leafwatch.api.pipeline import Pipeline
    from leafwatch.api.published import PublishedModel, load_model
    from leafwatch.schemas.errors import LeafwatchError
    from leafwatch.schemas.queries import Query
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
