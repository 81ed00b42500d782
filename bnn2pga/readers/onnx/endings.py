"""The model's outputs, each as a class or as values."""

from dataclasses import replace

import numpy as np

from bnn2pga.network import Edge, Floats, Ints, Output, Pool

from .lower.assemble import Ending
from .lower.classes import class_codes
from .lower.lowering import Terms, merge
from .ops.walk import GraphWalk
from .refusals import Inexact, Refusal, as_refusal
from .symbolic import functions as f
from .symbolic.atoms import Constant, Op, Ref, shared_root
from .symbolic.tensors import BestScore, Labels, Normalised, Tensor
from .symbolic.wires import Coded, Wire

_CONSTANT = "it does not depend on the model's input; check the parameters and the export"


def find_endings(walk: GraphWalk, wanted: str | None) -> tuple[list[Ending], list[str]]:
    """`wanted` is the choice of --output. Also gives notes for the user."""
    graph, notes = walk.graph, []
    choices = {name: choice for name in graph.outputs if (choice := _choice(walk, name))}
    decided = [graph.layers_before(name) for name in choices]
    endings = []
    for name in graph.outputs:
        with as_refusal(f"output {name!r}"):
            if name in choices:
                endings.append(_chosen(walk, name, choices[name], wanted))
            elif graph.layers_before(name) in decided:
                notes.append(f"The output {name!r} is left out: it goes with the class.")
            else:
                endings.append(_plain(walk, name, wanted, notes))
    return endings, notes


def _choice(walk: GraphWalk, name: str) -> BestScore | None:
    value = walk.values.get(name)
    if not isinstance(value, Tensor) or not value.varies or value.data.size != 1:
        return None
    atom = walk.space.flat(value, name).atom
    return atom if isinstance(atom, BestScore) else None


def _chosen(walk: GraphWalk, name: str, choice: BestScore, wanted: str | None) -> Ending:
    with as_refusal(choice.place):
        scores, _ = _scores(walk, walk.space.flat(choice.scores, choice.place))
        if wanted == "scores":
            return _values(walk, name, scores, (len(scores),), _holder(walk, scores))
        if choice.lowest:
            scores = f.MULTIPLY.op([scores, f.constant(-np.ones(len(scores)))], choice.place).whole
        node, edges = _class(walk, scores, choice.scores.labels, choice.last_wins)
    return Ending(name, node, edges, name, choice.tensor, choice.lowest)


def _plain(walk: GraphWalk, name: str, wanted: str | None, notes: list[str]) -> Ending:
    tensor = walk[name]
    if not tensor.varies or not tensor.data.size:
        raise Refusal(_CONSTANT)
    ref = walk.space.flat(tensor, f"output {name!r}")
    scores, last = _scores(walk, ref)
    shape = (tensor.shape[1:] if tensor.shape[:1] == (1,) else tensor.shape) or (1,)
    if len(ref) == 1:
        return _single(walk, name, ref, shape, wanted, notes)
    is_list = max(shape) == len(ref)
    if wanted is None and is_list and (last or any(map(_is_score, _terms(walk, scores)[0]))):
        wanted = "class"
        notes.append(
            f"The model ends in {len(ref)} scores, so it gives a class; "
            "use --output scores for the scores."
        )
    if wanted == "class":
        node, edges = _class(walk, scores, tensor.labels, last_wins=False)
        return Ending(name, node, edges, None, name)
    if last and wanted is None:
        return _values(walk, name, ref, shape, name)
    if last:
        notes.append(f"The scores are those before {last}.")
    return _values(walk, name, scores, shape, _holder(walk, scores) if last else name)


def _single(
    walk: GraphWalk,
    name: str,
    ref: Ref,
    shape: tuple[int, ...],
    wanted: str | None,
    notes: list[str],
) -> Ending:
    score, last = _scores(walk, ref)
    if wanted == "class":
        notes.append(f"The one score{f' before {last}' if last else ''} gives 1 if it is above 0.")
        decision = f.ABOVE.op([walk.lowering.single(score), f.constant(np.zeros(1))], name)
        cut = _at_zero(ref, score)
        return replace(_values(walk, name, decision.whole, shape, name), cut=cut)
    if last and wanted is None:
        raise Inexact(
            "its values lie on no even grid; use --output class for the decision, "
            "or --output scores for the score before it",
            last,
        )
    if last:
        notes.append(f"The score is that before {last}.")
    return _values(walk, name, score, shape, _holder(walk, score) if last else name)


def _at_zero(ref: Ref, score: Ref) -> float:
    """What the rising steps from `score` to `ref` make of 0."""
    atom = ref.atom
    if atom is score.atom or not isinstance(atom, Op):
        return 0.0
    return float(f.RISING[atom.name].compute(np.float64(_at_zero(atom.args[0], score))))


def _holder(walk: GraphWalk, scores: Ref) -> str | None:
    """The name of a tensor that holds exactly these scores."""
    numbers = walk.space.numbers(scores)
    for name, value in walk.values.items():
        if (
            isinstance(value, Tensor)
            and value.varies
            and np.array_equal(value.data.ravel(), numbers)
        ):
            return name
    return None


def _scores(walk: GraphWalk, ref: Ref) -> tuple[Ref, str | None]:
    """The scores before any last steps that keep their order, and the first such step."""
    last = None
    while True:
        atom = ref.atom
        if isinstance(atom, Normalised):
            ref = walk.space.flat(atom.scores, atom.place)[ref.index]
        elif isinstance(atom, Op) and atom.name in f.RISING:
            ref = atom.args[0][ref.index]
        elif isinstance(atom, Constant):
            raise Refusal(_CONSTANT)
        else:
            return ref, last
        last = atom.place


def _terms(walk: GraphWalk, ref: Ref) -> Terms:
    branches, shift = walk.lowering.terms(ref)
    if not branches:
        raise Refusal(_CONSTANT)
    return branches, shift


def _is_score(coded: Coded) -> bool:
    wire = coded.wire
    while isinstance(wire.node, Pool):
        (wire,) = wire.edges
    return wire.is_sum


def _class(
    walk: GraphWalk, scores: Ref, labels: Labels | None, last_wins: bool
) -> tuple[Output, dict[Wire, Edge]]:
    size = len(scores)
    if size == 2 and (pair := _one_score_twice(scores)):
        test = (f.AT_LEAST if last_wins else f.ABOVE).op(pair[::-1], scores.atom.place)
        coded = walk.lowering.terms(test.whole)[0][0][np.zeros(2, np.int64)]
        terms: Terms = [coded.scaled(np.array([0.0, 1.0]))], np.zeros(2)
        last_wins = False
    else:
        terms = _terms(walk, scores)
    wire, picks = class_codes(*terms, last_wins=last_wins)
    if labels is not None and labels == tuple(range(size)):
        labels = None
    node = Output((size,), np.ones(size), np.zeros(size), is_class=True, labels=labels)
    return node, {wire: Edge(picks=picks)}


def _one_score_twice(scores: Ref) -> list[Ref] | None:
    """Two scores such as `1 - p` and `p`, which are both functions of one sum."""
    pair = [scores[np.array([k])] for k in (0, 1)]
    return pair if shared_root(pair) else None


def _values(
    walk: GraphWalk, name: str, ref: Ref, shape: tuple[int, ...], tensor: str | None
) -> Ending:
    branches, offset = _terms(walk, ref)
    steps: Floats = np.stack([coded.step for coded in branches])
    if (np.count_nonzero(steps, axis=0) > 1).any():
        if (merged := merge(branches, walk.lowering.tolerances)) is None:
            raise Inexact("it adds branches with unrelated scales; quantise their sum")
        branches = [merged[0].scaled(merged[1])]
        steps = branches[0].step[None]
    owner = np.abs(steps).argmax(axis=0)
    picks: dict[Wire, Ints] = {}
    for number, coded in enumerate(branches):
        offset = offset + coded.offset
        if (owner == number).any():
            picks[coded.wire] = np.where(owner == number, coded.elements, picks.get(coded.wire, -1))
    node = Output(shape, steps.sum(axis=0), offset + 0.0)
    return Ending(name, node, {wire: Edge(picks=p) for wire, p in picks.items()}, tensor)
