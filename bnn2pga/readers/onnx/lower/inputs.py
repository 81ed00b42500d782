"""The model's inputs, the quantisers applied to them, and the `Input` nodes that result.

A quantiser on real values runs on the host, as the input's cuts. Each way in which the graph looks
at an input is a `View`. Usually there is one, and it becomes the input node itself.
"""

from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from bnn2pga import limits
from bnn2pga.network import Bools, Edge, Floats, Input, Ints, Layer, Window
from bnn2pga.readers.ranges import Range

from ..refusals import Refusal, Unquantised, need_weights
from ..symbolic.atoms import Atom, Constant, Interval, Op, Ref, Root, distinct
from ..symbolic.wires import Coded, Wire
from .integers import snap
from .staircase import ALWAYS, NEVER, find_grid, find_stairs, float_keys, key_floats

_FAR = float(np.finfo(np.float64).max)
_LARGEST_DENSE_QUANTISER = 2048


class InputRoot(Root):
    """An input's values, counted by keys: the codes of its grid, or else all its floats."""

    def __init__(
        self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any], grid: Range | None
    ) -> None:
        super().__init__(prod(shape), f"input {name!r}")
        self.name, self.shape, self.grid = name, shape, grid
        self.floats = dtype if dtype.kind == "f" else np.dtype(np.float64)
        top = min(np.finfo(self.floats).max, np.finfo(np.float32).max)
        ends = float_keys(np.array([-top, top], self.floats))
        self.keys = np.array([0, grid.levels - 1]) if grid else ends

    def values(self, keys: Ints) -> Floats:
        if self.grid is None:
            return key_floats(keys, self.floats)
        return (self.grid.low + self.grid.step * keys).astype(self.floats).astype(np.float64)

    def extent(self) -> Interval:
        low, high = self.values(self.keys)
        return np.full(self.size, low), np.full(self.size, high)

    def as_codes(self) -> Coded:
        if self.grid is None:
            raise Unquantised("the model does not quantise it", self.place)
        cuts, kind = np.arange(1, self.grid.levels)[None], np.zeros(self.size, np.int64)
        view = make_view(self, (self.size,), self.root_index, cuts, kind, [])
        step, low = (np.full(self.size, float(v)) for v in (self.grid.step, self.grid.low))
        return Coded(view, self.root_index, step, low)


@dataclass(eq=False, kw_only=True)
class View(Wire):
    """Element `k` counts the keys in `cuts[kind[k]]` that the input's `elements[k]` reaches."""

    input: InputRoot
    elements: Ints
    cuts: Ints
    kind: Ints
    units: list[
        Floats
    ]  # guesses at the input values that codes stand for: offset and scale by kind
    arrangements: dict[tuple[tuple[int, ...], bytes], "View"] = field(default_factory=dict)

    def arranged(self, elements: Ints) -> "View":
        """The same codes, picked and shaped as `elements`."""
        key, flat = (elements.shape, elements.tobytes()), elements.ravel()
        if key not in self.arrangements:
            self.arrangements[key] = make_view(
                self.input,
                elements.shape,
                self.elements[flat],
                self.cuts,
                self.kind[flat],
                self.units,
            )
        return self.arrangements[key]

    def is_near(self, values: Floats, tolerance: float) -> Bools:
        """Whether rounding can change the codes of these values of the view's elements."""
        is_cut = (self.cuts > self.input.keys[0]) & (self.cuts <= self.input.keys[1])
        sides = [
            np.where(is_cut, self.input.values(np.where(is_cut, self.cuts - k, 0)), np.nan)
            for k in (0, 1)
        ]
        cuts = np.hstack(sides)
        slack = tolerance * np.maximum(np.abs(np.nan_to_num(cuts)).max(axis=1), 1)[self.kind]
        near = [
            (np.abs(row[:, None] - cuts[self.kind]) <= slack[:, None]).any(axis=1) for row in values
        ]
        return np.array(near)

    @property
    def is_complete(self) -> bool:
        return np.array_equal(np.sort(self.elements), self.input.root_index)


def make_view(
    root: InputRoot,
    shape: tuple[int, ...],
    elements: Ints,
    cuts: Ints,
    kind: Ints,
    units: list[Floats],
) -> View:
    low, high = ((cuts <= key).sum(axis=1)[kind] for key in root.keys)
    return View(
        "quantise", Layer(shape), {}, low, high,
        input=root, elements=elements, cuts=cuts, kind=kind, units=units,
    )  # fmt: skip


def quantise_input(atom: Atom, root: InputRoot, rounding: float) -> Coded:
    """The codes of a staircase over an input. They rise with the input's value."""
    samples, kind = distinct(atom.size, list(atom.parameters(np.arange(atom.size))))

    def bounds(function: Ints, first: Ints, last: Ints) -> Interval:
        return atom.bounds(samples[function], (root.values(first), root.values(last)))

    first, last = (np.full(len(samples), key) for key in root.keys)
    stairs = find_stairs(bounds, first, last, atom.place)
    grid = find_grid(stairs.function, stairs.value, rounding, atom.place)
    falls = stairs.directions() < 0
    codes = grid.codes(stairs.function, stairs.value)
    cuts = stairs.cuts(np.where(falls[stairs.function], grid.steps - codes, codes), grid.steps)
    step = np.where(falls, -grid.step, grid.step)
    offset = np.where(falls, grid.offset + grid.step * grid.steps, grid.offset)
    at_0, at_1 = (_unquantised(Ref(atom, samples), value) for value in (0.0, 1.0))
    preimage, bipolar = np.stack([offset - at_0, step]) / (at_1 - at_0), np.array([[-1.0], [2.0]])
    units = [_tidy(preimage), np.stack([offset, step]), bipolar.repeat(len(step), axis=1)]
    kept, element = distinct(atom.size, [atom.root_index, kind])
    view = make_view(root, (len(kept),), atom.root_index[kept], cuts, kind[kept], units)
    return Coded(view, element, step[kind], offset[kind])


def _tidy(units: Floats) -> Floats:
    """Take the noise of float64 out of offsets and scales."""
    offset, scale = units
    short = scale.astype(np.float32).astype(np.float64)
    scale = np.where(np.abs(scale - short) < 1e-10 * np.abs(scale), short, scale)
    return np.stack([snap(offset / scale, np.full(len(scale), 2.0**20)) * scale, scale])


def _unquantised(ref: Ref, value: float) -> Floats:
    """The expression at one input value, with every clip and step left out."""
    atom = ref.atom
    if isinstance(atom, Constant):
        return atom.values[ref.index]
    if not isinstance(atom, Op):
        return np.full(len(ref), value)
    if atom.affine is None:
        return _unquantised(atom.variables[0][ref.index], value)
    args = [_unquantised(arg[ref.index], value) for arg in atom.args]
    return atom.rule(ref.index, 0, *((arg, arg) for arg in args))[0]


def input_node(root: InputRoot, views: list[View], rounds: bool) -> tuple[Input, dict[View, Ints]]:
    """The node for an input, and the thresholds on its codes of each view that differs from it."""
    complete = sorted((v for v in views if v.is_complete), key=lambda view: -len(view.shape))
    order = complete[0].elements if complete else root.root_index
    if root.grid is not None:
        levels, cuts = root.grid.levels, None
        offset, scale = np.full((2, root.size), [[root.grid.low], [root.grid.step]], np.float64)
        tables = {view: np.clip(view.cuts, 0, levels) for view in views}
        kinds = {view: view.kind for view in views}
    else:
        if len(views) == 1 and complete:
            keys, kind = views[0].cuts, views[0].kind[np.argsort(order)]
            tables = {views[0]: np.arange(1, keys.shape[1] + 1)[None]}
            kinds = {views[0]: np.zeros(root.size, np.int64)}
        else:
            keys, kind, tables = _all_cuts(root, views)
            kinds = {view: np.arange(view.size) for view in views}
        levels, cuts = keys.shape[1] + 1, _lowest_values(root, keys)
        offset, scale = _units(root, views, cuts, kind)
        cuts = cuts if len(cuts) == 1 else cuts[kind]
    node = Input(
        root.shape, levels, scale, offset, cuts, rounds and cuts is None,
        None if np.array_equal(order, root.root_index) else order,
    )  # fmt: skip
    return node, {
        view: table[kinds[view]]
        for view, table in tables.items()
        if not np.array_equal(view.elements, order)
        or table.shape[1] != levels - 1
        or (table != np.arange(1, levels)).any()
    }


def _all_cuts(root: InputRoot, views: list[View]) -> tuple[Ints, Ints, dict[View, Ints]]:
    """Every view's cuts on each element, by kind; the kinds; and each view's cuts as codes."""
    if sum(view.size * view.cuts.shape[1] for view in views) > limits.THRESHOLDS:
        raise Refusal("it has too many different quantisers; give --input-range", root.place)
    found: list[set[int]] = [set() for _ in range(root.size)]
    for view in views:
        for element, kind in zip(view.elements, view.kind, strict=True):
            found[element].update(view.cuts[kind].tolist())
    rows = [sorted(keys - {ALWAYS, NEVER}) for keys in found]
    width = max(1, *map(len, rows))
    table = np.array([row + [NEVER] * (width - len(row)) for row in rows])
    tables = {}
    for view in views:
        pairs = zip(table[view.elements], view.cuts[view.kind], strict=True)
        codes = np.array([np.searchsorted(row, keys) + 1 for row, keys in pairs])
        tables[view] = np.where(view.cuts[view.kind] == ALWAYS, 0, codes)
    keys, kind = np.unique(table, axis=0, return_inverse=True)
    return keys, kind.ravel(), tables


def _lowest_values(root: InputRoot, keys: Ints) -> Floats:
    """The lowest float64 that reaches each key once it is rounded to the model's input type."""
    inside = np.clip(keys, root.keys[0] + 1, root.keys[1])
    values = root.values(inside)
    middle = (root.values(inside - 1) + values) / 2
    lowest = np.where(middle.astype(root.floats) == values, middle, np.nextafter(middle, np.inf))
    return np.select([keys == ALWAYS, keys == NEVER], [-_FAR, _FAR], lowest)


def _units(root: InputRoot, views: list[View], cuts: Floats, kind: Ints) -> Floats:
    """The offset and scale of each element: a grid whose values encode to their own codes."""
    inner = np.abs(cuts) < _FAR
    first, count = inner.argmax(axis=1), inner.sum(axis=1)
    low, high = (cuts[np.arange(len(cuts)), at] for at in (first, first + count - 1))
    scale = np.where((count > 1) & (high > low), (high - low) / (count - 1), 1)
    offset = np.where(count > 0, low - scale * (first + 0.5), 0)
    units = np.stack([offset, scale])
    for view in views:
        samples, _ = distinct(view.size, [kind[view.elements], view.kind])
        ours = kind[view.elements[samples]]
        edges = np.pad(cuts[ours], ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        for guess in reversed(view.units):
            guess = guess[:, view.kind[samples]]
            values = guess[0][:, None] + guess[1][:, None] * np.arange(cuts.shape[1] + 1)
            slack = 2.0**-22 * np.abs(values)  # a floor's levels sit on its cuts
            is_used = (edges[:, :-1] < _FAR) & (edges[:, 1:] > np.maximum(edges[:, :-1], -_FAR))
            inside = (values + slack >= edges[:, :-1]) & (values - slack < edges[:, 1:])
            fits = (inside | ~is_used).all(axis=1) & (guess[1] > 0) & np.isfinite(guess).all(axis=0)
            units[:, ours[fits]] = guess[:, fits]
    by_element: Floats = units[:, kind] + 0.0
    return by_element


def view_layer(view: View, node: Input, thresholds: Ints) -> tuple[Layer, Edge]:
    """The layer that derives a view's codes from the input's."""
    columns = np.argsort(node.model_order)[view.elements]
    is_aligned = np.array_equal(columns, np.arange(node.size))
    if is_aligned and (len(view.shape) == 3 or view.size > _LARGEST_DENSE_QUANTISER):
        height, width, channels = shape = (1, 1, *view.shape)[-3:]
        edge = Edge(
            np.ones((channels, 1, 1, 1), np.int64), Window((height, width, channels), (1, 1))
        )
        table = thresholds.reshape(*shape, -1)
        return Layer(shape, table[0, 0] if (table == table[0, 0]).all() else table), edge
    need_weights(view.size, node.size)
    weights = (columns[:, None] == np.arange(node.size)).astype(np.int64)
    return Layer((view.size,), thresholds), Edge(weights)
