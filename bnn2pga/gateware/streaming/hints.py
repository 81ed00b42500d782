"""The front's part of the certificate. One circuit serves all positions, so a wire has a step."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile
from typing import Any, NamedTuple

import numpy as np

from bnn2pga.network import Bools, Network
from bnn2pga.network.usage import read_elements

from ..lib.macro import MacroModule
from ..tree.certificate import adder_nets, adder_plan, sum_places
from ..tree.datapath import FRONT
from ..verilog import InputBit, Verilog, WireBit
from .plan import computed
from .windows import Stage, WindowStage

Json = dict[str, Any]
Place = WireBit | InputBit | int | None

_MOST_TABLE_BITS = 16  # of a neuron's inputs, for which the proof tries every value


class _Net(NamedTuple):
    """A net of a macro, which has its value so many `steps` after the macro's inputs."""

    place: Place
    steps: int = 0
    is_inverted: bool = False


class _Copy(NamedTuple):
    """A plan of adders at one position. `fields` has all of its hints but the `wires`."""

    fields: Json
    wires: list[_Net]


class FrontHints:
    """Gathers where the codes and adders of one node of the front lie, and numbers those wires."""

    def __init__(self) -> None:
        self._codes: dict[int, list[Place]] = {}
        self._copies: list[_Copy] = []

    def add(self, element: int, code: Sequence[Place], when: str) -> None:
        """`when` follows each wire's name."""
        self._codes[element] = [_at(place, when) for place in code]

    def add_adders(self, fields: Json, nets: Sequence[_Net], step: int) -> None:
        """For the inputs that the macro has at `step`."""
        wires = [net._replace(place=_at(net.place, f"@{step + net.steps}")) for net in nets]
        self._copies.append(_Copy(fields, wires))

    def written(self) -> Json:
        places = [place for code in self._codes.values() for place in code]
        places += [net.place for copy in self._copies for net in copy.wires]
        widths: dict[str, int] = defaultdict(int)
        for place in places:
            if isinstance(place, WireBit):
                widths[place.wire] = max(widths[place.wire], place.bit + 1)
        firsts = dict(zip(widths, accumulate(widths.values(), initial=1), strict=False))

        def literal(place: Place, is_inverted: bool = False) -> int | None:
            if isinstance(place, WireBit):
                return 2 * (firsts[place.wire] + place.bit) ^ is_inverted
            return place ^ is_inverted if isinstance(place, int) else None

        codes = {element: list(map(literal, code)) for element, code in self._codes.items()}
        groups = [
            copy.fields | {"wires": [literal(net.place, net.is_inverted) for net in copy.wires]}
            for copy in self._copies
        ]
        return {"signals": widths, "codes": codes} | ({"groups": groups} if groups else {})


def _at(place: Place, when: str) -> Place:
    return WireBit(place.wire + when, place.bit) if isinstance(place, WireBit) else place


def needs_adders(stage: WindowStage) -> bool:
    """Whether the proof of some neuron has to follow its adders."""
    macro = stage.neurons.macro
    has_sums = macro is not None and bool(macro.block.groups[0].neurons.summed)
    return has_sums and (stage.widest_neuron > _MOST_TABLE_BITS or _cancels(stage))


def hinted(network: Network, stages: dict[str, Stage]) -> dict[str, Bools]:
    """Per node, the elements that the proof needs: those that the front's results are made from."""
    marks = computed(network)
    for name, stage in reversed(stages.items()):
        if isinstance(stage, WindowStage) and _cancels(stage):
            by_position = marks[name].reshape(len(stage.reads), -1)
            reads = stage.reads[by_position.any(axis=1)]
            marks[stage.source][reads[reads >= 0]] = True
        for source, read in read_elements(network, {name: marks[name]}).items():
            marks[source] |= read
    return marks


def _cancels(stage: WindowStage) -> bool:
    """Whether a sum is made from another, and so reads an input on which it has no weight."""
    macro = stage.neurons.macro
    if macro is None:
        return False
    derivation = macro.block.groups[0].neurons.derivation
    weights: dict[int, dict[int, int]] = {}  # by sum and input
    for index in derivation.values:
        terms = derivation.terms[index]
        weights[index] = defaultdict(int)
        for place, shift, sign in terms.inputs:
            weights[index][place] += sign << shift
        for other, shift, sign in terms.sums:
            for place, weight in weights[other].items():
                weights[index][place] += weight * sign << shift
    return any(0 in each.values() for each in weights.values())


class WindowAdders:
    """The adders of a convolution in the front, whose macro is the instance of that name."""

    def __init__(self, stage: WindowStage, verilog: Verilog, instance: str) -> None:
        macro = stage.neurons.macro
        module = verilog.repeated(f"{FRONT}__{instance}")
        assert macro
        assert isinstance(module, MacroModule)
        self._stage = stage
        self._macro = macro
        self._module = module
        self._verilog = verilog
        self._path = f"{FRONT}.{instance}"
        (self._group,) = macro.block.groups

    def declare(
        self,
        hints: FrontHints,
        plans: list[Json],
        network: Network,
        marks: dict[str, Bools],
        name: str,
    ) -> None:
        """Add the plan, and a copy for each position at which the node `name` has `marks`."""
        stage = self._stage
        neurons = self._group.neurons
        plans.append(adder_plan(neurons))
        nets = list(self._nets())
        places = sum_places(neurons)
        sums = {self._group.elements[n]: places[index] for index, n in enumerate(neurons.summed)}
        first = sum(map(network.size, takewhile(lambda other: other != stage.source, network)))
        is_known = marks[stage.source] | (stage.source in network.inputs)
        is_marked = marks[name].reshape(len(stage.reads), -1)
        for position in np.flatnonzero(is_marked.any(axis=1)).tolist():
            reads = stage.reads[position]
            if not is_known[reads[reads >= 0]].all():  # the adders read more than is proved
                continue
            element = position * is_marked.shape[1]
            fields = {
                "plan": len(plans) - 1,
                "inputs": [None if read < 0 else first + read for read in reads.tolist()],
                "neurons": {element + channel: place for channel, place in sums.items()},
            }
            hints.add_adders(fields, nets, int(stage.stream.steps[element]) - self._macro.latency)

    def _nets(self) -> Iterator[_Net]:
        """Those of the plan that come after its inputs."""
        macro = self._macro
        module = self._module
        steps = {
            literal >> 1: stage - macro.first_stage
            for (stage, _), cells in macro.schedule.cells.items()
            for cell in cells
            for literal in cell.outputs
        }
        inputs = self._verilog.locate(module.x, module)
        for literal in self._group.nets[adder_nets(self._group.neurons)]:
            if literal >> 1 not in module.homes:
                yield _Net(None)
                continue
            signal, bit = module.homes[literal >> 1]
            place = self._verilog.locate(signal, module)[bit]
            if isinstance(place, InputBit):  # a cell that only passes an input on has no wire
                yield _Net(WireBit(f"{self._path}.x", inputs.index(place)), 0, bool(literal & 1))
                continue
            if isinstance(place, WireBit):
                place = WireBit(f"{self._path}.{place.wire.partition('.')[2]}", place.bit)
            yield _Net(place, steps[literal >> 1], bool(literal & 1))
