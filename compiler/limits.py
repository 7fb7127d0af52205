"""The stated limits on input. docs/limits.md lists them for users."""

# Protobuf cannot parse a longer message. Bigger ONNX models keep their weights in external data.
MAX_FILE_BYTES = 2**31 - 1
MAX_NODES = 1_000_000
MAX_NESTING = 30
# A few bytes of a file can declare a sparse or splat tensor of any size.
MAX_TENSOR_BYTES = 8 * 2**30
# Of a generated input or a random draw, which are made in double precision.
MAX_MADE_UP_BYTES = 2**30
MAX_RANK = 64
DEFAULT_MAX_ITERATIONS = 100_000
