"""A model in, its network out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto

from bnn2pga.options import Reading
from bnn2pga.readers.ranges import suggest_range
from bnn2pga.readers.result import MissingRange, ReadModel, Synthesize

from .check.comparison import Comparison
from .endings import find_endings
from .graph.model import OnnxGraph, describe
from .lower.assemble import assemble
from .ops.walk import GraphWalk
from .refusals import Inexact, Unquantised, as_refusal
from .tabulation import can_tabulate, tabulate


def interpret(
    model: ModelProto,
    reading: Reading | None = None,
    *,
    sample: NDArray[Any] | None = None,
    synthesize: Synthesize | None = None,
) -> ReadModel:
    """Read a model exactly, or refuse it. `read_model` describes `sample` and `synthesize`."""
    reading = reading or Reading()
    # Overflow and NaN are looked for where they matter: in the values that a function takes.
    with np.errstate(all="ignore"), as_refusal("the model"):
        walk = GraphWalk(OnnxGraph(model), reading)
        try:
            return _exactly(walk, reading)
        except Unquantised as error:
            suggestion = None if sample is None else suggest_range(sample)
            advice = "state its values with --input-range=LO:HI[:STEP]"
            advice += f"; the given rows fit {suggestion}" if suggestion else ", such as 0:255"
            raise MissingRange(f"{error}; {advice}") from None
        except Inexact as error:
            if synthesize is None or not can_tabulate(walk):
                raise
            return _from_table(walk, reading, synthesize, error)


def _from_table(
    walk: GraphWalk, reading: Reading, synthesize: Synthesize, error: Inexact
) -> ReadModel:
    if (table := tabulate(walk, reading, synthesize)) is None:
        if "--output class" not in str(error) and reading.output != "class":
            error.args = (f"{error}; or compile the table of its decisions with --output class",)
        raise error
    notes = [
        f"The model is not an integer network at {error.place}, so it was tabulated over all "
        f"{len(table.rows):,} inputs and that table was synthesized exactly."
    ]
    if reading.output is None and any(node.is_class for node in table.network.outputs.values()):
        notes.append("It gives a class.")
    return ReadModel(table.network, notes, table, approximate=reading.round_inputs)


def _exactly(walk: GraphWalk, reading: Reading) -> ReadModel:
    endings, notes = find_endings(walk, reading.output)
    network, names = assemble(walk.inputs, endings, rounds=reading.round_inputs)
    rounds = any(node.rounds for node in network.inputs.values())
    if reading.round_inputs and not rounds:
        notes.append("The model quantises its own input, so --round-inputs changes nothing.")
    for tensor in walk.context.rounded:
        node = walk.graph.maker(tensor)
        assert node is not None
        notes.append(f"The weights of {describe(node)} were rounded to {reading.weight_bits} bits.")
    if reading.weight_bits and not walk.context.rounded:
        notes.append("No first or last layer has float weights, so --weight-bits changes nothing.")
    original = Comparison(walk, endings, network, names)
    return ReadModel(network, notes, original, approximate=rounds or bool(walk.context.rounded))
