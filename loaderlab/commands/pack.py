"""`loaderlab pack`: a folder of images into shards, labelled by their sub-folders."""

import json
import random
from pathlib import Path

from ..images.scan import scan_images
from ..loader.packing import check_settings, write_pack
from ..system import files
from ..system.errors import UsageError
from .classes import class_folders, class_names, labels_of


def pack(
    images: Path, folder: Path, short_side: int | None = None, classes: Path | None = None
) -> int:
    files.refuse_inside(folder, images, "your images")
    try:
        check_settings(folder, short_side)  # before the scan, which can take minutes
        given = class_names(classes) if classes else None
        scan = scan_images(images)
        for path, cause in scan.unreadable.items():
            print(f"Left out {path}: {cause}")
        for kind, count in scan.skipped.items():
            print(f"Left out {kind}: {count:,}")
        if not scan.images:
            raise ValueError(f"{images}: no readable images")
        names = [path.relative_to(scan.root).as_posix() for path in scan.images]
        if given or any("/" in name for name in names):
            random.Random(0).shuffle(names)  # or a reader of one shard would get one class
            ordered = class_folders(images, given)
            labels = labels_of(names, ordered, images)
            summary = "The labels number the classes, in the order of contents.json."
        else:
            ordered, labels = [], None
            summary = "There are no labels, because no image is in a sub-folder."
        write_pack([images / name for name in names], folder, labels, short_side, names, ordered)
    except ValueError as error:
        raise UsageError(str(error)) from error
    contents = json.dumps({"classes": ordered, "files": names}, indent=1)
    files.replace(folder / "contents.json", contents + "\n")
    print(summary)
    return 0
