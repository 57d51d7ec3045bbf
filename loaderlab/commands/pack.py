"""`loaderlab pack`: a folder of images into shards, labelled by their sub-folders."""

import json
from pathlib import Path

from ..display import units
from ..images.scan import scan_images
from ..loader import packing
from . import UsageError, files


def pack(images: Path, folder: Path) -> int:
    if folder.resolve().is_relative_to(images.resolve()):
        raise UsageError(f"{folder} is inside the folder of your images; choose another")
    try:
        packing.check_empty(folder)
        scan = scan_images(images.absolute(), limit=None)
        for path, cause in scan.unreadable.items():
            print(f"Left out {path}: {cause}")
        if not scan.images:
            raise ValueError(f"{images}: no readable images")
        places = [path.relative_to(images.absolute()).parts for path in scan.images]
        loose = sum(len(place) == 1 for place in places)
        classes = [] if loose else _classes(images)
        numbers = {name: number for number, name in enumerate(classes)}
        packing.pack(scan.images, folder, None if loose else [numbers[p[0]] for p in places])
    except ValueError as error:
        raise UsageError(str(error)) from error
    contents = {"classes": classes, "files": ["/".join(place) for place in places]}
    files.replace(folder / "contents.json", json.dumps(contents, indent=1) + "\n")
    if loose:
        print(f"There are no labels, for {units.counted(loose, 'image')} lay in no sub-folder.")
    else:
        print(f"Labels number the {len(classes):,} sub-folders, as contents.json lists them.")
    return 0


def _classes(images: Path) -> list[str]:
    """Empty ones too, so that a training set and a validation set agree."""
    folders = (entry.name for entry in images.iterdir() if entry.is_dir())
    return sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
