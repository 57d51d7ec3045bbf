"""The machine and its libraries, with nothing that names its owner."""

import hashlib
import platform
import re
import secrets
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from ..system.threads import cores
from .locations import cache_folder, writing_to_cache

# The modules that the lessons measure. `check` imports them, and results.json has their versions.
LIBRARIES = (
    "numpy",
    "scipy.spatial",
    "PIL.Image",
    "cv2",
    "simplejpeg",
    "torch",
    "torchvision",
    "albumentations",
    "tifffile",
    "imagecodecs",
    "pyvips",
    "h5py",
    "av",
    "datasets",
    "pandas",
    "pyarrow",
)


def library_versions() -> dict[str, str]:
    """By the name that pip knows. OpenCV has four such names, and albumentations has two."""
    providers = metadata.packages_distributions()
    return {
        name.lower(): metadata.version(name)
        for module in LIBRARIES
        for name in providers.get(module.partition(".")[0], ())
    }


def _processor() -> str:
    """Not through py-cpuinfo, whose probes can hang on Windows. Linux on Arm gives no name."""
    if sys.platform == "win32":
        import winreg

        place = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, place) as key:
            return winreg.QueryValueEx(key, "ProcessorNameString")[0]
    if sys.platform == "darwin":
        return subprocess.getoutput("/usr/sbin/sysctl -n machdep.cpu.brand_string")
    return "".join(re.findall(r"model name\s*:(.*)", Path("/proc/cpuinfo").read_text("utf-8"))[:1])


def describe() -> dict[str, Any]:
    """The `machine` field of results.json."""
    return {
        "cpu": _processor().strip() or platform.machine(),
        "cores": cores(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "libraries": library_versions(),
    }


def identity() -> str:
    """Tells identical computers apart. Salted, so that it does not give away the host's name."""
    salt = cache_folder() / "salt"
    if not salt.exists():
        with writing_to_cache():
            salt.write_bytes(secrets.token_bytes(16))
    return hashlib.sha256(salt.read_bytes() + platform.node().encode()).hexdigest()[:12]


def use_one_thread() -> dict[str, int]:
    """Set the libraries that have been imported to one thread, and return what they then report."""
    import threadpoolctl

    threadpoolctl.threadpool_limits(1, "blas")
    threads = {}
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        threads["torch"] = torch.get_num_threads()
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(0)  # serial; the macOS build ignores a 1
        threads["opencv"] = cv2.getNumThreads()
    return threads
