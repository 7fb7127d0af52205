"""Where a node came from: the file's nodes behind it, and each rewrite on the way."""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass

from compiler.compilation.stage import Entry, Stage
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
    entries: list[Entry] = [
        (NODES, node.id),
        *((TYPES, x) for x in node.outputs),
        *((CONSTANTS, x) for x in node.inputs),
    ]
    origins, steps = set(node.origins), []
    for stage in reversed(stages):
        number = 1 + (rewrites if stage is stages[-1] and rewrites is not None else len(stage.rewrites))
        waiting = sorted(x for entry in entries for x in stage.rewrites_of.get(entry, ()))
        while waiting:
            if (earlier := waiting.pop()) >= number:
                continue
            steps.append(Step(stage, number := earlier, rewrite := stage.rewrites[earlier - 1]))
            # Go on with the nodes that this rewrite merged into ours.
            for ancestor in rewrite.removed:
                if origins.issuperset(ancestor.origins):
                    entries.append((NODES, ancestor.id))
                    for other in stage.rewrites_of[entries[-1]]:
                        insort(waiting, other)
    file = stages[0].graph
    return History([file.nodes[origin] for origin in node.origins if origin in file.nodes], steps[::-1])
