"""Shows that some nets of a graph of gates hold the max or the argmax of some codes.

SAT is slow on a whole argmax of many codes. So the hardware's matches between neighbours are found
by simulation and checked one by one, which leaves SAT only the last.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bnn2pga.network import bits_for

from ..algebra import Algebra, Bits
from ..claims import ALWAYS, ArgmaxClaim, Wanted
from .gates import GateGraph
from .neurons import holds

Word = list[int]  # literals of the graph

_ROWS = 4096  # so that a wide comparison meets ties, and first differs in each place


@dataclass(frozen=True)
class _Match:
    """Of two values: whether the second is better, and the better one."""

    is_max: bool

    def __call__(self, logic: Algebra, operands: list[Bits]) -> Wanted:
        first, second = operands
        wins = logic.exceeds(second, first) if self.is_max else logic.exceeds(first, second)
        return [[wins], logic.choose(wins, second, first)], ALWAYS


def is_best(
    graph: GateGraph, codes: Sequence[Word], is_max: bool, value: Word | None, index: Word | None
) -> bool:
    """Whether `value` is the best of the codes, and `index` the lowest place that has it."""
    bits = max(map(len, [*codes, value or ()]))
    index_bits = 0 if index is None else max(len(index), bits_for(len(codes) - 1))
    results = [word and _wide(word, size) for word, size in ((value, bits), (index, index_bits))]
    players = [
        [_wide(code, bits), [place >> k & 1 for k in range(index_bits)]]
        for place, code in enumerate(codes)
    ]
    finalists, cut = _played(graph, players, is_max, [*(value or ()), *(index or ())])
    # The cut forgets what the winners have in common, which odd hardware could rely on.
    for each, stops in [(finalists, cut), (players, set[int]())][: 1 + bool(cut)]:
        operands = [word for player in each for word in player]
        if holds(graph, ArgmaxClaim(is_max), operands, results, cut=stops, by_sat=len(each) > 2):
            return True
    return False


def _wide(word: Word, bits: int) -> Word:
    return word + [0] * (bits - len(word))


def _played(
    graph: GateGraph, players: list[list[Word]], is_max: bool, results: Word
) -> tuple[list[list[Word]], set[int]]:
    """The players that are left after all matches that can be found, and those matches' nodes."""
    readers = defaultdict(list)
    for node in graph.cone(results) if len(players) > 2 else ():
        for literal in graph.fanin[node] or ():
            readers[literal >> 1].append(node)
    players, cut, place = list(players), set[int](), 0
    while len(players) > 2 and place + 1 < len(players):
        (first, first_index), (second, second_index) = players[place : place + 2]
        if (found := _match(graph, readers, first, second, is_max)) is None:
            place += 1
            continue
        (wins,), value = found
        pairs = zip(second_index, first_index, strict=True)
        players[place : place + 2] = [[value, [graph.mux(wins, *pair) for pair in pairs]]]
        cut |= {literal >> 1 for literal in (wins, *value)} - {0}
        place = max(0, place - 1)
    return players, cut


def _match(
    graph: GateGraph, readers: dict[int, list[int]], first: Word, second: Word, is_max: bool
) -> list[Word] | None:
    """The nets that `_Match` describes, if the hardware has them."""
    rng, values = random.Random(0), {0: 0}
    for a, b in zip(first, second, strict=True):
        values.setdefault(a >> 1, rng.getrandbits(_ROWS))
        differs = rng.getrandbits(_ROWS)
        for share in range(1, 4):  # ever fewer differences in ever fewer rows
            differs &= rng.getrandbits(_ROWS) | (1 << _ROWS * share // 4) - 1
        values.setdefault(b >> 1, values[a >> 1] ^ -((a ^ b) & 1) ^ differs)
    cut = set(values) - {0}
    waiting = list(cut)
    while waiting:
        for node in readers.get(waiting.pop(), ()):
            fanin = graph.fanin[node] or ()
            if node not in values and all(literal >> 1 in values for literal in fanin):
                values[node] = Algebra().mux(*(values[b >> 1] ^ -(b & 1) for b in fanin))
                waiting.append(node)
    literals = {
        (value ^ -flip) % (1 << _ROWS): 2 * node + flip
        for node, value in sorted(values.items(), reverse=True)
        for flip in (0, 1)
    }
    operands: list[Bits] = [[values[b >> 1] ^ -(b & 1) for b in word] for word in (first, second)]
    wanted, _ = _Match(is_max)(Algebra(), operands)
    found = [[literals.get(bit % (1 << _ROWS), -1) for bit in word] for word in wanted]
    if min(map(min, found)) < 0:
        return None
    return found if holds(graph, _Match(is_max), [first, second], found, cut=cut) else None
