"""What the hardware of every stage has in common."""

from dataclasses import dataclass

from amaranth import Elaboratable, Module, Signal, Value

from ..lib.blocks import Place
from ..lib.macro import Instantiator
from ..lib.memories import Words
from .timing import Flow


def words_port(flow: Flow, name: str) -> Words:
    return Words(Signal(flow.width, name=f"{name}_data"), Signal(name=f"{name}_valid"))


def drive(m: Module, port: Words, words: Words) -> None:
    m.d.comb += [port.data.eq(words.data), port.valid.eq(words.valid)]


@dataclass(frozen=True)
class Site:
    """What a unit takes from its core. It stands still while any `advance` is low."""

    label: str
    place: Place
    advance: Value | None


class StageUnit(Elaboratable):
    """Takes the words of its `sources` and a `start` pulse for each row, and gives `result`.

    The stage's schedule fixes every latency, so no port has a `ready`.
    """

    def __init__(self, sources: dict[str, Flow], result: Flow, site: Site) -> None:
        self.site = site
        self.start = Signal()
        self.sources = {name: words_port(flow, "source") for name, flow in sources.items()}
        self.result = words_port(result, "result")

    def instantiator(self, m: Module) -> Instantiator:
        return Instantiator(m, self.site.label, self.site.advance)
