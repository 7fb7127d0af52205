"""The order of the passes."""

from compiler.passes.bind_dims import bind_dims
from compiler.passes.driver import Pass
from compiler.passes.infer_shapes import infer_shapes
from compiler.passes.inline import inline
from compiler.passes.prune import prune
from compiler.passes.raise_opset import raise_opset
from compiler.passes.translate import translate_tensorflow

PIPELINE: tuple[Pass, ...] = (
    prune,
    inline,
    translate_tensorflow,
    raise_opset,
    bind_dims,
    infer_shapes,
)
