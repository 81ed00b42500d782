"""Sweeps over one training set, and the measures of a model: its error and its cells."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import numpy as np

from bnn2pga import limits
from bnn2pga.network import Floats, Network

from .descent import Descent, Moves
from .export import to_network
from .functions import AnyTable, WeightedThreshold
from .model import Ensemble
from .objective import Objective
from .problem import Bytes, Silicon, Singles, TrainingSet
from .sampling import RowSource, Teacher
from .signals import SignalSet, Wiring
from .sizing import resize, trim
from .threads import Threads

_FEW_NEURONS = 200  # always allowed; past these, a neuron for each row is enough


@dataclass(frozen=True)
class Recipe:
    """The settings that are tuned on held-out rows."""

    noise: float  # the strength of the variation of rows
    trust: float  # the teacher's share in the labels
    sharpness: float  # the factor of a vote's gain
    price: float  # of a comparator
    image_bits: int  # of the thresholds on pixels


class Learner:
    """Trains models on `rows`, which at first are those not held out."""

    def __init__(
        self, data: TrainingSet, silicon: Silicon, as_thresholds: bool, rng: np.random.Generator
    ) -> None:
        self.data, self.silicon, self._as_thresholds = data, silicon, as_thresholds
        self.objective, self.threads = Objective(data.goals), Threads()
        used = np.setdiff1d(np.arange(len(data.codes)), data.held_out)
        self.rows = RowSource(data, used, self.objective, rng)
        self.held_out = self.rows
        if len(data.held_out):
            self.held_out = RowSource(data, data.held_out, self.objective, rng)
        self.signals = SignalSet(data, self.rows.codes)
        self.teacher: Teacher | None = self._ask_teacher if data.teacher else None

    def sweep(
        self,
        model: Ensemble,
        recipe: Recipe,
        moves: Moves,
        rng: np.random.Generator,
        scale: float = 1,
    ) -> None:
        """Improve each neuron once, on `scale` times the usual number of rows."""
        model.sharpness = recipe.sharpness
        teacher = self.teacher if recipe.trust else None
        sample = self.rows.sample(
            model, recipe.noise, teacher, recipe.trust, scale, rng, self.threads
        )
        kind = WeightedThreshold() if self._as_thresholds else AnyTable()
        wiring = Wiring(self.signals, recipe.image_bits, model)
        Descent(model, kind, sample, wiring, moves, rng).run(self.threads)

    def errors(self, scorer: Callable[[Bytes], Singles], by_teacher: bool = False) -> Floats:
        """The error on each held-out row, against its label or the teacher's."""
        codes = self.held_out.codes
        wanted = self.teacher(codes) if by_teacher and self.teacher else self.held_out.wanted()
        return self.objective.errors(scorer(codes), wanted)

    def network(self, model: Ensemble) -> Network:
        return to_network(model, self.data.node, self._as_thresholds)

    def cells(self, model: Ensemble) -> int:
        return self.silicon.count(self.network(model))

    @property
    def most_neurons(self) -> int:
        """Beyond this the rows are too few, or the network's weight matrices too large."""
        others = self.data.node.size + self.objective.size

        def fits(neurons: int) -> bool:
            signals = min(self.signals.size, self.silicon.lut_inputs * neurons)
            read = self.data.node.size if self.data.image else signals
            return (neurons + others) * (read + self.objective.size) <= limits.WEIGHTS

        neurons = max(_FEW_NEURONS, len(self.data.codes), 8 * self.objective.size)
        while neurons > 1 and not fits(neurons):
            neurons = neurons * 9 // 10
        return neurons

    def approach(self, model: Ensemble, budget: int) -> None:
        """Resize the model to about `budget` cells. New neurons are blank until the next sweep."""
        wanted = max(model.size, 1) * budget / max(self.cells(model), model.size, 1)
        resize(model, min(max(int(wanted), 1), self.most_neurons))

    def shrink(
        self,
        model: Ensemble,
        recipe: Recipe,
        count: Callable[[Network], int],
        budget: int,
        rng: np.random.Generator,
    ) -> int:
        """Drop neurons until `count` is within `budget` or none is left, and give the count."""
        while (cells := count(self.network(model))) > budget and model.size:
            trim(model, ceil(model.size * (1 - budget / cells)))
            model.has_whole_bias = False
            self.sweep(model, recipe, Moves(None, None), rng)
            model.round_bias()
            self.sweep(model, recipe, Moves(None, None), rng)
        return cells

    def _ask_teacher(self, codes: Bytes) -> Singles:
        assert self.data.teacher
        return self.objective.wanted(self.data.teacher(np.ascontiguousarray(codes.T)))
