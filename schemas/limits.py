"""The sizes past which leafwatch refuses its input."""

RECORD_BYTES = 1_000_000
NESTING = 32
FEATURES = 2_000
CLASSES = 1_000
MODEL_BYTES = 256_000_000
STATE_BYTES = 2_000_000_000
# Leaves room for keys, headers and base64 under a default broker's 1 MB.
MESSAGE_BYTES = 700_000
