"""Conversion to networkx, for the standard graph algorithms."""

from typing import TYPE_CHECKING

from compiler.ir.graph import Graph
from compiler.ir.node import NodeId

if TYPE_CHECKING:
    import networkx as nx


def to_networkx(graph: Graph) -> "nx.MultiDiGraph[NodeId]":
    """Every node, nested ones too, keyed by id with `name`, `op`, `attrs` and `graph` (the body's name).

    An edge has a `kind`: "data" or "capture", both with `value` and `type`, or "control".
    """
    import networkx as nx  # slow to import, and most commands never need it

    result: nx.MultiDiGraph[NodeId] = nx.MultiDiGraph(name=graph.main.name)
    for node in graph.nodes.values():
        result.add_node(
            node.id, name=node.name, op=node.op, attrs=dict(node.attrs), graph=graph.bodies[node.parent].name
        )
    for node in graph.nodes.values():
        for value in graph.reads(node):
            if (producer := graph.producer(value)) is not None:
                kind = "data" if value in node.inputs else "capture"
                result.add_edge(producer.id, node.id, kind=kind, value=graph.names[value], type=graph.type_of(value))
        result.add_edges_from(
            ((earlier, node.id) for earlier in node.control if earlier in graph.nodes), kind="control"
        )
    return result
