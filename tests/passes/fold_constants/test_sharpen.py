from compiler.passes.fold_constants import fold_constants
from tests.support.rewrites import assert_gives_ops, graph_text, ints


def test_a_size_that_only_the_fold_reveals_lets_a_later_shape_fold():
    before = graph_text(
        "%x: f32[5]",
        f"%mask = {ints(0, 1, 0, 1, 1)}",
        "%places = NonZero(%mask)",
        "%picked = Gather(%x, %places)",
        "%y = Relu(%picked)",
        "%shape = Shape(%y)",
        returns="%y, %shape",
    )
    graph = assert_gives_ops(fold_constants, before, "Gather Relu").graph
    assert [str(graph.type_of(value)) for value in graph.main.outputs] == ["f32[1,3]", "i64[2]"]


def test_an_element_of_a_table_too_big_for_inference_gives_a_shape():
    lines = [f"%table = {ints(*range(200))}", f"%i = {ints(3, 2)}", "%t = Gather(%table, %i)", "%y = Reshape(%x, %t)"]
    graph = assert_gives_ops(fold_constants, graph_text("%x: f32[6]", *lines), "Reshape").graph
    assert str(graph.type_of(graph.main.outputs[0])) == "f32[3,2]"


def test_what_is_learned_inside_nested_graphs_reaches_the_nodes_after_them():
    before = """
        graph(%c: bool[]):
          %mask = const i64[3] [1, 0, 1]
          %found = If(%c)
            body then_branch():
              %a = NonZero(%mask)
              return %a
            body else_branch():
              %b = NonZero(%mask)
              return %b
          %y = Shape(%found)
          return %y, %found
    """
    assert_gives_ops(fold_constants, before, "If")
