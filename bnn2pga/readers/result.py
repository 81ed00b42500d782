"""What comes of reading a model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from numpy.typing import NDArray

from bnn2pga.errors import InputError
from bnn2pga.network import Ints, Network
from bnn2pga.results.reader import ReaderCheck

# Rows of input codes and their Boolean output columns in, a network that matches every row out.
Synthesize = Callable[[Ints, Ints], Network]


class MissingRange(InputError):
    """The model has no input quantiser. Read with sample rows, the message suggests a range."""


class Original(Protocol):
    """The float model behind a network."""

    def check(self, rows: NDArray[Any] | None) -> ReaderCheck: ...

    def changed_rows(self, rows: NDArray[Any]) -> int: ...

    def near_steps(self) -> dict[str, list[int]]: ...


@dataclass(frozen=True)
class ReadModel:
    network: Network
    notes: list[str] = field(default_factory=list)  # what the user should know; no paths
    original: Original | None = None  # a network file has none
    approximate: bool = False  # inputs or weights are rounded, on request

    def check(self, rows: NDArray[Any] | None = None) -> ReaderCheck | None:
        """Check the reader on a sample of `rows`, in the model's units, or on rows of its own."""
        return self.original.check(rows) if self.original else None

    def changed_rows(self, rows: NDArray[Any]) -> int:
        """How many of `rows` get another result than from the model with nothing rounded."""
        return self.original.changed_rows(rows) if self.original else 0

    def near_steps(self) -> dict[str, list[int]]:
        """By layer, the neurons (or channels) with a sum within float rounding of a step."""
        return self.original.near_steps() if self.original else {}
