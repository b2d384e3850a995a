"""python -m benchmarks.speed STREAMS_FOLDER [PART ...]"""

import argparse
import contextlib
import importlib
import os
import tempfile
from pathlib import Path

PARTS = ("throughput", "latency", "offline", "sizes", "scaling", "memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("streams", type=Path, help="a folder of NAME.csv.gz files")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--bootstrap", help="a broker to use, in place of starting one")
    parser.add_argument("--peers", default=".venv-peers/bin/python", help="the peers' Python")
    parser.add_argument("--only", nargs="+", default=[], help="throughput's streams or contestants")
    arguments = parser.parse_args()
    # For every contestant alike, and before numpy loads.
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    from benchmarks.speed.rig import Rig
    from tests.kafka.cluster import Cluster

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bootstrap = arguments.bootstrap or stack.enter_context(Cluster(folder)).bootstrap
        rig = Rig(arguments.streams, bootstrap, folder, arguments.only, arguments.peers)
        for part in arguments.parts or PARTS:
            print(f"\n## {part}\n", flush=True)
            with contextlib.closing(rig):
                importlib.import_module(f"benchmarks.speed.{part}").measure(rig)


main()
