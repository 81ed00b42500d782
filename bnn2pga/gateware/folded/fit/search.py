"""Searches the intervals of one network for the folded design that suits a goal.

A longer interval leaves time for fewer PEs, so the cells mostly fall as it grows. They do not fall
steadily: a layer may fold better at a slightly shorter interval. So the search for the fewest cells
walks down from the interval that was asked for, while the search for the fastest design that fits a
device is a bisection. Both compare estimates, and only the winners are built.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import count, takewhile
from math import ceil, inf, isqrt, prod, sqrt
from operator import attrgetter
from typing import NamedTuple

from bnn2pga import limits
from bnn2pga.errors import FitError, InputError
from bnn2pga.gateware.folded.plan import FoldedPlan
from bnn2pga.gateware.folded.units import Parts, plan_parts
from bnn2pga.gateware.lib.prices import Cost, Prices, prices_for, total
from bnn2pga.gateware.wrappers.width import CoreLink
from bnn2pga.network import Network
from bnn2pga.options import Hardware
from bnn2pga.targets import DEVICES, Device, family_for

from .planner import Planner, first_true
from .resources import has_large_buffer, smallest, with_dsps, with_large_rams

# How much of a device to aim for. Routing time grows steeply with share and size, so large devices
# get the smaller share. The shares and `_QUICK_CELLS` are choices. `_MOST_CELLS` comes from FINN's
# CNV, whose larger designs did not route; docs/benchmarks.md has the one that does.
_LEAST_SHARE = 0.55
# The benchmarks' keyword MLP did not route in 35 CPU-minutes with half of its device's cells.
_LEAST_NEXTPNR_SHARE = 0.35
_MOST_SHARE = 0.8
_QUICK_CELLS = 16_000
_MOST_CELLS = 26_000

# The other constants only steer the search, and are choices. They trade its time for the chance of
# a smaller design. A test holds that no longer interval gives a larger design of an int8 MLP.

# Factors on the worth of a block RAM. A device's blocks are there anyway, so they start cheap, and
# grow dearer until the design takes no more of them than there are.
_CHEAPEST_BLOCKS = 0.25
_DEAREST_BLOCKS = 256.0
_BISECTIONS = 7
# The intervals for which a row may keep a buffer in a large RAM: line buffers alone, or any.
_LARGE_RAM_ROWS = (1.25, inf)
_STEP_DOWN = 0.75  # of the cells of a design that could not be placed
_HOPELESS = 1.3  # times the fewest cells so far; still shorter intervals then only cost more
_FINE = 8  # rungs to a doubling
_MISSES = 3  # close intervals that may be hopeless one after the other, before one that is not
_NEAR = 1.15  # times the least estimate; a design beyond that will not turn out the smallest


class _Effort(NamedTuple):
    close_steps: int  # intervals that are tried one after the other
    built: int  # designs whose netlists are made and counted


_CLOSE_SEARCH = _Effort(close_steps=64, built=24)
_HASTY_SEARCH = _Effort(close_steps=6, built=2)
_MANY_WEIGHTS = 200_000  # beyond which the search is hasty


@dataclass(frozen=True)
class Folding:
    """A folded design, with the prices that chose it and the cost of its parts at those."""

    plan: FoldedPlan
    prices: Prices
    parts: Parts

    @classmethod
    def of(cls, plan: FoldedPlan, prices: Prices) -> "Folding":
        return cls(plan, prices, plan_parts(plan, prices))

    @cached_property
    def cost(self) -> Cost:
        return total(self.parts.values())


def ladder(longest: int, per_doubling: int = 2) -> list[int]:
    """The intervals that are tried whatever was asked for."""
    rungs = (round(2 ** (n / per_doubling)) for n in count())
    return sorted(set(takewhile(lambda rung: rung <= longest, rungs)))


def _cells(design: Folding) -> float:
    return design.cost.cells


def _within_blocks(estimate: Callable[[float], Folding | None], block_rams: int) -> Folding | None:
    """The `estimate` for the lowest worth of a block RAM at which there are enough of them."""

    def is_enough(exchange_rate: float) -> bool:
        design = estimate(exchange_rate)
        return design is not None and design.cost.block_rams <= block_rams

    low = _CHEAPEST_BLOCKS
    high = _DEAREST_BLOCKS
    if is_enough(low):
        return estimate(low)
    if is_enough(high):
        for _ in range(_BISECTIONS):
            middle = sqrt(low * high)
            if is_enough(middle):
                high = middle
            else:
                low = middle
    return estimate(high)


def can_fold(network: Network) -> bool:
    """Whether the weights are few enough to be laid out with their zeros, as the plan does."""
    edges = (edge for name in network for edge in network.weighted_edges(name).values())
    return sum(prod(edge.shape) for edge in edges) <= limits.FOLDED_WEIGHTS


class FoldedFit:
    """Finds designs from estimates. `reserve` is kept free on a device.

    A core in a chain has the beats of its `link`. A fit `like` it, with another link, saves time.
    """

    def __init__(
        self,
        network: Network,
        hardware: Hardware,
        reserve: Cost,
        link: CoreLink | None = None,
        like: "FoldedFit | None" = None,
    ) -> None:
        if not can_fold(network):
            raise InputError(
                f"--arch folded takes at most {limits.FOLDED_WEIGHTS:,} weights with their zeros, "
                "and this sparse network has more; use --arch tree"
            )
        pipelining = prices_for(hardware).pipelining
        width = link.beats if link else hardware.stream_width
        addressed = bool(link and link.is_addressed)
        self._planner: Planner = Planner(
            network,
            width,
            pipelining=pipelining,
            addressed=addressed,
            like=like._planner if like else None,
        )
        self._hardware = hardware
        self._reserve = reserve
        self._design = cache(self._estimate)
        self.shortest = self._planner.shortest
        # With this much time, every stage does one thing per clock.
        inputs = len(self._planner.network.input_levels)
        self.longest = max(self._planner.work + self._planner.slack, inputs, self.shortest)

    def designs(self) -> Iterator[Folding]:
        """Estimates, best first. Each next one is for when the last cannot be placed."""
        target = self._hardware.target
        interval = self._hardware.interval
        if interval and interval < self.shortest:
            raise FitError(
                f"--interval {interval} is too short for --arch folded, which takes at most one "
                "beat or pixel per clock",
                f"give at least {self.shortest}",
            )
        if target in DEVICES and not interval:
            yield from self._fastest_first(DEVICES[target])
            return
        # With nothing to go by: halfway, in ratio, between all at once and one at a time.
        halfway = max(self.shortest, isqrt(self._planner.work) + 1)
        design = self.within(interval or halfway, target)
        if design is None:
            raise self.shortfall(DEVICES[target], interval)
        yield design

    def exact(self, design: Folding) -> Folding:
        """The design with its netlists, which give its true latency and a closer cost."""
        return Folding.of(self._planner.exact(design.plan), design.prices)

    def room(self, device: Device, share: float = 1) -> Cost:
        """What the core may take: a `share` of the cells, and all block RAMs."""
        cells = device.cells * share
        return Cost(cells, device.block_rams, flip_flops=cells) + self._reserve * -1

    # The design at one interval.

    def _estimate(
        self, interval: int, target: str, exchange_rate: float, large_ram_rows: float = 0
    ) -> Folding | None:
        prices = prices_for(replace(self._hardware, target=target), exchange_rate)
        plan = None
        if large_ram_rows:
            rams = DEVICES[target].large_rams
            plan = with_large_rams(self._planner, interval, prices, rams, large_ram_rows)
        else:
            # Rarely, the ports take one clock more at one interval than at a shorter one.
            for tried in range(interval, self.shortest - 1, -1):
                plan = self._planner.estimate(tried, smallest(prices))
                if plan:
                    break
        if plan is None:
            return None
        if target in DEVICES:
            plan = with_dsps(plan, prices, DEVICES[target].dsps)
        return Folding.of(plan, prices)

    def _traded(self, interval: int, device: Device, block_rams: int) -> Folding | None:
        """The design with the fewest cells within some block RAMs, or else the fewest blocks.

        Where blocks are short, buffers may move to the device's large RAMs.
        """
        estimate = partial(self._design, min(interval, self.longest), device.name)
        roomy = estimate(_CHEAPEST_BLOCKS)
        if roomy is None or roomy.cost.block_rams <= block_rams:
            return roomy
        estimates = [estimate]
        if device.large_rams and any(map(has_large_buffer, roomy.plan.sweeps.values())):
            estimates += [partial(estimate, large_ram_rows=rows) for rows in _LARGE_RAM_ROWS]

        def rank(design: Folding) -> tuple[int, float]:
            blocks_over = max(0, design.cost.block_rams - block_rams)
            return blocks_over, design.cost.cells

        designs = [_within_blocks(each, block_rams) for each in estimates]
        return min(filter(None, designs), key=rank)

    def _at(self, interval: int, target: str, room: Cost | None) -> Folding | None:
        """The design at an interval, if it fits any `room`."""
        if room is None:
            return self._design(min(interval, self.longest), target, 1)
        design = self._traded(interval, DEVICES[target], room.block_rams)
        return design if design and design.cost.fits(room) else None

    def _room_on(self, target: str) -> Cost | None:
        return self.room(DEVICES[target]) if target in DEVICES else None

    # The fewest cells at a given rate.

    def within(self, interval: int, target: str) -> Folding | None:
        """An estimate of the fewest cells that take a row at least every `interval` clocks."""
        return min(self._rivals(interval, target, 0), key=_cells, default=None)

    def smallest(self, interval: int, target: str) -> Folding | None:
        """The same as an exact design, from a closer search.

        A longer interval must give no larger design. So all intervals lead into one series of
        rivals, and since estimates are some percent off, those near the best are built and counted.
        """
        is_large = self._planner.network.weight_count > _MANY_WEIGHTS
        effort = _HASTY_SEARCH if is_large else _CLOSE_SEARCH
        slowest = next(self._rivals(interval, target, effort.close_steps), None)
        if slowest is None:
            return None
        # The series starts where that design has no time to spare, or at a fine rung.
        first = max(slowest.plan.busy, ladder(interval, _FINE)[-1], self.shortest)
        series = self._rivals(min(first, interval), target, effort.close_steps)
        rivals = sorted(series, key=_cells) or [slowest]
        most = _NEAR * _cells(rivals[0])
        designs = [self.exact(rival) for rival in rivals[: effort.built] if _cells(rival) <= most]
        room = self._room_on(target)
        fitting = [design for design in designs if room and design.cost.fits(room)]
        return min(fitting or designs, key=_cells)

    def _rivals(self, interval: int, target: str, close_steps: int) -> Iterator[Folding]:
        """The designs at this interval and at shorter ones, until they only grow.

        It takes some steps to the next fine rung or change of design, and then the usual rungs.
        """
        interval = min(interval, self.longest)
        least = inf
        misses = 0
        while interval >= self.shortest:
            design = self._at(interval, target, self._room_on(target))
            if design and _cells(design) <= _HOPELESS * least:
                yield design
                least = min(least, _cells(design))
                interval = design.plan.interval
                misses = 0
            else:
                misses += 1
            if close_steps:
                close_steps -= 1
                change = min(design.plan.busy, interval - 1) if design else 0
                interval = max([change, *ladder(interval - 1, _FINE)])
            else:
                interval = max(ladder(interval - 1), default=0)
            if misses > (_MISSES if close_steps else 0):
                return

    # The highest rate on a given device.

    def _fastest_first(self, device: Device) -> Iterator[Folding]:
        least = _LEAST_NEXTPNR_SHARE if family_for(device.name).router else _LEAST_SHARE
        share = min(max(_QUICK_CELLS / device.cells, least), _MOST_SHARE)
        share = min(share, _MOST_CELLS / device.cells)
        design = self._fastest(device, self.room(device, share))
        design = design or self._fastest(device, self.room(device))
        if design is None:
            raise self.shortfall(device, None)
        while design:
            yield design
            design = self._smaller(design, device)

    def _fastest(self, device: Device, room: Cost, shortest: int = 1) -> Folding | None:
        shortest = max(shortest, self.shortest)
        if shortest > self.longest or not self._at(self.longest, device.name, room):
            return None
        interval = first_true(lambda n: self._at(n, device.name, room) is not None, shortest)
        return self._at(interval, device.name, room)

    def _smaller(self, failed: Folding, device: Device) -> Folding | None:
        """The design to try after one that could not be placed."""
        fewer_cells = replace(self.room(device), cells=failed.cost.cells * _STEP_DOWN)
        # Either resource may have run out, so spare both if possible.
        fewer_of_both = replace(fewer_cells, block_rams=fewer_cells.block_rams - 1)
        for room in (fewer_of_both, fewer_cells):
            design = self._fastest(device, room, failed.plan.interval + 1)
            if design:
                return design
        # Where none is that much smaller, the smallest of all may still be placed.
        any_fewer = replace(fewer_cells, cells=failed.cost.cells - 1)
        return self._at(self.longest, device.name, any_fewer)

    # Where nothing fits.

    def shortfall(self, device: Device, interval: int | None) -> FitError:
        """What a device lacks, which part takes the most of that, and the ways out."""
        tried = min(interval or self.longest, self.longest)
        design = self._design(tried, device.name, 1)
        if design is None or design.cost.fits(self.room(device)):
            design = self._traded(tried, device, self.room(device).block_rams)
        assert design is not None, "every interval from the shortest up has a plan"
        when = f"at --interval {interval}" if interval else "even fully folded"
        lacks = " and ".join(self._lacks(design, device))
        ways_out = ", or ".join(self._ways_out(device, interval, tried))
        return FitError(
            f"the network does not fit {device.name}: {when} it needs {lacks}",
            ways_out or "no known device is large enough, so use a smaller model",
        )

    def _lacks(self, design: Folding, device: Device) -> Iterator[str]:
        for name, resource, available in (
            ("logic cells", attrgetter("cells"), device.cells),
            ("block RAMs", attrgetter("block_rams"), device.block_rams),
            ("flip-flops", attrgetter("flip_flops"), device.cells),
        ):
            wanted = ceil(resource(design.cost + self._reserve))
            if wanted > available:
                most, part = max((resource(cost), part) for part, cost in design.parts.items())
                yield (
                    f"{wanted:,} {name}, {wanted - available:,} more than its {available:,} "
                    f"({ceil(most):,} for {part})"
                )

    def _ways_out(self, device: Device, interval: int | None, tried: int) -> Iterator[str]:
        usual = [other for other in DEVICES.values() if other.usual]
        # The smallest that would do, in the same family if it has one.
        for other in sorted(usual, key=lambda other: (other.family != device.family, other.cells)):
            if self._at(tried, other.name, self.room(other)):
                yield f"use --target {other.name}"
                break
        slower = self._fastest(device, self.room(device), interval) if interval else None
        if slower:
            yield f"give --interval {slower.plan.interval} or more"
