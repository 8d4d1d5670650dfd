"""Packs the page's arrays into one compressed block, which page.js unpacks."""

import base64
import dataclasses
import zlib
from typing import Any

import numpy as np


def pack(data: Any) -> dict[str, Any]:
    """`data` as plain JSON, with each array replaced by its place in a block of float32.

    An array is stored as differences from one of its values, so that a small change in a large
    quantity survives the rounding.
    """
    arrays = [np.empty(0, "<f4")]
    used = 0

    def plain(value: Any) -> Any:
        nonlocal used
        if isinstance(value, np.ndarray):
            offset = _offset(value)
            with np.errstate(over="ignore"):
                arrays.append((value - offset).astype("<f4"))
            used += len(value)
            return {"packed": [used - len(value), len(value), offset]}
        if dataclasses.is_dataclass(value):
            value = vars(value)
        if isinstance(value, dict):
            return {key: plain(part) for key, part in value.items()}
        return [plain(part) for part in value] if isinstance(value, list | tuple) else value

    outline = plain(data)
    planes = np.concatenate(arrays).view("u1").reshape(-1, 4).T  # Like bytes compress together.
    return {"outline": outline, "block": base64.b64encode(zlib.compress(planes.tobytes())).decode()}


def _offset(values: Any) -> float:
    """The value nearest to zero, unless the array spans zero."""
    finite = values[np.isfinite(values)]
    return float(np.clip(0, finite.min(), finite.max())) if len(finite) else 0.0
