"""ONNX's element types, which include some that NumPy knows only by name."""

import re
from typing import Any

import numpy as np


def is_float(dtype: np.dtype[Any]) -> bool:
    return "float" in dtype.name


def integer_range(dtype: np.dtype[Any]) -> tuple[int, int] | None:
    if not (match := re.fullmatch(r"(u?)int(\d+)", dtype.name)):
        return (0, 1) if dtype.kind == "b" else None
    levels = 1 << int(match[2])
    return (0, levels - 1) if match[1] else (-levels // 2, levels // 2 - 1)
