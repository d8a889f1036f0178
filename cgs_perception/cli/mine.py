"""`cgs mine`: the unknowns of many recordings, gathered and grouped."""

import argparse
from functools import partial
from pathlib import Path

from cgs_perception.bundle import Bundle
from cgs_perception.cli.batch import Failures
from cgs_perception.cli.options import add_detector_options, positive, share
from cgs_perception.detector import Detector
from cgs_perception.media.ignore_mask import read_ignore_mask


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="bags, videos, or folders of either")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="a mining folder, new or to add to")
    parser.add_argument("--stride", type=positive, default=1, metavar="N", help="look at every Nth frame (default: 1)")
    parser.add_argument("--topic", help="the image topic, for a bag with several")
    parser.add_argument("--spread", type=share, metavar="S", help="higher gives fewer, more mixed groups")
    parser.add_argument("--ignore-mask", type=Path, metavar="FILE", help="an image or polygons: bonnet and mirrors")
    parser.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster: HOST:PORT, or auto")
    add_detector_options(parser)


def run(args: argparse.Namespace) -> int:
    from cgs_perception.mining.folder import MiningFolder, space_of
    from cgs_perception.mining.miner import Miner
    from cgs_perception.mining.run import Runner, mine

    runner: Runner = Miner.in_process
    if args.ray is not None:
        from cgs_perception.mining.on_ray import on_ray

        runner = partial(on_ray, address=args.ray, use_gpus=args.backend != "cpu")
    bundle = Bundle.load(args.model)
    ignore = read_ignore_mask(args.ignore_mask) if args.ignore_mask else None
    load = partial(Detector.load, args.model and bundle.path.absolute(), args.backend)
    miner = Miner(MiningFolder.for_bundle(args.output, bundle), load, ignore)
    options = {"topic": args.topic, "stride": args.stride, "spread": args.spread}
    done = mine(miner, args.inputs, space=space_of(bundle), runner=runner, **options)
    rate = f", at {done.frames / done.seconds:.1f} a second" if done.frames else ""
    print(f"frames: {done.frames}{rate}; new records: {done.new_records}; files mined before: {done.mined_before}")
    print(f"{args.output} holds {done.records} records in {done.groups} groups: name them with `cgs review`")
    failures = Failures("mine")
    for problem in done.problems:
        failures(problem)
    return failures.exit_status()
