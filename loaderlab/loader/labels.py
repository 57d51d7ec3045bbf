"""One rule for the `labels` of `image_loader` and `pack`: label number i belongs to image i."""

import json
import os
import re
from collections.abc import Callable, Mapping, Set, Sized
from numbers import Number
from typing import Any

import numpy as np
from PIL import Image

MASK_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".jpg", ".jpeg", ".npy")
PLACES = re.compile(r"(?i)box|mask|segment|polygon|keypoint|landmark")  # in the name of a field
CORNER = re.compile(r"(?i)[xy]_?(min|max)")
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


def refuse_masks_and_boxes(labels: Any, image_name: Callable[[int], str]) -> None:
    """Labels from all through the list are examined, since the first may have no boxes."""
    for index in range(0, len(labels), len(labels) // MOST_EXAMINED + 1):
        if _marks_places(labels[index], image_name(index)):
            raise ValueError(
                f"labels[{index}] looks like a mask or boxes, which would not line up with the "
                "cropped image. Use torchvision's v2 transforms for those. If it is something "
                "else, pass no labels, and look yours up by the indices in each batch"
            )


def _marks_places(label: Any, image_name: str) -> bool:
    """A plain row of numbers does not count: it may as well be a box or a one-hot label."""
    if isinstance(label, Number):
        return False
    if isinstance(label, str | os.PathLike):  # but an image's own name only identifies it
        path = os.path.normpath(label)
        is_own = image_name.endswith(path) or image_name == os.path.abspath(path)
        return path.lower().endswith(MASK_SUFFIXES) and not is_own
    if isinstance(label, Image.Image) or getattr(label, "ndim", 0) >= 2:
        return True
    fields = label._asdict() if hasattr(label, "_asdict") else label
    if isinstance(fields, Mapping):
        return any(
            CORNER.fullmatch(str(name))
            or (PLACES.search(str(name)) and not isinstance(value, Number | str))
            or _marks_places(value, image_name)
            for name, value in fields.items()
        )
    if isinstance(label, list | tuple):
        is_table = isinstance(label, list) and label and all(map(_is_a_row, label))
        return bool(is_table) or any(_marks_places(part, image_name) for part in label)
    return False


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
