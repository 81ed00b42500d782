"""Train two classifiers of 8×8 images of digits: `python digits.py [FOLDER]`.

`digits_lut.npz` is trained for lookup tables, and `digits.npz` is a dense ternary network.
Every fifth image is kept from training, and written to `digits_test.csv` with its label.

The images and labels are "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak
(1998), from the UCI Machine Learning Repository, as scikit-learn ships them. This script needs
`pip install scikit-learn`.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import load_digits

import bnn2pga

folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
table = np.column_stack(load_digits(return_X_y=True))
header = ",".join([*(f"r{row}c{column}" for row in range(8) for column in range(8)), "digit"])
is_test = np.arange(len(table)) % 5 == 0

options = {
    "digits_lut.npz": {"method": "lut", "image": [8, 8], "cells": 800},
    "digits.npz": {"method": "backprop", "hidden": [32], "hold_out": 0},
}

with TemporaryDirectory() as scratch:
    training, test = Path(scratch, "digits_train.csv"), folder / "digits_test.csv"
    np.savetxt(training, table[~is_test], "%d", ",", header=header, comments="")
    np.savetxt(test, table[is_test], "%d", ",", header=header, comments="")
    for name, own in options.items():
        print(bnn2pga.train(training, folder / name, test=test, **own))
