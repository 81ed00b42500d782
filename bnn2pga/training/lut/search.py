"""The whole training: build a model, size it, tune its settings, and anneal it on all rows."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bnn2pga import progress
from bnn2pga.errors import InputError
from bnn2pga.network import Floats

from .descent import Moves
from .learner import Learner, Recipe
from .mlp import Mlp
from .model import Ensemble
from .problem import LutTraining, Silicon, TrainingSet
from .sampling import RowSource
from .signals import Wiring
from .sizing import resize

# The values that tuning walks along, one setting at a time.
_TRUSTS = (0.0, 0.5, 1.0)
_NOISES = (0.0, 0.3, 0.6, 1.0, 1.5, 2.2, 3.2)
_SHARPNESSES = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8)
_PRICES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_IMAGE_BITS = (1, 2, 3)
_MLP_NOISES = (0.03, 0.1, 0.3)

_FIRST_NEURONS = 8  # for each score, where the model is to grow
_CELLS_PER_NEURON = 3  # a first guess, on the safe side
_WORTH_DOUBLING = 0.003  # of error: about 0.2 points of accuracy, or 0.003 of R²
_TRIAL_CAUTION = 0.4
_FIRST_CAUTION, _LAST_CAUTION = 0.25, 0.8  # at the last, few swaps are still made
_ROUNDS, _SWEEPS_PER_ROUND, _COLD_SWEEPS = 4, 6, 3


@dataclass(frozen=True)
class _Attempt:
    model: Ensemble
    recipe: Recipe
    errors: Floats  # on each held-out row

    def beats(self, other: "_Attempt") -> bool:
        """Whether it is better by half a standard error, so that noise seldom moves a setting."""
        gains = other.errors - self.errors
        return bool(gains.mean() > 0.5 * gains.std() / len(gains) ** 0.5)


def train_lut(
    data: TrainingSet,
    silicon: Silicon,
    *,
    neurons: Literal["table", "threshold"] = "table",
    seed: int = 0,
) -> LutTraining:
    """The most accurate network that the search finds within `silicon`."""
    rng = np.random.default_rng(seed)
    learner = Learner(data, silicon, neurons == "threshold", rng)
    search = _Search(learner, rng)
    search.tune()
    held_out = learner.network(search.cooled()) if len(data.held_out) else None
    model, cells = search.finish()
    network = learner.network(model)
    layers = [x for x in network.layers.values() if x.bias is None]
    return LutTraining(network, cells, layers[-1].size if layers else 0, held_out, search.notes)


class _Search:
    """The best attempt so far, and the budget of cells that it is sized to."""

    def __init__(self, learner: Learner, rng: np.random.Generator) -> None:
        self._learner, self._rng, silicon = learner, rng, learner.silicon
        self._mlp: Mlp | None = None
        self.notes: tuple[str, ...] = ()
        self._grows = silicon.cells is None or not silicon.fill
        self._budget = silicon.cells or 0
        recipe = Recipe(noise=1.0, trust=0.0, sharpness=1.0, price=0.3, image_bits=1)
        with progress.step("Building the first neurons"):
            model = Ensemble.empty(learner.objective, silicon.lut_inputs)
            first = _FIRST_NEURONS * max(2, len(learner.objective.voted))
            if silicon.cells is not None:
                fitting = max(1, silicon.cells // _CELLS_PER_NEURON)
                first = min(first, fitting) if self._grows else fitting
            resize(model, min(first, learner.most_neurons))
            learner.sweep(model, recipe, Moves(0, recipe.price), rng, scale=0.7)
            if self._grows:
                self._budget = self._capped(max(learner.cells(model), 2 * first))
            learner.approach(model, self._budget)
            self._best = self._attempt(model, recipe, rng)

    def tune(self) -> None:
        learner = self._learner
        if not learner.teacher and not learner.data.image and learner.held_out is not learner.rows:
            self._choose_mlp()
        if learner.teacher:
            self._walk("the teacher's share", _TRUSTS[::2], 0, lambda r, x: replace(r, trust=x))
        if self._grows:
            self._grow()
        if learner.data.image:
            self._walk("the pixels' bits", _IMAGE_BITS, 1, lambda r, x: replace(r, image_bits=x))
        recipe = self._best.recipe
        self._walk("the noise", _NOISES, recipe.noise, lambda r, x: replace(r, noise=x))
        self._walk("the gain", _SHARPNESSES, 1, lambda r, x: replace(r, sharpness=x))
        if Wiring(learner.signals, recipe.image_bits, self._best.model).has_price:
            self._walk("the comparators", _PRICES, recipe.price, lambda r, x: replace(r, price=x))

    def cooled(self) -> Ensemble:
        """A copy of the best model, with its tables settled and whole biases."""
        model = self._best.model.copy()
        with progress.step("Measuring the held-out rows"):
            model.round_bias()
            self._learner.sweep(model, self._best.recipe, Moves(None, None), self._rng)
        return model

    def finish(self) -> tuple[Ensemble, int]:
        """Anneal the best model on all rows, and give it with its cells."""
        learner, model, recipe, rng = self._learner, self._best.model, self._best.recipe, self._rng
        cautions = np.linspace(_FIRST_CAUTION, _LAST_CAUTION, _ROUNDS * _SWEEPS_PER_ROUND)
        with progress.step("Training on all rows", len(cautions) + _COLD_SWEEPS) as advance:
            rows = np.arange(len(learner.data.codes))
            learner.rows = RowSource(learner.data, rows, learner.objective, rng)
            if self._mlp and recipe.trust:
                noise = self._mlp.noise
                learner.teacher = Mlp(learner.rows, learner.objective, noise, rng, learner.threads)
            for number, caution in enumerate(cautions, 1):
                # The last round keeps its comparators, so that its size holds.
                is_last = number > len(cautions) - _SWEEPS_PER_ROUND
                moves = Moves(caution, None if is_last else recipe.price)
                learner.sweep(model, recipe, moves, rng, 1 + is_last)
                if number % (_SWEEPS_PER_ROUND // 2) == 0 and number < len(cautions):
                    learner.approach(model, self._budget)
                advance(1)
            model.round_bias()
            for _ in range(_COLD_SWEEPS):
                learner.sweep(model, recipe, Moves(None, None), rng, 2)
                advance(1)
        silicon = learner.silicon
        with progress.step("Counting the cells"):
            if silicon.cells is None:
                return model, (silicon.confirm or silicon.count)(learner.network(model))
            for count in filter(None, (silicon.count, silicon.confirm)):
                cells = learner.shrink(model, recipe, count, silicon.cells, rng)
        if cells > silicon.cells or not model.size:
            raise InputError(f"no network for this data fits {silicon.cells:,} cells; allow more")
        return model, cells

    def _capped(self, budget: int) -> int:
        return min(budget, self._learner.silicon.cells or budget)

    def _attempt(self, start: Ensemble, recipe: Recipe, rng: np.random.Generator) -> _Attempt:
        """A few sweeps with a recipe, from a copy of `start`, which end at the budget's size."""
        learner, model = self._learner, start.copy()
        for _ in range(2):
            learner.sweep(model, recipe, Moves(_TRIAL_CAUTION, recipe.price), rng)
        learner.approach(model, self._budget)
        learner.sweep(model, recipe, Moves(None, None), rng)
        return _Attempt(model, recipe, learner.model_errors(model))

    def _walk(
        self, name: str, values: Sequence[float], start: float, setting: Callable[..., Recipe]
    ) -> None:
        """Try the values next to `start`, and go on in a direction for as long as that helps.

        Each round also continues the unchanged recipe, since more sweeps alone lower the error.
        """
        place = values.index(start)
        steps = [-1, 1]
        with progress.step(f"Tuning {name}"):
            while steps := [step for step in steps if 0 <= place + step < len(values)]:
                recipes = [setting(self._best.recipe, values[place + x]) for x in (0, *steps)]
                # The same random numbers for all make the comparison sharper.
                (rng,) = self._rng.spawn(1)
                same, *others = self._learner.threads.map(
                    lambda task: self._attempt(self._best.model, *task),
                    [(recipe, deepcopy(rng)) for recipe in recipes],
                )
                best = min(others, key=lambda attempt: attempt.errors.mean())
                if not best.beats(same):
                    self._best = same
                    return
                self._best, steps = best, [steps[[x is best for x in others].index(True)]]
                place += steps[0]

    def _grow(self) -> None:
        """Double the cells for as long as that lowers the error enough."""
        while (doubled := self._capped(2 * self._budget)) > self._budget:
            best, budget, self._budget = self._best, self._budget, doubled
            with progress.step(f"Growing to {doubled:,} cells"):
                model = best.model.copy()
                self._learner.approach(model, doubled)
                larger = self._attempt(model, best.recipe, self._rng)
            if best.errors.mean() - larger.errors.mean() < _WORTH_DOUBLING or not larger.beats(
                best
            ):
                self._budget = budget
                return
            self._best = larger

    def _choose_mlp(self) -> None:
        learner = self._learner
        with progress.step("Training a float network as a teacher"):
            mlps = learner.threads.map(
                lambda task: Mlp(learner.rows, learner.objective, *task, learner.threads),
                list(zip(_MLP_NOISES, self._rng.spawn(len(_MLP_NOISES)), strict=True)),
            )
        learner.teacher = self._mlp = min(mlps, key=lambda mlp: learner.errors(mlp.scores).mean())
