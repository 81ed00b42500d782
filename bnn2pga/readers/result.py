"""What comes of reading a model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bnn2pga.errors import InputError
from bnn2pga.network import Floats, Ints, Network
from bnn2pga.results.reader import ReaderCheck

# Rows of input codes and their Boolean output columns in, a network that matches every row out.
Synthesize = Callable[[Ints, Ints], Network]


class MissingRange(InputError):
    """The model has no input quantiser. Read with sample rows, the message suggests a range."""


class Original(Protocol):
    """The float model behind a network."""

    def check(self, rows: NDArray[Any] | None, most: int) -> ReaderCheck: ...

    def changes(self, rows: NDArray[Any]) -> Floats: ...

    def near_steps(self) -> dict[str, list[int]]: ...

    def units(self) -> dict[str, list[tuple[float, float]]]: ...


@dataclass(frozen=True)
class ReadModel:
    """A network, with what is known of the model that it was read from."""

    network: Network
    notes: list[str] = field(default_factory=list)  # what the user should know; no paths
    original: Original | None = None  # a network file has none
    approximate: bool = False  # something is rounded, on request

    def check(self, rows: NDArray[Any] | None = None, *, most: int = 256) -> ReaderCheck | None:
        """Check the reader on at `most` so many of `rows`, in the model's units, or on its own."""
        return self.original.check(rows, most) if self.original else None

    def changes(self, rows: NDArray[Any]) -> Floats:
        """By row, the largest difference from the model with nothing rounded; 1 for a class."""
        return self.original.changes(rows) if self.original else np.zeros(len(rows))

    def units(self) -> dict[str, list[tuple[float, float]]]:
        """By layer, the offset and scale that make each neuron's code the model's activation."""
        return self.original.units() if self.original else {}

    def near_steps(self) -> dict[str, list[int]]:
        """By layer, the neurons (or channels) with a sum within float rounding of a step."""
        return self.original.near_steps() if self.original else {}
