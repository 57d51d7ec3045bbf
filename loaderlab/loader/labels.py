"""One rule for the `labels` of `image_loader` and `pack`: label number i belongs to image i."""

import json
import os
from collections.abc import Mapping, Set, Sized
from typing import Any

import numpy as np
from PIL import Image

MASK_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".jpg", ".jpeg", ".npy")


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


def looks_like_a_mask(label: Any) -> bool:
    if isinstance(label, dict):
        label = tuple(label.values())
    if isinstance(label, tuple):
        return any(map(looks_like_a_mask, label))
    if isinstance(label, str | os.PathLike):
        return os.fspath(label).lower().endswith(MASK_SUFFIXES)
    return isinstance(label, Image.Image) or getattr(label, "ndim", 0) >= 2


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
