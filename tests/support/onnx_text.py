"""Small ONNX models from ONNX's own text syntax, and ONNX Runtime's answer for a whole model."""

import onnx
import onnxruntime as ort
from onnx import parser

import passlens


def model_of(text, opset=21, **domains):
    """Underscores in a domain's name stand for dots."""
    opsets = {"": opset} | {name.replace("_", "."): version for name, version in domains.items()}
    imports = ", ".join(f'"{name}": {version}' for name, version in opsets.items())
    return parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}")


def compiled(source, **options):
    """Of a model, or of the IR's text form."""
    return passlens.load(passlens.parse_graph(source) if isinstance(source, str) else source).compile(**options)


def runtime_outputs(model, inputs):
    """With its optimizer off, and with none of our code on the way."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = ort.InferenceSession(model.SerializeToString() if isinstance(model, onnx.ModelProto) else model, options)
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, dict(inputs)), strict=True))


def mismatches(result, expected):
    return [found for found in result.compare(expected) if not found.matches]


def assert_runs_like_runtime(model, inputs=None):
    """On both backends, before and after the optimizing passes."""
    compilation = compiled(model)
    inputs = compilation.run().inputs if inputs is None else inputs
    expected = runtime_outputs(model, inputs)
    for stage in (0, -1):
        for backend in ("onnxruntime", "numpy"):
            assert mismatches(compilation.run(inputs, stage=stage, backend=backend), expected) == []
    return compilation
