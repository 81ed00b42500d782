"""Canonical signed digit (CSD) recoding: weights as the fewest signed powers of two."""

import numpy as np
from numpy.typing import NDArray

from bnn2pga.network import Ints


def signed_digits(weights: Ints) -> NDArray[np.int8]:
    """Canonical signed digits (-1, 0 or 1; no two neighbours set) on a last axis, lowest first."""
    size = np.abs(weights)
    triple = 3 * size
    places = np.arange(1, max(2, int(triple.max(initial=0)).bit_length()))
    digits = ((triple[..., None] >> places) & 1) - ((size[..., None] >> places) & 1)
    signed: NDArray[np.int8] = (digits * np.sign(weights)[..., None]).astype(np.int8)
    return signed


def digit_count(weights: Ints) -> NDArray[np.uint8]:
    """How many of each weight's signed digits are set."""
    size = np.abs(weights)
    count: NDArray[np.uint8] = np.bitwise_count((3 * size ^ size) >> 1)
    return count
