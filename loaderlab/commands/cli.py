"""Parse the command line. Each command is imported on demand, to start quickly."""

import argparse
import io
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from ..system.errors import Terminated, UsageError
from ..system.installing import NotInstalled, advice_on_missing_packages

JUPYTER_FLAGS = "--allow-root", "--autoreload", "--core-mode", "--debug", "--dev-mode", "--watch"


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
    run.add_argument("names", nargs="*", metavar="LESSON", help='"02" or a full name; default all')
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
    report.add_argument("paths", nargs="+", type=_path, metavar="FILE", help="or a folder of them")
    report.add_argument(
        "--out", type=_path, metavar="PAGE", default="report.html", help="default: %(default)s"
    )

    pack = commands.add_parser("pack", help="copy a folder of images into tar shards")
    pack.add_argument("images", type=_path, metavar="IMAGES", help="only read")
    pack.add_argument("folder", type=_path, metavar="FOLDER", help="new or empty")
    pack.add_argument(
        "--short-side", type=int, metavar="N", help="shrink larger images, which changes pixels"
    )
    pack.add_argument(
        "--classes", type=_path, metavar="FILE_OR_PACK", help="class names, in the labels' order"
    )

    diagnose = commands.add_parser(
        "diagnose",
        help="watch a training job, and show where its loading time goes",
        usage="%(prog)s [-h] [--seconds N] [--out FILE] [--against FILE] -- COMMAND...\n"
        "       %(prog)s [the same options] SCRIPT [its arguments]",
    )
    diagnose.add_argument(
        "--seconds",
        type=float,
        metavar="N",
        default=20,
        help="of steady loop; default: %(default)s",
    )
    diagnose.add_argument("--out", type=_path, metavar="FILE", help="save the report as JSON")
    diagnose.add_argument("--against", type=_path, metavar="FILE", help="an earlier --out")
    diagnose.add_argument(
        "words", nargs=argparse.REMAINDER, metavar="COMMAND", help="such as: -- torchrun train.py"
    )
    return parser


def _values_joined(words: Sequence[str]) -> list[str]:
    """Makes `--port 8890` one word, or the value would be taken for `lab`'s folder."""
    joined: list[str] = []
    for word in words:
        option = joined[-1] if joined else ""
        needs_value = re.fullmatch(r"--(?!no-)[\w.-]+", option) and option not in JUPYTER_FLAGS
        if needs_value and not word.startswith("-"):
            joined[-1] = f"{option}={word}"
        else:
            joined.append(word)
    return joined


def _run_command(options: argparse.Namespace, extra: list[str]) -> int:
    """`extra` are the words that the parser did not know. Returns the exit status."""
    match options.command:
        case "diagnose":
            from .diagnose import diagnose

            return diagnose(options.words, options.seconds, options.out, options.against)
        case "pack":
            from .pack import pack

            return pack(options.images, options.folder, options.short_side, options.classes)
        case "run":
            from ..course.run import run

            names = options.names + extra
            return run(names, options.images, options.quick, options.out, options.label)
        case "lab":
            from ..course.lab import lab

            return lab(options.folder, extra)
        case "check":
            from ..course.check import check

            return check()
        case "workshop":
            from ..course.workshop import workshop

            return workshop(options.folder)
        case _:
            from ..course.report import report

            return report(options.paths, options.out)


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # file names may not fit the console's encoding
            stream.reconfigure(errors="backslashreplace")
    parser = _parser()
    words = list(sys.argv[1:] if arguments is None else arguments)
    options, extra = parser.parse_known_args(
        _values_joined(words) if words[:1] == ["lab"] else words
    )
    more_lessons = options.command == "run" and not any(word.startswith("-") for word in extra)
    if extra and not (more_lessons or options.command == "lab"):
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    usual = signal.signal(signal.SIGTERM, _terminate)
    try:
        with advice_on_missing_packages():
            return _run_command(options, extra)
    except (UsageError, NotInstalled) as error:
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
