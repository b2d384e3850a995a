"""Seeded streams that change in the paper's five ways, and know the truth about it."""

from leafwatch.scenarios.families import FAMILIES
from leafwatch.scenarios.stream import CASES, Stage, Stream, Truth, generate

__all__ = ["CASES", "FAMILIES", "Stage", "Stream", "Truth", "generate"]
