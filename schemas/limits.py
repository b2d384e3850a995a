"""The sizes past which leafwatch refuses its input."""

RECORD_BYTES = 1_000_000
RECORD_TOO_LARGE = f"the record is larger than {RECORD_BYTES:,} bytes, which is the limit"
# A larger record is classified in full, and abridged in queries.
SHOWN_BYTES = 100_000
# A file that is one JSON array is read whole. Other files are streamed, at any size.
ARRAY_FILE_BYTES = 50_000_000
NESTING = 32
FEATURES = 2_000
CLASSES = 1_000
# Of a class or a field's dotted path.
NAME_CHARACTERS = 200
ID_CHARACTERS = 1_000
MODEL_BYTES = 256_000_000
STATE_BYTES = 2_000_000_000
# Leaves room for keys, headers and base64 under a default broker's 1 MB.
MESSAGE_BYTES = 700_000
