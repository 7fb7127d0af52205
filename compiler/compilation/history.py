"""Where a node came from: the file's nodes behind it, and each rewrite on the way."""

from collections.abc import Sequence
from dataclasses import dataclass

from compiler.compilation.stage import Stage
from compiler.ir.graph import CONSTANTS, NODES, TYPES
from compiler.ir.node import Node
from compiler.ir.record import Rewrite


@dataclass(frozen=True)
class Step:
    stage: Stage
    # From 1, so that `stage.graph_after(number)` shows its result.
    number: int
    rewrite: Rewrite


@dataclass(frozen=True)
class History:
    origins: Sequence[Node]
    # Oldest first.
    steps: Sequence[Step]


def history_of(node: Node, stages: Sequence[Stage], rewrites: int | None = None) -> History:
    """`node` is of the last of `stages`, after that many of its rewrites."""
    nodes, values, origins = {node.id}, set(node.outputs), set(node.origins)
    weights = set(node.inputs)
    steps = []
    for stage in reversed(stages):
        count = rewrites if stage is stages[-1] and rewrites is not None else len(stage.rewrites)
        for number in range(count, 0, -1):
            rewrite = stage.rewrites[number - 1]
            if not any(
                key
                in (nodes if table is NODES else values if table is TYPES else weights if table is CONSTANTS else ())
                for table, key, _, _ in rewrite.changes
            ):
                continue
            steps.append(Step(stage, number, rewrite))
            # Go on with the nodes that this rewrite merged into ours.
            for ancestor in rewrite.removed:
                if origins.issuperset(ancestor.origins):
                    nodes.add(ancestor.id)
    file = stages[0].graph
    return History([file.nodes[origin] for origin in node.origins if origin in file.nodes], steps[::-1])
