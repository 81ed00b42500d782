"""Backward rewriting: which sum of the inputs a net of an adder network is the top bit of.

Any multiplexer obeys `2·mux(s, h, l) = h + l + (s ^ l) - (s ^ h)`. For a carry, that is
`2·carry = a + b + c - sum`. So each carry is replaced in turn, and the sum bits cancel, but for
those of the last word: they stay as slack below the top bit. All of it is exact integer arithmetic
modulo `MODULUS`, at a scale that gives the top bit the weight `HALF`.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..reference import Interval
from .gates import GateGraph

MODULUS = 1 << 96  # leaves room below the top bit for any sum, multiplied
HALF = MODULUS // 2

Form = dict[int, int]  # Σ coefficient·node, with the constant term under node 0


class CodeBits(NamedTuple):
    """A code as literals of leaves, lowest bit first, and its range."""

    bits: Sequence[int]
    interval: Interval


class TopBit(NamedTuple):
    """`HALF·node + slack` is congruent to `total`, which has only leaves."""

    slack: Form
    total: Form


def signed(number: int) -> int:
    """The congruent number in `-HALF < n ≤ HALF`."""
    return HALF - (HALF - number) % MODULUS


def _sign(a: int, b: int) -> int:
    return -1 if (a ^ b) & 1 else 1


def bounds(form: Form) -> Interval:
    """The range of a form whose nodes may take any values."""
    constant, others = form.get(0, 0), [k for node, k in form.items() if node]
    low = constant + sum(k for k in others if k < 0)
    return Interval(low, low + sum(map(abs, others)))


class Rewriter:
    """`codes` gives the code that each leaf is a bit of, where that limits its values."""

    def __init__(self, graph: GateGraph, codes: Mapping[int, CodeBits]) -> None:
        self._graph, self.codes = graph, codes
        self._equations: dict[int, Form | None] = {}
        self.steps = 0

    def top_bit(self, top: int) -> TopBit | None:
        """None where the coefficients get too fine."""
        graph, fanin = self._graph, self._graph.fanin
        form: Form = defaultdict(int)
        waiting, queued = list[int](), set[int]()
        xors, slack = set[int](), set[int]()  # those met; those that a carry has left behind

        def add(literal: int, coefficient: int) -> None:
            if literal & 1:
                form[0] += coefficient
                coefficient = -coefficient
            if node := literal >> 1:
                form[node] += coefficient
                if fanin[node] and node not in queued:
                    queued.add(node)
                    heapq.heappush(waiting, -node)

        add(2 * top, HALF)
        while waiting:
            while waiting:
                queued.remove(node := -heapq.heappop(waiting))
                self.steps += 1
                if not (weight := signed(form.pop(node))):
                    continue
                select, high, low = fanin[node] or (0, 0, 0)
                if high != low ^ 1:
                    if weight & 1:
                        return None
                    weight >>= 1
                    first, second = graph.xor(select, low), graph.xor(select, high)
                    add(high, weight)
                    add(low, weight)
                    add(first, weight)
                    add(second, -weight)
                    slack.add(max(first, second) >> 1)
                elif weight == HALF:  # only its parity counts
                    add(select, HALF)
                    add(low, HALF)
                else:
                    form[node] = weight
                    xors.add(node)
            # A sum bit whose carry is dropped tops a narrower word, which must not overflow.
            xors = {node for node in xors if form.get(node)}
            for node in sorted(xors - slack, key=lambda n: (form[n] & -form[n], n), reverse=True):
                if node in slack or node in queued:
                    continue
                weight, (select, _, low) = form[node], fanin[node] or (0, 0, 0)
                if pair := graph.exclusive(select, low):  # its carry is 0, and was left out
                    add(2 * node ^ (pair[0] ^ pair[1]) & 1, -(weight := weight * _sign(*pair)))
                    add(pair[0], weight)
                    add(pair[1], weight)
                    break
                equal = self._equation(node)
                if equal and not any(weight * k % HALF for k in equal.values()):
                    for other, k in equal.items():
                        add(2 * other or 1, weight * k // HALF)
                    add(2 * node, -weight)
                slack.add(node)
        rest = {node: weight for node, k in form.items() if (weight := signed(k))}
        total = {node: k for node, k in rest.items() if not fanin[node]}
        return TopBit({node: -k for node, k in rest.items() if fanin[node]}, total)

    def _equation(self, top: int) -> Form | None:
        """The form that `HALF·top` is equal to, and not only congruent, given the codes' ranges."""
        if top not in self._equations:
            self._equations[top] = None
            if found := self.top_bit(top):
                self._equations[top] = self._exact(*found)
        return self._equations[top]

    def _exact(self, slack: Form, total: Form) -> Form | None:
        spare, (low, high) = bounds(slack), self._range(total)
        # The top bit counts up, or down as a sign does. Congruent numbers are equal if their
        # difference can be only one multiple of the modulus.
        for sign in (1, -1):
            least = spare.low + min(0, sign * HALF) - high
            most = spare.high + max(0, sign * HALF) - low
            if -(-least // MODULUS) == most // MODULUS:
                equal = total | {0: total.get(0, 0) + most // MODULUS * MODULUS}
                equal |= {node: -k for node, k in slack.items()}
                return {node: sign * k for node, k in equal.items()}
        return None

    def _range(self, total: Form) -> Interval:
        """It also gives a code's bit of the weight `±HALF` the sign of the bits below it."""
        free, low, high = dict(total), 0, 0
        for node in total:
            if node in free and (code := self.codes.get(node)):
                weights = [0]
                for bit in code.bits:
                    weight = free.pop(bit >> 1, 0) if bit > 1 else 0
                    if bit & 1:
                        low, high, weight = low + weight, high + weight, -weight
                    if weight == HALF and weights[-1] < 0 and not bit & 1:
                        total[bit >> 1] = weight = -HALF
                    weights.append(weight)
                ends = list(_block_bounds(weights[1:], code.interval))
                low, high = low + min(ends), high + max(ends)
        rest = bounds(free)
        return Interval(low + rest.low, high + rest.high)


def _block_bounds(weights: Sequence[int], codes: Interval) -> Iterable[int]:
    """The least and the most of `Σ weight·bit`, over each aligned block of a range of codes."""
    first = codes.low
    while first <= codes.high:
        free = min(first & -first or MODULUS, codes.high + 1 - first).bit_length() - 1
        fixed = sum(weight for place, weight in enumerate(weights) if first >> place & 1)
        yield fixed + sum(weight for weight in weights[:free] if weight < 0)
        yield fixed + sum(weight for weight in weights[:free] if weight > 0)
        first += 1 << free
