"""How to read a model."""

from dataclasses import dataclass

from .declare import Options, option


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """What a model file leaves open, and the approximations that the user asks for."""

    input_range: str | None = option(
        None, "LO:HI[:STEP]", "The input values, for a model that does not quantise its own input."
    )
    output: str | None = option(
        None,
        "",
        "What a model that ends in several scores gives. Default: class.",
        choices=("class", "scores"),
    )
    round_inputs: bool = option(False, "", "Approximate: round and saturate inputs to the range.")
    weight_bits: int | None = option(
        None, "N", "Approximate: round a float first or last layer to N bits.", within=(2, 16)
    )
