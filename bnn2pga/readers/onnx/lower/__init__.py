"""Expressions in real numbers as network nodes: integer weights, thresholds and tables."""
