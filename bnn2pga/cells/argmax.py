"""Max and argmax, as a tournament: a binary tree of comparators and multiplexers."""

from bnn2pga.network import bits_for

from .block import Match
from .fabric import Fabric
from .logic import constant, exceeds, resized, select
from .netlist import Circuit, Word


def tournament(
    circuit: Circuit, codes: list[Word], fabric: Fabric, indexed: bool
) -> tuple[Word, Word, list[Match]]:
    """The largest code, the lowest index that has it, and the matches that found them."""
    width, index_width = max(map(len, codes)), bits_for(len(codes) - 1) if indexed else 0
    players = [(resized(code, width), constant(i, index_width)) for i, code in enumerate(codes)]
    matches = []
    while len(players) > 1:
        winners = []
        for first, second in zip(players[::2], players[1::2], strict=False):
            wins = (exceeds(circuit, second[0], first[0], fabric),)
            value, index = (
                tuple(select(circuit, wins, pair) for pair in zip(a, b, strict=True))
                for a, b in zip(first, second, strict=True)
            )
            winners.append((value, index))
            matches.append(Match(first, second, (value, index)))
        players = winners + players[2 * len(winners) :]
    return *players[0], matches
