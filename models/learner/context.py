"""What a classifier remembers of one partition's recent records."""

from dataclasses import dataclass

# Re-reading this many records restores a context.
WARM_UP = 2_000


@dataclass
class Context:
    records: int = 0
