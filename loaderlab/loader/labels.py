"""One rule for the `labels` of `image_loader` and `pack`: label number i belongs to image i."""

import dataclasses
import json
import os
import re
from collections.abc import Callable, Mapping, Set, Sized
from numbers import Number
from typing import Any

import numpy as np
from PIL import Image

MASK_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".jpg", ".jpeg", ".npy")
# In the name of a field. A text model's attention mask is a row, so a row is not taken for a mask.
BOXES = re.compile(r"(?i)box|polygon|keypoint|landmark")
MASKS = re.compile(r"(?i)mask|segment")
CORNER = re.compile(r"(?i)[xy]_?(min|max)|b?box_?[xy]\d?")
MOST_EXAMINED = 1000


def check_labels(labels: Any, count: int) -> Any:
    """The labels, as something to index by position."""
    if not isinstance(labels, Sized) or isinstance(labels, Set):
        raise ValueError(f"labels must be a sequence with one for each image, not {labels!r:.80}")
    if len(labels) != count:
        raise ValueError(f"there are {count} paths but {len(labels)} labels")
    if isinstance(labels, Mapping) and labels.keys() != set(range(count)):
        raise ValueError(
            f"labels is a dictionary, so its keys must be the positions 0 to {count - 1}. "
            "If its keys are the paths, pass [labels[path] for path in paths]"
        )
    if hasattr(labels, "to_numpy"):  # pandas, which would look items up by its own index
        labels = np.array(labels)
        if labels.ndim == 2 and labels.dtype == object:
            raise ValueError(
                "labels is a table whose columns are not all of NumPy's number types. "
                'Pass one column, such as table["label"], or convert them with table.astype(float)'
            )
    return labels if hasattr(labels, "__getitem__") else list(labels)


def refuse_masks_and_boxes(given: Any, labels: Any, image_name: Callable[[int], str]) -> None:
    """`labels` is `given` after `check_labels`. The first image may have no boxes, so look on."""
    for index in range(0, len(labels), len(labels) // MOST_EXAMINED + 1):
        label = labels[index]
        if hasattr(given, "iloc"):  # the names of pandas' columns are evidence too
            named = given.ndim == 2
            label = dict(zip(given.columns, label, strict=True)) if named else {given.name: label}
        if _marks_places(label, image_name(index)):
            raise ValueError(
                f"labels[{index}] looks like a mask or boxes, which would not line up with the "
                "cropped image. Use torchvision's v2 transforms for those. If it is something "
                "else, pass no labels, and look yours up by the indices in each batch"
            )


def _marks_places(label: Any, image_name: str) -> bool:
    """A plain row of numbers does not count: it may as well be a box or a one-hot label."""
    if isinstance(label, str | os.PathLike):
        return _names_a_mask(os.path.normpath(label), image_name)
    if _is_single(label):
        return False
    if isinstance(label, Image.Image) or getattr(label, "ndim", 0) >= 2:
        return True
    if hasattr(label, "_asdict"):
        label = label._asdict()
    elif dataclasses.is_dataclass(label):
        label = {field.name: getattr(label, field.name) for field in dataclasses.fields(label)}
    if isinstance(label, Mapping):
        return {"x1", "y1", "x2", "y2"} <= label.keys() or any(
            _is_named_as_places(str(name), value) or _marks_places(value, image_name)
            for name, value in label.items()
        )
    if isinstance(label, list | tuple):
        is_table = isinstance(label, list) and label and all(map(_is_a_row, label))
        return bool(is_table) or any(_marks_places(part, image_name) for part in label)
    return False


def _names_a_mask(path: str, image_name: str) -> bool:
    """An image's own name only identifies it. An encoded image has no name to compare."""
    if not path.lower().endswith(MASK_SUFFIXES):
        return False
    if image_name.startswith("paths["):
        return bool(MASKS.search(path))
    return not (image_name.endswith(path) or image_name == os.path.abspath(path))


def _is_named_as_places(name: str, value: Any) -> bool:
    if _is_single(value):
        return bool(CORNER.fullmatch(name))
    return bool(BOXES.search(name) or (MASKS.search(name) and not _is_a_row(value)))


def _is_single(value: Any) -> bool:
    return isinstance(value, Number | str | None) or getattr(value, "ndim", None) == 0


def _is_a_row(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return len(value) > 1 and isinstance(value[-1], Number)
    return getattr(value, "ndim", 0) == 1


def labels_as_json(labels: Any) -> tuple[list[str], str | None]:
    """Each label's text, and the dtype that they need in order to be read back the same."""
    texts, dtypes = [], set()
    for number in range(len(labels)):
        label, dtype = labels[number], None
        try:
            if hasattr(label, "dtype"):  # from NumPy or torch
                if getattr(label.dtype, "kind", "f") not in "USV":  # not text or a record
                    dtype = np.dtype(str(label.dtype).removeprefix("torch.")).name
                if label.ndim == 0 and dtype in ("int64", "float64", "bool"):
                    dtype = None  # Python's own numbers give the same batches
                label = label.tolist()
            texts.append(json.dumps(label))
            dtypes.add(dtype)
            if len(dtypes) > 1:
                raise TypeError("its dtype differs from that of labels[0]")
            if isinstance(label, dict) and label.keys() != json.loads(texts[-1]).keys():
                raise TypeError("its keys must be strings")
        except TypeError as error:
            raise TypeError(f"labels[{number}] cannot be stored: {error}") from error
    return texts, dtype
