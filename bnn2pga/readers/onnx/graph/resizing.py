"""Which element each element of a nearest-neighbour `Resize` copies."""

from typing import Any

import numpy as np

from bnn2pga.network import Ints

from ..refusals import Refusal, need_elements


def nearest_sources(
    settings: dict[str, Any], shape: tuple[int, ...], scales: Any = None, sizes: Any = None
) -> list[Ints]:
    """The source of each place, axis by axis. The arithmetic is float32, like onnxruntime's."""
    for name, supported in (("mode", b"nearest"), ("keep_aspect_ratio_policy", b"stretch")):
        if (value := settings.get(name, supported)) != supported:
            raise Refusal(
                f"resizing with the {name} {value.decode()!r} is not supported; "
                f"use {supported.decode()!r}"
            )
    axes, old = settings.get("axes", slice(None)), np.array(shape, np.float32)
    new, factors = old.copy(), np.ones_like(old)
    if sizes is not None and np.size(sizes):
        new[axes] = sizes
        factors = new / old
    else:
        factors[axes] = scales
        new = np.floor(old * factors)
    need_elements(*map(int, new))
    return [_sources(settings, *axis) for axis in zip(old, new, factors, strict=True)]


def _sources(
    settings: dict[str, Any], old: np.float32, new: np.float32, factor: np.float32
) -> Ints:
    places = np.arange(new, dtype=np.float32)
    centres = (places + 0.5) / factor
    symmetric = old / 2 * (1 - new / (factor * old)) + (np.arange(int(new)) + 0.5) / factor - 0.5
    positions = {
        b"asymmetric": places / factor,
        b"half_pixel": centres - 0.5,
        b"pytorch_half_pixel": (centres - 0.5) * (new > 1),
        b"half_pixel_symmetric": symmetric.astype(np.float32),
        b"tf_half_pixel_for_nn": centres,
        b"align_corners": places * (old - 1) / np.maximum(new - 1, 1),
    }
    if (mode := settings.get("coordinate_transformation_mode", b"half_pixel")) not in positions:
        raise Refusal(f"resizing by {mode.decode()!r} is not supported; crop with Slice instead")
    at = positions[mode] if factor != 1 else places
    nearest = {
        b"round_prefer_floor": np.ceil(at - 0.5),
        b"round_prefer_ceil": np.floor(at + 0.5),
        b"floor": np.floor(at),
        b"ceil": np.ceil(at),
        b"simple": np.ceil(at) if factor < 1 else np.floor(at),  # before opset 11
    }[settings.get("nearest_mode", b"round_prefer_floor")]
    sources: Ints = np.clip(nearest, 0, old - 1).astype(np.int64)
    return sources
