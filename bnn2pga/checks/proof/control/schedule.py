"""The timed control: what it does for one row, and that other rows cannot disturb that.

An idle design remembers only how many rows it has seen, modulo some period, in its buffers'
pointers. A row's epoch is that count. All epochs are followed at once, as the bits of an integer.

Each register's waveform is recorded for a row that runs alone. Induction then shows that, for any
rows at least an interval apart, its waveform is the XOR of theirs. So where a register is done with
one row before the next begins, each row sees it as if it ran alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from math import lcm

import numpy as np
from numpy.typing import NDArray

from bnn2pga import progress
from bnn2pga.tools.manifest import Manifest
from bnn2pga.tools.netlist import Kind, Scope, substitute

from ...engines.kernel import FEWEST_LANES, ClockLoop
from ...engines.planes import ONES
from ...failure import Failure, Undecided
from ..algebra import Formula
from .domains import Domains, Slice

Wave = NDArray[np.uint8]  # by age, then a bit per epoch; one column of 0 or 255 if all are alike

MOST_EPOCHS = 1 << 13
_MOST_GATE_CLOCKS = 1 << 37  # in finding the epochs: some minutes
_MOST_PATTERNS = 4096  # of rows that one register can see at once
_MOST_FLUSH_CLOCKS = 64  # that control without a reset may take to forget its past
_EVENTS = "s_axis_tready", "launch", "m_axis_tvalid"


class _Control:
    """Simulates the control alone, for rows that nothing stalls."""

    def __init__(self, domains: Domains, manifest: Manifest) -> None:
        netlist, self._manifest = domains.netlist, manifest
        kept = np.flatnonzero(domains.control | (netlist.kinds <= Kind.INPUT))
        table = np.zeros(len(netlist.kinds), np.int32)
        table[kept] = 2 * np.arange(len(kept))
        own = replace(netlist, kinds=netlist.kinds[kept], memories=[], scope=Scope({}, {}))
        self._loop = ClockLoop(
            replace(own, fanin=substitute(table, netlist.fanin[kept])), FEWEST_LANES, len(_EVENTS)
        )
        names = domains.ports | {"launch": domains.launch}
        self._literals = {name: int(table[bit >> 1]) | bit & 1 for name, bit in names.items()}
        self.registers = kept[netlist.kinds[kept] == Kind.REGISTER]
        self._rows = table[self.registers] >> 1
        self._patience = 2 * (manifest.latency + manifest.interval) + _MOST_FLUSH_CLOCKS
        self.most_rows = min(MOST_EPOCHS, _MOST_GATE_CLOCKS // (len(kept) * self._patience))
        self._poke("m_axis_tready", True)

    def _poke(self, name: str, level: bool) -> None:
        self._loop.poked[self._literals[name] >> 1] = ONES * level
        self._loop.run(0)

    def _level(self, name: str) -> bool:
        literal = self._literals[name]
        return bool(int(self._loop.values[literal >> 1, 0]) & 1 ^ literal & 1)

    def _run(self, clocks: int, *watched: str) -> int:
        return self._loop.run(clocks, np.array([self._literals[n] for n in watched], np.int32))

    def _state(self) -> bytes:
        return bytes(self._loop.values[self._rows, 0] != 0)

    def idle(self) -> bytes:
        """The state once nothing changes any more."""
        self._run(self._patience)
        state = self._state()
        self._run(1)
        if state != self._state() or self._level("m_axis_tvalid"):
            raise Failure("its control does not come to rest after a row")
        return state

    def send_row(self) -> int:
        """Check the latency of a row that meets an idle design. Gives the clocks to its launch."""
        left, clock, firsts = self._manifest.input.count, 0, dict[str, int]()
        self._poke("s_axis_tvalid", True)
        while clock < self._patience:
            firsts = {name: clock for name in _EVENTS if self._level(name)} | firsts
            if not left and len(firsts) == len(_EVENTS):
                break
            is_taken = left > 0 and self._level("s_axis_tready")
            clocks = self._run(left if is_taken else self._patience, *_EVENTS)
            clock, left = clock + clocks, left - clocks * is_taken
            if not left:
                self._poke("s_axis_tvalid", False)
        else:
            raise Failure("its handshake hangs")
        taken, launched, given = (firsts[name] for name in _EVENTS)
        if given - taken != self._manifest.latency:
            raise Failure(f"its latency is not the manifest's, {self._manifest.latency}")
        return launched - taken

    def check_interval(self) -> None:
        """Rows back to back must launch at the interval, until a state comes round again."""
        self._poke("s_axis_tvalid", True)
        self._run(self._patience * (not self._level("launch")), "launch")
        seen, interval = set[bytes](), self._manifest.interval
        while (state := self._state()) not in seen:
            seen.add(state)
            self._run(interval)
            if not self._level("launch"):
                raise Failure(f"its interval is not the manifest's, {interval}")
            if len(seen) > 2 * MOST_EPOCHS:
                raise Undecided("its control does not repeat within the proof's budget")


class Epochs:
    """`idle` has each control register's value before a row, with a bit for each of `count` epochs.

    The highest bit is repeated as a sign, so that a value that all epochs share is 0 or -1.
    """

    def __init__(self, domains: Domains, manifest: Manifest) -> None:
        control = _Control(domains, manifest)
        states = [control.idle()]
        with progress.step("Following the control until it repeats"):
            # A flag of the ports may keep what the last row left, so the first row is set apart.
            while len(states) < 3 or states[-1] != states[1]:
                if len(states) > control.most_rows:
                    raise Undecided(
                        f"its control does not repeat within {control.most_rows:,} rows"
                    )
                self.launch_delay = control.send_row()
                states.append(control.idle())
            control.check_interval()
        self.period = len(states) - 2
        self.count = lcm(self.period, 8)
        bits = np.frombuffer(
            b"".join([states[-2], *states[1:-2]]) * (self.count // self.period), np.uint8
        )
        packed = np.packbits(bits.reshape(self.count, -1).T, axis=1, bitorder="little")
        values = (int.from_bytes(row.tobytes(), "little", signed=True) for row in packed)
        self.idle = dict(zip(control.registers.tolist(), values, strict=True))
        for node, value in self.idle.items():
            if (
                domains.is_cleared[node]
                and domains.timed[node]
                and value & 1 != domains.netlist.fanin[node, 2]
            ):
                raise Undecided("its control does not rest in the state that a reset gives")

    def bits(self, value: int) -> NDArray[np.uint8]:
        data = value.to_bytes(self.count // 8, "little", signed=True)
        return np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")

    def later(self, value: int, rows: int) -> int:
        """What each epoch had, given to the one so many rows later."""
        if value in (0, -1):
            return value
        size, rows = self.count, rows % self.count
        bits = value % (1 << size)
        sign = 1 << size - 1
        return ((bits << rows | bits >> size - rows) % (1 << size) ^ sign) - sign


class Schedule:
    """The waveforms of the timed `registers`, and of `launch`.

    Each node's `changes` are the ages at which its value changes, with the new value.
    """

    def __init__(self, domains: Domains, manifest: Manifest, epochs: Epochs) -> None:
        self._domains, self.epochs, self.interval = domains, epochs, manifest.interval
        netlist = domains.netlist
        self.registers: list[int] = np.flatnonzero(domains.timed & domains.is_register).tolist()
        self._following = dict(
            zip(self.registers, netlist.fanin[self.registers, 1].tolist(), strict=True)
        )
        self.changes: dict[int, list[tuple[int, int]]] = {node: [] for node in self.registers}
        self.changes[domains.launch >> 1] = [(0, -1), (1, 0)]
        self.idle = {node: epochs.idle[node] for node in self.registers} | {domains.launch >> 1: 0}
        self._constants = {node: -level for node, level in domains.tied.items()}
        with progress.step("Checking the schedule"):
            self.length = self._record(2 * (manifest.latency + self.interval)) + self.interval
            self._check_reset()
            self.check_superposition(self._following)

    def slice(self, literals: Sequence[int]) -> Slice:
        return Slice(self._domains.netlist, literals, self._domains.is_hint)

    def _record(self, patience: int) -> int:
        """Gives the age at which the row has left no trace but the next epoch."""
        step, state = self.slice(list(self._following.values())), self.idle | self._constants
        for age in range(patience + _MOST_FLUSH_CLOCKS):
            state[self._domains.launch >> 1] = -(age == 0)
            following = zip(
                self.registers, step([state[leaf] for leaf in step.leaves]), strict=True
            )
            changed = {node: value for node, value in following if value != state[node]}
            for node, value in changed.items():
                self.changes[node].append((age + 1, value))
            state |= changed
            if age and not changed:
                if all(self.epochs.later(state[n], 1) == self.idle[n] for n in self.registers):
                    return age + 1
                break
        raise Failure("its control does not come to rest after a row")

    def _check_reset(self) -> None:
        """Whatever the registers without a reset hold after one, the others must not notice."""
        is_cleared, logic = self._domains.is_cleared, Formula()
        step = self.slice(list(self._following.values()))
        ideal = {node: -(self.idle[node] & 1) for node in self.registers}
        real = {n: value if is_cleared[n] else logic.variable() for n, value in ideal.items()}
        differences = []
        for _ in range(_MOST_FLUSH_CLOCKS):
            if all(real[n] == ideal[n] for n in self.registers if not is_cleared[n]):
                break
            inputs = self._constants | {self._domains.launch >> 1: logic.variable()}
            for state in (ideal, real):
                state |= inputs
                state |= zip(
                    self.registers, step([state[n] for n in step.leaves], logic), strict=True
                )
            differences += [
                logic.differ(ideal[n], real[n]) for n in self.registers if is_cleared[n]
            ]
            # If they are equal, as is about to be shown, the rest can rely on it.
            real |= {node: ideal[node] for node in self.registers if is_cleared[node]}
        else:
            differences = [-1]
        if not logic.never(differences):
            raise Failure("a reset does not put its control into a known state")

    def span(self, node: int) -> tuple[int, int]:
        """The first and the last age at which a node changes. They cross if it never does."""
        changes = self.changes.get(node)
        return (changes[0][0], changes[-1][0]) if changes else (self.length, 0)

    def sure_ages(self, node: int) -> range:
        """Those at which the row before is done with a node, and the next has not begun."""
        first, last = self.span(node)
        if node in self.changes and (self._domains.is_cleared[node] or self._domains.is_hint[node]):
            return range(max(0, last - self.interval), min(self.length, first + self.interval))
        return range(0)

    def wave(self, node: int, length: int, rows: int = 0) -> Wave:
        """A node's values, for the row so many `rows` after each epoch's."""
        if node in self._constants:
            return np.full((length, 1), self._constants[node] & 0xFF, np.uint8)
        ages, values = zip((0, self.idle[node]), *self.changes[node], strict=True)
        size = 1 if set(values) <= {0, -1} else self.epochs.count // 8
        data = b"".join(
            self.epochs.later(v, -rows).to_bytes(size, "little", signed=True) for v in values
        )
        return np.repeat(
            np.frombuffer(data, np.uint8).reshape(-1, size), np.diff([*ages, length]), 0
        )

    def _superposed(self, launches: Sequence[int], length: int, node: int) -> Wave:
        total = self.wave(node, length)
        for rows, launch in enumerate(launches[1:], 1):
            wave = self.wave(node, length, rows)
            total[launch:] ^= wave[: length - launch] ^ (
                wave[0] if node != self._domains.launch >> 1 else 0
            )
        return total

    def check_superposition(self, roots: dict[int, int]) -> None:
        """`roots` has the next value of each of some registers.

        A register sees only the rows within the ages at which it or its inputs change. The step of
        the induction tries every spacing of those rows, at every age and in every epoch.
        """
        reach = {}
        for node, literal in roots.items():
            spans = [self.span(leaf) for leaf in self.slice([literal]).leaves]
            first, last = zip(*spans, [age - 1 for age in self.span(node)], strict=True)
            reach[node] = max(last) - 1 - min(first)
        for launches in self.patterns(max(reach.values(), default=0)):
            nodes = [node for node in roots if reach[node] >= launches[-1]]
            step, length = self.slice([roots[n] for n in nodes]), self.length + launches[-1]
            wave = cache(partial(self._superposed, launches, length))
            following = step(map(wave, step.leaves), zero=np.zeros((length, 1), np.uint8))
            if any((a[:-1] != wave(n)[1:]).any() for n, a in zip(nodes, following, strict=True)):
                raise Failure("its schedule goes wrong when rows follow one another closely")

    def patterns(self, reach: int) -> Iterator[tuple[int, ...]]:
        """The launch times of two or more rows within `reach` clocks."""
        found: list[tuple[int, ...]] = [(0,)]
        for launches in found:
            found += [(*launches, t) for t in range(launches[-1] + self.interval, reach + 1)]
            if len(found) > _MOST_PATTERNS:
                raise Undecided("a part of its control depends on too many rows at once")
        yield from found[1:]

    def pulses(self, literal: int) -> list[int]:
        """The ages at which a net is high, whatever other rows there are."""
        step = self.slice([literal])
        if any(n not in self._constants and not self.sure_ages(n) for n in step.leaves):
            raise Undecided("the writes to one of its buffers do not follow the schedule")

        def level(launches: Sequence[int]) -> Wave:
            length = self.length + launches[-1]
            leaves = (self._superposed(launches, length, node) for node in step.leaves)
            found: Wave = step(leaves, zero=np.zeros((length, 1), np.uint8))[0]
            return found

        alone = level([0])
        ages = np.flatnonzero(alone.any(axis=1))
        is_sound = (alone[ages] == 0xFF).all() and not alone[-1].any()
        first, last = zip(*map(self.span, step.leaves), (self.length, 0), strict=True)
        for launches in self.patterns(max(last) - 1 - min(first)):
            wanted = np.zeros((self.length + launches[-1], 1), np.uint8)
            wanted[np.add.outer(launches, ages)] = 0xFF
            is_sound &= (level(launches) == wanted).all()
        if not is_sound or (len(ages) and ages[-1] - ages[0] >= self.interval):
            raise Failure("the writes to one of its buffers differ from row to row")
        return list(ages.tolist())
