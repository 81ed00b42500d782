"""The parameters of `explore`."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .declare import option
from .hardware import Hardware
from .reading import Reading

if TYPE_CHECKING:
    from onnx import ModelProto

    from bnn2pga.network import Network


@dataclass(frozen=True)
class ExploreOptions(Reading):
    """List the designs worth having, from estimates: rate, size, devices and options.

    MODEL may also be an output folder, whose report then shows them.

    Example:
    bnn2pga explore examples/digits.npz --target ice40
    """

    model: "str | Path | Network | ModelProto"
    _: KW_ONLY
    target: str | None = option(None, "T", "A family or a device. Default: all that can be routed.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target is not None:
            Hardware(target=self.target)
