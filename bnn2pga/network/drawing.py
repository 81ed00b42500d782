"""A network as SVG: neuron by neuron when it is small, else layer by layer."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import islice
from xml.etree.ElementTree import Element, SubElement, tostring

from .dag import Dag
from .neurons import Neuron, Neurons, take_apart
from .nodes import Layer, kind_of
from .placement import Place, place

ADD, SUBTRACT = "#2166ac", "#d6604d"  # told apart with any colour vision
_INK, _FAINT, _PAPER = "#1c2430", "#66707f", "#ffffff"
_FILLS = {"input": "#eef1f5", "dense": "#e1edf8", "convolution": "#dff1e8", "pool": "#f1eaf7"}
_END_FILL = "#fdf1d8"

_MOST_SIGNALS, _MOST_PER_NODE, _MOST_THRESHOLDS = 96, 24, 4096  # of a small network
_MOST_LABELS = 30  # weights written on their edges
_MOST_NODES = 120
_NAME_LENGTH = 15


@dataclass(frozen=True)
class _Shape:
    """A round signal with its lines of text below, or a box with them inside."""

    lines: list[str]
    fill: str
    sources: dict[Hashable, int | None]  # with the weight, where there is one
    is_end: bool = False


def small_parts(network: Dag) -> Neurons | None:
    """The single neurons of a network that is small enough to be drawn by them."""
    sizes = [network[name].size for name in network]
    steps = sum(x.thresholds.size for x in network.layers.values() if x.thresholds is not None)
    if sum(sizes) > _MOST_SIGNALS or steps > _MOST_THRESHOLDS:
        return None
    if max(sizes, default=0) > _MOST_PER_NODE:
        return None
    return take_apart(network)


def svg(network: Dag) -> str:
    """Each shape is a group of the class `node`.

    For a small network they come in this order: inputs, neurons, then the outputs' values, with one
    for a class. Each has an empty `value` text there, for a page to fill.
    """
    if parts := small_parts(network):
        return _Canvas(_neuron_shapes(parts), is_round=True).text()
    left_out = max(0, len(network.graph) - _MOST_NODES)
    note = f"{left_out:,} more nodes are not drawn" if left_out else ""
    return _Canvas(_layer_shapes(network), is_round=False).text(note)


def rule(neuron: Neuron) -> str:
    """What a neuron does with its sum, in a few characters."""
    if neuron.kind == "neuron":
        steps = neuron.thresholds
        return f"Σ ≥ {steps[0]}".replace("-", "−") if len(steps) == 1 else f"{len(steps)} steps"
    return f"Σ {signed(neuron.bias)}" if neuron.kind == "sum" else neuron.kind


def signed(number: int) -> str:
    return f"{number:+}".replace("-", "−")


def _neuron_shapes(parts: Neurons) -> dict[Hashable, _Shape]:
    names = (name for node in parts.inputs.values() for name in node.names or ())
    shapes: dict[Hashable, _Shape] = {name: _Shape([name], _FILLS["input"], {}) for name in names}
    for name, neuron in parts.neurons.items():
        sums = neuron.kind in ("neuron", "sum")
        sources: dict[Hashable, int | None] = {
            source: weight if sums else None for source, weight in neuron.weights.items()
        }
        shapes[name] = _Shape([name, rule(neuron)], _PAPER, sources)
    for name, (node, signals) in parts.outputs.items():
        if node.is_class:
            shapes[name, 0] = _Shape([name, "class"], _END_FILL, dict.fromkeys(signals), True)
            continue
        for index, signal in enumerate(signals):
            own = node.names[index] if node.names else f"{name}_{index}" if node.size > 1 else name
            shapes[name, index] = _Shape([own, "output"], _END_FILL, {signal: None}, True)
    return shapes


def _layer_shapes(network: Dag) -> dict[Hashable, _Shape]:
    shapes: dict[Hashable, _Shape] = {}
    for name in islice(network, _MOST_NODES):
        node, sources = network[name], network.sources(name)
        kind, bits = kind_of(node), network.bits(name)
        window = next((edge.window for edge in sources.values() if edge.window), None)
        title = f"{kind} {window.kernel[0]}×{window.kernel[1]}" if window else kind
        size = "×".join(map(str, node.shape)) or "1"
        is_sum = isinstance(node, Layer) and node.thresholds is None
        detail = f"1 of {size}" if kind == "class" else f"{size} · {bits}-bit{' Σ' * is_sum}"
        fill, is_end = _FILLS.get(kind, _END_FILL), kind not in _FILLS
        shapes[name] = _Shape([name, title, detail], fill, dict.fromkeys(sources), is_end)
    return shapes


class _Canvas:
    def __init__(self, shapes: dict[Hashable, _Shape], *, is_round: bool) -> None:
        self._shapes, self._is_round = shapes, is_round
        ends = {key for key, shape in shapes.items() if shape.is_end}
        self._placement = place({key: list(shape.sources) for key, shape in shapes.items()}, ends)
        self._pitch = (190, 84) if is_round else (150, 84)
        self._reach = 18 if is_round else 62  # from a shape's middle to its side
        self._width = self._placement.columns * self._pitch[0]
        self._height = self._placement.rows * self._pitch[1] + 24

    def text(self, note: str = "") -> str:
        size = {"width": f"{self._width:g}", "height": f"{self._height:.0f}"}
        root = Element("svg", size, xmlns="http://www.w3.org/2000/svg")
        root.attrib |= {"viewBox": f"0 0 {size['width']} {size['height']}", "fill": _INK}
        root.attrib |= {"font-family": "sans-serif", "font-size": "12", "text-anchor": "middle"}
        _add(root, "rect", width="100%", height="100%", fill=_PAPER)
        edges = [(s, key, w) for key, x in self._shapes.items() for s, w in x.sources.items()]
        for edge in edges:
            self._edge(root, *edge)
        if sum(weight is not None for *_, weight in edges) <= _MOST_LABELS:
            for key in self._shapes:
                self._weights(root, key)
        for key, shape in self._shapes.items():
            self._shape(root, shape, *self._point(self._placement.places[key]))
        if note:
            _add(root, "text", note, x=8, y=self._height - 6, text_anchor="start", fill=_FAINT)
        return tostring(root, "unicode", short_empty_elements=False)

    def _point(self, at: Place) -> tuple[float, float]:
        middle = self._height / 2 - 12 * self._is_round  # a round shape has its text below it
        return (at[0] + 0.5) * self._pitch[0], middle + at[1] * self._pitch[1]

    def _route(self, source: Hashable, target: Hashable) -> list[tuple[float, float]]:
        places = self._placement.places
        stops = [places[source], *self._placement.crossings(source, target), places[target]]
        return [self._point(stop) for stop in stops]

    def _edge(self, root: Element, source: Hashable, target: Hashable, weight: int | None) -> None:
        (x, y), *stops = self._route(source, target)
        path = f"M{x:g} {y:.1f}"
        for next_x, next_y in stops:
            bend = (x + next_x) / 2
            path += f"h{self._reach}C{bend:g} {y:.1f} {bend:g} {next_y:.1f} "
            path += f"{next_x - self._reach:g} {next_y:.1f}h{self._reach}"
            x, y = next_x, next_y
        width = 1.5 if weight is None else min(1 + abs(weight).bit_length() / 2, 3.5)
        line = _add(root, "path", d=path, fill="none", stroke=_colour(weight), stroke_width=width)
        line.set("opacity", "0.6")
        if weight is not None:
            _add(line, "title", f"{source} → {target}: {signed(weight)}")

    def _weights(self, root: Element, target: Hashable) -> None:
        """Write the weights on the last stretch of a neuron's edges, where they have fanned out."""
        for source, weight in self._shapes[target].sources.items():
            if weight is not None:
                (x, y), (end_x, end_y) = self._route(source, target)[-2:]
                at = {"x": x + 0.585 * (end_x - x), "y": y + 0.7 * (end_y - y) + 4}
                halo = {"stroke": _PAPER, "stroke_width": 4, "paint_order": "stroke"}
                _add(root, "text", signed(weight), fill=_colour(weight), **at, **halo)

    def _shape(self, root: Element, shape: _Shape, x: float, y: float) -> None:
        group = _add(root, "g", transform=f"translate({x:g} {y:.1f})")
        group.set("class", "node")
        _add(group, "title", ", ".join(shape.lines))
        width, height = 2 * self._reach, 36 if self._is_round else 62
        corner = 18 if self._is_round and not shape.is_end else 7
        box = {"x": -width / 2, "y": -height / 2, "width": width, "height": height, "rx": corner}
        _add(group, "rect", **box, fill=shape.fill, stroke=_FAINT)
        if self._is_round:
            _add(group, "text", y=5, font_size=14).set("class", "value")
        first, leading = (32, 14) if self._is_round else (-12, 16)
        for index, line in enumerate(shape.lines):
            style = {"fill": _FAINT} if index else {"font_weight": 600, "font_size": 11.5}
            _add(group, "text", _shortened(line), y=first + leading * index, **style)


def _colour(weight: int | None) -> str:
    return _FAINT if weight is None else ADD if weight > 0 else SUBTRACT


def _shortened(text: str) -> str:
    """Exporters' names differ at their ends, so the middle goes."""
    half = _NAME_LENGTH // 2
    return text if len(text) <= _NAME_LENGTH else f"{text[:half]}…{text[-half:]}"


def _add(parent: Element, tag: str, text: object = "", /, **attributes: object) -> Element:
    written = {k: f"{v:g}" if isinstance(v, float) else str(v) for k, v in attributes.items()}
    element = SubElement(parent, tag, {key.replace("_", "-"): v for key, v in written.items()})
    element.text = "".join(c if c.isprintable() else "�" for c in str(text))  # XML has no controls
    return element
