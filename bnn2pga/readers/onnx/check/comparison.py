"""The integer network beside a float execution of the graph that it was read from."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnn2pga import progress
from bnn2pga.network import Bools, Floats, Ints, Network, encode, input_values
from bnn2pga.results.reader import ReaderCheck

from ..graph.model import describe
from ..lower.assemble import Ending
from ..lower.inputs import View
from ..lower.lowering import Terms
from ..ops.walk import GraphWalk
from ..refusals import Refusal, as_refusal
from ..symbolic.tensors import Tensor
from ..symbolic.wires import Wire
from .execution import Execution, Results

_CHECKED_ROWS = 256
_CHECKED_VALUES = 1 << 21  # of the network's nodes, over all rows
_SLACK = 16  # rounding errors that a tensor may have gathered
_CANCELLING = 64  # how much larger than a tensor's values their terms may have been


@dataclass(frozen=True, eq=False)
class _Finding:
    """By row, whether something differs, and whether rounding explains all that does."""

    what: str
    differs: Bools
    is_rounding: Bools


class Comparison:
    def __init__(
        self, walk: GraphWalk, endings: list[Ending], network: Network, names: dict[Wire, str]
    ) -> None:
        self.walk, self.graph, self.network, self.names = walk, walk.graph, network, names
        self.endings = dict(zip(network.outputs, endings, strict=True))
        self.tolerance = _SLACK * self.graph.rounding

    def near_steps(self) -> dict[str, list[int]]:
        return {
            name: np.flatnonzero(wire.near).tolist()
            for wire, name in self.names.items()
            if name in self.network.layers and wire.near is not None and wire.near.any()
        }

    @as_refusal("the float execution")
    def check(self, rows: NDArray[Any] | None) -> ReaderCheck:
        rows = self._sample(rows)
        execution = Execution(self.graph, [*self._probes, *self._ends], self.walk.context.rounded)
        rounding: dict[str, int] = {}
        done = 0
        with progress.step("Checking the reader", len(rows)) as advance:
            for chunk, results in execution.chunks(rows):
                codes = self.network.trace(encode(self.network, chunk))
                findings = [self._probe(name, results, codes, chunk) for name in self._probes]
                findings += [self._output(name, results, codes) for name in self.endings]
                is_open = np.ones(len(chunk), bool)  # after one difference, more are to be expected
                for finding in findings:
                    differs = finding.differs & is_open
                    if (wrong := np.flatnonzero(differs & ~finding.is_rounding)).size:
                        failure = (
                            f"{finding.what} differs from a float execution of the model on "
                            f"sample row {done + wrong[0] + 1}"
                        )
                        return ReaderCheck(len(rows), False, failure, [])
                    if differs.any():
                        rounding[finding.what] = rounding.get(finding.what, 0) + int(differs.sum())
                    is_open &= ~differs
                done += len(chunk)
                advance(len(chunk))
        listed = [
            f"{what} differs from a float execution on {count} of {done} rows, within its rounding"
            for what, count in rounding.items()
        ]
        return ReaderCheck(done, True, None, listed)

    @as_refusal("the float execution")
    def changed_rows(self, rows: NDArray[Any]) -> int:
        changed = 0
        for chunk, results in (
            self._untouched.chunks(_flat(rows, self.network)) if len(rows) else ()
        ):
            codes = self.network.trace(encode(self.network, chunk))
            findings = [self._output(name, results, codes) for name in self.endings]
            changed += int(np.any([finding.differs for finding in findings], axis=0).sum())
        return changed

    @cached_property
    def _untouched(self) -> Execution:
        return Execution(self.graph, self._ends)

    @property
    def _ends(self) -> list[str]:
        return [name for e in self.endings.values() for name in (e.tensor, e.scores) if name]

    def _sample(self, rows: NDArray[Any] | None) -> Floats:
        size = sum(self.network.size(name) for name in self.network)
        count = min(_CHECKED_ROWS, max(8, _CHECKED_VALUES // size))
        if rows is None or not len(rows):
            levels = self.network.input_levels
            values = input_values(
                self.network, np.random.default_rng(0).integers(0, levels, (count, len(levels)))
            )
            return np.where(np.abs(values) < 1e300, values, 0)  # no value has such a code
        rows = _flat(rows, self.network)
        rows = rows[np.unique(np.linspace(0, len(rows) - 1, count).astype(np.int64))]
        if any(node.rounds for node in self.network.inputs.values()):
            return input_values(self.network, encode(self.network, rows))
        return rows.astype(np.float64)

    @cached_property
    def _probes(self) -> dict[str, Terms]:
        """The graph's tensors that the network's codes give, in order."""
        probes: dict[str, Terms] = {}
        space = self.walk.space
        for node in self.graph.needed_for(self._ends):
            for name in node.output:
                value = self.walk.values.get(name)
                if isinstance(value, Tensor) and value.varies and value.data.size:
                    with suppress(KeyError, Refusal):
                        terms = self.walk.lowering.terms(space.flat(value, name), known_only=True)
                        if terms[0] and all(coded.wire in self.names for coded in terms[0]):
                            probes[name] = terms
        return probes

    def _probe(self, name: str, results: Results, codes: dict[str, Ints], rows: Floats) -> _Finding:
        branches, shift = self._probes[name]
        ours = shift + sum(
            c.offset + c.step * codes[self.names[c.wire]][:, c.elements] for c in branches
        )
        error = np.abs(results[name].astype(np.float64) - ours)
        slack = self.tolerance * (np.abs(shift) + sum(coded.magnitude for coded in branches))
        steps = [coded.step * (coded.span > 0) for coded in branches]
        differs = ~(error <= _widened(slack, steps))
        is_near = np.zeros(differs.shape, bool)
        for coded in branches if differs.any() else ():
            is_near |= self._near(coded.wire, rows)[..., coded.elements]
        layer = self.names[max((coded.wire for coded in branches), key=lambda wire: wire.serial)]
        maker = self.graph.maker(name)
        what = f"layer {layer!r}" + (f", at {describe(maker)}," if maker else "")
        return _Finding(what, _in_any(differs), ~_in_any(differs & ~is_near))

    def _near(self, wire: Wire, rows: Floats) -> Bools:
        """Which of a wire's codes rounding can change; for an input's quantiser, on these rows."""
        if isinstance(wire, View):
            roots = self.walk.inputs
            start = sum(root.size for root in roots[: roots.index(wire.input)])
            return wire.is_near(rows[:, start + wire.elements], self.tolerance)
        if wire.near is not None:
            return np.resize(wire.near, wire.size)
        if wire.is_sum:
            return np.zeros(wire.size, bool)
        (source,) = wire.edges  # a pool
        return self._near(source, rows).any(axis=-1, keepdims=True).repeat(wire.size, axis=-1)

    def _output(self, name: str, results: Results, codes: dict[str, Ints]) -> _Finding:
        ending, ours = self.endings[name], codes[name]
        node, what = ending.node, f"output {name!r}"
        never = np.zeros(len(ours), bool)
        if not node.is_class:
            if ending.tensor is None:
                return _Finding(what, never, never)
            theirs = results[ending.tensor].astype(np.float64)
            if ending.cut is not None:
                is_near = np.abs(theirs - ending.cut) <= self.tolerance * np.abs(theirs).max()
                return _Finding(
                    what,
                    ((theirs > ending.cut) != node.offset + node.scale * ours)[:, 0],
                    is_near[:, 0],
                )
            bottom, top = self.network.code_range(name)
            slack = self.tolerance * (np.abs(node.offset) + np.abs(node.scale) * (top + 1))
            slack = _widened(slack, [node.scale * (top > bottom)])
            is_right = np.abs(node.offset + node.scale * ours - theirs) <= slack
            return _Finding(what, _in_any(~is_right), never)
        assert ending.scores is not None
        scores = results[ending.scores].astype(np.float64) * (-1 if ending.lowest else 1)
        if ending.tensor is None:
            differs = scores.argmax(axis=1) != ours[:, 0]
        else:
            theirs = results[ending.tensor][:, 0]
            differs = (
                np.array(node.labels or range(node.size)).astype(theirs.dtype)[ours[:, 0]] != theirs
            )
        if scores.shape[1] != node.size:
            return _Finding(what, differs, never)
        margin = scores.max(axis=1) - np.take_along_axis(scores, ours, axis=1)[:, 0]
        return _Finding(what, differs, margin <= self.tolerance * np.abs(scores).max())


def _in_any(holds: Bools) -> Bools:
    """By row."""
    return np.asarray(holds.any(axis=1))


def _widened(slack: NDArray[Any], steps: list[Floats]) -> Floats:
    """Terms that cancel leave errors beyond the slack. One far below a step is no wrong code."""
    sizes = np.abs(steps)
    finest = np.min(sizes, axis=0, where=sizes > 0, initial=np.inf)
    widened: Floats = np.clip(finest / 16, slack, slack.max() * _CANCELLING)
    return widened


def _flat(rows: NDArray[Any], network: Network) -> NDArray[Any]:
    return np.reshape(rows, (-1, len(network.input_levels)))
