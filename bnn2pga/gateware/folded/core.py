"""The folded core: one stage per node, all at work at once."""

from contextlib import nullcontext
from typing import Any

from amaranth import EnableInserter, Module, Value
from amaranth.lib import wiring

from bnn2pga.network.names import identifiers
from bnn2pga.targets import GENERIC
from bnn2pga.tools.manifest import NodeFacts, ProbePoint

from ..core import StreamCore
from .blocks import Placement
from .control import postponed
from .engine import Engine
from .memories import Place, Words
from .outputs import Chooser, Picker
from .plan import Plan
from .ports import Intake, Outlet
from .stages import Choice, Stage, Sweep
from .unit import Unit, drive

_PORTS = "intake", "outlet", "clk", "rst"
_ANYWHERE = Placement(filled=GENERIC.filled_block_ram)


class Folded(StreamCore):
    """Carries out a plan. `place` says which memories become block RAM."""

    def __init__(self, plan: Plan, place: Place = lambda store: _ANYWHERE) -> None:
        self._plan, self._place = plan, place
        super().__init__(
            plan.entry.beats,
            plan.exit.beats,
            latency=plan.exit.latency,
            interval=plan.interval,
            framed=True,
        )
        self._labels = dict(zip(plan.stages, identifiers(plan.stages, _PORTS), strict=True))
        self.probes = [self._probe(n, s) for n, s in plan.stages.items() if isinstance(s, Sweep)]
        self.facts.nodes = {n: _facts(self._labels[n], s) for n, s in plan.stages.items()}

    def elaborate(self, platform: Any) -> Module:
        m, plan = Module(), self._plan
        m.submodules.intake = intake = Intake(plan)
        m.submodules.outlet = outlet = Outlet(plan.exit, self._place)
        wiring.connect(m, wiring.flipped(self.i), intake.i)
        wiring.connect(m, outlet.o, wiring.flipped(self.o))
        m.d.comb += intake.freed.eq(outlet.freed)
        results, paced = dict(intake.results), plan.entry.pacing is not None
        with m.If(intake.running) if paced else nullcontext():
            starts = self._starts(m, intake.launch)
        for name, stage in plan.stages.items():
            unit = self._unit(stage)
            m.submodules[self._labels[name]] = (
                EnableInserter(intake.running)(unit) if paced else unit
            )
            for source, port in unit.sources.items():
                drive(m, port, results[source])
            if not isinstance(stage, Choice):
                m.d.comb += unit.start.eq(starts[stage.start])
            results[name] = unit.result
        last = results[plan.exit.origin]
        drive(m, outlet.source, Words(last.data, last.valid & intake.running) if paced else last)
        return m

    def _probe(self, name: str, sweep: Sweep) -> ProbePoint:
        elements, times = self._plan.kept[name].nonzero()[0].tolist(), sweep.flow.times.tolist()
        later = tuple(time - times[0] for time in times[1:])
        net = f"{self._labels[name]}.result_data"
        return ProbePoint(name, net, tuple(elements), sweep.flow.bits, times[0], later)

    def _unit(self, stage: Stage) -> Unit:
        if isinstance(stage, Choice):
            return Chooser(stage)
        return (
            Engine(stage, self._place) if isinstance(stage, Sweep) else Picker(stage, self._place)
        )

    def _starts(self, m: Module, pulse: Value) -> dict[int, Value]:
        """A pulse for each time at which a stage starts, each timed from the one before."""
        starts = {}
        for time, wait in self._plan.waits.items():
            starts[time] = pulse = postponed(m, pulse, wait, self.interval, f"start{time}_")
        return starts


def _facts(module: str, stage: Stage) -> NodeFacts:
    facts = NodeFacts(module, busy_clocks=stage.busy, results_per_word=stage.flow.lanes)
    if isinstance(stage, Sweep):
        facts.neurons_at_once = stage.width
        facts.inputs_at_once = sum(scan.lanes for scan in stage.scans.values())
    return facts
