"""The two kinds of Boolean function that a neuron may be, and how each is fitted.

`costs[entry]` is the loss that the neuron adds by firing on that entry's rows.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from typing import Protocol

import numpy as np

from bnn2pga.network import Floats, Ints

from .histogram import Counts, Histogram
from .problem import Bytes

# Small weights keep a threshold neuron cheap in the architectures that add them up.
_WEIGHTS = np.array([3, -3, 2, -2, 4, -4, 1, -1, 5, -5, 6, -6, 7, -7, 0])


@dataclass(frozen=True)
class Fitted:
    """A function, and the loss that it adds."""

    table: Bytes
    weights: Ints
    cost: float


class FunctionKind(Protocol):
    def freedom(self, inputs: int) -> float:
        """How well it can follow noise, compared with a table of six inputs."""

    def fit(self, costs: Floats, weights: Ints) -> Fitted:
        """The best function near the one with these weights."""

    def rank(self, others: Histogram, weights: Ints) -> Counts:
        """For each candidate as one more input beside `others`, about twice the cost of `fit`.

        The result may be off by a constant that depends only on the rows.
        """


class AnyTable:
    """Any truth table. It fires wherever that lowers the loss."""

    def freedom(self, inputs: int) -> float:
        return float(2 ** (inputs / 2) / 8)

    def fit(self, costs: Floats, weights: Ints) -> Fitted:
        return Fitted((costs < 0).view(np.uint8), weights, float(np.minimum(costs, 0).sum()))

    def rank(self, others: Histogram, weights: Ints) -> Counts:
        # 2·min(x, 0) is x - |x|, and the x add up to the same for every candidate.
        sizes = np.abs(others.high) + np.abs(others.total - others.high)
        ranks: Counts = -sizes.sum(axis=0, dtype=np.int16)
        return ranks


class WeightedThreshold:
    """It fires where a weighted sum of its inputs reaches a threshold."""

    def freedom(self, inputs: int) -> float:
        return float((inputs + 1) ** 0.5 / 8)

    def fit(self, costs: Floats, weights: Ints) -> Fitted:
        tried = _neighbours(weights)
        sums = tried @ entry_bits(len(weights)).T
        below_top = sums.max(axis=1, keepdims=True) - sums
        # Column c holds the cost of firing on the c highest sums.
        width = below_top.max() + 2
        places = below_top + 1 + width * np.arange(len(tried))[:, None]
        by_sum = np.bincount(places.ravel(), np.tile(costs, len(tried)), width * len(tried))
        # Without the rounding, errors in the last bit would decide between equal functions.
        running = by_sum.reshape(-1, width).cumsum(axis=1).astype(np.float32)
        best, reach = divmod(int(running.argmin()), width)
        table = (below_top[best] < reach).view(np.uint8)
        return Fitted(table, tried[best], float(running[best, reach]))

    def rank(self, others: Histogram, weights: Ints) -> Counts:
        # The new input's weight and the threshold amount to one threshold for each of its values.
        sums = entry_bits(len(weights)) @ weights
        order = np.argsort(-sums, kind="stable")
        ends = np.append(np.flatnonzero(np.diff(sums[order])), -1)
        high, total = (
            x[order].cumsum(axis=0, dtype=np.int16)[ends] for x in (others.high, others.total)
        )
        ranks: Counts = 2 * (high.min(axis=0, initial=0) + (total - high).min(axis=0, initial=0))
        return ranks


@cache
def entry_bits(inputs: int) -> Ints:
    """The inputs at each entry of a truth table, as `(entries, inputs)`."""
    return np.arange(1 << inputs)[:, None] >> np.arange(inputs) & 1


def _neighbours(weights: Ints) -> Ints:
    """These weights, then those with any one replaced, then those with two moved by 1."""
    is_slot = np.eye(len(weights), dtype=np.bool_)
    replaced = np.where(is_slot, _WEIGHTS[:, None, None], weights).reshape(-1, len(weights))
    moved = np.clip(weights + _pair_steps(len(weights)), _WEIGHTS.min(), _WEIGHTS.max())
    return np.vstack([weights, replaced, moved])


@cache
def _pair_steps(inputs: int) -> Ints:
    pairs = combinations(np.eye(inputs, dtype=np.int64), 2)
    return np.array([a * x + b * y for x, y in pairs for a, b in product((1, -1), repeat=2)])
