"""Seeded single changes to a model's Verilog: does `prove` accept only those that change nothing?

Each mutant that is `proved` must be shown equal to the original by other means. It is `equivalent`
if `equivalence.py` or `taint.py` shows that its ports behave alike in every clock. Or else it is
`exhausted` if `verify` gives it every input, under stalls and resets, and finds no fault. One that
is neither is `open`, and makes this script fail. `partial` and `none` count as `undecided`.

With --bus, only the slave and the registers are changed, and only `equivalent` will do.
"""

import argparse
from collections import Counter
from functools import cache
from itertools import islice, product
from unittest import mock

from equivalence import are_equivalent
from mutants import mutants
from subjects import Subject
from taint import power_up_is_harmless

import bnn2pga
from bnn2pga.checks import whole
from bnn2pga.checks.proof import prove_design
from bnn2pga.tools.design import Design
from bnn2pga.tools.run import workspace

COLUMNS = ("mutants", "failed", "undecided", "proved", "equivalent", "exhausted", "open", "caught")


def verified(design: Design):
    return whole.verify_whole(design, None, simulator="builtin", vcd=False)


def judge(design: Design, original: str, options: argparse.Namespace) -> list[str]:
    """The columns in which the mutant on disk counts. `caught` is by `verify`."""
    verdict = whole.prove_whole(design).verdict
    if verdict == "failed" and options.accepted_only:
        return [verdict]
    if verdict != "proved":
        columns = [verdict if verdict == "failed" else "undecided"]
        return columns if verified(design).passed else [*columns, "caught"]
    versions = (design, original, design.verilog.read_text())
    if are_equivalent(*versions, options.seconds) or power_up_is_harmless(*versions):
        return [verdict, "equivalent"]
    found = verified(design)
    if not found.passed:
        return [verdict, "open", "caught"]
    return [verdict, "exhausted" if found.exhaustive and not design.manifest.bus else "open"]


def measure(design: Design, options: argparse.Namespace) -> Counter:
    """The number of mutants, by kind and column."""
    original = design.verilog.read_text()
    if whole.prove_whole(design).verdict != "proved" or not verified(design).passed:
        raise SystemExit("the original does not pass")
    # A bus's modules come before its core's.
    stop = original.index(f"module {design.inner[0].manifest.top} ") if design.inner else None
    totals = Counter()
    for mutant in islice(mutants(original, options.seed, stop), options.count):
        design.verilog.write_text(mutant.verilog)
        columns = judge(design, original, options)
        if columns[0] != "failed":
            print(f"{mutant.kind}, {mutant.description}: {', '.join(columns)}", flush=True)
        totals.update(product((mutant.kind, "all"), ("mutants", *columns)))
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a file, or random:SIZES:W:X as for the other benchmarks")
    parser.add_argument("--input-range")
    parser.add_argument("--arch", default="tree")
    parser.add_argument("--target", default="generic")
    parser.add_argument("--interval", type=int)
    parser.add_argument("--stream-width", type=int)
    parser.add_argument("--bus")
    parser.add_argument("--accepted-only", action="store_true", help="do not verify what fails")
    parser.add_argument("--seconds", type=int, default=20, help="for ABC, on each mutant")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    is_random = options.model.startswith("random:")
    with workspace() as folder:
        design = bnn2pga.compile(
            Subject.parse(options.model).network if is_random else options.model,
            folder,
            input_range=options.input_range,
            arch=options.arch,
            target=options.target,
            interval=options.interval,
            stream_width=options.stream_width,
            bus=options.bus,
        ).design
        # No mutant of a bus changes the core, so that is proved once.
        core_proof = cache(lambda: prove_design(design.inner[0]))
        prove = (lambda core: core_proof()) if design.inner else prove_design
        with mock.patch.object(whole, "prove_design", prove):
            totals = measure(design, options)
    print(f"| kind | {' | '.join(COLUMNS)} |\n|---{'|---:' * len(COLUMNS)}|")
    for kind in sorted({kind for kind, _ in totals}, key=lambda kind: (kind == "all", kind)):
        print(f"| {kind} | {' | '.join(str(totals[kind, name]) for name in COLUMNS)} |")
    if totals["all", "open"]:
        raise SystemExit("`prove` accepted a mutant that is not shown equal")


if __name__ == "__main__":
    main()
