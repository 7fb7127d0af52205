"""passlens: a step-through debugger for machine-learning graph compilers.

    compilation = passlens.load("model.onnx").compile(dims={"batch": 1})
    for stage in compilation.stages:
        print(stage.name, len(stage.graph.nodes))
    result = compilation.run(backend="numpy")

These names are the whole public API, and docs/python.md describes them. Every other module is internal.
"""

from compiler.building.builder import Builder
from compiler.compilation.compilation import Compilation
from compiler.compilation.debugger import Debugger
from compiler.compilation.result import RunResult
from compiler.compilation.split import Split
from compiler.compilation.stage import Stage
from compiler.data.dataset import Dataset
from compiler.diagnose.compare import compare
from compiler.diagnose.compare_report import CompareReport
from compiler.diagnose.diff import diff
from compiler.diagnose.diff_report import ModelDiff
from compiler.diagnose.reduce import reduce
from compiler.diagnose.reduced import Reduced
from compiler.diagnose.verify import verify
from compiler.diagnose.verify_report import VerifyReport
from compiler.errors import BadInput, BufferFault, Cancelled, CompilerBug, PasslensError, PluginFault, Unsupported
from compiler.ir.graph import Graph
from compiler.ir.networkx_view import to_networkx
from compiler.ir.node import Node
from compiler.ir.parser import parse_graph
from compiler.ir.printer import to_text
from compiler.ir.verifier import verify as find_faults
from compiler.model import Model, load
from compiler.nans.findings import NanReport
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, Outcome
from compiler.plugins.declaring import backend, compiler_pass, kernel, rule
from compiler.plugins.passes import PassContext
from compiler.runtime import events
from compiler.runtime.debugging.breakpoints import Breakpoint
from sample_models import load_sample
from viz.drawing.drawing import Drawing, draw
from viz.page.launch import ui
from viz.report.report import HtmlReport, report

__all__ = [
    "BadInput",
    "Breakpoint",
    "BufferFault",
    "Builder",
    "Cancelled",
    "CompareReport",
    "Compilation",
    "CompilerBug",
    "Dataset",
    "Debugger",
    "Declined",
    "Drawing",
    "Graph",
    "HtmlReport",
    "Model",
    "ModelDiff",
    "NanReport",
    "Node",
    "Outcome",
    "PassContext",
    "PasslensError",
    "PluginFault",
    "Reduced",
    "Rewriter",
    "RunResult",
    "Split",
    "Stage",
    "Unsupported",
    "VerifyReport",
    "backend",
    "compare",
    "compiler_pass",
    "diff",
    "draw",
    "events",
    "find_faults",
    "kernel",
    "load",
    "load_sample",
    "parse_graph",
    "reduce",
    "report",
    "rule",
    "to_networkx",
    "to_text",
    "ui",
    "verify",
]
