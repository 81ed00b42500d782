"""The proof of a datapath that has no certificate: it finds the adders and the sums by itself."""
