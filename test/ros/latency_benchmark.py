"""The node's own cost: 1080p cameras at 30 Hz into a stand-in back end. `scripts/bench-node` runs it."""

import argparse
import os

from ros.harness import INSTANT

from cgs_perception.ros import topics
from cgs_perception.ros.benchmark import node_rows

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--cameras", type=int, default=1)
    parser.add_argument("--network-ms", type=float, default=0, help="how long the stand-in waits, as for a GPU")
    parser.add_argument("--all-outputs", action="store_true", help="subscribe to everything but the debug image")
    args = parser.parse_args()
    os.environ["STAND_IN_MS"] = str(args.network_ms)
    published = [each for each in vars(topics).values() if isinstance(each, topics.Topic) and each.name[0] == "~"]
    outputs = [each for each in published if not each.latched and each != topics.DEBUG_IMAGE] * args.all_outputs
    given = {"height_m": 4.0} if outputs else {}  # At which the stand-in's cars are of a car's size.
    for row in node_rows(f"{args.network_ms:g} ms network", given, args.cameras, args.seconds, INSTANT, outputs):
        print(f"{row.what}: {row.value:.1f} {row.unit}", f"of {row.baseline}" if row.baseline else "")
