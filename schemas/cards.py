"""What can be said of a model without loading it."""

import msgspec


class Card(msgspec.Struct):
    """Why a version was built, and what was known then."""

    version: int
    # The version that `train` published. Models of one lineage share features and classes.
    lineage: int
    time: float
    reason: str
    # Trained, rebuilt or restored, as opposed to a small update.
    milestone: bool
    pinned: bool
    # Answers learned since the history.
    labels: int
    # The pipeline's estimated accuracy when this version replaced the one before.
    accuracy: float | None
