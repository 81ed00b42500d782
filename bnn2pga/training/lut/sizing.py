"""How many neurons a model has, and which scores get them."""

import numpy as np

from .model import Ensemble, Voter

_HARDNESS_POWER = 0.4  # a score's share of neurons grows so with the mean worth of its neurons


def resize(model: Ensemble, neurons: int) -> None:
    """Drop the neurons of least worth, or add blank ones, until there are so many.

    The scores whose neurons are worth most get a larger share than before, since some classes are
    much harder than others.
    """
    voted = model.objective.voted
    for score, count in zip(voted, _shares(model, neurons), strict=True):
        own = model.voters[score]
        by_worth = np.argsort([-(voter.worth or 0) for voter in own], kind="stable")
        blanks = [Voter.blank(model.lut_inputs)] * (count - len(own))
        model.voters[score] = [own[number] for number in np.sort(by_worth[:count])] + blanks
        # About half of a neuron's votes were for the score. The next sweep corrects the rest.
        model.bias[score] += (len(own) - count) // 2 if count < len(own) else 0


def trim(model: Ensemble, neurons: int) -> None:
    """Drop so many neurons of least worth, and add none."""
    for _ in range(min(neurons, model.size)):
        # A score's last neuron goes last.
        _, _, score, number = min(
            (len(own) == 1, voter.worth or 0, score, number)
            for score, own in enumerate(model.voters)
            for number, voter in enumerate(own)
        )
        del model.voters[score][number]


def _shares(model: Ensemble, neurons: int) -> list[int]:
    """`neurons` shared out among the voted scores, at least one each while they last."""
    voted = [model.voters[score] for score in model.objective.voted]
    worth = np.array([sum(voter.worth or 0 for voter in own) / max(1, len(own)) for own in voted])
    claims = np.maximum(worth, max(worth.max() / 100, 1e-30)) ** _HARDNESS_POWER
    least = min(1, neurons // len(voted))
    ends = np.rint((neurons - least * len(voted)) * claims.cumsum() / claims.sum())
    return [least + int(count) for count in np.diff(ends, prepend=0)]
