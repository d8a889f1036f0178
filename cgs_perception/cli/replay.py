"""`cgs replay`: play a bag's images to a running node."""

import argparse
import sys
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from cgs_perception.cli.batch import Failures
from cgs_perception.cli.options import add_sensor_options, positive
from cgs_perception.errors import InputError
from cgs_perception.media.outputs import Outputs, Result
from cgs_perception.ros import NODE_NAME
from cgs_perception.scene.pipeline import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, metavar="BAG", help="a ROS 1 or ROS 2 bag")
    parser.add_argument("--topic", help="the image topic, for a bag with several")
    parser.add_argument("--node", default=NODE_NAME, help=f"the node's full name (default: /{NODE_NAME})")
    parser.add_argument("--camera", default="", help="which of the node's `cameras` to play to")
    parser.add_argument("--to", metavar="TOPIC", help="the node's image topic, where --camera does not tell it")
    parser.add_argument("--lockstep", action="store_true", help="send each image once the last one is answered")
    parser.add_argument("--clock", action="store_true", help="publish /clock, for nodes that use simulated time")
    add_sensor_options(parser)
    parser.add_argument("--timeout", type=positive, default=600, metavar="S", help="for each wait (default: 600)")
    parser.add_argument("--output", type=Path, metavar="F.jsonl", help="the node's answers, as `cgs detect` writes")
    parser.add_argument("--draw", type=Path, metavar="PATH", help="a folder for pictures, or an .mp4, .mkv or .mov")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier output")


def run(args: argparse.Namespace) -> int:
    from cgs_perception.ros.replay import replay

    failures = Failures("replay")
    outputs = Outputs(args.output, args.draw, [args.bag], overwrite=args.overwrite)
    writing = bool(args.output or args.draw)
    counts: Counter[str] = Counter()

    def results() -> Iterator[Result]:
        answers = replay(
            args.bag,
            topic=args.topic,
            node=args.node,
            camera=args.camera,
            image_topic=args.to,
            lockstep=args.lockstep,
            clock=args.clock,
            points=args.points,
            odom=args.odom,
            timeout_s=args.timeout,
            on_error=failures,
        )
        for answer in tqdm(answers, unit="frame", leave=False, disable=None, delay=1):
            counts["sent"] += 1
            if answer.refusal is not None:
                counts["refused"] += 1
                failures(InputError(f"frame {answer.frame}: {answer.refusal}"))
            elif answer.detections is None:
                counts["dropped"] += 1
            else:
                counts["answered"] += 1
                if writing:
                    yield answer.read(), Outcome(answer.visibility, answer.detections)

    if writing:
        outputs.write(results())
    else:
        deque(results(), maxlen=0)
    tally = ", ".join(f"{counts[fate]} {fate}" for fate in ("sent", "answered", "refused", "dropped"))
    print(f"frames: {tally}", file=sys.stderr)
    return failures.exit_status()
