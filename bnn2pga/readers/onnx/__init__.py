"""ONNX and QONNX graphs as integer networks, by interpreting them rather than matching patterns.

| Stage | Its job |
|---|---|
| `graph` | loads the file, and brings its nodes into one spelling |
| `symbolic` | what a tensor is meanwhile: a constant, or expressions over integer sums |
| `ops` | walks the graph, with a handler for each operator |
| `lower` | turns an expression into integer weights and activations when a later sum needs it |
| `check` | compares the network with a float execution of the graph |

`interpreter` joins them, `endings` decides what each output gives, and `tabulation` is the way out
for a float model with few inputs.
"""

from .graph.files import load
from .interpreter import interpret

__all__ = ["interpret", "load"]
