"""`read` and `inspect`: a model as an integer network, and what can be said of it."""

from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

from bnn2pga import limits
from bnn2pga.data.inputs import input_sample
from bnn2pga.data.naming import input_names
from bnn2pga.data.rows import read_rows
from bnn2pga.errors import CheckError, InputError
from bnn2pga.network import Ints, Network, terms
from bnn2pga.network.raw import RawFormat, with_raw_inputs
from bnn2pga.options import Data, Reading, verb
from bnn2pga.options.sources import Source
from bnn2pga.options.verbs import InspectOptions
from bnn2pga.readers import MissingRange, ReadModel, read_model
from bnn2pga.report.facts import Facts, NodeFacts, describe
from bnn2pga.results.result import Result, columns, counted, plain, portion
from bnn2pga.results.scores import Scores
from bnn2pga.scoring import with_changes
from bnn2pga.scoring.importance import ranked_inputs

from .data import Feed

# These three are choices, not measurements.
_LISTED = 10  # findings of one kind, in text
_CALIBRATION_ROWS = 1000  # enough to tell a change of one point
_CHECKED_ROWS = 16  # a misread operator shows on nearly any row; `build` checks more

_ASCII = str.maketrans("×−", "x-")


@verb(InspectOptions)
def read(options: InspectOptions) -> Network:
    """The integer network of a model file."""
    return load(options).network


def load(options: InspectOptions, data: Data | None = None) -> ReadModel:
    """Read a model, and check on a few rows that the network equals it."""
    source = load_unchecked(options, data)
    check = source.check(most=_CHECKED_ROWS)
    if check and not check.passed:
        raise CheckError(
            f"{_model_name(options)}: bnn2pga has misread it: {check.failure}. Nothing was "
            "written; please report this, with the model"
        )
    if check and not check.rows:  # it says why the float model could not be run
        return replace(source, notes=source.notes + check.rounding)
    return source


def load_unchecked(options: InspectOptions, data: Data | None = None) -> ReadModel:
    """Read a model. The rows in `data` serve to suggest an input range that is missing."""
    raw = None if options.raw is None else RawFormat.parse(options.raw, options.round_inputs)
    source = _read(options, data, raw)
    if raw is None:
        return source
    try:
        network = with_raw_inputs(source.network, raw)
    except InputError as error:
        raise InputError(f"{_model_name(options)}: {error}") from None
    return replace(source, network=network)


def _model_name(options: InspectOptions) -> object:
    return options.model if isinstance(options.model, str | PathLike) else "the model"


def _read(options: InspectOptions, data: Data | None, raw: RawFormat | None) -> ReadModel:
    model = options.model
    reading = Reading.of(options)
    if isinstance(model, Network):
        if reading != Reading(raw=reading.raw):
            raise InputError("reading options are for a model file; a Network is read already")
        if not model.outputs:
            raise InputError("the network has no output; add an Output node")
        return ReadModel(model)
    try:
        source = read_model(model, reading, synthesize=_synthesize)
    except MissingRange:
        if raw and 1 << raw.encoding.bits <= limits.LEVELS:  # the integers are the range
            return _read(replace(options, input_range=raw.as_range()), data, None)
        if data is None or data.inputs is None:
            raise
        return read_model(model, reading, sample=input_sample(data.inputs, header=data.header))
    if reading.calibration is None or (data and data.inputs is not None):
        return source
    return replace(source, notes=source.notes + _calibration_changes(source, reading.calibration))


def _calibration_changes(source: ReadModel, calibration: Source) -> list[str]:
    """What the rounding does to the first rows of `--calibration`, for want of other rows."""
    try:
        values = next(read_rows(source.network, calibration)).values[:_CALIBRATION_ROWS]
    except InputError:  # they give ranges even where they lie off the input's grid
        return []
    found = with_changes(Scores(len(values)), source.network, source.changes(values))
    return [f"{found.rounding} These are from --calibration; --inputs measures others."]


def feed_for(source: ReadModel, options: InspectOptions, data: Data) -> Feed:
    """The rows for a model that is at hand, and so can be read again for its scores."""
    return Feed(source, data, source.near_steps(), lambda: load(replace(options, output="scores")))


def _synthesize(rows: Ints, bits: Ints) -> Network:
    from bnn2pga.training import exact_network  # SciPy is slow to import, and rarely needed

    return exact_network(rows, bits)


def listed_findings(facts: Facts, *kinds: str) -> list[str]:
    """The first few messages of each kind."""
    lines = []
    for kind in kinds:
        messages = [finding.message for finding in facts.findings if finding.kind == kind]
        lines += messages[:_LISTED]
        if len(messages) > _LISTED:
            lines.append(f"... and more of the kind '{kind}'; `inspect --json` lists more.")
    return lines


@dataclass(frozen=True)
class Inspected(Result):
    """`near_steps` has, by layer, the neurons where a float executor may round the other way.

    `importances` ranks the inputs of a table's model, the most important first.
    """

    network: Network = field(repr=False)
    facts: Facts = field(repr=False)
    near_steps: dict[str, list[int]]
    notes: list[str]
    importances: dict[str, float]

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | dict(plain(self.facts))

    def lines(self) -> list[str]:
        facts = self.facts
        shapes = terms.shape_texts(self.network)
        heading = ["node", "kind", "shape", "levels", "weights", "zero", "sums", "reads", "idle"]
        nodes = [_node_texts(self.network, node, shapes[node.name]) for node in facts.nodes]
        sizes = [
            counted(facts.inputs, "input"),
            counted(facts.neurons, "neuron"),
            counted(facts.weights, "weight"),
            counted(facts.outputs, "output"),
        ]
        kinds = ("never fires", "always fires", "constant", "duplicate", "unused")
        return [
            ", ".join(sizes),
            "",
            *columns([heading, *nodes]),
            "",
            *_ranking(self.importances),
            *self.notes,
            *listed_findings(facts, *kinds),
            *(
                f"{layer}: a sum of neuron {', '.join(map(str, neurons))} lies within float "
                "rounding of a step, so a float32 executor may differ there."
                for layer, neurons in self.near_steps.items()
                if neurons
            ),
        ]


def _ranking(importances: dict[str, float]) -> list[str]:
    shares = [[f"  {name}", f"{share:.1%}"] for name, share in importances.items() if share]
    if not shares:
        return []
    lines = ["Inputs, by their share in how the scores move on random rows:"]
    lines += columns(shares[:_LISTED])
    if len(shares) > _LISTED:
        lines.append("  ... `inspect --json` lists all.")
    return [*lines, ""]


def _node_texts(network: Network, node: NodeFacts, shape: str) -> list[str]:
    """A node's line in the table that `inspect` prints."""
    idle = {"constant": node.constant, "duplicated": node.duplicated, "unused": node.unused}
    weights, sums = terms.range_texts(network, node.name)
    zeros = "" if node.sparsity is None else portion(node.sparsity)
    texts = [terms.kind_text(network, node.name), shape, str(node.levels), weights, zeros, sums]
    sources = list(node.sources[:3])
    if len(node.sources) > 3:
        sources.append("...")
    return [
        node.name,
        *(text.replace(" to ", "..").translate(_ASCII) for text in texts),
        ", ".join(sources),
        ", ".join(f"{count} {kind}" for kind, count in idle.items() if count),
    ]


@verb(InspectOptions)
def inspect(options: InspectOptions) -> Inspected:
    """Each layer's shape, levels, sparsity and sum range, and the neurons that do no work."""
    source = load(options)
    return Inspected(
        source.network,
        describe(source.network),
        source.near_steps(),
        source.notes,
        ranked_inputs(source.network, input_names(source.network)),
    )
