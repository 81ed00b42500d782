"""The `train` command."""

from bnn2pga.options.train import TrainOptions

from .verbs import command

train = command("train", TrainOptions)
