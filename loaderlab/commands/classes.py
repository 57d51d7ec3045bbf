"""Number the class folders for `loaderlab pack`, or refuse where the numbers could be wrong."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize

from ..images.folders import is_hidden
from ..loader.shards import Shards

SPLITS = {"train", "val", "valid", "validation", "test"}
WAY_OUT = "Pass --classes, with another pack or a text file that has one name to a line"


def _same_spelling(name: str) -> str:
    """macOS may store an accent as a character of its own."""
    return normalize("NFC", name)


def class_names(source: Path) -> list[str]:
    """The names that `--classes` gives, in the order of their labels."""
    if source.is_dir():
        names = Shards(source).classes or []
    else:
        try:
            names = [line.strip() for line in source.read_text("utf-8-sig").rstrip().splitlines()]
        except UnicodeDecodeError as error:
            raise ValueError(f"{source}: it is not UTF-8 text; save it as that") from error
    if not names:
        raise ValueError(f"{source}: it names no classes")
    if "" in names:
        raise ValueError(f"{source}: line {names.index('') + 1} is empty, so labels are in doubt")
    name, times = Counter(map(_same_spelling, names)).most_common(1)[0]
    if times > 1:
        raise ValueError(f"{source}: it names {name!r} {times} times")
    return names


def _sub_folders(folder: Path) -> list[str]:
    """Empty ones count too, so that a training set and a validation set can agree."""
    with os.scandir(folder) as entries:
        return sorted(e.name for e in entries if e.is_dir() and not is_hidden(e.name))


def _refuse_other_numbering(images: Path, ours: list[str]) -> None:
    """A folder beside this one, with mostly the same classes, is another part of the data set."""
    parent = Path(os.path.abspath(images)).parent
    for name in _readable(parent):
        theirs = _readable(parent / name)
        common, lacking = set(ours) & set(theirs), sorted(set(theirs) - set(ours))
        related = 2 * len(common) >= min(len(ours), len(theirs))
        if related and lacking and theirs[: len(ours)] != ours:
            raise ValueError(
                f"{images} has no folder {lacking[0]!r}, which {parent / name} has, so their "
                f"labels would differ. {WAY_OUT}"
            )


def _readable(folder: Path) -> list[str]:
    with suppress(OSError):
        return _sub_folders(folder)
    return []


def class_folders(images: Path, given: list[str] | None) -> list[str]:
    """The classes in the order of their labels: those `given`, or else the sub-folders."""
    for link in images.iterdir():
        if link.is_symlink() and not link.exists() and not is_hidden(link.name):
            raise ValueError(f"{link} is a link to {link.readlink()}, which does not exist")
    if given:
        return given
    names = _sub_folders(images)
    if {name.lower() for name in names} <= SPLITS:
        raise ValueError(f"{images} holds {names}, which are not classes. Pack each by itself")
    for label, name in enumerate(names):
        if name.isdecimal() and int(name) != label:
            raise ValueError(
                f"{images / name} would get the label {label}, which is ambiguous. {WAY_OUT}"
            )
    _refuse_other_numbering(images, names)
    return names


def labels_of(names: list[str], classes: list[str], images: Path) -> list[int]:
    """`names` are the files' paths inside `images`, with forward slashes."""
    numbers = {_same_spelling(name): label for label, name in enumerate(classes)}
    labels = []
    for name in names:
        folder, in_a_folder, _ = name.partition("/")
        if not in_a_folder:
            raise ValueError(f"{images / name} is in no class folder. Move it into one, or away")
        if _same_spelling(folder) not in numbers:
            raise ValueError(f"{images / folder} is not one of the classes that --classes names")
        labels.append(numbers[_same_spelling(folder)])
    return labels
