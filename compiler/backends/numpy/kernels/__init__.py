"""Our own kernels, one module per family. Importing this package registers them all."""

from compiler.backends.numpy.kernels import (  # noqa: F401
    activations,
    casts,
    containers,
    convolution,
    elementwise,
    generators,
    indexing,
    linear,
    movement,
    normalization,
    pooling,
    quantized,
    recurrent,
    reductions,
    resize,
    sampling,
    signal,
    strings,
)
