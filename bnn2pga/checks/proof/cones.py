"""The logic between some nets of the Verilog and others, with registers seen as wires."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .algebra import algebra_of
from .claims import ArgmaxClaim, Claim
from .pipeline import Unclocked

# A number as literals of the netlist, lowest bit first. None is a bit that no net is known to hold:
# as an operand it may be anything, and as a result nothing is checked.
Word = Sequence[int | None]
_BDD_OPERANDS = 8  # values and indices: the BDD of an argmax doubles with each player


class Cone(NamedTuple):
    """A circuit whose nodes are 0, its variables and its gates, in this order."""

    variables: int
    operands: tuple[tuple[int, ...], ...]
    gates: tuple[tuple[int, ...], ...]
    results: tuple[tuple[int | None, ...], ...]


class Cones:
    """Decides claims about small pieces of a pipeline's logic. Like pieces are decided once."""

    def __init__(self, logic: Unclocked) -> None:
        self._sources, self._fanin = logic.sources.data, logic.fanin.ravel().data
        self._is_gate = logic.is_gate.tobytes()
        self._verdicts: dict[tuple[Claim, Cone], bool] = {}

    def word(self, literals: Sequence[int]) -> list[int]:
        """Nets of the netlist as the other methods take them."""
        return [self._sources[literal >> 1] ^ literal & 1 for literal in literals]

    def holds(self, claim: Claim, operands: Sequence[Word], results: Sequence[Word]) -> bool:
        """Whether the results are as claimed, whatever values the operands' nets take."""
        if (cone := self.between(operands, results)) is None:
            return False
        if (key := (claim, cone)) not in self._verdicts:
            self._verdicts[key] = _decide(claim, cone)
        return self._verdicts[key]

    def between(self, operands: Sequence[Word], results: Sequence[Word]) -> Cone | None:
        """The gates from operands to results; None if the results read anything else."""
        local = {0: 0}  # the cone's literal for each node of the netlist
        renamed = []
        for word in operands:
            # A bit without a net gets a node that does not exist.
            bits = (-2 * len(local) if bit is None else bit for bit in word)
            renamed.append(tuple(local.setdefault(b >> 1, 2 * len(local)) | b & 1 for b in bits))
        cut, gates = set(local), []
        waiting = [bit >> 1 for word in results for bit in word if bit is not None]
        opened: set[int] = set()
        while waiting:
            if (node := waiting[-1]) in local:
                waiting.pop()
                continue
            if not self._is_gate[node]:
                return None
            fanin = self._gate(node, cut)
            if missing := [bit >> 1 for bit in fanin if bit >> 1 not in local]:
                if node in opened:  # a loop through registers
                    return None
                opened.add(node)
                waiting += missing
            else:
                gates.append(tuple([local[bit >> 1] | bit & 1 for bit in fanin]))
                local[node] = 2 * len(local)
        outputs = (tuple(b and local[b >> 1] | b & 1 for b in word) for word in results)
        return Cone(len(cut) - 1, tuple(renamed), tuple(gates), tuple(outputs))

    def _gate(self, node: int, cut: set[int]) -> tuple[int, int, int]:
        """A gate's fan-in. A branch that tests the same select again has only one side.

        That is how a link in a run of carries, `a | a & carry`, ignores the adder before it.
        """
        fanin, is_gate = self._fanin, self._is_gate
        select, high, low = fanin[3 * node : 3 * node + 3]
        if fanin[3 * (inner := high >> 1)] == select and is_gate[inner] and inner not in cut:
            high = fanin[3 * inner + 1] ^ high & 1
        if fanin[3 * (inner := low >> 1)] == select and is_gate[inner] and inner not in cut:
            low = fanin[3 * inner + 2] ^ low & 1
        return select, high, low


def _decide(claim: Claim, cone: Cone) -> bool:
    places = {bit >> 1: place for word in cone.operands for place, bit in enumerate(word)}
    order = sorted(range(cone.variables), key=lambda index: places[index + 1])
    by_sat = isinstance(claim, ArgmaxClaim) and len(cone.operands) > _BDD_OPERANDS
    with algebra_of(cone.variables, by_sat=by_sat) as (logic, variables):
        values = [0, -1]  # the function of each literal
        for rank in np.argsort(order):
            values += variables[rank], ~variables[rank]
        for select, high, low in cone.gates:
            value = logic.mux(values[select], values[high], values[low])
            values += value, ~value
        wanted, condition = claim(logic, [[values[bit] for bit in w] for w in cone.operands])
        return logic.never(
            logic.both(condition, logic.differ(values[bit], function))
            for result, word in zip(cone.results, wanted, strict=True)
            for bit, function in zip(result, word, strict=True)
            if bit is not None
        )


def resized(word: Word, width: int, fill: int | None = 0) -> Word:
    return [*word, *[fill] * width][:width]
