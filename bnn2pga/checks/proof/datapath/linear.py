"""Backward rewriting: which sum of the inputs a net of an adder network is the top bit of.

Any multiplexer obeys `2·mux(s, h, l) = h + l + (s ^ l) - (s ^ h)`. For a carry, that is
`2·carry = a + b + c - sum`. So each carry is replaced in turn, and the sum bits cancel, but for
those of the last word: they stay as slack below the top bit. All of it is exact integer arithmetic
modulo `MODULUS`, at a scale that gives the top bit the weight `HALF`.

The invariant is that the form being rewritten stays congruent to `HALF·top`, for all inputs. At
that weight only a bit's parity counts, so an XOR there is simply the sum of its inputs.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..base.reference import Interval
from .gates import GateGraph

MODULUS = 1 << 96  # leaves room below the top bit for any sum, multiplied
HALF = MODULUS // 2
# Each costs a pass through all adders. They lie behind the sum, in the logic of an activation.
_MOST_DEAD_ENDS = 1
_FEW_LEAVES = 32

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


def bounds(form: Form) -> Interval:
    """The range of a form whose nodes may take any values."""
    coefficients = [coefficient for node, coefficient in form.items() if node]
    low = form.get(0, 0) + sum(coefficient for coefficient in coefficients if coefficient < 0)
    return Interval(low, low + sum(map(abs, coefficients)))


class _Rewriting:
    """One form on its way from a net back to the leaves.

    The `rewriter` knows the equations of narrower words.
    """

    def __init__(self, graph: GateGraph, rewriter: "Rewriter") -> None:
        self._graph = graph
        self._fanin = graph.fanin
        self._rewriter = rewriter
        self._dead_ends = 0
        self._form: Form = defaultdict(int)
        # The latest gate comes first, so that it has all its weight before it is replaced.
        self._waiting: list[int] = []  # a heap of negated nodes
        self._queued: set[int] = set()
        self._xors: set[int] = set()  # those that were met, and could not be replaced
        self._slack: set[int] = set()  # sum bits that a carry has left behind, or that must stay

    def run(self, top: int) -> TopBit | None:
        self._add(2 * top, HALF)
        while self._waiting:
            if not self._replace_gates():
                return None
            self._replace_lone_sum_bits()
            if not self._waiting:
                self._replace_xors_of_twins()
            if self._dead_ends > _MOST_DEAD_ENDS:
                return None
        result = TopBit({}, {})
        for node, coefficient in self._form.items():
            weight = signed(coefficient)
            if weight and self._fanin[node]:
                result.slack[node] = -weight
            elif weight:
                result.total[node] = weight
        return result

    def _add(self, literal: int, coefficient: int) -> None:
        if literal & 1:  # not b = 1 - b
            self._form[0] += coefficient
            coefficient = -coefficient
        node = literal >> 1
        if node:
            self._form[node] += coefficient
            if self._fanin[node] and node not in self._queued:
                self._queued.add(node)
                heapq.heappush(self._waiting, -node)

    def _replace_gates(self) -> bool:
        """Replace all that wait. False if a weight cannot be halved."""
        while self._waiting:
            node = -heapq.heappop(self._waiting)
            self._queued.remove(node)
            weight = signed(self._form.pop(node))
            if not weight:
                continue
            select, high, low = self._fanin[node] or (0, 0, 0)
            if high != low ^ 1:  # a multiplexer, by the identity above
                if weight & 1:
                    return False
                half = weight >> 1
                with_low = self._graph.xor(select, low)
                with_high = self._graph.xor(select, high)
                self._add(high, half)
                self._add(low, half)
                self._add(with_low, half)
                self._add(with_high, -half)
                self._slack.add(max(with_low, with_high) >> 1)
            elif weight == HALF:  # an XOR, of which only the parity counts
                self._add(select, HALF)
                self._add(low, HALF)
            else:  # a sum bit, which its carry may yet cancel
                self._form[node] = weight
                self._xors.add(node)
        return True

    def _replace_lone_sum_bits(self) -> None:
        """A sum bit whose carry is dropped tops a narrower word, which must not overflow."""
        form = self._form
        self._xors = {node for node in self._xors if form.get(node)}

        def rank(node: int) -> tuple[int, int]:
            lowest_set_bit = form[node] & -form[node]
            return lowest_set_bit, node

        for node in sorted(self._xors - self._slack, key=rank, reverse=True):
            if node in self._slack or node in self._queued:
                continue
            if self._replace_by_addends(node):
                return  # what that has added may cancel the others
            self._replace_by_equation(node)
            self._slack.add(node)
            if self._dead_ends > _MOST_DEAD_ENDS:
                return

    def _replace_xors_of_twins(self) -> None:
        """`(a | b) & ~(a ^ b)` is the carry of `a + b`, but was taken for that of its two gates.

        Their XOR is then left over beside `a ^ b`. As one gate of `a` and `b`, it cancels that.
        """
        for node in sorted(self._xors & self._slack):
            plain = self._graph.without_twins(node)
            if plain is None:
                continue
            gate, sum_bit = plain
            weight = self._form[node]
            if weight and self._form.get(sum_bit >> 1):
                self._add(2 * node, -weight)
                self._add(gate, weight)

    def _replace_by_addends(self, node: int) -> bool:
        """An XOR of two bits that are never both 1 is their sum. Its carry was left out."""
        select, _, low = self._fanin[node] or (0, 0, 0)
        addends = self._graph.exclusive(select, low)
        if addends is None:
            return False
        first, second = addends
        flip = (first ^ second) & 1  # then their sum is the node's complement
        weight = -self._form[node] if flip else self._form[node]
        self._add(2 * node ^ flip, -weight)
        self._add(first, weight)
        self._add(second, weight)
        return True

    def _replace_by_equation(self, node: int) -> None:
        weight = self._form[node]
        equal = self._rewriter.equation(node)
        self._dead_ends += node in self._rewriter.dead_ends
        if not equal or any(weight * coefficient % HALF for coefficient in equal.values()):
            return
        for other, coefficient in equal.items():
            literal = 2 * other if other else 1  # the constant term counts the literal 1
            self._add(literal, weight * coefficient // HALF)
        self._add(2 * node, -weight)


class Rewriter:
    """`codes` gives the code that each leaf is a bit of, where that limits its values.

    `dead_ends` are nodes that depend on most of those, and have turned out to have no equation.
    """

    def __init__(self, graph: GateGraph, codes: Mapping[int, CodeBits]) -> None:
        self._graph = graph
        self.codes = codes
        self.dead_ends: set[int] = set()
        self._equations: dict[int, Form | None] = {}

    def top_bit(self, top: int) -> TopBit | None:
        """None where the coefficients get too fine, or the net is plainly no top bit."""
        return _Rewriting(self._graph, self).run(top)

    def equation(self, top: int) -> Form | None:
        """The form that `HALF·top` is equal to, and not only congruent, given the codes' ranges."""
        if top not in self._equations:
            self._equations[top] = None  # the rewriting below may ask for it again
            found = self.top_bit(top)
            if found:
                totals = self._readings(found.total)
                equations = (self._exact(top, found.slack, total) for total in totals)
                self._equations[top] = next(filter(None, equations), None)
            is_large = not found or len(found.total) > max(_FEW_LEAVES, len(self.codes) // 2)
            if is_large and not self._equations[top]:
                self.dead_ends.add(top)
        return self._equations[top]

    def _readings(self, total: Form) -> Iterator[Form]:
        """Forms that are congruent to `total`, one of which a word may hold without overflow."""
        total = self._with_sign_bits(total)
        yield total
        # One weight can fill more than half of the word. Then it has wrapped round to the other
        # sign, where it is still the largest.
        heaviest = max(total.keys() - {0}, key=lambda node: abs(total[node]), default=0)
        if heaviest:
            turn = MODULUS if total[heaviest] < 0 else -MODULUS
            yield total | {heaviest: total[heaviest] + turn}

    def _exact(self, top: int, slack: Form, total: Form) -> Form | None:
        low, high = self._range(total)
        # The top bit counts up, or down as a sign does. Congruent numbers are equal if their
        # difference can be only one multiple of the modulus.
        for sign in (1, -1):
            word = slack | {top: slack.get(top, 0) + sign * HALF}
            least = bounds(word).low - high
            most = bounds(word).high - low
            # A word may be just full, with one bit of its sum kept apart for the next adder.
            if least % MODULUS == 0 and not self._can_meet(word, total, high, is_highest=True):
                least += 1
            if most % MODULUS == 0 and not self._can_meet(word, total, low, is_highest=False):
                most -= 1
            first_multiple = -(-least // MODULUS)
            if first_multiple == most // MODULUS:
                equal = total | {0: total.get(0, 0) + first_multiple * MODULUS}
                equal |= {node: -coefficient for node, coefficient in slack.items()}
                return {node: sign * coefficient for node, coefficient in equal.items()}
        return None

    def _can_meet(self, word: Form, total: Form, extreme: int, *, is_highest: bool) -> bool:
        """Whether a word may be lowest while `total` is at its highest, or the reverse."""
        if extreme != bounds(total)[is_highest]:
            return True
        # Only one choice of the leaves gives that extreme.
        given = {node: -((weight > 0) == is_highest) for node, weight in total.items() if node}
        cone = self._graph.cone(2 * node for node in word)
        if not all(self._graph.fanin[node] or node in given for node in cone):
            return True
        values = self._graph.values(cone, given)
        value = sum(weight for node, weight in word.items() if values[node])
        return value == bounds(word)[not is_highest]

    def _codes_in(self, total: Form) -> Iterator[CodeBits]:
        """Each code that has a bit in a form, once."""
        seen: set[int] = set()
        for node in total:
            if node not in seen and node in self.codes:
                code = self.codes[node]
                seen.update(bit >> 1 for bit in code.bits if bit > 1)
                yield code

    def _with_sign_bits(self, total: Form) -> Form:
        """`HALF` and `-HALF` are congruent. A code's bit gets the sign of the bit below it."""
        result = dict(total)
        for code in self._codes_in(total):
            below = 0
            for bit in code.bits:
                weight = result.get(bit >> 1, 0) if bit > 1 else 0
                if bit & 1:
                    weight = -weight
                elif weight == HALF and below < 0:
                    weight = -HALF
                    result[bit >> 1] = weight
                below = weight
        return result

    def _range(self, total: Form) -> Interval:
        """The range of a form, where the bits of a code take only the values of its range."""
        free = dict(total)
        low = 0
        high = 0
        for code in self._codes_in(total):
            weights = []  # of the code's bits, which may be complements of the nodes
            for bit in code.bits:
                weight = free.pop(bit >> 1, 0) if bit > 1 else 0
                if bit & 1:
                    low += weight
                    high += weight
                    weight = -weight
                weights.append(weight)
            ends = list(_block_bounds(weights, code.interval))
            low += min(ends)
            high += max(ends)
        rest = bounds(free)
        return Interval(low + rest.low, high + rest.high)


def _block_bounds(weights: Sequence[int], codes: Interval) -> Iterator[int]:
    """The least and the most of `Σ weight·bit`, over each aligned block of a range of codes.

    The codes 0 to 5 are the blocks `0xx` and `10x`, in which each `x` is free.
    """
    first = codes.low
    while first <= codes.high:
        alignment = first & -first or MODULUS
        free_bits = min(alignment, codes.high + 1 - first).bit_length() - 1
        fixed = sum(weight for place, weight in enumerate(weights) if first >> place & 1)
        yield fixed + sum(weight for weight in weights[:free_bits] if weight < 0)
        yield fixed + sum(weight for weight in weights[:free_bits] if weight > 0)
        first += 1 << free_bits
