"""An open output folder: its design, its results, and the report that shows them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bnn2pga.checks.ports import Ports
from bnn2pga.report import page
from bnn2pga.tools.design import MANIFEST, NETWORK, Design
from bnn2pga.tools.folder import Folder, Results
from bnn2pga.tools.run import Files

REPORT = "report.html"


@dataclass(frozen=True)
class Output:
    folder: Folder
    design: Design

    def record(
        self, step: str, result: dict[str, Any], files: Files | None = None, *, outdates: str = ""
    ) -> None:
        """Keep a step's result and files in place of its earlier ones, and renew the report.

        `outdates` names a step whose result was about those earlier files, and so goes.
        """
        results = self.folder.results | {step: result}
        results.pop(outdates, None)
        self.folder.record(results, {step: files or {}, "report": report(self.design, results)})


@contextmanager
def opened(path: str | Path) -> Iterator[Output]:
    """Open a compiled folder. If its design was edited, the results of before are dropped."""
    with Folder.open(Path(path)) as folder:
        design = Design.open(folder.path)
        if folder.is_stale:
            bare = report(design, {"compile": folder.results.get("compile", {})})
            folder.start_afresh([design.verilog.name, MANIFEST, NETWORK], bare)
        yield Output(folder, design)


def report(design: Design, results: Results) -> Files:
    ports = Ports.of(design.manifest)
    return {REPORT: page(design, results, ports.inputs, ports.outputs)}
