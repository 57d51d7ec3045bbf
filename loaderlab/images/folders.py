"""List a folder tree without opening its files, and without following a link in circles."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

SYSTEM_NAMES = {
    "__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information",
    "thumbs.db", "desktop.ini", "lost+found", "#recycle", "#snapshot", "@recycle",
    "@recently-snapshot",
}  # fmt: skip


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name belongs to the system, and not to the data set."""
    return name.startswith(".") or name.lower() in SYSTEM_NAMES


def walk(root: Path) -> Iterator[tuple[str, str | OSError | None]]:
    """Yield (path, None) for a file, else (path, why it is skipped) or (path, the error)."""
    # Links wait at the back, so that a folder is met first under its real name.
    waiting = deque([str(root)])
    seen = set(map(str, root.resolve().parents))
    while waiting:
        folder = waiting.popleft()
        real = os.path.realpath(folder)
        if real in seen:
            yield folder, "links to a folder already covered"
            continue
        seen.add(real)
        links = []
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    path = entry.path
                    try:
                        if is_hidden(entry.name):
                            yield path, "hidden or system files and folders"
                        elif entry.is_dir(follow_symlinks=False):
                            waiting.appendleft(path)
                        elif entry.is_file():
                            yield path, None
                        elif entry.is_dir():
                            links.append(path)
                        else:
                            entry.stat()  # raises for a link that leads nowhere
                            yield path, "pipes, sockets or devices"
                    except OSError as error:
                        yield path, error
        except OSError as error:
            yield folder, error
        waiting.extend(sorted(links))
