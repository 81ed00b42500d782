"""Training for lookup tables: the most accurate network that a number of logic cells can hold.

Each class has neurons of a few Boolean inputs, one LUT each, and its score is the count of those
that fire. `descent` improves one neuron at a time, on rows that `sampling` draws afresh for each
sweep. `search` sizes the model and tunes it on held-out rows, and `export` makes the `Network`.
"""

from .problem import Goal, LutTraining, Silicon, TrainingSet
from .search import train_lut

__all__ = ["Goal", "LutTraining", "Silicon", "TrainingSet", "train_lut"]
