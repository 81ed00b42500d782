"""Shows that some nets of a graph of gates hold a neuron's code, for all values of its inputs.

It walks back from the code until it has met only nets that are known bits of the neuron's sum.
Simulation says which nets to try, and `linear.py` shows what they are. The gates that were passed
are then checked for every sum in the neuron's range.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from math import gcd, isqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnn2pga.network import Ints, bits_for

from ...failure import Failure, Inconclusive
from ..base.algebra import MOST_TABLE_VARIABLES
from ..base.claims import ActivationClaim
from ..base.reference import Staircase
from .activation import Activation, SumBit
from .decide import holds
from .gates import Fanin, GateGraph, functions_of
from .linear import HALF, MODULUS, CodeBits, Form, Rewriter, bounds, signed

_SAMPLES = 512  # enough that a net seldom looks like a bit of the sum by chance
_MOST_TRIES = 256  # of nets that look like bits of the sum, and are not
_SEEDS = range(8)  # of samples that may show a fault, where the proof is stuck
_MOST_BDD_LEAVES = 48  # of a neuron whose adders are not found; a larger BDD seldom stays small


class WeightedCode(NamedTuple):
    """One term of a neuron's sum."""

    weight: int
    code: CodeBits


class NeuronTask(NamedTuple):
    """`code` must be `staircase(Σ terms - least)`."""

    code: Sequence[int]
    terms: Sequence[WeightedCode]
    least: int
    staircase: Staircase

    def sums(self) -> range:
        """The excesses over the lowest sum that may occur.

        They can be fewer than the staircase takes, where a code has a constant bit or two codes
        share a net. The hardware then need not be right for the others.
        """
        form = self._form()
        step = gcd(*(weight for node, weight in form.items() if node)) or 1
        low, high = bounds(form)
        return range(max(low, low % step), min(high, self.staircase.span) + 1, step)

    def excess(self) -> Form:
        """The sum's index among the `sums`."""
        sums = self.sums()
        form = self._form()
        form[0] -= sums.start
        return {node: weight // sums.step for node, weight in form.items()}

    def _form(self) -> Form:
        form: Form = defaultdict(int, {0: -self.least})
        for weight, code in self.terms:
            for place, bit in enumerate(code.bits):
                share = weight << place
                if bit & 1:  # not b = 1 - b
                    form[0] += share
                    share = -share
                if bit > 1:
                    form[bit >> 1] += share
        return form


def check_neuron(
    graph: GateGraph, rewriter: Rewriter, task: NeuronTask, neuron: str, guesses: Sequence[int] = ()
) -> list[int]:
    """Raises `Failure` if the code is wrong for some inputs, and `Inconclusive` if it may be.

    `guesses` are nodes that may be top bits of the sum. If they are not enough, and a search finds
    others, it gives those.
    """
    tops: list[int] = []
    if _is_right_by_guesses(graph, rewriter, task, guesses):
        return tops
    is_right = _is_right(graph, rewriter, task, tops)
    if is_right is None:
        raise Inconclusive(f"the logic of {neuron} has no adders that the proof can follow")
    if not is_right:
        raise Failure(f"{neuron} does not give the network's code")
    return tops


def _is_right_by_guesses(
    graph: GateGraph, rewriter: Rewriter, task: NeuronTask, guesses: Sequence[int]
) -> bool:
    if not guesses:
        return False
    excess = task.excess()
    known: dict[int, SumBit] = {}
    for top in guesses:
        known = _identified(rewriter, excess, top) | known
    if not all(node in known or graph.fanin[node] for node in graph.cone(task.code, known)):
        return False
    return Activation(graph, task.code, known, task.sums()).gives(task.staircase)


def _is_right(
    graph: GateGraph, rewriter: Rewriter, task: NeuronTask, tops: list[int]
) -> bool | None:
    """Tries the methods from the cheapest on. None if none of them decides.

    `tops` gets the top bits of the sum, if a search finds them.
    """
    cone = graph.cone(task.code)
    inputs = {bit >> 1 for _, code in task.terms for bit in code.bits if bit > 1}
    leaves = inputs | {node for node in cone if not graph.fanin[node]}
    # A PE can read a code and give it the weight 0.
    unweighted = (rewriter.codes[node] for node in leaves - inputs if node in rewriter.codes)
    others = {id(code): code for code in unweighted}.values()
    if len(leaves) <= MOST_TABLE_VARIABLES:
        return _is_right_as_a_whole(graph, task, others)

    search = _Search(graph, rewriter, task, _Samples(graph, task, cone, leaves, seed=0), cone)
    known = search.sum_bits()
    if known is not None:
        tops += search.tops
        if search.rewired:
            graph = graph.rewired(search.rewired)
        return Activation(graph, task.code, known, task.sums()).gives(task.staircase)

    if any(_Samples(graph, task, cone, leaves, seed).show_a_fault() for seed in _SEEDS):
        return False
    if len(leaves) <= _MOST_BDD_LEAVES:
        return _is_right_as_a_whole(graph, task, others)
    return None


def _is_right_as_a_whole(graph: GateGraph, task: NeuronTask, others: Iterable[CodeBits]) -> bool:
    """By a truth table or a BDD over the inputs' bits, which needs no adders to be found."""
    terms = [*task.terms, *(WeightedCode(0, code) for code in others)]
    ranges = tuple((weight, code.interval) for weight, code in terms)
    bits = bits_for(task.staircase.span)
    claim = ActivationClaim(ranges, -task.least, bits, task.staircase, len(task.code))
    return holds(graph, claim, [code.bits for _, code in terms], [task.code])


class _Samples:
    """A neuron's gates on random inputs, whose sums cover the whole range.

    `values` has each node's, as an integer with a bit for each sample. `excess` is the task's.
    """

    def __init__(
        self, graph: GateGraph, task: NeuronTask, cone: list[int], leaves: set[int], seed: int
    ) -> None:
        self._task = task
        self.form = task.excess()
        rng = np.random.default_rng(seed)
        codes = self._codes(rng)
        # Leaves that are no part of the sum are 0 for the seed 0, since they may be bits of a code.
        noise = rng.integers(0, 2 if seed else 1, (len(leaves), _SAMPLES))
        levels = dict(zip(leaves, noise, strict=True))
        for (_, code), values in zip(task.terms, codes, strict=True):
            for place, bit in enumerate(code.bits):
                if bit > 1:
                    levels[bit >> 1] = (values >> place ^ bit) & 1
        bits = np.array(list(levels.values()))
        coefficients = np.array([self.form.get(node, 0) for node in levels])
        self.excess: Ints = coefficients @ bits + self.form[0]
        packed = np.packbits(bits, axis=1, bitorder="little")
        given = {
            node: int.from_bytes(data, "little") for node, data in zip(levels, packed, strict=True)
        }
        self.values = graph.values(cone, given)

    def _codes(self, rng: np.random.Generator) -> Ints:
        """By term and sample.

        Even odds would give only sums near the middle. So the first samples lean ever more to the
        codes that lower the sum, and the last to those that raise it.
        """
        terms = self._task.terms
        intervals = np.array([code.interval for _, code in terms]).reshape(-1, 2)
        low = intervals[:, :1]
        high = intervals[:, 1:]
        lean = np.linspace(-1, 1, _SAMPLES)
        rises = np.array([weight > 0 for weight, _ in terms])[:, None]
        even = rng.integers(low, high, (len(terms), _SAMPLES), endpoint=True)
        extreme = np.where(rises == (lean > 0), high, low)
        return np.where(rng.random(even.shape, np.float32) < np.abs(lean), extreme, even)

    def show_a_fault(self) -> bool:
        task = self._task
        bits = np.array([_unpacked(value) for value in functions_of(task.code, self.values)])
        given = (1 << np.arange(len(task.code))) @ bits
        sums = task.sums()
        excess = sums.start + self.excess * sums.step
        is_possible = (excess >= 0) & (excess <= task.staircase.span)
        return bool((given != task.staircase(excess))[is_possible].any())


class _Search:
    """Looks for the bits of one neuron's sum.

    `tops` has the highest of each word, and
    `rewired` has gates that read them in disguise.
    """

    def __init__(
        self,
        graph: GateGraph,
        rewriter: Rewriter,
        task: NeuronTask,
        samples: _Samples,
        cone: list[int],
    ) -> None:
        self._graph = graph
        self._rewriter = rewriter
        self._code = task.code
        self._samples = samples
        self.tops: list[int] = []
        self.rewired: dict[int, Fanin] = {}
        depths = {0: 0}
        for node in cone:
            select, high, low = graph.fanin[node] or (0, 0, 0)
            depths[node] = 1 + max(depths[select >> 1], depths[high >> 1], depths[low >> 1])
        self._depths = depths

        # The hardware may count in a smaller unit. Bit `k` of its sum plus a constant, less bit `k`
        # of its sum, changes at most once along the samples in the order of the lower bits. So that
        # order and that bit are kept, for each unit and each `k`.
        sums = samples.excess * np.array(_odd_divisors(task.sums().step))[:, None, None]
        places = np.arange(bits_for(sums.max()) + 1)[:, None]
        lower_bits = sums & ((1 << places) - 1)
        self._order = np.argsort(lower_bits.reshape(-1, _SAMPLES), axis=1)
        bits = (sums >> places & 1).reshape(-1, _SAMPLES).astype(np.uint8)
        self._bits = np.take_along_axis(bits, self._order, axis=1)

    def sum_bits(self) -> dict[int, SumBit] | None:
        """Nodes that together decide the code, each as a bit of the sum.

        The deepest are tried first, since a top bit also gives all those below it.
        """
        known: dict[int, SumBit] = {}
        seen = {bit >> 1 for bit in self._code} | {0}
        waiting = sorted((-self._depths[node], node) for node in seen - {0})
        misses = 0
        while waiting and misses < _MOST_TRIES:
            _, node = heapq.heappop(waiting)
            if node not in known and self._looks_like_sum_bit(node):
                known = _identified(self._rewriter, self._samples.form, node) | known
                if node in known:
                    self.tops.append(node)
                else:
                    misses += 1
            if node in known:
                continue
            fanin = self._graph.fanin[node]
            if fanin is None:  # the code reads an input past the sum
                return None
            hidden = self._hidden_carry(fanin)
            if hidden:
                fanin, bits = hidden
                self.rewired[node] = fanin
                known = bits | known
            for other in {literal >> 1 for literal in fanin} - seen - known.keys():
                seen.add(other)
                heapq.heappush(waiting, (-self._depths[other], other))
        return None if waiting else known

    def _looks_like_sum_bit(self, node: int) -> bool:
        rest = _unpacked(self._samples.values[node])[self._order] ^ self._bits
        changes = (rest[:, 1:] != rest[:, :-1]).sum(axis=1)
        return bool(changes.min() <= 1)

    def _hidden_carry(self, fanin: Fanin) -> tuple[Fanin, dict[int, SumBit]] | None:
        """An equal gate that reads the sum's top bit, and the bits of that sum.

        Where that bit is a half adder's carry, the graph's normal form can merge it with the
        activation: `a & b | (a ^ b) & y` becomes `a ^ b ? y : a`. There `a` only counts where the
        XOR is 0, so the carry can take its place again.
        """
        graph = self._graph
        select, *branches = fanin
        if not graph.is_xor(select >> 1) or not self._looks_like_sum_bit(select >> 1):
            return None
        operands = {literal >> 1 for literal in graph.fanin[select >> 1] or ()}
        for side, flip in product((0, 1), (0, 1)):
            if branches[side] >> 1 not in operands:
                continue
            carry = graph.mux(select ^ side, branches[side] ^ flip, 0)
            bits = _identified(self._rewriter, self._samples.form, carry >> 1) if carry > 1 else {}
            if bits:
                branches[side] = carry ^ flip
                return (select, branches[0], branches[1]), bits
        return None


def _identified(rewriter: Rewriter, excess: Form, top: int) -> dict[int, SumBit]:
    """`top`, and the bits below it, if it tops a multiple of the sum."""
    found = rewriter.top_bit(top)
    if found is None:
        return {}
    total = found.total
    for factor in _likely_factors(total, excess):
        # Low bits that no adder has touched join the slack.
        slack = dict(found.slack)
        for node in total.keys() | excess.keys():
            missing = signed(factor * excess.get(node, 0) - total.get(node, 0))
            if node and missing:
                slack[node] = missing
        # Now `HALF·top + slack` is `factor·excess` and a constant. If the slack spans less
        # than `HALF`, it cannot reach the top bit.
        low, high = bounds(slack)
        if high - low >= HALF:
            continue
        offset = (total.get(0, 0) - factor * excess[0] - low) % MODULUS
        word = {top: HALF}
        # If the slack's weights are different powers of two, its nodes are the lower bits.
        powers = {abs(weight) for weight in slack.values() if weight.bit_count() == 1}
        if len(powers) == len(slack):
            word |= slack
        return {
            node: SumBit(factor, offset, abs(weight).bit_length() - 1, weight < 0)
            for node, weight in word.items()
        }
    return {}


def _likely_factors(total: Form, excess: Form) -> list[int]:
    """Guesses at the number that `total` is `excess` times."""
    pairs = [(total[node], excess[node]) for node in total if node and excess.get(node)]
    ratios = Counter(found // weight for found, weight in pairs if found % weight == 0)
    factors = [ratio for ratio, _ in ratios.most_common(2)]
    # For a low bit, most of the weights have wrapped round. An odd one can still be divided by.
    for found, weight in pairs:
        if weight & 1:
            factors.append(signed(found * pow(weight, -1, MODULUS)))
            break
    return factors


def _odd_divisors(number: int) -> list[int]:
    odd = number // (number & -number)
    small = [divisor for divisor in range(1, isqrt(odd) + 1) if odd % divisor == 0]
    return sorted({*small, *(odd // divisor for divisor in small)})


def _unpacked(value: int) -> NDArray[np.uint8]:
    """A net's level in each sample."""
    data = (value % (1 << _SAMPLES)).to_bytes(_SAMPLES // 8, "little")
    return np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
