"""The reader's IR: each element of a tensor as an expression over a layer's integer sums."""
