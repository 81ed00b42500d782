"""Where a new layer's neurons go, so that images stay images."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from bnn2pga.network import Edge, Floats, Ints, Window

from ..refusals import Refusal, need_elements, need_weights
from ..symbolic.atoms import distinct
from ..symbolic.wires import Coded, Wire, sum_wire, with_bias
from .inputs import View


@dataclass(frozen=True, eq=False)
class NeuronLayout:
    """A layer whose every neuron reads one code from each of some branches.

    Value `k` gets the neuron `place[k]`. A channel of a dense layer is a single neuron.
    """

    shape: tuple[int, ...]
    place: Ints
    sources: list[tuple[Wire, Ints]]  # by branch: the wire, and the channel that each of ours reads

    @property
    def channel(self) -> Ints:
        return self.place % self.shape[-1]

    def by_channel(self, values: Ints) -> Ints:
        """Values that are the same throughout each channel, once per channel."""
        result = np.zeros((self.shape[-1], *values.shape[1:]), values.dtype)
        result[self.channel] = values
        return result

    def by_neuron(self, values: Ints) -> Ints:
        """Values in the layer's order. A neuron that none has copies one of its channel."""
        result = self.by_channel(values)[np.arange(prod(self.shape)) % self.shape[-1]]
        result[self.place] = values
        return result


def find_layout(branches: list[Coded], uniform: Floats | Ints) -> NeuronLayout:
    """An image if the branches agree on their pixels and `uniform` is, in every channel."""
    size = len(branches[0].elements)
    images = [b for b in branches if len(b.wire.shape) == 3 and not isinstance(b.wire, View)]
    images.sort(key=lambda coded: (not coded.step.all(), prod(coded.wire.shape[:2])))
    layout = _image_layout(branches, images[0]) if images else None
    if layout and np.array_equal(layout.by_channel(uniform)[layout.channel], uniform):  # type: ignore[arg-type]
        return layout
    return NeuronLayout((size,), np.arange(size), [(b.wire, b.elements) for b in branches])


def _image_layout(branches: list[Coded], guide: Coded) -> NeuronLayout | None:
    height, width, depth = guide.wire.shape
    pixel, size = guide.elements // depth, len(guide.elements)
    aligned = [
        c if isinstance(c.wire, View) else _aligned(c, pixel, height, width) for c in branches
    ]
    branches = [coded for coded in aligned if coded is not None]
    if len(branches) < len(aligned):
        return None
    columns: list[Floats | Ints] = [
        coded.elements % (coded.wire.size // (height * width))
        for coded in branches
        if not isinstance(coded.wire, View)
    ]
    _, spot = distinct(size, [pixel, *columns])
    order = np.argsort(spot, kind="stable")
    copy = np.empty(size, np.int64)  # several functions of one sum take a channel each
    copy[order] = np.arange(size) - np.searchsorted(spot[order], spot[order])
    samples, channel = distinct(size, [*columns, copy])
    shape, place = (height, width, len(samples)), pixel * len(samples) + channel
    need_elements(*shape)
    sources: list[tuple[Wire, Ints]] = []
    for coded in branches:
        if not isinstance(coded.wire, View):
            sources.append(
                (coded.wire, coded.elements[samples] % (coded.wire.size // (height * width)))
            )
        elif size == prod(shape):
            view = coded.wire.arranged(coded.elements[np.argsort(place)].reshape(shape))
            sources.append((view, np.arange(len(samples))))
        else:
            return None
    return NeuronLayout(shape, place, sources)


def _aligned(coded: Coded, pixel: Ints, height: int, width: int) -> Coded | None:
    """The same values from an image of this size, each at its `pixel`."""
    wire, elements = coded.wire, coded.elements
    depth, rest = divmod(wire.size, height * width)
    if not rest and np.array_equal(elements // depth, pixel):
        return coded
    if len(wire.shape) != 3:
        return None
    counts = coded.step != 0  # the others, such as padded channels, may read anything
    own, channel = np.divmod(elements, wire.shape[2])
    pixels = np.zeros(height * width, np.int64)
    pixels[pixel[counts]] = own[counts]
    if (pixels[pixel] != own)[counts].any():
        return None
    part = _subsampled(wire, pixels.reshape(height, width))
    return replace(coded, wire=part, elements=pixel * wire.shape[2] + channel) if part else None


def _subsampled(wire: Wire, pixels: Ints) -> Wire | None:
    """The image of these pixels of a wire, if they are evenly spaced."""
    height, width, depth = wire.shape
    if pixels.shape == (height, width) and np.array_equal(pixels.ravel(), np.arange(pixels.size)):
        return wire
    rows, columns = pixels[:2, 0] // width, pixels[0, :2] % width
    stride = max(1, int(rows[-1] - rows[0])), max(1, int(columns[-1] - columns[0]))
    window = Window((height, width, depth), (int(rows[0]) + 1, int(columns[0]) + 1), stride)
    need_weights(pixels.size, *window.kernel)
    if not np.array_equal(window.pixels(*pixels.shape)[:, -1], pixels.ravel()):
        return None
    kernel = np.zeros((depth, *window.kernel, 1), np.int64)
    kernel[:, -1, -1] = 1
    return _passing(wire, (*pixels.shape, depth), Edge(kernel, window))


def combine(layout: NeuronLayout, multipliers: Ints, name: str = "sum") -> tuple[Wire, Ints]:
    """The sums `Σ multiplier·code` for `(channels, branches)` multipliers.

    Also gives, by neuron, how far its code lies above that sum. A branch that is a sum itself is
    taken over where that leaves its weights as small as they are.
    """
    edges: dict[Wire, Edge] = {}
    shift = np.zeros(prod(layout.shape), np.int64)
    for (wire, channels), factors in zip(layout.sources, multipliers.T, strict=True):
        if _can_take_over(layout, wire, channels) and np.abs(factors).max() <= 1:
            name = wire.name
            for source, edge in wire.edges.items():
                assert edge.weights is not None
                weights = (edge.weights[channels].T * factors).T
                add_edge(edges, source, replace(edge, weights=weights))
            shift -= (wire.bias.reshape(-1, wire.shape[-1])[:, channels] * factors).ravel()
        else:
            add_edge(edges, wire, _picking(layout.shape, wire, channels, factors))
    result = sum_wire(name, layout.shape, edges)
    return result, shift + result.bias


def _can_take_over(layout: NeuronLayout, wire: Wire, channels: Ints) -> bool:
    if not wire.is_sum or wire.shape[:-1] != layout.shape[:-1]:
        return False
    is_grouped = any(
        edge.window and edge.weights is not None and edge.weights.shape[3] != edge.window.image[2]
        for edge in wire.edges.values()
    )
    keeps_groups = not is_grouped or np.array_equal(channels, np.arange(wire.shape[-1]))
    return len(layout.shape) == 1 or (len(layout.sources) == 1 and keeps_groups)


def _picking(shape: tuple[int, ...], wire: Wire, channels: Ints, factors: Ints) -> Edge:
    depth = wire.size // prod(shape[:-1])
    window = Window((shape[0], shape[1], depth), (1, 1)) if len(shape) == 3 else None
    if window and np.array_equal(channels, np.arange(depth)):
        return Edge(factors.reshape(-1, 1, 1, 1), window)
    need_weights(len(channels), depth)
    weights = np.zeros((len(channels), depth), np.int64)
    weights[np.arange(len(channels)), channels] = factors
    return Edge(weights[:, None, None] if window else weights, window)


def add_edge(edges: dict[Wire, Edge], source: Wire, edge: Edge) -> None:
    """Two nodes have one edge between them at most."""
    if (old := edges.get(source)) is None:
        edges[source] = edge
    elif old.window != edge.window:
        edges[_copy(source, np.arange(source.size))] = edge
    else:
        assert old.weights is not None and edge.weights is not None
        depth = edge.window.image[2] if edge.window else source.size
        edges[source] = replace(
            edge, weights=ungrouped(old.weights, depth) + ungrouped(edge.weights, depth)
        )


def ungrouped(kernel: Ints, channels: int) -> Ints:
    """A grouped kernel as one that reads all `channels`."""
    groups = channels // kernel.shape[-1]
    if groups == 1:
        return kernel
    need_weights(kernel.size, groups)
    is_own = np.arange(len(kernel))[:, None] * groups // len(kernel) == np.arange(groups)
    spread: Ints = kernel[:, :, :, None, :] * is_own[:, None, None, :, None]
    return spread.reshape(*kernel.shape[:3], channels)


def _copy(wire: Wire, elements: Ints) -> Wire:
    edge = _picking(elements.shape, wire, elements, np.ones(len(elements), np.int64))
    return _passing(wire, elements.shape, edge)


def _passing(wire: Wire, shape: tuple[int, ...], edge: Edge) -> Wire:
    """A layer that gives the codes that `edge` picks, unchanged."""
    copy = sum_wire("copy", shape, {wire: edge})
    return with_bias(copy, -copy.bias)


@dataclass(frozen=True, eq=False)
class ImagePlacement:
    """A wire seen as an `image` that lies at `corner` in a larger one."""

    wire: Wire
    image: tuple[int, int, int]
    corner: tuple[int, int]
    channels: Ints  # for each channel of the larger image, the wire's, or -1


def place_image(wire: Wire, elements: Ints) -> ImagePlacement:
    """`elements` gives the wire's element at each place of an image, or -1."""
    rows, columns, used = (
        np.flatnonzero((elements >= 0).any(axis=axes)) for axes in ((1, 2), (0, 2), (0, 1))
    )
    box = elements[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1][:, :, used]
    if (box < 0).any():
        raise Refusal("its input is an image with holes; pad and concatenate whole images only")
    height, width, _ = box.shape
    depth, rest = divmod(wire.size, height * width)
    pixels = np.arange(height * width).reshape(height, width, 1)
    channels = np.full(elements.shape[2], -1)
    if not rest and box[0, 0].max() < depth and np.array_equal(box, pixels * depth + box[0, 0]):
        channels[used] = box[0, 0]
        if isinstance(wire, View):
            wire = wire.arranged(np.arange(wire.size).reshape(height, width, depth))
    elif part := _cropped(wire, box):
        wire, depth, channels[used] = part, part.shape[2], box[0, 0] % part.shape[2]
    else:
        wire = wire.arranged(box) if isinstance(wire, View) else _copy(wire, box.ravel())
        depth, channels[used] = len(used), np.arange(len(used))
    return ImagePlacement(wire, (height, width, depth), (int(rows[0]), int(columns[0])), channels)


def _cropped(wire: Wire, box: Ints) -> Wire | None:
    """The part of an image that holds the elements in `box`, if a window can pick it."""
    if isinstance(wire, View) or len(wire.shape) != 3:
        return None
    pixels, channels = np.divmod(box, wire.shape[2])
    is_regular = (pixels == pixels[:, :, :1]).all() and (channels == channels[0, 0]).all()
    return _subsampled(wire, pixels[:, :, 0]) if is_regular else None
