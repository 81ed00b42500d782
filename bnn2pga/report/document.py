"""Fills the page's template."""

from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from bnn2pga.network import Network, drawing
from bnn2pga.network.facts import describe
from bnn2pga.results.findings import Findings
from bnn2pga.targets import family_for
from bnn2pga.tools.design import Design

from . import charts, wiring
from .grids import grids

_MOST_NODES = 120  # rows of the table of layers
_MOST_CLASSES = 64  # of a confusion matrix that is drawn

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {
    "number": "{:,}".format,
    "mhz": "{:g} MHz".format,
    "percent": lambda share, digits=0: f"{share:.{digits}%}",
    "counted": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
    "signed": drawing.signed,
}


def page(design: Design, found: Findings) -> str:
    """The whole of `report.html`."""
    manifest, network = design.manifest, design.network
    facts, ports = describe(network), manifest.ports
    drawn, more_grids = grids(network)
    return _TEMPLATES.get_template("page.html").render(
        version=version("bnn2pga"),
        manifest=manifest,
        found=found,
        cell=family_for((found.synth or manifest).target).cell_name,
        facts=facts,
        nodes=facts.nodes[:_MOST_NODES],
        drawing=drawing.svg(network),
        signals=_signals(network),
        colours={"add": drawing.ADD, "subtract": drawing.SUBTRACT},
        grids=drawn,
        more_grids=more_grids,
        area=charts.area(design, found),
        pipeline=charts.pipeline(design, found),
        most_classes=_MOST_CLASSES,
        ports=ports,
        instantiation=wiring.instantiation(manifest.top, ports),
        input_slots=wiring.slots(network.inputs, manifest.input),
        output_slots=wiring.slots(network.outputs, manifest.output),
    )


def _signals(network: Network) -> list[dict[str, Any]]:
    """A small network for the page's script: one entry per shape of the drawing, in its order."""
    if not (parts := drawing.small_parts(network)):
        return []
    inputs = {name: node.levels for node in parts.inputs.values() for name in node.names or ()}
    places = {name: place for place, name in enumerate([*inputs, *parts.neurons])}
    signals: list[dict[str, Any]] = [{"kind": "input", "levels": int(n)} for n in inputs.values()]
    for neuron in parts.neurons.values():
        sources = [places[source] for source in neuron.weights]
        signals.append(vars(neuron) | {"sources": sources, "weights": [*neuron.weights.values()]})
    for node, names in parts.outputs.values():
        sources = [places[name] for name in names]
        if node.is_class:
            labels = [str(label) for label in node.labels or range(node.size)]
            signals.append({"kind": "class", "sources": sources, "labels": labels})
        else:
            signals += [{"kind": "max", "sources": [source]} for source in sources]
    return signals
