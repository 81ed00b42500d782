"""What each supported operator does to the interpreter's tensors."""

from ..graph.spellings import ML, QONNX
from . import decisions, dense, elementwise, plumbing, quantisers, windows
from .call import Handler

HANDLERS: dict[str, dict[str, Handler]] = {
    "": {
        **elementwise.HANDLERS,
        **quantisers.HANDLERS,
        **plumbing.HANDLERS,
        **dense.HANDLERS,
        **windows.HANDLERS,
        **decisions.HANDLERS,
    },
    QONNX: {**quantisers.QONNX_HANDLERS, **dense.QONNX_HANDLERS},
    ML: decisions.ML_HANDLERS,
}
