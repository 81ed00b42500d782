"""`verify`: simulation of the Verilog on disk against the network beside it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from bnn2pga.checks import Verification, check_simulator, verify_design
from bnn2pga.network import decode
from bnn2pga.options import Data, verb
from bnn2pga.options.verbs import VerifyOptions
from bnn2pga.readers import ReadModel

from .data import Feed
from .output import Output, opened
from .result import Result, plain
from .scores import Scores


@dataclass(frozen=True)
class Verified(Result):
    """`outputs` and `scores` are those of the simulated Verilog on the rows that were given."""

    verification: Verification = field(repr=False)
    outputs: NDArray[Any] | None = field(default=None, repr=False)
    scores: Scores | None = field(default=None, repr=False)
    wrote: list[Path] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.verification.passed and (self.scores is None or self.scores.ok)

    def as_json(self) -> dict[str, Any]:
        scores = self.scores.as_json() if self.scores else {}
        return scores | dict(plain(self.verification.summary())) | super().as_json()

    def lines(self) -> list[str]:
        return [
            *str(self.verification).splitlines(),
            *self.verification.notes,
            *(self.scores.lines() if self.scores else ()),
            *(f"Wrote {path}." for path in self.wrote),
        ]


@verb(VerifyOptions)
def verify(options: VerifyOptions) -> Verified:
    """Simulate the Verilog in `folder` against the reference, on `inputs` and its own rows."""
    with opened(options.folder) as output:
        source = ReadModel(output.design.network)
        return verify_in(output, source, options, options.simulator, options.vcd)


def verify_in(
    output: Output, source: ReadModel, data: Data, simulator: str = "builtin", vcd: bool = False
) -> Verified:
    design, component = output.design, None
    check_simulator(design, simulator)
    if simulator == "amaranth":
        from bnn2pga.flow.compile import rebuild  # only this simulator needs Amaranth

        component = rebuild(design).top
    feed = None if data.inputs is None else Feed(source, data)
    found = verify_design(design, feed, simulator=simulator, vcd=vcd, component=component)
    output.record("verify", plain(found.summary()), found.files)
    wrote = [design.folder / name for name in found.files]
    if feed is None or found.outputs is None:
        return Verified(found, wrote=wrote)
    scores = feed.finish(found.outputs)
    if scores.lines():
        output.record("data", scores.as_json())
    wrote += [] if data.save is None else [Path(data.save)]
    return Verified(found, decode(design.network, found.outputs), scores, wrote)
