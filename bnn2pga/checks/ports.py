"""The ports that a manifest promises."""

from dataclasses import dataclass

from bnn2pga.network import Beats
from bnn2pga.tools.manifest import Manifest

from .result import Failure

CLOCK = "clk"
CONFIG_BITS = 32


@dataclass(frozen=True)
class Ports:
    """Widths by name."""

    inputs: dict[str, int]
    outputs: dict[str, int]

    @classmethod
    def of(cls, manifest: Manifest) -> "Ports":
        if manifest.interface == "comb":
            return cls({"x": manifest.input.width}, {"y": manifest.output.width})
        inputs = {CLOCK: 1, "rst": 1, "s_axis_tdata": data_width(manifest.input)}
        outputs = {"m_axis_tdata": data_width(manifest.output)}
        inputs |= {"s_axis_tvalid": 1, "m_axis_tready": 1}
        outputs |= {"m_axis_tvalid": 1, "s_axis_tready": 1}
        if manifest.framed:
            inputs["s_axis_tlast"] = outputs["m_axis_tlast"] = 1
        if manifest.reloadable:
            inputs |= {"cfg_tdata": CONFIG_BITS, "cfg_tvalid": 1}
            outputs["cfg_tready"] = 1
        return cls(inputs, outputs)

    @property
    def widths(self) -> dict[str, int]:
        return self.inputs | self.outputs

    def require(self, found: "Ports") -> None:
        """Fail unless the Verilog has exactly these ports."""
        for name in self.widths | found.widths:
            if (has := found._describe(name)) != (needs := self._describe(name)):
                raise Failure(f"its port `{name}` is {has}, but by the manifest it is {needs}")

    def _describe(self, name: str) -> str:
        if name not in self.widths:
            return "absent"
        return f"a {self.widths[name]}-bit {'input' if name in self.inputs else 'output'}"


def data_width(beats: Beats) -> int:
    """The width of `tdata`: whole bytes."""
    return beats.width + -beats.width % 8


def weights_file(manifest: Manifest) -> str:
    """The name of a reloadable design's words for its `cfg` port."""
    return f"{manifest.top}_weights.hex"
