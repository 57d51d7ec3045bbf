"""Set up .venv if need be, then run a command in it. Needs only Python.

python start.py run [LESSON...] [--images DIR] [--quick] [--out DIR]
python start.py test       all tests, notebooks included
python start.py lab        JupyterLab on the course
python start.py check      is this machine ready?
python start.py workshop DIR
python start.py report FILE...
python start.py pack IMAGES FOLDER
python start.py diagnose -- COMMAND...
python start.py site       build the static site
python start.py refresh    rerun the notebooks and store their outputs
"""

from __future__ import annotations

import hashlib
import importlib.util
import os
import platform
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
READY = VENV / "loaderlab-ready"
INCOMPLETE = ROOT / ".venv.incomplete"
# Commands that work on the checkout, and so run from its root.
PROJECT_COMMANDS = {
    "test": ["-m", "pytest", "-n", "2"],
    "site": ["tools/build_site.py"],
    "refresh": ["tools/refresh.py"],
}
COURSE_COMMANDS = ("run", "lab", "check", "workshop", "report", "pack", "diagnose")
# Take an older wheel sooner than compile a newer release, and never compile these at all.
WHEELS = ["--prefer-binary", "--only-binary=torch,torchvision,simplejpeg,opencv-python-headless"]
COLAB = "use Colab, as docs/installing.md describes"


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
    return succeeds(venv_python(), "-m", "pip", "install", *WHEELS, "-e", ".[dev]")


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2] if part.isdigit())


def lacks_wheels() -> str | None:
    """Why pip cannot install the libraries for this Python, with the way out."""
    system, processor = platform.system(), platform.machine().lower()
    if system == "Darwin" and processor != "arm64":
        return f"torch has no wheel for an Intel Mac. Use an arm64 Python if you can, or {COLAB}"
    if system == "Darwin" and numbers(platform.mac_ver()[0]) < (13,):
        return f"the libraries have no wheels before macOS 13. Upgrade, or {COLAB}"
    if system == "Windows" and sysconfig.get_platform() != "win-amd64":
        return f"on Windows, torch has wheels only for 64-bit x86 Python. Install that, or {COLAB}"
    if system == "Linux":
        library, version = platform.libc_ver()
        if (
            processor not in ("x86_64", "aarch64")
            or library != "glibc"
            or numbers(version) < (2, 28)
        ):
            return f"torch needs glibc 2.28, on x86-64 or 64-bit Arm. Try a container, or {COLAB}"
    if not (3, 11) <= sys.version_info[:2] <= (3, 14) or sysconfig.get_config_var(
        "Py_GIL_DISABLED"
    ):
        return (
            "simplejpeg and others have wheels only for the usual builds of Python 3.11 to 3.14. "
            "Run this with one of those, or install micromamba or conda, which bring their own"
        )
    return None


def create_with_pip() -> bool:
    cause = lacks_wheels()
    if cause:
        sys.exit(f"loaderlab cannot be installed here: {cause}.")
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


def hand_over(command: list[str]) -> int:
    """The command must get Ctrl-C itself, and the time to tidy up after it."""
    if os.name == "posix":
        os.execv(command[0], command)
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command)


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in (*PROJECT_COMMANDS, *COURSE_COMMANDS):
        print(__doc__)
        return 0 if arguments in (["-h"], ["--help"]) else 2
    set_up()
    # Stands in for activation. conda on Windows keeps its DLLs in Library/bin.
    folders = [str(VENV / name) for name in ("bin", "Scripts", "Library/bin")]
    path = os.environ.get("PATH", "")
    os.environ["PATH"] = os.pathsep.join([*folders, path])
    if arguments[0] == "diagnose":  # the job keeps its own Python, and its own build of torch
        os.environ["PATH"] = os.pathsep.join([path, *folders])
        if importlib.util.find_spec("torch"):
            os.environ["LOADERLAB_PYTHON"] = sys.executable
    python = str(venv_python())
    if arguments[0] in PROJECT_COMMANDS:
        os.chdir(ROOT)
        return hand_over([python, *PROJECT_COMMANDS[arguments[0]], *arguments[1:]])
    return hand_over([python, "-P", "-m", "loaderlab", *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
