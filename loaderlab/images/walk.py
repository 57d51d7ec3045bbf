"""List a folder tree without opening its files, and without going round in circles."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

SYSTEM_NAMES = {
    "__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information",
    "thumbs.db", "desktop.ini", "lost+found",
}  # fmt: skip
HIDDEN = "hidden or system files"
REPEATED = "links to a folder already covered"
SPECIAL = "pipes, sockets or devices"


def walk(root: Path) -> Iterator[tuple[str, str | OSError | None]]:
    """Yield (path, None) for a file, else (path, why it is skipped) or (path, the error)."""
    # Links wait at the back, so that a folder is met first under its real name.
    waiting = deque([(str(root), False)])
    seen = {str(parent) for parent in root.resolve().parents}
    while waiting:
        folder, hidden = waiting.popleft()
        if not hidden:  # a hidden folder still counts as new when a visible link leads to it
            real = os.path.realpath(folder)
            if real in seen:
                yield folder, REPEATED
                continue
            seen.add(real)
        links = []
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    clutter = hidden or entry.name[0] == "." or entry.name.lower() in SYSTEM_NAMES
                    try:
                        if entry.is_dir(follow_symlinks=False):
                            waiting.appendleft((entry.path, clutter))
                        elif clutter:
                            yield entry.path, HIDDEN
                        elif entry.is_file():
                            yield entry.path, None
                        elif entry.is_dir():
                            links.append((entry.path, False))
                        else:
                            entry.stat()  # raises for a link that leads nowhere
                            yield entry.path, SPECIAL
                    except OSError as error:
                        yield entry.path, error
        except OSError as error:
            yield folder, HIDDEN if hidden else error
        waiting.extend(sorted(links))
