"""`cgs review`: a local page for naming what was mined, and the export of its decisions."""

import argparse
import logging
import webbrowser
from pathlib import Path
from threading import Thread


def port(text: str) -> int:
    if not 0 <= int(text) <= 65535:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 65535")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="what `cgs mine` wrote")
    parser.add_argument("--port", type=port, default=0, metavar="N", help="on 127.0.0.1 (default: a free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    parser.add_argument("--export", type=Path, metavar="OUT", help="write the decisions as COCO: a folder or a .zip")


def run(args: argparse.Namespace) -> int:
    if args.export:
        from cgs_perception.mining.coco_export import export_coco
        from cgs_perception.mining.lessons import Lessons

        images, boxes = export_coco(Lessons(args.folder), args.export)
        print(f"Wrote {args.export}: {boxes} boxes in {images} images")
        return 0

    from cgs_perception.mining.folder import MiningFolder
    from cgs_perception.mining.records import Records
    from cgs_perception.mining.review import Review
    from cgs_perception.mining.server import serve

    def announce(address: str) -> None:
        print(f"Review at {address} (Ctrl-C ends it; every decision is saved at once)", flush=True)
        if not args.no_browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()  # Some browsers do not return.

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A page of crops always queues.
    folder = MiningFolder.open(args.folder)
    with folder.locked("review"):
        serve(Review(Records(folder)), args.port, announce)
    return 0
