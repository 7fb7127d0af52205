from onnx import helper, parser

import passlens
from compiler.ir.graph import SOURCE_LINES
from viz.page.search import search

STACK = """File "/home/net/model.py", line 30, in forward
    x = self.attn(x)
  File "/lib/torch/nn/modules/linear.py", line 134, in forward
    return F.linear(input, self.weight, self.bias)"""


def exported():
    """As `torch.onnx.export` writes it."""
    model = parser.parse_model("""<ir_version: 10, opset_import: ["": 18]>
    main (float[2,2] x, float[2] b) => (float[2,2] y) {
        [node_matmul] p = MatMul(x, x)
        [node_add] q = Add(p, b)
        [node_relu] y = Relu(q)
    }""")
    for node, modules in zip(model.graph.node, (["h.0", "h.0.attn"], ["h.0", "h.0.attn"], ["h.1"]), strict=True):
        notes = {"pkg.torch.onnx.name_scopes": repr(["", *modules, "op"]), "pkg.torch.onnx.stack_trace": STACK}
        helper.set_metadata_props(node, notes)
    return passlens.load(model)


def test_a_module_is_a_scope_and_the_users_line_is_kept():
    graph = exported().graph
    assert [node.scope for node in graph.nodes.values()] == ["h.0/attn", "h.0/attn", "h.1"]
    assert set(graph.table(SOURCE_LINES).values()) == {"model.py:30: x = self.attn(x)"}
    assert [match.name for match in search(graph, "h.0/attn")] == ["node_matmul", "node_add"]


def test_a_fused_node_stays_in_its_module_for_pins_and_drawings():
    compilation = exported().compile(pins={"scopes": {"h.0": "numpy"}})
    graph, placed = compilation.stage(-1).graph, compilation.split().placements
    assert {x.op: placed[x.name].backend for x in graph.nodes.values() if x.scope} == {
        "Gemm": "numpy",
        "Relu": "onnxruntime",
    }
    assert "Gemm" in passlens.draw(compilation.stage("fuse"), subgraph="h.0/attn").dot
