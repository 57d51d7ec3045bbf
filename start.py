"""Set up .venv if need be, then run a command in it. Needs only Python.

python start.py run [LESSON...] [--images DIR] [--quick] [--out DIR]
python start.py test       all tests, notebooks included
python start.py lab        JupyterLab on the course
python start.py check      is this machine ready?
python start.py workshop DIR
python start.py report FILE...
python start.py site       build the static site
python start.py refresh    rerun the notebooks and store their outputs
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
READY = VENV / "loaderlab-ready"
INCOMPLETE = ROOT / ".venv.incomplete"
# Commands that work on the checkout, and so run from its root.
PROJECT_COMMANDS = {
    "test": ["-m", "pytest"],
    "site": ["tools/build_site.py"],
    "refresh": ["tools/refresh.py"],
}
COURSE_COMMANDS = ("run", "lab", "check", "workshop", "report")


def venv_python() -> Path | None:
    places = (VENV / "bin/python", VENV / "Scripts/python.exe", VENV / "python.exe")
    return next((place for place in places if place.exists()), None)


def succeeds(*command: object) -> bool:
    return subprocess.call([str(part) for part in command], cwd=ROOT) == 0


def create_with_conda() -> bool:
    tool = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if tool is None:
        return False
    os.environ.update(CONDA_ALWAYS_YES="true", MAMBA_ALWAYS_YES="true")
    if succeeds(tool, "env", "create", "--prefix", VENV, "--file", "environment.yml"):
        return True
    print("That did not work. Trying venv and pip instead.", flush=True)
    return False


def install_with_pip() -> bool:
    return succeeds(venv_python(), "-m", "pip", "install", "-e", ".[dev]")


def create_with_pip() -> bool:
    if sys.version_info[:2] < (3, 11):  # noqa: UP036 (this script may be started by any Python)
        sys.exit("loaderlab needs Python 3.11 or newer, or else conda, mamba or micromamba.")
    return succeeds(sys.executable, "-m", "venv", "--clear", VENV) and install_with_pip()


def set_up() -> None:
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "environment.yml"))
    stamp = hashlib.sha256(recipe + os.fsencode(ROOT)).hexdigest().encode()
    if INCOMPLETE.exists():  # only ever delete an environment that this script left half made
        shutil.rmtree(VENV, ignore_errors=True)
    if venv_python() and READY.exists() and READY.read_bytes() == stamp:
        return
    print("Setting up .venv. This takes a few minutes, once.", flush=True)
    if venv_python():
        done = install_with_pip()
    elif VENV.exists():
        sys.exit(f"{VENV} holds no working Python. Delete it and run this again.")
    else:
        INCOMPLETE.touch()
        done = create_with_conda() or create_with_pip()
    if not done:
        sys.exit("Set-up failed; the cause is above. Mend it and run the same command again.")
    READY.write_bytes(stamp)
    INCOMPLETE.unlink(missing_ok=True)


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in (*PROJECT_COMMANDS, *COURSE_COMMANDS):
        print(__doc__)
        return 0 if arguments in (["-h"], ["--help"]) else 2
    set_up()
    # Stands in for activation. conda on Windows keeps its DLLs in Library/bin.
    folders = [str(VENV / name) for name in ("bin", "Scripts", "Library/bin")]
    os.environ["PATH"] = os.pathsep.join([*folders, os.environ.get("PATH", "")])
    python = str(venv_python())
    if arguments[0] in PROJECT_COMMANDS:
        return subprocess.call([python, *PROJECT_COMMANDS[arguments[0]], *arguments[1:]], cwd=ROOT)
    return subprocess.call([python, "-P", "-m", "loaderlab", *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
