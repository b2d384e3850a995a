"""The one failure of a conversion that passes by itself."""

from leafwatch.schemas.errors import LeafwatchError


class RegistryUnavailable(LeafwatchError):
    """The schema registry gave no answer. Nothing is wrong with the batch: offer it again."""
