"""The model's own values to codes, and back. This runs on the host, never in hardware."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnn2pga.errors import InputError

from .graph import Network
from .nodes import Floats, Input, Ints, Output

FLOAT32_ROUNDING = 2.0**-22


def encode(
    network: Network,
    values: NDArray[Any],
    place: Callable[[int], str] = lambda row: f"row {row + 1}",
) -> Ints:
    """Rows in the model's units, shaped or flat, to rows of codes.

    `place` names the row of an index, for messages.
    """
    width = len(network.input_levels)
    values = np.asarray(values)
    if values.ndim < 2 and values.size and (width == 1 or values.size == width):
        values = values.reshape(-1, width)
    if values.ndim < 2 or np.prod(values.shape[1:]) != width:
        found = int(np.prod(values.shape[1:])) if values.ndim > 1 else values.size
        raise InputError(f"rows have {found} values, but the network takes {width} per row")
    nodes = list(network.inputs.values())
    given, wanted = ([n for n in shape if n > 1] for shape in (values.shape[1:], nodes[0].shape))
    if len(nodes) == 1 and len(given) > 1 and len(wanted) > 1 and given != wanted:
        raise InputError(
            f"rows have the shape {values.shape[1:]}, but the network takes {nodes[0].shape}; "
            "transpose them to that shape"
        )
    flat = values.reshape(len(values), width).astype(np.float64)
    ends = np.cumsum([node.size for node in nodes])
    codes = np.empty(flat.shape, np.int64)
    for node, end in zip(nodes, ends, strict=True):
        columns = slice(end - node.size, end)
        codes[:, columns], bad = _encode_tensor(node, flat[:, columns])
        if bad.any():
            row, column = np.argwhere(bad)[0]
            value = flat[row, columns][column]
            name = repr(node.names[column]) if node.names else columns.start + column + 1
            raise InputError(f"{place(int(row))}, column {name}: {_problem(node, column, value)}")
    return codes


def _encode_tensor(node: Input, values: Floats) -> tuple[Ints, NDArray[np.bool_]]:
    bad = ~np.isfinite(values)
    gaps = np.isnan(values) & (node.missing is not None and node.missing)
    values = np.where(bad, 0, values)
    if node.wrap is not None:
        start, period = node.wrap.T
        # The model wraps a float32, and a value just below the overflow may round up to it.
        bad |= (period > 0) & (np.abs(values) > np.finfo(np.float32).max)
        single = np.where(bad | (period == 0), 0, values).astype(np.float32)
        values = np.where(period, single, values)
        turns = np.floor((values - start) / np.where(period, period, 1))
        turns -= values < start + period * turns  # the subtraction may have rounded up
        values = values - period * turns
    values, bad = np.where(gaps, -np.inf, values), bad & ~gaps
    if node.cuts is not None:
        if len(node.cuts) == 1:
            return np.searchsorted(node.cuts[0], values, side="right"), bad
        pairs = zip(node.cuts, values.T, strict=True)
        return np.stack([np.searchsorted(*pair, side="right") for pair in pairs], axis=1), bad
    codes = np.clip(np.rint((values - node.offset) / node.scale), 0, node.levels - 1)
    if not node.rounds:
        # A value such as 0.1 is on the grid in float32 and in float64 alike.
        steps = node.scale * codes
        slack = FLOAT32_ROUNDING * np.maximum(np.abs(steps), np.abs(node.offset))
        bad |= np.abs(node.offset + steps - values) > np.minimum(slack, np.abs(node.scale) / 4)
    return codes.astype(np.int64), bad


def _problem(node: Input, column: int, value: float) -> str:
    if not np.isfinite(value):
        return f"{value} is not a finite number, or is missing; correct or remove the row"
    low, step = node.offset[column], node.scale[column]
    return (
        f"{value:.9g} is not on the input grid {low:g}:{low + step * (node.levels - 1):g}:{step:g};"
        " correct it, change --input-range, or allow rounding with --round-inputs"
    )


def input_values(network: Network, codes: Ints) -> Floats:
    """Flat rows of values that encode to `codes`."""
    nodes = network.inputs.values()
    parts = []
    ends = np.cumsum([node.size for node in nodes])[:-1]
    for node, part in zip(nodes, np.split(codes, ends, axis=1), strict=True):
        values = node.offset + node.scale * part
        if node.cuts is not None:
            # Uneven cuts can leave a grid value in another code's interval.
            cuts = np.broadcast_to(node.cuts, (node.size, node.levels - 1))
            cuts = np.pad(cuts, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
            elements = np.arange(node.size)
            # A value that wraps is rounded to float32 first, and must stay below the cut even so.
            precision = np.float64 if node.wrap is None else np.float32
            with np.errstate(over="ignore"):  # a cut beyond float32 is as good as infinite
                below_next = np.nextafter(cuts[elements, part + 1].astype(precision), -np.inf)
            values = np.clip(values, cuts[elements, part], below_next)
        if node.wrap is not None:
            start, period = node.wrap.T
            inside = np.clip(
                values, start, np.nextafter((start + period).astype(np.float32), -np.inf)
            )
            values = np.where(period, inside, values)
        if node.missing is not None:
            values = np.where(node.missing & (part == 0), np.nan, values)
        parts.append(values)
    return np.hstack(parts)


def decode(network: Network, codes: Ints) -> NDArray[Any]:
    """Rows of output codes to the model's results.

    One class output gives a label per row, and one other output its own shape per row. Several
    outputs give flat rows, one tensor after another.
    """
    outputs = network.outputs
    ends = np.cumsum([network.size(name) for name in outputs])[:-1]
    parts = np.split(codes, ends, axis=1)
    results = [_decode_tensor(*pair) for pair in zip(outputs.values(), parts, strict=True)]
    if len(results) == 1:
        return results[0]
    return np.hstack([r.reshape(p.shape) for r, p in zip(results, parts, strict=True)])


def _decode_tensor(node: Output, codes: Ints) -> NDArray[Any]:
    if not node.is_class:
        return (node.offset + node.scale * codes).reshape(len(codes), *node.shape)
    return codes[:, 0] if node.labels is None else np.array(node.labels)[codes[:, 0]]
