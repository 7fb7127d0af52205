import pytest

import passlens
from viz.page.search import search

GRAPH = passlens.parse_graph("""
    graph(%ids: i64[batch_size,38]):
      %table = const f32[100,384] ...
      %e: f32[batch_size,38,384] = Gather(%table, %ids) named Embed/lookup
      %h: f16[batch_size,38,384] = Cast(%e) {to=10} named gather_half
      %s: i64[3] = Shape(%h) named größe
      return %s as size
""")


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("gather", ["Embed/lookup", "gather_half"]),
        ("op:gather", ["Embed/lookup"]),
        ("EMBED", ["Embed/lookup"]),
        ("GRÖSSE", ["größe"]),
        ("table", ["Embed/lookup"]),
        ("100x384", ["Embed/lookup"]),
        ("[100, 384]", ["Embed/lookup"]),
        ("batch,38,384", ["Embed/lookup", "gather_half"]),
        ("shape:3", ["größe", "size"]),
        ("float16", ["gather_half"]),
        ("f16[batch_size,38,384]", ["gather_half"]),
        ("i64 shape:38", ["ids"]),
        ("(", []),
        ("", []),
    ],
)
def test_search(query, names):
    assert [entry.name for entry in search(GRAPH, query)] == names
