"""Keep a copy of each old file that the job is about to overwrite, replace or delete."""

import filecmp
import os
import shutil
import stat
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .events import Kept
from .recorder import recorder_for

WRITES = os.O_WRONLY | os.O_RDWR
LARGEST_IN_PLACE = 2**30  # bytes. np.memmap opens a file for writing even if it is only read
NOT_FILES = "/dev/", "/proc/", "/sys/"
NO_FOLDER = -1, None  # as the `dir_fd` of an audit event


class Keeper:
    """Files from before `began` are copied into `folder`, by their path from `current_folder`."""

    def __init__(self, recording: str, folder: str, current_folder: str, began: float) -> None:
        self._recording = recording
        self._folder = Path(folder)
        self._current_folder = current_folder
        self._began = began
        self._state = threading.local()
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._before_open,
            "os.truncate": lambda path, _: self.before_overwrite(path),
            "os.remove": self._before_remove,
            "os.rename": lambda _, path, __, folder: self._before_remove(path, folder),
            "shutil.rmtree": self._before_rmtree,
        }

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in self._handlers:
            self._handlers[event](*arguments)

    def _before_open(self, path: object, mode: object, flags: int) -> None:
        if flags & os.O_TRUNC:
            self.before_overwrite(path)
        elif flags & WRITES and not flags & (os.O_APPEND | os.O_EXCL):
            self.before_overwrite(path, LARGEST_IN_PLACE)

    def before_overwrite(self, path: object, largest: float = float("inf")) -> None:
        if isinstance(path, str | bytes | os.PathLike):
            self._keep(os.path.realpath(os.fsdecode(path)), shutil.copy2, largest)

    def _before_remove(self, path: Any, folder: int | None = None) -> None:
        if folder in NO_FOLDER:  # otherwise it is rmtree's, and has been kept already
            parent, name = os.path.split(os.path.abspath(os.fsdecode(path)))
            self._keep(os.path.join(os.path.realpath(parent), name), _link_or_copy)

    def _before_rmtree(self, path: Any, *_: object) -> None:
        for parent, _folders, names in os.walk(os.fsdecode(path)):
            for name in names:
                self._before_remove(os.path.join(parent, name))

    def _is_worth_keeping(self, path: str) -> bool:
        try:
            status = os.lstat(path)
        except (OSError, ValueError):
            return False
        is_old = min(status.st_mtime, status.st_ctime) < self._began
        is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        ours = "__pycache__" in path or path.startswith((str(self._folder), self._recording))
        special = path.startswith(NOT_FILES) and not path.startswith("/dev/shm/")
        return is_old and is_file and status.st_size > 0 and not ours and not special

    def _keep(self, path: str, copy: Callable[..., object], largest: float = float("inf")) -> None:
        if getattr(self._state, "copying", False) or not self._is_worth_keeping(path):
            return
        if Path(path).is_relative_to(self._current_folder):
            kept = self._folder / Path(path).relative_to(self._current_folder)
        else:
            kept = self._folder.joinpath("from-elsewhere", *Path(path.replace(":", "")).parts[1:])
        recorder = recorder_for(self._recording)
        if os.lstat(path).st_size > largest:
            recorder.add(Kept(path, ""))
        elif free := self._free_name(path, kept):
            self._copy_once(path, free, copy)
            recorder.add(Kept(path, str(free)))
        recorder.write()

    @staticmethod
    def _free_name(path: str, kept: Path) -> Path | None:
        """None if it is kept already. Rotating checkpoints brings several old files to one path."""
        name, number = kept, 1
        while os.path.lexists(name):
            with suppress(OSError):
                if os.path.islink(path) or filecmp.cmp(path, name, shallow=False):
                    return None
            number += 1
            name = kept.with_name(f"{kept.name}.{number}")
        return name

    def _copy_once(self, path: str, kept: Path, copy: Callable[..., object]) -> None:
        """Several processes may try at once. The first to finish has seen the file unchanged."""
        partial = kept.with_name(f".{os.getpid()}-{threading.get_ident()}.partial")
        self._state.copying = True
        try:
            kept.parent.mkdir(parents=True, exist_ok=True)
            copy(path, partial)
            if not os.path.lexists(kept):
                os.replace(partial, kept)
        except OSError as error:
            if os.path.lexists(path) and not os.path.lexists(kept):
                raise RuntimeError(
                    f"loaderlab stopped the job before it changed {path}, because the old file "
                    f"could not be kept in {self._folder}: {error.strerror}"
                ) from None
        finally:
            with suppress(OSError):
                partial.unlink()
            self._state.copying = False


def _link_or_copy(path: str, target: Path) -> None:
    """A file that is about to lose its name needs only a second name, which takes no room."""
    try:
        os.link(path, target, follow_symlinks=False)
    except (OSError, NotImplementedError):
        shutil.copy2(path, target, follow_symlinks=False)
