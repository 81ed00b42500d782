"""Boxes and the edges between them as SVG, running downwards or to the right.

The colours are attributes, which suit a white page. Each part also has a class, by which a page's
style sheet can give it others.
"""

import textwrap
import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from .placement import place
from .terms import number

_INK, _FAINT, _PAPER = "#1c2430", "#5d6776", "#ffffff"
# Blue and red of these shades are told apart with any colour vision.
_STROKES = {"add": "#2166ac", "subtract": "#c8452f", "plain": _FAINT}
_FILLS = {
    "input": "#eef1f5",
    "neuron": _PAPER,
    "dense": "#e1edf8",
    "convolution": "#dff1e8",
    "pool": "#f1eaf7",
    "output": "#fdf1d8",
}
_MOST_LABELS, _MOST_LABELS_PER_BOX = 30, 6  # weights written on their edges
_NAME_LINES = 8  # past these, only the tooltip has the whole name
# In pixels, for a font of 12.
_LETTER, _LINE, _VALUE_LINE, _PADDING, _LABEL, _LANE, _GAP = 7, 15, 19, 7, 24, 14, 12


@dataclass(frozen=True)
class Box:
    """`sources` has each edge's weight, if any. `values` are texts that a page may put into it."""

    name: str
    detail: str
    style: str
    sources: dict[Hashable, float | None]
    values: list[str] | None = None


class Canvas:
    """Lays out `boxes`, which come in topological order, in the direction that is narrower."""

    def __init__(self, boxes: dict[Hashable, Box]) -> None:
        self._boxes = boxes
        fan_ins = [sum(w is not None for w in box.sources.values()) for box in boxes.values()]
        fan_in = max(fan_ins, default=0)
        self._has_labels = sum(fan_ins) <= _MOST_LABELS and fan_in <= _MOST_LABELS_PER_BOX
        others = [text for box in boxes.values() for text in (box.detail, *(box.values or ()))]
        letters = max([14, *map(len, others)])
        self._names = {key: _wrapped(box.name, letters) for key, box in boxes.items()}
        texts = [*others, *(line for lines in self._names.values() for line in lines)]
        width = _LETTER * max(map(_columns, texts), default=0) + 2 * _PADDING
        height = _LINE * (1 + max(map(len, self._names.values()), default=0)) + 2 * _PADDING
        height += _VALUE_LINE * any(box.values for box in boxes.values())
        self._size = max(width, _LABEL * fan_in * self._has_labels), height
        self._lay_out(downwards=False)
        sideways = self._extent[0]
        self._lay_out(downwards=True)
        if self._extent[0] > sideways:
            self._lay_out(downwards=False)

    def _lay_out(self, downwards: bool) -> None:
        """Places count `along` the flow, and `across` it from the middle."""
        self._downwards = downwards
        self._depth, self._breadth = self._turned(*self._size)
        has_weights = any(w is not None for b in self._boxes.values() for w in b.sources.values())
        self._gap = (56 if downwards else 110) if has_weights else 24
        sources = {key: list(box.sources) for key, box in self._boxes.items()}
        ends = {key for key, box in self._boxes.items() if box.style == "output"}
        self._placement = place(sources, ends, _LANE / (self._breadth + _GAP))
        along = self._placement.columns * (self._depth + self._gap) - self._gap + _GAP
        self._across = self._placement.rows * (self._breadth + _GAP)
        self._extent = self._turned(along, self._across)

    def _turned(self, first: float, second: float) -> tuple[float, float]:
        """Along and across as x and y, or the reverse."""
        return (second, first) if self._downwards else (first, second)

    def _middle(self, column: int, row: float) -> tuple[float, float]:
        along = (_GAP + self._depth) / 2 + column * (self._depth + self._gap)
        return along, self._across / 2 + row * (self._breadth + _GAP)

    def text(self, note: str = "") -> str:
        width, height = round(self._extent[0]), round(self._extent[1]) + 2 * _LINE * bool(note)
        root = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
        root.attrib |= {"width": str(width), "height": str(height), "fill": _INK, "role": "group"}
        root.attrib |= {"font-family": "sans-serif", "font-size": "12", "text-anchor": "middle"}
        root.attrib |= {"aria-label": "The network", "style": "max-width:100%;height:auto"}
        _add(root, "rect", "paper", width="100%", height="100%", fill=_PAPER)
        edges, labels = _add(root, "g", "edges", fill="none"), _add(root, "g", "weights")
        for key in self._boxes:
            self._edges_into(key, edges, labels)
        for key in self._boxes:
            self._box(root, key)
        _add(root, "text", "faint", note, x=width / 2, y=height - _LINE / 2, fill=_FAINT)
        return tostring(root, "unicode", short_empty_elements=False)

    def _edges_into(self, target: Hashable, edges: Element, labels: Element) -> None:
        """They enter side by side, in the order in which they arrive, so that weights fit there."""
        placement, box, half = self._placement, self._boxes[target], self._depth / 2
        routes = {s: [placement.places[s], *placement.crossings(s, target)] for s in box.sources}
        end, middle = self._middle(*placement.places[target])
        for rank, source in enumerate(sorted(routes, key=lambda s: routes[s][-1][1])):
            entry = middle + self._breadth * ((rank + 0.5) / len(routes) - 0.5)
            (along, across), *stops = (self._middle(*stop) for stop in routes[source])
            points = []
            for next_along, next_across in [*stops, (end, entry)]:
                bend = along + half + self._gap / 3
                points += [(along + half, across), (bend, across)]
                points += [(bend, next_across), (next_along - half, next_across)]
                along, across = next_along, next_across
            texts = ("{:.0f} {:.0f}".format(*self._turned(*point)) for point in points)
            path = "".join(f"{'LC  '[i % 4]}{text}" for i, text in enumerate(texts))
            weight = box.sources[source]
            kind = "plain" if weight is None else "add" if weight > 0 else "subtract"
            colour = _STROKES[kind]
            line = _add(edges, "path", kind, d=f"M{path[1:]}", stroke=colour, stroke_width=1.5)
            line.set("opacity", "0.65")
            if weight is None:
                continue
            _add(line, "title", "", f"{source} → {box.name}: {number(weight, '+')}")
            if self._has_labels:
                x, y = self._turned(end - half - (9 if self._downwards else 18), entry)
                halo = {"stroke": _PAPER, "stroke_width": 4, "paint_order": "stroke"}
                _add(labels, "text", kind, number(weight, "+"), x=x, y=y + 4, fill=colour, **halo)

    def _box(self, root: Element, key: Hashable) -> None:
        box, names, (width, height) = self._boxes[key], self._names[key], self._size
        x, y = self._turned(*self._middle(*self._placement.places[key]))
        group = _add(root, "g", "node", transform=f"translate({x:.0f} {y:.0f})")
        _add(group, "title", "", f"{box.name}, {box.detail}")
        corner = {"x": -width / 2, "y": -height / 2, "width": width, "height": height, "rx": 8}
        _add(group, "rect", box.style, **corner, fill=_FILLS[box.style], stroke=_FAINT)
        top = 11 - (_LINE * (len(names) + 1) + _VALUE_LINE * bool(box.values)) / 2
        for index, line in enumerate(names):
            _add(group, "text", "name", line, y=top + _LINE * index, font_weight=600)
        top += _LINE * len(names)
        _add(group, "text", "faint", box.detail, y=top, fill=_FAINT)
        if box.values:
            _add(group, "text", "value", y=top + _VALUE_LINE, font_size=13, font_weight=600)


def _wrapped(name: str, letters: int) -> list[str]:
    return textwrap.wrap(name, letters, max_lines=_NAME_LINES, placeholder="…")


def _columns(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


def _add(parent: Element, tag: str, kind: str, text: str = "", /, **attributes: object) -> Element:
    """A child of the class `kind`."""
    written = {k: f"{v:g}" if isinstance(v, float) else str(v) for k, v in attributes.items()}
    element = SubElement(parent, tag, {key.replace("_", "-"): v for key, v in written.items()})
    if kind:
        element.set("class", kind)
    element.text = "".join(c if c.isprintable() else "�" for c in text)  # XML has no controls
    return element
