"""The stated limits on input. docs/limits.md lists them for users."""

# Protobuf cannot parse a longer message. Bigger ONNX models keep their weights in external data.
MAX_FILE_BYTES = 2**31 - 1
MAX_NODES = 1_000_000
MAX_NESTING = 30
MAX_TENSOR_BYTES = 8 * 2**30
# A few bytes of a file can declare a sparse or splat tensor of any size. Stored in full, it could be this big.
MAX_EXPANDED_BYTES = 2**31
# Of a generated input or a random draw, which are made in double precision.
MAX_MADE_UP_BYTES = 2**30
MAX_RANK = 64
DEFAULT_MAX_ITERATIONS = 100_000
# Of the values that a debugged run keeps.
DEFAULT_HISTORY_BYTES = 2**29
MAX_SUMMARIES = 100_000
# Of one watched value: its samples in one run, and the runs that it goes back.
MAX_SAMPLES, MAX_WATCHED_RUNS = 2000, 200
MAX_ASSET_BYTES = 2**28
MAX_REPORTED_WEIGHT_BYTES = 2**28
MAX_ZIP_ENTRIES = 10_000
MAX_UNPACKED_BYTES = 8 * 2**30
# An archive may unpack to this size, or else to this multiple of its own. Weights hardly compress.
ANY_ZIP_MAY_GIVE, MAX_ZIP_RATIO = 2**29, 100
MAX_ZIP_DEPTH = 32
# Of a JSON file in one of our own formats.
MAX_JSON_BYTES = 2**24
MAX_JSON_NESTING = 32
MAX_PIPELINE_DEPTH = 200
MAX_PIPELINE_NODES = 20_000
# A reading of a pipeline may take this many steps for each row of its limit.
DEFAULT_MAX_ROWS, STEPS_PER_ROW = 100_000, 50
