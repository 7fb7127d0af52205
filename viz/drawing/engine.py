"""Graphviz itself. This module runs in the worker process."""

from pygraphviz import AGraph


def svg(dot: bytes) -> bytes:
    return AGraph(string=dot.decode()).draw(format="svg", prog="dot")


def png(dot: bytes) -> bytes:
    graph = AGraph(string=dot.decode())
    # A drawing of over 130 inches is scaled down, to bound the bitmap's memory.
    graph.graph_attr.update(dpi="120", size="130,130")
    return graph.draw(format="png", prog="dot")
