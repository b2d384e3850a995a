"""The sizes that bound the memory of labelling, and the time it takes to start."""

# The newest queries are kept, open or not, up to this many and this many bytes of records.
QUERIES = 200_000
QUERY_RECORD_BYTES = 200_000_000
# How far back a start reads. Every second offset of the queries may be a transaction's marker.
START_OFFSETS = {"queries": 2 * QUERIES, "labels": 1_000_000, "commands": 10_000}
START_BYTES = 1_000_000_000
# Of one request or file, which is checked whole before any of it is sent.
LABELS = 200_000
UPLOAD_BYTES = 100_000_000
