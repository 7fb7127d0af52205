"""Times the stage 'variable_states' on graphs of several forms and sizes, beside a topological sort by networkx.

python benchmarks/variable_states.py [NODES ...]
"""

import gc
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import networkx as nx
import numpy as np
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.types_pb2 import DT_FLOAT

import passlens

SIZES = (2_500, 10_000, 40_000, 80_000)
# A node's name, op and inputs.
Row = tuple[str, str, Sequence[str]]
Form = Callable[[int], Iterator[Row]]


def _variables(count: int) -> Iterator[Row]:
    return ((f"v{i}", "VarHandleOp", ()) for i in range(count))


def training(nodes: int) -> Iterator[Row]:
    """One variable in ten nodes: a forward chain reads each, and a backward chain updates each."""
    count = nodes // 10
    yield from _variables(count)
    last = "x"
    for i in range(count):
        yield f"read{i}", "ReadVariableOp", [f"v{i}"]
        for step in range(4):
            yield f"forward{i}_{step}", "Mul", [last, f"read{i}"]
            last = f"forward{i}_{step}"
    for i in reversed(range(count)):
        for step in range(3):
            yield f"backward{i}_{step}", "Mul", [last, f"forward{i}_{step}"]
            last = f"backward{i}_{step}"
        yield f"update{i}", "ResourceApplyGradientDescent", [f"v{i}", "x", last]


def _in_turn(nodes: int, count: int) -> Iterator[Row]:
    yield from _variables(count)
    last = "x"
    for i in range((nodes - count) // 2):
        yield f"write{i}", "AssignAddVariableOp", [f"v{i % count}", last]
        yield f"read{i}", "ReadVariableOp", [f"v{i % count}", f"^write{i}"]
        last = f"read{i}"


def chain(nodes: int) -> Iterator[Row]:
    """One variable in ten nodes. Every other node is a read or a write, and all are in one line."""
    return _in_turn(nodes, nodes // 10)


def fan(nodes: int) -> Iterator[Row]:
    """One variable in ten nodes. All writes meet in one node, and all reads wait for that."""
    count = nodes // 10
    yield from _variables(count)
    yield from ((f"write{i}", "AssignVariableOp", [f"v{i}", "x"]) for i in range(count))
    yield "all", "NoOp", [f"^write{i}" for i in range(count)]
    yield from ((f"read{i}", "ReadVariableOp", [f"v{i % count}", "^all"]) for i in range(8 * count))


def ordered(nodes: int) -> Iterator[Row]:
    """One variable, written and read in turn."""
    return _in_turn(nodes, 1)


def unordered(nodes: int) -> Iterator[Row]:
    """One variable. Half of the nodes are writes that all race, and the others are a line of reads behind them."""
    yield from _variables(1)
    yield from ((f"write{i}", "AssignAddVariableOp", ["v0", "x"]) for i in range(nodes // 2))
    yield "read0", "ReadVariableOp", ["v0", *(f"^write{i}" for i in range(nodes // 2))]
    yield from ((f"read{i}", "ReadVariableOp", ["v0", f"^read{i - 1}"]) for i in range(1, nodes // 2))


def cpu_seconds(work: Callable[[], object]) -> float:
    gc.collect()
    began = time.process_time()
    work()
    return time.process_time() - began


def sort_with_networkx(graph_def: GraphDef) -> list[str]:
    links = nx.DiGraph((edge.removeprefix("^"), node.name) for node in graph_def.node for edge in node.input)
    return list(nx.topological_sort(links))


def measure(rows: list[Row]) -> tuple[float, float, int]:
    """The least CPU seconds of the stage, with the verifier after it, and of its peer. Then the number of hazards."""
    graph_def = GraphDef()
    for name, op, inputs in [("x", "Placeholder", ()), *rows]:
        attrs = {"T" if op in ("Mul", "ResourceApplyGradientDescent") else "dtype": {"type": DT_FLOAT}}
        graph_def.node.add(name=name, op=op, input=inputs, attr=attrs)
    graph_def.node.add(name="end", op="NoOp", input=[f"^{name}" for name, _, _ in rows])
    model = passlens.load(graph_def)
    for name in model.variables.declared:
        model.variables[name] = np.float32(0)
    ours, peers = [], []
    for _ in range(3 if len(rows) < 20_000 else 1):
        compilation = model.compile(targets=["end"])
        compilation.stage("inline")
        ours.append(cpu_seconds(partial(compilation.stage, "variable_states")))
        peers.append(cpu_seconds(partial(sort_with_networkx, graph_def)))
    return min(ours), min(peers), len(compilation.variable_states.hazards)


def main(sizes: Sequence[int]) -> None:
    forms: Sequence[Form] = (training, chain, fan, ordered, unordered)
    print(f"{'form':10} {'nodes':>7} {'hazards':>8} {'seconds':>8} {'µs a node':>10} {'times networkx':>15}")
    for form in forms:
        for nodes in sizes:
            ours, peer, hazards = measure(list(form(nodes)))
            print(
                f"{form.__name__:10} {nodes:7} {hazards:8} {ours:8.2f} {ours / nodes * 1e6:10.0f} {ours / peer:15.1f}"
            )


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or SIZES)
