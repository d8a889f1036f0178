"""The `cgs` command. Each subcommand is a module here with `add_arguments(parser)` and `run(args)`."""

import argparse
import io
import logging
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from threading import current_thread, main_thread

from cgs_perception import __version__
from cgs_perception.errors import CgsError

COMMANDS = {
    "detect": "find known and unknown objects in images, folders, videos and bags",
    "calibrate": "fit a bundle for a checkpoint, or choose its threshold from your own drive",
    "teach": "add classes to a bundle from a few examples; list or remove them",
    "mine": "gather the unknowns of many recordings, and group look-alikes",
    "review": "name mined groups on a local page; export the decisions",
    "compare": "show what a new bundle loses and gains on recordings, and hold it to limits",
    "train": "run the class-geometry paper's settings and its ablation",
    "evaluate": "measure accuracy on labelled data and write a report",
    "export": "build engines ahead of time, and write a folder that starts without a network",
    "verify": "hold a back end to the FP32 model on your own frames, and time it",
    "bench": "time frames, starts, the node and the commands, each beside its baseline",
    "doctor": "say what is installed and which back end `auto` takes",
    "bag": "turn a data set or a folder of images into a rosbag2",
    "replay": "play a bag to a running node",
    "hil": "drive a running node through a scenario with faults, and check it against limits",
}
_MINING = ("mine", "review")


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 when all went well, 1 when the job failed in whole or part, 2 for wrong usage."""
    words = list(sys.argv[1:] if argv is None else argv)
    prefix = " ".join(["cgs", *words[:1]])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name need not be UTF-8.
    try:
        args = _parse(words)
        logging.basicConfig(format="%(message)s")
        logging.getLogger("cgs_perception").setLevel(logging.INFO)
        warnings.filterwarnings("ignore", module="PIL")  # What matters of a picture's faults is raised.
        with _ending_on_sigterm():
            return int(args.run(args))
    except (CgsError, OSError) as error:
        print(f"{prefix}: {error}", file=sys.stderr)
        return 1
    except ImportError as error:
        from cgs_perception.installation import Installation

        extras = ("mining", "ray", "train") if words[0] in _MINING else ("train", "mining")
        print(f"{prefix}: {Installation.here().explain(error, extras)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


@contextmanager
def _ending_on_sigterm() -> Iterator[None]:
    """As on Ctrl-C, so that unfinished outputs and unpacked bags are removed."""
    if current_thread() is not main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="cgs", description="Known and unknown object detection for vehicles.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:  # Only the chosen command pays for its imports.
            module = import_module(f"cgs_perception.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(words)
