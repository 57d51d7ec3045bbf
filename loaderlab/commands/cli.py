"""Parse the command line. Each command is imported on demand, to start quickly."""

import argparse
import io
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from . import Terminated, UsageError


def _terminate(*_: object) -> None:
    raise Terminated


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("loaderlab", description="Why is loading slow? A course.")
    commands = parser.add_subparsers(dest="command", required=True)

    run = commands.add_parser("run", help="run lessons and show the scoreboard")
    run.add_argument(
        "lessons", nargs="*", metavar="LESSON", help='"02" or a full name; default all'
    )
    run.add_argument("--images", type=_path, metavar="DIR", help="use your own images (only read)")
    run.add_argument("--quick", action="store_true", help="fewer rounds and shorter sweeps")
    run.add_argument(
        "--out", type=_path, metavar="DIR", default="loaderlab-results", help="default: %(default)s"
    )
    run.add_argument("--label", default="", help="this machine's name in a pooled report")

    lab = commands.add_parser("lab", help="open JupyterLab; other options are passed on to it")
    lab.add_argument("folder", nargs="?", type=_path, metavar="DIR", help="default: the course")

    commands.add_parser("check", help="check that this machine is ready, and build the sample data")

    workshop = commands.add_parser("workshop", help="write the learner's copy of the lessons")
    workshop.add_argument("folder", type=_path, metavar="DIR")

    report = commands.add_parser("report", help="make one HTML page from results.json files")
    report.add_argument("files", nargs="+", type=_path, metavar="FILE", help="or a folder of them")
    report.add_argument(
        "--out", type=_path, metavar="PAGE", default="report.html", help="default: %(default)s"
    )

    pack = commands.add_parser("pack", help="copy a folder of images into tar shards")
    pack.add_argument("images", type=_path, metavar="IMAGES", help="only read")
    pack.add_argument("folder", type=_path, metavar="FOLDER", help="new or empty")
    pack.add_argument(
        "--short-side", type=int, metavar="N", help="shrink larger images, which changes pixels"
    )

    diagnose = commands.add_parser(
        "diagnose",
        help="watch a training script, and show where its loading time goes",
        usage="%(prog)s [-h] [--seconds N] SCRIPT [its arguments]",
    )
    diagnose.add_argument(
        "--seconds", type=float, metavar="N", default=20, help="to watch for; default: %(default)s"
    )
    diagnose.add_argument(
        "script", nargs=argparse.PARSER, metavar="SCRIPT", help="what follows it is passed on to it"
    )
    return parser


def _dispatch(options: argparse.Namespace, passed_on: Sequence[str]) -> int:
    match options.command:
        case "run":
            from .run import run

            return run(options.lessons, options.images, options.quick, options.out, options.label)
        case "lab":
            from .lab import lab

            return lab(options.folder, passed_on)
        case "workshop":
            from .workshop import workshop

            return workshop(options.folder)
        case "report":
            from .report import report

            return report(options.files, options.out)
        case "pack":
            from .pack import pack

            return pack(options.images, options.folder, options.short_side)
        case "diagnose":
            from .diagnose import diagnose

            return diagnose(options.script, options.seconds)
        case _:
            from .check import check

            return check()


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # file names may not fit the console's encoding
            stream.reconfigure(errors="backslashreplace")
    parser = _parser()
    options, extra = parser.parse_known_args(arguments)
    if options.command == "run" and not any(word.startswith("-") for word in extra):
        options.lessons += extra  # lessons named after an option
    elif extra and options.command != "lab":
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    usual = signal.signal(signal.SIGTERM, _terminate)
    try:
        return _dispatch(options, extra)
    except UsageError as error:
        print(f"loaderlab: {error}", file=sys.stderr)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"loaderlab: {where}{error.strerror or error}", file=sys.stderr)
    except KeyboardInterrupt as stop:
        notes = getattr(stop, "__notes__", [])
        print("; ".join(["loaderlab: interrupted", *notes]), file=sys.stderr)
        return 143 if isinstance(stop, Terminated) else 130
    finally:
        signal.signal(signal.SIGTERM, usual)
    return 2
