"""`cgs hil`: drive a running node through a scenario, and check it against limits."""

import argparse
from pathlib import Path

from cgs_perception.ros.hil.feed import open_feed
from cgs_perception.ros.hil.scenario import read_scenario


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scenario", type=Path, metavar="SCENARIO.yaml", help="see config/scenario_*.yaml")
    parser.add_argument("--source", metavar="PATH", help="a bag, data set, folder or video, in place of the scenario's")
    parser.add_argument("--node", help="the node's full name, in place of the scenario's")
    parser.add_argument("--output", type=Path, default=Path("out/hil"), metavar="DIR", help="default: out/hil")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier report")


def run(args: argparse.Namespace) -> int:
    given = {name: getattr(args, name) for name in ("source", "node") if getattr(args, name)}
    scenario = read_scenario(args.scenario).model_copy(update=given)
    feed = None if scenario.stopping else open_feed(scenario)

    from cgs_perception.ros.hil.accuracy import score
    from cgs_perception.ros.hil.checks import check
    from cgs_perception.ros.hil.report import Outcome, ReportFolder
    from cgs_perception.ros.hil.run import run_scenario
    from cgs_perception.ros.hil.stopping import run_stopping

    folder = ReportFolder(args.output, [args.scenario, Path(scenario.source or "")], overwrite=args.overwrite)
    if feed is None:
        assert scenario.stopping
        transcript, checks = run_stopping(scenario, scenario.stopping)
        outcome = Outcome(scenario, transcript, None, checks)
    else:
        transcript = run_scenario(scenario, feed)
        evaluation = score(transcript, feed.dataset, scenario.node)
        outcome = Outcome(scenario, transcript, evaluation, check(scenario, transcript, evaluation))
    folder.write(outcome)
    print("\n\n".join(table.as_text() for table in outcome.tables()))
    print(f"\n{outcome.summary}; wrote {', '.join(map(str, folder.paths))}")
    return int(bool(outcome.failed))
