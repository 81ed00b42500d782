"""Chooses the architecture and, for `folded`, how much of each layer to build."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from math import ceil, inf, isqrt, prod

from bnn2pga import limits, progress
from bnn2pga.cells.lowering import weighted_bits
from bnn2pga.cells.schedule import register_count
from bnn2pga.errors import FitError
from bnn2pga.gateware.folded import Plan, Planner
from bnn2pga.gateware.folded.plan import first_true
from bnn2pga.gateware.folded.stages import Sweep
from bnn2pga.gateware.narrow import fitted_beats
from bnn2pga.gateware.tree.pipeline import TreePlan, plan_tree
from bnn2pga.network import Beats, Network
from bnn2pga.network.folding import prune
from bnn2pga.targets import DEVICES, Device, cell_costs_for, family_for

from .cost import plan_cost, stage_cost
from .options import Hardware
from .prices import Cost, Prices

# How much of a device to aim for. The tools' time grows steeply with share and size, so large
# devices get the smaller share.
_LEAST_SHARE, _MOST_SHARE, _QUICK_CELLS = 0.55, 0.8, 16_000
# Factors on the worth of a block RAM, for when one resource runs out before the other.
_CHEAPER_BLOCKS = 1, 0.7, 0.5, 0.3, 0.1
_DEARER_BLOCKS = 1, 1.4, 2, 2.8, 4, 6, 12, 1000
_STEP_DOWN = 0.75  # of the cells of a design that could not be placed
_TREE_ROOM = 0.9  # of a device's cells: a fuller one may not route
_TREE_CELLS_PER_BIT = 0.2  # below what any tree has been seen to take


@dataclass(frozen=True)
class Folding:
    """A folded design, with the prices that chose it and its cost at those."""

    plan: Plan
    prices: Prices
    cost: Cost


def candidates(
    network: Network, hardware: Hardware, reserve: Cost | None = None
) -> Iterator[TreePlan | Folding]:
    """Designs for `hardware`, best first; each next one is for when the last cannot be placed.

    `reserve` is kept free on the device.
    """
    fit = _Fit(network, hardware, reserve or Cost())
    device, interval = DEVICES.get(hardware.target), hardware.interval
    if hardware.arch is None and (device or interval):
        rival = fit.within(interval, device) if interval else None
        cells = fit.room(device, _TREE_ROOM).cells if device else inf
        if tree := _tree(network, hardware, min(cells, rival.cost.cells) if rival else cells):
            yield tree
            if interval and not rival:
                return
    with progress.step("Fitting the layers"):
        design: Folding | None = fit.first(device)
    while design:
        yield design
        design = fit.smaller(design, device) if device and not interval else None


def _tree(network: Network, hardware: Hardware, cells: float) -> TreePlan | None:
    """The tree, if it takes at most `cells` and keeps the interval asked for."""
    if weighted_bits(network) > limits.TREE_BITS:
        return None
    if weighted_bits(prune(network)) * _TREE_CELLS_PER_BIT > cells:
        return None
    if hardware.stream_width and hardware.interval:
        sides = {"input": Beats.whole_input(network), "output": Beats.whole_output(network)}
        beats = (fitted_beats(b, hardware.stream_width, side) for side, b in sides.items())
        if max(side.count for side in beats) > hardware.interval:
            return None
    tree = plan_tree(network, target=hardware.target, clock=hardware.clock, effort=hardware.effort)
    logic = tree.netlist.cell_count * cell_costs_for(hardware.target).pipelined_area
    # A logic cell holds one flip-flop.
    return tree if max(logic, register_count(tree.netlist, tree.schedules)) <= cells else None


class _Fit:
    """Searches the intervals of one network."""

    def __init__(self, network: Network, hardware: Hardware, reserve: Cost) -> None:
        self._planner = Planner(network, hardware.stream_width)
        self._hardware, self._reserve = hardware, reserve
        self._design = cache(self._plan)
        pruned = self._planner.network
        works = [
            prod(pruned[name].shape[:-1]) * edge.weights.size
            if edge.weights is not None
            else pruned[name].size * prod(edge.window.kernel if edge.window else ())
            for _, name, edge in pruned.graph.edges(data="edge")
        ]
        self._work = sum(works)
        # With this much time, every stage does one thing per clock.
        self._longest = max(self._work, len(pruned.input_levels), self._planner.shortest)

    def _plan(self, interval: int, family: str, exchange_rate: float) -> Folding | None:
        own = family_for(family)
        prices = Prices(own, own.inferred_costs.block_ram_cells * exchange_rate)

        def smallest(sweeps: list[Sweep]) -> Sweep:
            return min(sweeps, key=lambda sweep: prices.area(stage_cost(sweep, prices)))

        # Rarely, the ports take one clock more at one interval than at a shorter one.
        intervals = range(interval, self._planner.shortest - 1, -1)
        plan = next(filter(None, (self._planner.plan(n, smallest) for n in intervals)), None)
        return Folding(plan, prices, plan_cost(plan, prices)) if plan else None

    def room(self, device: Device, share: float = 1) -> Cost:
        """What the core may take: a `share` of the cells, and all block RAMs."""
        cells = device.cells * share
        return Cost(cells, device.block_rams, cells) + self._reserve * -1

    def _at(self, interval: int, family: str, room: Cost) -> Folding | None:
        """The smallest design at `interval` that fits the room, trading blocks and cells."""
        interval = min(interval, self._longest)
        if not (design := self._design(interval, family, 1)):
            return None
        lacks_cells, lacks_blocks = _lacks(design.cost, room)
        if lacks_cells == lacks_blocks:
            return None if lacks_cells else design

        def traded(exchange_rate: float, untraded: Folding = design) -> Folding:
            return self._design(interval, family, exchange_rate) or untraded

        # The smallest trade that ends the lack leaves the most of the other resource.
        rates = _DEARER_BLOCKS if lacks_blocks else _CHEAPER_BLOCKS
        enough = bisect_left(
            rates[:-1], True, key=lambda rate: not _lacks(traded(rate).cost, room)[lacks_blocks]
        )
        design = traded(rates[enough])
        return None if any(_lacks(design.cost, room)) else design

    def within(self, interval: int, device: Device | None) -> Folding | None:
        """The smallest design that takes a row every `interval` clocks."""
        if device:
            return self._at(interval, device.family, self.room(device))
        return self._design(min(interval, self._longest), self._hardware.target, 1)

    def _fastest(self, family: str, room: Cost, shortest: int = 1) -> Folding | None:
        if shortest > self._longest or not self._at(self._longest, family, room):
            return None
        shortest = max(shortest, self._planner.shortest)
        interval = first_true(lambda n: self._at(n, family, room) is not None, shortest)
        return self._at(interval, family, room)

    def first(self, device: Device | None) -> Folding:
        shortest, interval = self._planner.shortest, self._hardware.interval
        if interval and interval < shortest:
            raise FitError(
                f"--interval {interval} is too short for --arch folded, which takes at most one "
                f"beat or pixel per clock; give at least {shortest}"
            )
        if device and not interval:
            share = min(max(_QUICK_CELLS / device.cells, _LEAST_SHARE), _MOST_SHARE)
            rooms = self.room(device, share), self.room(device)
            design = next(filter(None, (self._fastest(device.family, r) for r in rooms)), None)
        else:
            # With nothing to go by: halfway, in ratio, between all at once and one at a time.
            design = self.within(interval or max(shortest, isqrt(self._work) + 1), device)
        if design is None:
            assert device is not None
            raise FitError(self._shortfall(device, interval))
        return design

    def smaller(self, failed: Folding, device: Device) -> Folding | None:
        """The next design to try. Either resource may have run out, so spare both if possible."""
        room = replace(self.room(device), cells=failed.cost.cells * _STEP_DOWN)
        rooms = replace(room, block_rams=room.block_rams - 1), room
        slower = (self._fastest(device.family, r, failed.plan.interval + 1) for r in rooms)
        return next(filter(None, slower), None)

    def _shortfall(self, device: Device, interval: int | None) -> str:
        tried = min(interval or self._longest, self._longest)
        design = self._design(tried, device.family, 1)
        assert design is not None
        needed = design.cost + self._reserve
        resources = (
            ("logic cells", ceil(needed.cells), device.cells),
            ("block RAMs", needed.block_rams, device.block_rams),
            ("flip-flops", ceil(needed.flip_flops), device.cells),
        )
        short = " and ".join(
            f"{wanted:,} {name}, {wanted - has:,} more than its {has:,}"
            for name, wanted, has in resources
            if wanted > has
        )
        usual = (other for other in DEVICES.values() if other.usual)
        others = sorted(usual, key=lambda other: (other.family != device.family, other.cells))
        ways = []
        if larger := next((other for other in others if self.within(tried, other)), None):
            ways.append(f"use --target {larger.name}")
        if interval and (slower := self._fastest(device.family, self.room(device), interval)):
            ways.append(f"give --interval {slower.plan.interval} or more")
        when = f"at --interval {interval}" if interval else "even fully folded"
        advice = ", or ".join(ways) or "no known device is large enough, so use a smaller model"
        return f"the network does not fit {device.name}: {when} it needs {short}; {advice}"


def _lacks(cost: Cost, room: Cost) -> tuple[bool, bool]:
    """Whether the room is short of cells, and whether of block RAMs."""
    lacks_cells = cost.cells > room.cells or cost.flip_flops > room.flip_flops
    return lacks_cells, cost.block_rams > room.block_rams
