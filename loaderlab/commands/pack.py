"""`loaderlab pack`: a folder of images into shards, labelled by their sub-folders."""

import json
from bisect import bisect_left
from pathlib import Path

from ..images.folders import is_hidden
from ..images.scan import scan_images
from ..loader.packing import check_settings, write_pack
from . import UsageError, files


def pack(images: Path, folder: Path, short_side: int | None = None) -> int:
    files.refuse_inside(folder, images, "your images")
    try:
        check_settings(folder, short_side)  # before the scan, which can take minutes
        scan = scan_images(images, limit=None)
        for path, cause in scan.unreadable.items():
            print(f"Left out {path}: {cause}")
        for kind, count in scan.skipped.items():
            print(f"Left out {kind}: {count:,}")
        if not scan.images:
            raise ValueError(f"{images}: no readable images")
        names = [path.relative_to(scan.root).as_posix() for path in scan.images]
        if loose := [name for name in names if "/" not in name]:
            classes, labels = [], None
            summary = f"There are no labels, because {loose[0]} is in no sub-folder."
        else:
            # Empty sub-folders count too, so that a training set and a validation set agree.
            entries = images.iterdir()
            classes = sorted(e.name for e in entries if e.is_dir() and not is_hidden(e.name))
            labels = [bisect_left(classes, name.split("/")[0]) for name in names]
            summary = "The labels number the sub-folders, in the order of contents.json."
        write_pack(scan.images, folder, labels, short_side, names, classes)
    except ValueError as error:
        raise UsageError(str(error)) from error
    contents = json.dumps({"classes": classes, "files": names}, indent=1)
    files.replace(folder / "contents.json", contents + "\n")
    print(summary)
    return 0
