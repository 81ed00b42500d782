"""The proof for `--arch folded`: first the control, then the datapath that it makes of one row."""

from functools import cache

import numpy as np

from bnn2pga.tools.design import Design

from ..failure import Failure
from .control.buffers import Addresses, Writes
from .control.domains import Domains
from .control.epochs import Epochs
from .control.intake import IntakeProof
from .control.outlet import OutletProof
from .control.schedule import TimedControl
from .datapath.layers import prove_datapath
from .datapath.unroll import ANYTHING
from .source import read_source


def prove_folded(design: Design) -> list[str]:
    """What holds, in sentences. Raises `Failure` at the first step that does not."""
    manifest, netlist = design.manifest, read_source(design)
    if not manifest.framed or manifest.reloadable or manifest.interface == "comb":
        raise Failure("by the manifest, its ports are not those of a folded design")
    domains = Domains(netlist, (probe.net for probe in manifest.probes))
    epochs = Epochs(domains, manifest)
    schedule = TimedControl(domains, manifest, epochs)
    outlet = OutletProof(domains, manifest, schedule)
    timing = _Timing(domains, schedule, outlet.intake)
    port = manifest.output
    used = [bit for beat in outlet.results for bit in beat[: port.width]]
    places = sorted(range(len(port.order)), key=port.order.__getitem__)
    words = [used[place * port.bits : (place + 1) * port.bits] for place in places]
    padding = used[len(places) * port.bits :] + [b for w in outlet.results for b in w[port.width :]]
    return [
        *prove_datapath(design, netlist, timing, words, padding),
        "No control depends on the data. Every row meets the same schedule and reads only its own "
        "words from the buffers, whatever the pauses between rows; the control repeats after "
        f"{epochs.period:,} {'row' if epochs.period == 1 else 'rows'} (induction).",
        "From power-up, or after a reset in any state, and under any stalls, each accepted row "
        "gives one result, in order: none is lost, repeated, or changed or withdrawn while it "
        "waits (every state of the two ports).",
        f"With no stall, the latency is {manifest.latency} and the interval {manifest.interval}, "
        "in clocks.",
        "Beats are gathered and sent in the manifest's order, `m_axis_tlast` marks the last, and a "
        "row cut short by `s_axis_tlast` is filled with zeros.",
    ]


class _Timing:
    """What the control's proof tells the datapath's: see `datapath.unroll.RowTiming`."""

    def __init__(self, domains: Domains, schedule: TimedControl, intake: IntakeProof) -> None:
        self._domains, self._intake = domains, intake
        self.launch_delay = schedule.epochs.launch_delay
        self.tied, self.is_tainted = domains.tied, domains.is_tainted
        self.is_outside = (
            domains.untimed | domains.front_data | domains.back_data | domains.is_stored
        )
        sure = {node: ages for node in schedule.changes if (ages := schedule.sure_ages(node))}
        self.signals = {node: row for row, node in enumerate(sure)}
        self.levels = np.full((len(sure), schedule.length), 2, np.uint8)
        for row, (node, ages) in zip(self.levels, sure.items(), strict=True):
            wave = schedule.wave(node, schedule.length)[ages.start : ages.stop]
            row[ages.start : ages.stop] -= (wave == 0xFF).all(axis=1) + np.uint8(2) * ~wave.any(
                axis=1
            )
        self._addresses = Addresses(domains, schedule)
        self._reads = {
            bit >> 1: (number, index, column)
            for number, memory in enumerate(domains.buffers)
            for index, port in enumerate(memory.reads)
            for column, bit in enumerate(port.data.tolist())
        }
        self._fronts = {id(memory): index for index, memory in enumerate(intake.buffers)}
        self._writes, self._writers = cache(self._find_writes), cache(self._find_writers)

    def _find_writes(self, number: int) -> Writes:
        memory = self._domains.buffers[number]
        if (index := self._fronts.get(id(memory))) is None:
            return self._addresses.timed_writes(memory)
        return self._intake.writes(index)

    def _find_writers(self, number: int, port: int) -> list[int]:
        memory = self._domains.buffers[number]
        return self._addresses.writers(memory, memory.reads[port], self._writes(number))

    def origin(self, node: int, age: int) -> tuple[int, int] | int:
        if self._domains.front_data[node]:
            return self._intake.held(node, age)
        if node not in self._reads or self._domains.back_data[node]:
            return ANYTHING
        number, port, column = self._reads[node]
        memory, writers = self._domains.buffers[number], self._writers(number, port)
        if not 0 <= age < len(writers) or (write := writers[age]) < 0:
            return ANYTHING
        if (index := self._fronts.get(id(memory))) is not None:
            return self._intake.written(index, write, column)
        return int(memory.writes[0].data[column]), int(self._writes(number).latest[write])
