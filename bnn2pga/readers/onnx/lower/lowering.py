"""Expressions as integer codes. This happens on demand, when a sum or an output needs them."""

import numpy as np

from bnn2pga.network import Edge, Floats, Ints, Window

from ..refusals import Inexact, Refusal, Unquantised, as_refusal
from ..symbolic.atoms import (
    EXACT,
    Atom,
    Final,
    Interval,
    LinearForm,
    Op,
    Pooled,
    Ref,
    SumRoot,
    distinct,
    linear_form,
    shared_root,
)
from ..symbolic.functions import constant, is_short, rebuild
from ..symbolic.wires import Coded, pool_wire, with_bias
from .inputs import InputRoot, quantise_input
from .integers import FLOAT32, fit_rows, snap
from .layout import combine, find_layout, place_image
from .staircase import NotAStaircase, find_stairs, float_keys, key_floats
from .thresholds import threshold

Terms = tuple[list[Coded], Floats]  # values as the sum of some scaled codes and a constant


class Lowering:
    """`rounding` is the relative error of the model's coarsest floats."""

    def __init__(self, rounding: float) -> None:
        self.rounding = rounding
        self.tolerances = sorted({EXACT, FLOAT32, rounding})
        self._coded: dict[Atom, Coded] = {}
        self._joined: dict[tuple[Atom, bytes], Ref] = {}
        self._merged: dict[tuple[object, ...], Ref | None] = {}

    def terms(self, ref: Ref, *, known_only: bool = False) -> Terms:
        """With `known_only`, a `KeyError` says that the values were never needed as codes."""
        form = linear_form(ref)
        code = self._coded.__getitem__ if known_only else self._code
        branches = []
        for group in _by_root([term for term in form.terms if term[1].any()]):
            # Steps over one sum make one neuron of several levels, if they make a staircase.
            key = tuple((term.key, factor.tobytes()) for term, factor in group)
            if len(group) > 1 and key not in self._merged and not known_only:
                merged = rebuild(LinearForm(group, np.zeros(len(ref))), group[-1][0].atom.place)
                try:
                    self._code(merged.atom)
                    self._merged[key] = merged
                except NotAStaircase:
                    self._merged[key] = None
            if (whole := self._merged.get(key)) is not None:
                group = [(whole, np.ones(len(ref)))]
            branches += [code(term.atom)[term.index].scaled(factor) for term, factor in group]
        if not all(np.isfinite(v).all() for v in (form.constant, *(b.step for b in branches))):
            raise Refusal("its values overflow; check the model's parameters", ref.atom.place)
        return branches, form.constant

    def single(self, ref: Ref) -> Ref:
        """The same values as a function of one root."""
        if ref.atom.root is not None:
            return ref
        if ref.key not in self._joined:
            self._joined[ref.key] = self._join(*self.terms(ref), ref.atom.place)
        return self._joined[ref.key]

    def _join(self, branches: list[Coded], shift: Floats, place: str) -> Ref:
        if not branches:
            return constant(shift)
        spread = np.sum([coded.magnitude for coded in branches], axis=0) + np.abs(shift)
        if (merged := merge(branches, [EXACT])) is None:
            return SumRoot(branches, shift, spread, place).whole
        coded, unit = merged
        is_exact = is_short(unit * coded.step, self.rounding) & is_short(
            coded.offset, self.rounding
        )
        is_exact &= not any(branch.wire.is_sum for branch in branches)
        root = SumRoot([coded], np.zeros(len(unit)), np.where(is_exact, 0, spread / unit), place)
        return rebuild(LinearForm([(root.whole, unit)], shift), place)

    def _code(self, atom: Atom) -> Coded:
        if atom not in self._coded:
            with as_refusal(atom.place):
                self._coded[atom] = self._find_code(atom)
        return self._coded[atom]

    def _find_code(self, atom: Atom) -> Coded:
        root = atom.root
        if isinstance(root, InputRoot):
            if atom is root:
                return root.as_codes()
            try:
                return quantise_input(atom, root, self.rounding)
            except NotAStaircase:
                if root.grid is None:
                    raise Unquantised("the model does not quantise it", root.place) from None
                raise
        if isinstance(root, SumRoot):
            if atom is not root:
                return threshold(atom, root, self.rounding)
            if len(root.branches) > 1:
                raise Inexact("branches with unrelated scales meet here; quantise their sum")
            return root.branches[0]
        if isinstance(root, Pooled):
            if atom is root:
                return self._pool(root, root.source, np.ones(root.shape[2], np.int64))
            return self._after_pool(atom, root)
        assert isinstance(root, Final)
        raise Inexact(f"{root.what} can only end a model; remove what follows it", root.place)

    def _after_pool(self, atom: Atom, root: Pooled) -> Coded:
        """Apply a staircase before the pool where that is the same, so as to pool narrow codes."""
        depth = root.shape[2]
        channel = atom.root_index % depth
        samples, _ = distinct(atom.size, [channel, *atom.parameters(np.arange(atom.size))])
        if np.array_equal(channel[samples], np.arange(depth)):
            low, high = (ends[:depth] for ends in root.extent())
            try:
                directions = _directions(Ref(atom, samples), low, high)
            except NotAStaircase:
                pass  # it may still be one on the values that occur
            else:
                source = self.single(root.source)
                chosen = samples[np.arange(len(source)) % depth]
                moved = Op(
                    "pooled",
                    lambda elements, noise, values: atom.bounds(chosen[elements], values, noise),
                    [source],
                    atom.place,
                    variants=chosen,
                )
                return self._pool(root, moved.whole, directions)[atom.root_index]
        coded = self._code(root)
        sums = SumRoot([coded], np.zeros(root.size), coded.magnitude, root.place)
        return threshold(atom, sums, self.rounding)

    def _pool(self, root: Pooled, source: Ref, directions: Ints) -> Coded:
        """The largest value in each window, or the smallest in a channel of direction -1."""
        branches, shift = self.terms(source)
        if len(branches) > 1:
            branches, shift = self.terms(self.single(source))
        if not branches:
            raise Refusal("its input does not depend on the model's; check the parameters")
        depth = root.shape[2]
        coded, step, offset = _levelled(branches[0], shift, depth)
        placed = place_image(coded.wire, coded.elements.reshape(root.window.image))
        is_max = np.ones(placed.image[2], bool)
        is_max[placed.channels] = directions * step >= 0
        if (is_max[placed.channels] != (directions * step >= 0)).any():
            raise Refusal("it pools a channel and its negative; give each its own filter")
        window = root.window
        edge = Edge(
            window=Window(
                placed.image, window.kernel, window.stride, window.dilation, window.padding
            )
        )
        wire = pool_wire(root.name, (*root.shape[:2], placed.image[2]), placed.wire, edge, is_max)
        pixel, channel = np.divmod(root.root_index, depth)
        elements = pixel * placed.image[2] + placed.channels[channel]
        return Coded(wire, elements, step[channel], offset[channel])


def _by_root(terms: list[tuple[Ref, Floats]]) -> list[list[tuple[Ref, Floats]]]:
    groups: dict[object, list[tuple[Ref, Floats]]] = {}
    for term, factor in terms:
        shared = shared_root([term]) if isinstance(term.atom, Op) else None
        key = (shared[0], shared[1].tobytes()) if shared else len(groups)
        groups.setdefault(key, []).append((term, factor))
    return list(groups.values())


def _directions(ref: Ref, low: Floats, high: Floats) -> Ints:
    """Whether each element rises or falls over all real values of its root from `low` to `high`."""
    floats = np.dtype(np.float64)

    def bounds(function: Ints, first: Ints, last: Ints) -> Interval:
        return ref.bounds(function, (key_floats(first, floats), key_floats(last, floats)))

    return find_stairs(bounds, float_keys(low), float_keys(high), ref.atom.place).directions()


def _levelled(coded: Coded, shift: Floats, depth: int) -> tuple[Coded, Floats, Floats]:
    """Codes that mean the same at every pixel, and each channel's step and offset."""
    step, offset = coded.step.reshape(-1, depth), (coded.offset + shift).reshape(-1, depth)
    if (step == step[0]).all() and (offset == offset[0]).all():
        return coded, step[0], offset[0]
    rises = offset - offset.min(axis=0)
    rises[rises <= EXACT * np.abs(offset)] = 0
    if (fit := fit_rows(np.vstack([step, rises]).T, [EXACT * 2**10])) is None:
        raise Inexact(
            "the values that it compares lie on no even grid; quantise them before the pool"
        )
    multipliers, extra = (part.ravel() for part in np.split(fit[0].T, 2))
    layout = find_layout([coded], multipliers)
    wire, above = combine(layout, layout.by_channel(multipliers)[:, None])
    extra = layout.by_neuron(extra) - above
    lift = -int((wire.low + extra).min())
    levelled = Coded(with_bias(wire, extra + lift), layout.place, coded.step, coded.offset)
    return levelled, fit[1], offset.min(axis=0) - lift * fit[1]


def merge(branches: list[Coded], tolerances: list[float]) -> tuple[Coded, Floats] | None:
    """The branches' sum as `unit·value` of one layer, if their steps are multiples of a unit."""
    steps, offset = moving_steps(branches)
    samples, kind = distinct(len(steps), list(steps.T))
    if (fit := fit_rows(steps[samples], tolerances)) is None:
        return None
    multipliers, unit = fit[0][kind], fit[1][kind]
    layout = find_layout(branches, multipliers)
    wire, shift = combine(layout, layout.by_channel(multipliers))
    magnitude = np.sum([coded.magnitude for coded in branches], axis=0)
    units = snap(offset / unit, magnitude / unit)
    # Dividing another offset by the unit would round it, and an exact tie would be lost.
    divides = 2 * units == np.rint(2 * units)
    step, offset = np.where(divides, 1, unit), np.where(divides, units, offset)
    coded = Coded(wire, layout.place, step, offset - step * shift[layout.place])
    return coded, np.where(divides, unit, 1)


def moving_steps(branches: list[Coded]) -> tuple[Floats, Floats]:
    """Each value's step in each branch, with 0 for a constant code, and the offset that remains."""
    steps = np.stack([coded.step * (coded.span > 0) for coded in branches], axis=1)
    fixed = [c.offset + c.step * (c.span == 0) * c.wire.low[c.elements] for c in branches]
    return steps, np.sum(fixed, axis=0)
