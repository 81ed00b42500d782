"""Size limits, set well above real models. Past one, the input is refused before any long work."""

FILE_BYTES = 256 << 20
UNPACKED_BYTES = 512 << 20
WEIGHTS = 20_000_000
NODES = 20_000
ELEMENTS = 2_000_000  # codes in one node's output
LEVELS = 1 << 16  # of an input or an activation
THRESHOLDS = 20_000_000
SUM = 1 << 48  # float64 matrix products are exact far beyond this
TREE_BITS = 1_500_000  # weighted input bits that `tree` adds up
DATA_BYTES = 16 << 30  # of an array or a sheet of rows, which is read a piece at a time
LINE_CHARACTERS = 16 << 20  # in one line of a table
LINE_CELLS = 1 << 18
TABLE_CELLS = 20_000_000  # in a table to train on, which is held whole
TABLE_ROWS = 1 << 20  # in a table to train on
TABLE_COLUMNS = 10_000  # inputs, or outputs, in a table to train on
WORKBOOK_BYTES = 32 << 20  # of an .xlsx file's texts or styles, which are held whole
CLASSES = 1024  # different values in an output column to train on
TOML_BYTES = 8 << 20
CONNECTIONS = 2_000_000  # in a network that is listed neuron by neuron
ARRAY_CELLS = 1_000_000  # add/subtract/pass cells in `array`
STREAM_WIDTH = 4096  # bits of `tdata` that --stream-width may ask for
BOARD_BYTES = 1 << 16  # of a board description
GRAPH_VALUES = 12_000_000  # values that an ONNX graph computes for one row, over all its nodes
CLASS_SCORES = 2_000_000  # reachable scores put in order where classes have unrelated scales
TABULATED_ROWS = 4096  # input combinations of a float model that is compiled from its table
