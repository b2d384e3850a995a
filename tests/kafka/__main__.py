"""`make kafka`: one broker in the foreground, whose data is deleted when it stops."""

import argparse
import contextlib
import signal
import sys
import tempfile
from pathlib import Path

from tests.kafka.cluster import MISSING, Cluster, can_start

parser = argparse.ArgumentParser(prog="python -m tests.kafka", description=__doc__)
parser.add_argument("--port", type=int, default=9092)
port = parser.parse_args().port
if not can_start():
    sys.exit(f"Cannot start Kafka: {MISSING}.")

signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="leafwatch-kafka-") as folder,
        Cluster(Path(folder), port=port) as cluster,
    ):
        print(
            f"Kafka is ready on localhost:{port}. Ctrl-C stops it and deletes {folder}.", flush=True
        )
        cluster.processes[0].wait()
        sys.exit(f"Kafka stopped:\n{Path(folder, '0.log').read_text()[-3000:]}")
except (OSError, RuntimeError) as error:
    sys.exit(f"Cannot start Kafka on port {port}: {error}")
