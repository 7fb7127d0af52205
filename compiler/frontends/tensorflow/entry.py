"""Chooses an entry point for a GraphDef, which names no inputs or outputs of its own."""

import re

from compiler.ir.entry import EntryPoint
from compiler.ir.graph import Graph
from compiler.ir.node import MAIN, Node, NodeId, ValueId
from compiler.ir.types import ResourceType

FEED_OPS = frozenset({"Placeholder", "PlaceholderV2", "_Arg"})
DESCRIPTION = "the graph's placeholders, and its results without the saver, initializer and optimizer nodes"

_OPTIMIZER_OP = re.compile(r"(Resource)?((Sparse)?Apply[A-Z]\w*|Scatter(Add|Sub))")
_UPKEEP_OP = re.compile(
    r"(Save|Restore|MergeV2Checkpoints|Assign|InitializeTable|LookupTable(Import|Insert)|ResourceScatter)\w*"
    r"|Scatter(Nd)?(Update|Add|Sub|Mul|Div|Min|Max)|VarIsInitializedOp|IsVariableInitialized|\w*Summary(V2)?|_Retval"
)
_UPKEEP_SCOPE = re.compile(r"(^|/)(save|Initializer|report_uninitialized_\w+)(_\d+)?/")
_GRADIENT_SCOPE = re.compile(r"(^|/)(gradients|gradient_tape)(_\d+)?/")
_SAVER_FUNCTION = re.compile(r"__inference__traced_(save|restore)")
# TensorFlow adds a read to each of these, whether or not anything needs it.
_ALWAYS_READ_OPS = frozenset({"Variable", "VariableV2", "VarHandleOp", "Switch", "RefSwitch"})


def default_entry(graph: Graph) -> EntryPoint:
    nodes = graph.members(MAIN)
    placeholders = [node for node in nodes if node.op_type in FEED_OPS and node.outputs]
    trains = any(_OPTIMIZER_OP.fullmatch(node.op_type) for node in nodes)
    gradients = {node.id for node in nodes if trains and _GRADIENT_SCOPE.search(node.name)}
    upkeep = gradients | {node.id for node in nodes if _is_upkeep(graph, node)}

    def is_consumed(node: Node) -> bool:
        # A loss stays a result although its gradient and its summary read it.
        readers = (user for value in node.outputs for user in graph.users(value))
        if any(user.id not in gradients and not user.op.endswith(("Summary", "_Retval")) for user in readers):
            return True
        return any(user not in upkeep for user in graph.index.control_users.get(node.id, ()))

    ends = [node for node in nodes if node.id not in upkeep and _results(graph, node) and not is_consumed(node)]
    computed = [node for node in ends if node.op_type not in FEED_OPS and not _is_leftover(graph, node)]
    fed = _descendants(graph, placeholders)
    chosen = [node for node in computed if node.id in fed] or computed or ends
    feeds = {node.name: node.outputs[0] for node in placeholders}
    fetches = {graph.names[value]: value for node in chosen for value in _results(graph, node)}
    return EntryPoint(feeds, fetches, description=DESCRIPTION)


def _is_upkeep(graph: Graph, node: Node) -> bool:
    if node.op_type == "NoOp":
        return not graph.index.control_users.get(node.id)
    return bool(
        _UPKEEP_OP.fullmatch(node.op_type)
        or _OPTIMIZER_OP.fullmatch(node.op_type)
        or _UPKEEP_SCOPE.search(node.name)
        or any(_SAVER_FUNCTION.match(graph.bodies[body].name) for body in node.bodies.values())
    )


def _is_leftover(graph: Graph, node: Node) -> bool:
    if node.op_type in ("Identity", "ReadVariableOp") and (source := graph.producer(node.input(0))):
        return source.op_type in _ALWAYS_READ_OPS or node.name == f"{source.name}/read"
    return node.op_type == "Const" or node.op_type in _ALWAYS_READ_OPS


def _results(graph: Graph, node: Node) -> list[ValueId]:
    """The further outputs of a Merge or a batch norm serve TensorFlow's own bookkeeping."""
    outputs = node.outputs[:1] if node.op_type == "Merge" or "FusedBatchNorm" in node.op_type else node.outputs
    return [value for value in outputs if graph.type_of(value) != ResourceType()]


def _descendants(graph: Graph, roots: list[Node]) -> set[NodeId]:
    seen, pending = {node.id for node in roots}, list(roots)
    while pending:
        for value in pending.pop().outputs:
            for user in graph.users(value):
                if user.id not in seen:
                    seen.add(user.id)
                    pending.append(user)
    return seen
