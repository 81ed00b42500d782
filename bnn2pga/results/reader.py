"""What the check of a model's reading found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReaderCheck:
    """The integer network against a float execution of the model that it was read from."""

    rows: int
    passed: bool
    failure: str | None  # names the first layer that differs
    rounding: list[str]  # differences that float rounding explains
