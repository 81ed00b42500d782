"""An Amaranth component as Verilog-2005 that people can read and linters accept.

Amaranth elaborates the description into its netlist. `translate` turns that into word-wide `gates`
and drops what is dead, `hierarchy` gives each module its ports, `naming` chooses its wires, and
`module` and `expressions` write it. The text is the same on every machine. Nothing has to trust
this printer, because `verify` and `prove` read what it wrote.
"""

import gc
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from amaranth import Signal
from amaranth.lib import wiring

from bnn2pga import progress

from ..lib.repeated import Library
from .gates import BIT, Gates
from .hierarchy import Hierarchy, ModuleScope
from .module import ModuleText
from .naming import Names


class WireBit(NamedTuple):
    """One bit of a wire in the Verilog, which is named as `instance.wire`."""

    wire: str
    bit: int


class InputBit(NamedTuple):
    """One bit of the top module's inputs, by a number that only tells it from the others."""

    number: int


@contextmanager
def collector_paused() -> Iterator[None]:
    """Describing hardware makes millions of objects that all stay alive; scanning them is waste."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Verilog:
    """`text` is a whole file, with the top module `name` first, below the comment `heading`.

    `observed` has the dotted paths of signals that must keep their names, and `attributes` what
    to put before each port of the top module.
    """

    def __init__(
        self,
        component: wiring.Component,
        name: str,
        *,
        heading: str = "// Written by bnn2pga.",
        observed: Collection[str] = (),
        attributes: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        library = Library(name)
        self._modules: dict[ModuleScope, tuple[str, Names]] = {}
        self._waivers = {"DECLFILENAME"}  # all modules stand in one file
        with progress.step("Writing Verilog"), collector_paused():
            self._design = Hierarchy(component, name, library, observed)
            texts, done = self._texts(self._design, library, attributes or {}), set[str]()
            while pending := {n: c for n, c in library.components.items() if n not in done}:
                for module, repeated in pending.items():
                    texts += self._texts(Hierarchy(repeated, module, library, ()), library, {})
                done.update(pending)
        waivers = "".join(f" /* verilator lint_off {w} */" for w in sorted(self._waivers))
        start = f"{heading}\n`timescale 1ns / 1ps\n/* verilator lint_save */{waivers}"
        self.text = "\n\n".join([start, *texts]) + "\n/* verilator lint_restore */\n"
        self._by_number = {scope.below.start: scope for scope in self._design.top.walk()}

    def locate(self, signal: Signal) -> list[WireBit | InputBit | int | None]:
        """Each bit of a signal: where it is driven, its constant value, or None if it is gone."""
        places: list[WireBit | InputBit | int | None] = []
        for net in self._design.nets(signal):
            if net <= BIT:
                places.append(net if net < 2 else InputBit(net))
            elif not self._design.is_live(net):
                places.append(None)
            else:
                scope = self._by_number[self._design.gates[net >> 16].module]
                home = self._modules[scope][1].homes.get(net)
                places.append(home and WireBit(f"{scope.path[-1]}.{home[0].name}", home[1]))
        return places

    def _texts(
        self, design: Hierarchy, library: Library, attributes: Mapping[str, Mapping[str, str]]
    ) -> list[str]:
        scopes, guarded = list(design.top.walk()), _inverters_among_xors(design.gates)
        endings = Counter(scope.path[-1] for scope in scopes)
        for scope in scopes:
            top, *below = scope.path
            module = "__".join([top, *below[-1:]])
            if below and (endings[below[-1]] > 1 or module in library.components):
                module = "__".join([top, *below, *["module"] * (len(below) == 1)])
            self._modules[scope] = module, Names(design, scope, guarded)
        if any(_feeds_itself(design.gates, self._modules[scope][1]) for scope in scopes):
            self._waivers.add("UNOPTFLAT")
        return [ModuleText(design, s, self._modules, guarded).text(attributes) for s in scopes]


def to_verilog(component: wiring.Component, name: str) -> str:
    return Verilog(component, name).text


def _inverters_among_xors(gates: Gates) -> set[int]:
    """Verilator 5.006 can miscount the inverters that it merges into a tree of XORs.

    It merges no public wire, so these get one.
    """
    xors = {number for number, gate in gates.items() if gate.kind == "^"}
    read = {net >> 16 for number in xors for operand in gates[number].operands for net in operand}
    return {
        number
        for number, gate in gates.items()
        if gate.kind == "~" and (number in read or gate.operands[0][0] >> 16 in xors)
    }


def _feeds_itself(gates: Gates, names: Names) -> bool:
    """Whether an instance reads a vector that it also drives, as the cells of a carry chain do."""
    for key, place in names.driven.items():
        if isinstance(key, tuple) and isinstance(key[0], int):
            homes = (names.homes.get(net) for nets in gates[key[0]].operands for net in nets)
            if any(home and home[0] is place.wire for home in homes):
                return True
    return False
