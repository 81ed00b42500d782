"""All that is known of one compiled design: the `results` of `bnn2pga.json`."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self, assert_never

import msgspec

from bnn2pga.errors import InputError

from .exploration import Explored
from .proof import Proof
from .reader import ReaderCheck
from .result import Count, plain
from .scores import Inputs, Scores
from .simulation import Verification
from .synthesis import Flashable, Synthesized

Step = Literal["reader", "verify", "prove", "data", "synth", "netlist", "board", "explore"]
Finding = ReaderCheck | Verification | Proof | Scores | Synthesized | Flashable | Explored


@dataclass(frozen=True)
class Provenance:
    """What `compile` knew of the model, and `network.npz` does not hold.

    `model` is its file's name. `near_steps` has, by layer, the channels where a float executor may
    round the other way. `units` has, by hidden node of a small network, the offset and scale
    that turn each element's code into the model's value.
    """

    model: str | None = None
    notes: list[str] = field(default_factory=list)
    near_steps: dict[str, list[Count]] = field(default_factory=dict)
    units: dict[str, list[tuple[float, float]]] = field(default_factory=dict)


@dataclass(frozen=True)
class FailedCheck:
    """`subject` says exactly what the `step` checked: with which tool, device or rows."""

    step: Step
    subject: str
    title: str
    problem: str


@dataclass(frozen=True)
class Findings:
    """Each step's latest result, or None, and every failure that still stands.

    A failure goes only when the same subject is checked again, or the design changes.
    """

    compile: Provenance = field(default_factory=Provenance)
    reader: ReaderCheck | None = None
    verify: Verification | None = None
    prove: Proof | None = None
    data: Scores | None = None
    synth: Synthesized | None = None
    netlist: Verification | None = None
    board: Flashable | None = None
    explore: Explored | None = None
    failures: list[FailedCheck] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: dict[str, Any], file: Path) -> Self:
        """The inverse of `as_json`. The file may have been edited, so its types are checked."""
        try:
            found = msgspec.convert(stored, cls, dec_hook=lambda kind, value: kind(value))
        except (msgspec.ValidationError, InputError) as error:
            raise InputError(f"{file} is damaged ({error}); compile the model again") from None
        if "failures" not in stored:  # format 1 has them only in the results
            for step, result in found._results().items():
                found = found.with_result(step, result)
        return found

    def as_json(self) -> dict[str, Any]:
        stored = {
            step: result.summary() if isinstance(result, Verification | Proof) else result
            for step, result in self._results().items()
        }
        failures = {"failures": self.failures} if self.failures else {}
        return dict(plain({"compile": self.compile, **stored, **failures}))

    def with_result(self, step: Step, result: Finding, inputs: Inputs | None = None) -> Self:
        """The findings after a step has run, on the user's `inputs` if it had any."""
        subject, title, problem = self._judged(step, result, inputs)
        failures = [f for f in self.failures if (f.step, f.subject) != (step, subject)]
        if problem:
            failures.append(FailedCheck(step, subject, title, problem))
        changes: dict[str, Any] = {step: result}
        return replace(self, **changes, failures=failures)

    def _results(self) -> dict[Any, Finding]:
        return {step: result for step, result in vars(self).items() if isinstance(result, Finding)}

    def _judged(
        self, step: Step, result: Finding, inputs: Inputs | None
    ) -> tuple[str, str, str | None]:
        """A result's subject, its title for people, and its problem if it failed."""
        rows, on_rows = (inputs.digest, f" on {inputs.name or 'your rows'}") if inputs else ("", "")
        match result:
            case ReaderCheck():
                return "", "Reading the model", result.failure
            case Verification() if step == "netlist":
                target = self.synth.target if self.synth else ""
                return target, f"Simulation after synthesis for {target}", result.failure
            case Verification():
                title = f"Simulation ({result.simulator}){on_rows}"
                return f"{result.simulator} {rows}", title, result.failure
            case Proof():
                return "", "The proof", result.failure
            case Scores():
                subject = "labels" if result.differences is None else f"expected {rows}"
                return subject, f"Expected results{on_rows}", None if result.ok else result.verdict
            case Synthesized():
                # Only routing can fail a design that fits; format 1 does not say `routed`.
                is_routed = result.routed or (result.fits and not result.ok)
                title = f"{'Routing' if is_routed else 'Fit'} on {result.device}"
                return title, title, result.problem
            case Flashable():
                return result.board, f"The bitstream for {result.board}", result.problem
            case Explored():
                return "", "", None
            case _:
                assert_never(result)
