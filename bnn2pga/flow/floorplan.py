"""Places the block RAMs of a large folded design, so that nextpnr can place its logic around them.

Left to itself, nextpnr scatters each layer's blocks along the chip's rows of RAM, and the weights
then need more wires than those rows have. Here a layer's blocks stay together, and in their order.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np

from bnn2pga.network import Floats, Ints

# Pulls, where 1 is that of a layer's centre on one block of its weights.
_BUFFER = 3  # which feeds all of the layer's PEs
_NEIGHBOURS = (1.5, 0.75)  # among the blocks of one memory, since a PE reads several in a row
_NEXT_LAYER = 1
_STEPS_PER_BLOCK, _HOT, _COLD = 150, 3000, 3


def assign_sites(
    blocks: Iterable[str], modules: Mapping[str, float], sites: Mapping[str, tuple[int, int]]
) -> dict[str, str]:
    """A site for each block RAM that belongs to one of the `modules`.

    Blocks have Yosys's names, such as `core.conv1.weights.0.17` or `core.conv1.weights_4.0.0`.
    The modules come in the order of the data, each with its share of the chip's logic cells.
    """
    memories: dict[str, dict[str, list[str]]] = {module: defaultdict(list) for module in modules}
    for block in sorted(blocks, key=lambda block: (len(block), block)):
        if module := next((part for part in block.split(".")[::-1] if part in modules), None):
            memories[module][block.rstrip("._0123456789")].append(block)
    counts = np.array([sum(map(len, own.values())) for own in memories.values()])
    # A layer with more logic than RAM keeps some sites empty, to have room for that logic.
    empty = np.maximum(np.array([*modules.values()]) * len(sites) * 2 - counts, 0)
    empty *= min(1, (len(sites) - counts.sum()) / max(1, empty.sum()))
    places: dict[str, int] = {}
    pulls, layers, start = np.zeros((len(sites), len(sites))), [], 0
    for own, size in zip(memories.values(), counts + empty.astype(int), strict=True):
        layer, masses = slice(start, start + size), np.zeros(len(sites))
        masses[layer] = 1
        for rank, memory in enumerate(sorted(own.values(), key=len, reverse=True)):
            chain = np.arange(start, start := start + len(memory))
            places |= dict(zip(memory, chain, strict=True))
            masses[chain] = _BUFFER if rank else 1
            for gap, pull in enumerate(_NEIGHBOURS, 1):
                pulls[chain[gap:], chain[:-gap]] += pull
        if size:
            layers.append(masses / masses.sum())
            pulls += np.outer(masses, layers[-1]) / 2
        start = layer.stop
    pulls += sum(_NEXT_LAYER * np.outer(*pair) for pair in pairwise(layers))
    points, names = np.array([*sites.values()]), list(sites)
    chosen = _annealed(pulls + pulls.T, np.square(points[:, None] - points).sum(axis=2))
    return {block: names[chosen[place]] for block, place in places.items()}


def _annealed(pulls: Floats, distances: Ints) -> Ints:
    """A site for each item, with a low `Σ pull·distance` over all pairs."""
    np.fill_diagonal(pulls, 0)
    random, items = np.random.default_rng(0), np.arange(len(pulls))
    sites = items.copy()
    costs = pulls @ distances  # of each item at each site, with the others where they are
    for heat in np.geomspace(_HOT, _COLD, _STEPS_PER_BLOCK * len(items)):
        item = random.integers(len(items))
        site = sites[item]
        rises = costs[item, sites] + costs[:, site] - costs[item, site] - costs[items, sites]
        rises += 2 * pulls[item] * distances[site, sites]
        other = np.argmin(rises - heat * random.gumbel(size=len(items)))
        costs += np.outer(pulls[item] - pulls[other], distances[sites[other]] - distances[site])
        sites[[item, other]] = sites[[other, item]]
    return sites
