"""`synth`: cell counts from Yosys, and fit and Fmax from nextpnr."""

from dataclasses import replace

from bnn2pga.flow.devices import Implementation, implement
from bnn2pga.options import verb
from bnn2pga.options.verbs import SynthOptions
from bnn2pga.results.synthesis import Synthesized

from .output import OutputFolder, opened


@verb(SynthOptions)
def synth(options: SynthOptions) -> Synthesized:
    """Synthesize the Verilog in `folder`, and with `route` also place, route and time it.

    `target` replaces the one that it was compiled for, where the Verilog allows that.
    """
    with opened(options.folder) as output:
        return synth_in(output, options.route, options.target).result


def synth_in(output: OutputFolder, routed: bool, target: str | None = None) -> Implementation:
    done = implement(output.design, target or output.design.manifest.target, routed)
    # The netlist that was simulated is replaced by this one.
    findings = replace(output.findings, netlist=None).with_result("synth", done.result)
    output.record(findings, synth=done.files)
    return done
