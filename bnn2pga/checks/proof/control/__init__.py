"""The proof of a folded design's control: that every row, whatever its timing, meets the same.

`domains.py` splits the netlist, `schedule.py` covers the stages, which run on a fixed schedule, and
`intake.py` and `outlet.py` cover the two ends, which wait for the ports.
"""
