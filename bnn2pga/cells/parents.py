"""Compute a neuron from a similar one: `w_j = ±w_i + difference`, along a spanning tree."""

import numpy as np

from bnn2pga.network import Floats, Ints

from .csd import digit_count


def choose_parents(
    weights: Ints, bits: Ints, widths: Ints, max_depth: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Each neuron's parent and its sign, which is 0 where the neuron is summed from nothing.

    A difference costs the `bits` of an input for each signed digit of its weight, and a parent
    costs its width.
    """
    count = len(weights)
    price = bits.astype(np.float32)
    small = weights.astype(np.min_scalar_type(-8 * int(np.abs(weights).max(initial=1))))
    signed = np.array([[digit_count(small - s * row) @ price for row in small] for s in (1, -1)])
    # costs[parent, child]; the last parent is the empty sum.
    costs = np.vstack([signed.min(axis=0) + widths[:, None], digit_count(small) @ price])
    costs = costs + rng.random(costs.shape)
    costs[np.arange(count), np.arange(count)] = np.inf
    parents = _improve(costs, _grow(costs, max_depth), max_depth)
    flipped = signed.argmin(axis=0)[parents % count, np.arange(count)]
    return parents, np.where(parents == count, 0, 1 - 2 * flipped)


def _grow(costs: Floats, max_depth: int) -> Ints:
    """Prim's algorithm from the most central neuron, with a bound on the depth."""
    count = costs.shape[1]
    parents, best = np.full(count, count), costs[count].copy()
    depth = np.zeros(count + 1, np.int64)
    waiting = np.ones(count, np.bool_)
    node = int((np.minimum(costs[:count], best).sum(axis=1)).argmin())
    for _ in range(count):
        waiting[node] = False
        depth[node] = depth[parents[node]] + 1
        if depth[node] <= max_depth:
            closer = waiting & (costs[node] < best)
            parents[closer], best[closer] = node, costs[node, closer]
        node = int(np.where(waiting, best, np.inf).argmin())
    return parents


def _improve(costs: Floats, parents: Ints, max_depth: int) -> Ints:
    """Move neurons between levels while that helps; each takes its best parent from above."""
    count = len(parents)
    levels = np.zeros(count + 1, np.int64)
    for _ in range(min(count, max_depth + 1)):
        levels[:count] = levels[parents] + 1
    choices = np.arange(1, min(count, max_depth + 1) + 1)
    offers = np.where(levels[:, None] < levels[:count], costs, np.inf)
    for _ in range(4):
        for node in range(count):
            offers[node] = np.inf
            gains = np.minimum(costs[node] - offers.min(axis=0), 0)
            totals = (levels[:count] > choices[:, None]) @ gains
            totals += np.where(levels < choices[:, None], costs[:, node], np.inf).min(axis=1)
            levels[node] = choices[totals.argmin()]
            offers[node] = np.where(levels[node] < levels[:count], costs[node], np.inf)
            offers[:, node] = np.where(levels < levels[node], costs[:, node], np.inf)
    best: Ints = offers.argmin(axis=0)
    return best
