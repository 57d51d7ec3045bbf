"""Put the library, and not the course, into loaderlab-slim's wheel or source archive."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Library(BuildHookInterface):
    """A hook, because a symbolic link to ../loaderlab would not survive a clone on Windows."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        top = here if (here / "loaderlab").is_dir() else here.parent  # a source archive has a copy
        for path in (top / "loaderlab").rglob("*.py"):
            if not path.is_relative_to(top / "loaderlab/course"):
                build_data["force_include"][str(path)] = path.relative_to(top).as_posix()
