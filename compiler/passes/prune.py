"""Cuts a file down to one entry point."""

from collections.abc import Iterable
from dataclasses import replace

from compiler.errors import BadInput, counted, listing
from compiler.inference import dims
from compiler.ir.editor import Editor
from compiler.ir.entry import EntryPoint
from compiler.ir.graph import CONSTANTS, NAMES, TYPES, Graph
from compiler.ir.node import ABSENT, MAIN, BodyId, Node, NodeId, ValueId
from compiler.ir.tensor import Tensor
from compiler.ir.types import ResourceType, TensorType, Type, as_tensor
from compiler.ir.verifier import repeated_definitions
from compiler.passes.driver import Gate, compiler_pass


@compiler_pass("prune")
def prune(gate: Gate) -> None:
    """Makes the entry point's feeds and fetches the graph's inputs and outputs, and drops all that they do not need."""
    graph, entry = gate.graph, gate.settings.entry
    bound = {value: path for value, path in gate.settings.bindings.items() if value not in entry.feeds.values()}
    needed, read = needed_by(graph, entry, bound)
    _refuse_ambiguity(graph, needed, read)
    set_entry_point(gate, needed, read)
    for value in sorted(read & bound.keys()):
        bind_asset(gate, value, bound[value])
    for node in reversed(graph.order(MAIN)):
        if node.id not in needed:
            remove_unneeded_node(gate, node)
    remove_unused_definitions(gate)


def needed_by(graph: Graph, entry: EntryPoint, bound: Iterable[ValueId] = ()) -> tuple[set[NodeId], set[ValueId]]:
    """The nodes of the main graph that an entry point runs, and the values that it reads."""
    fed = {*entry.feeds.values(), *bound}
    read = set(entry.fetches.values())
    needed: set[NodeId] = set()
    pending = [*entry.targets, *(graph.index.producer.get(value) for value in read - fed)]
    while pending:
        node_id = pending.pop()
        if node_id is None or node_id in needed or node_id not in graph.nodes:
            continue
        node = graph.nodes[node_id]
        if node.outputs and fed.issuperset(node.outputs):  # a fed node counts as done, even for a control edge
            continue
        needed.add(node_id)
        values = graph.reads(node)
        read.update(values)
        pending += [*node.control, *(graph.index.producer.get(value) for value in values if value not in fed)]
    return needed, read


def _refuse_ambiguity(graph: Graph, needed: set[NodeId], read: set[ValueId]) -> None:
    """Dropping one of two definitions would hide the fault, and compute with a guess."""
    if faults := repeated_definitions(graph):
        awaited = {earlier for node in needed for earlier in graph.nodes[node].control if earlier in graph.nodes}
        for value in sorted(faults.keys() & read.union(*(graph.nodes[node].outputs for node in needed | awaited))):
            raise BadInput(faults[value].message)


def set_entry_point(gate: Gate, needed: set[NodeId], read: set[ValueId]) -> None:
    """Each fed value becomes an input, in place of the node or weight that defined it. Feeds that nothing reads go."""
    entry = gate.settings.entry
    feeds: dict[ValueId, str] = {}
    for name, value in entry.feeds.items():
        if value in read:
            feeds.setdefault(value, name)
    # A fed target is done. One that does not exist stays, as a fault.
    targets = tuple(target for target in entry.targets if target in needed or target not in gate.graph.nodes)
    reason = f"The entry point is {entry.description}: {listing(feeds.values())} in, {listing(entry.fetches)} out."
    with gate.rewrite(set_entry_point, reason) as graph:
        before = graph.main
        for value, name in feeds.items():
            type_ = _input_type(name, _declared_type(graph, value), gate.settings.shapes.get(name))
            if type_ != graph.types.get(value):
                graph.put(TYPES, value, type_)
            if name != graph.names[value]:
                graph.put(NAMES, value, name)
            graph.put(CONSTANTS, value, None)
        for value in [x for x in graph.constants.keys() & graph.types.keys() if graph.types[x] != graph.type_of(x)]:
            graph.put(TYPES, value, None)  # it is not fed, so its default tells its type
        for value in feeds:
            if (producer := graph.producer(value)) is not None:
                _detach(graph, producer, set(feeds))
        outputs, names = tuple(entry.fetches.values()), tuple(entry.fetches)
        after = replace(before, inputs=tuple(feeds), outputs=outputs, output_names=names, targets=targets)
        if after != before:
            graph.set_body(after)
            graph.forget_unused(before.inputs)


def bind_asset(gate: Gate, value: ValueId, path: Tensor) -> None:
    """TensorFlow's loader feeds each asset's path. Here it becomes a constant, relative to the model's folder."""
    producer = gate.graph.producer(value)
    with gate.rewrite(
        bind_asset, f"{gate.graph.names[value]!r} is the asset {path.array.item()!r}.", producer
    ) as graph:
        if producer is not None:
            _detach(graph, producer, {value})
        graph.put(TYPES, value, None)
        graph.put(CONSTANTS, value, path)


def _declared_type(graph: Graph, value: ValueId) -> Type:
    """A weight that the file lists as an input may have a looser type than its own."""
    return graph.types[value] if value in graph.constants and value in graph.types else graph.type_of(value)


def _input_type(name: str, declared: Type, shape: tuple[int, ...] | None) -> Type:
    """Every open dimension gets a name, so that the user can bind it and inference can follow it."""
    tensor = as_tensor(declared)
    if shape is not None:
        fixed = zip(tensor.shape or (), shape, strict=False)
        if tensor.rank not in (None, len(shape)) or any(isinstance(a, int) and a != b for a, b in fixed):
            raise BadInput(f"Input {name!r} is {declared}, and cannot have the shape {list(shape)}.")
        return TensorType(tensor.dtype, shape)
    if tensor.shape is None:
        return _without_names(declared)
    names = (dim if dims.stands_alone(dim) else f"{name}.{axis}" for axis, dim in enumerate(tensor.shape))
    return replace(tensor, shape=tuple(dim if dims.stands_alone(dim) else None for dim in names))


def _without_names(type_: Type) -> Type:
    """The tensors of a sequence may differ in a dimension, so a name there stands for no one size."""
    if isinstance(type_, TensorType):
        return replace(type_, shape=type_.shape and tuple(None if isinstance(x, str) else x for x in type_.shape))
    return type_ if isinstance(type_, ResourceType) else replace(type_, element=_without_names(type_.element))


def _detach(graph: Editor, producer: Node, fed: set[ValueId]) -> None:
    """Take the fed values away from their node, which goes if it has no others."""
    if not fed.issuperset(producer.outputs):
        unused = {value: graph.new_value(f"{graph.names[value]}_unfed") for value in producer.outputs if value in fed}
        graph.set_node(replace(producer, outputs=tuple(unused.get(value, value) for value in producer.outputs)))
        return
    _release_waiters(graph, producer)
    graph.forget_unused(set(graph.remove_node(producer)) - fed)


def _release_waiters(graph: Editor, done: Node) -> None:
    for waiter in [graph.nodes[node] for node in graph.index.control_users.get(done.id, ())]:
        graph.set_node(replace(waiter, control=tuple(node for node in waiter.control if node != done.id)))


def remove_unneeded_node(gate: Gate, node: Node) -> None:
    """No output or target of the entry point depends on this node."""
    with gate.rewrite(remove_unneeded_node, f"Nothing that is fetched needs {node.name!r}.", node) as graph:
        _release_waiters(graph, node)  # a feed may be waited for, and never read
        graph.forget_unused(value for value in graph.remove_node(node) if value != ABSENT)


def remove_unused_definitions(gate: Gate) -> None:
    """Functions that nothing calls, and weights that nothing reads."""
    graph = gate.graph
    called = _called_from(graph, [MAIN])
    functions = [body for body in graph.bodies.values() if body.is_function and body.id not in called]
    weights = [value for value in graph.constants if not graph.use_count(value)]
    reason = f"Nothing uses {counted(len(functions), 'function')} and {counted(len(weights), 'weight')}."
    with gate.rewrite(remove_unused_definitions, reason):
        # All nodes go before any function does, since these functions may call each other.
        nodes = [node for function in functions for node in graph.members(function.id)]
        touched = [value for node in nodes for value in graph.remove_node(node)]
        touched += [value for function in functions for value in graph.remove_body(function)]
        graph.forget_unused([*weights, *touched])


def _called_from(graph: Graph, roots: Iterable[BodyId]) -> set[BodyId]:
    reached, pending = set(), list(roots)
    while pending:
        if (body := pending.pop()) not in reached:
            reached.add(body)
            pending += [nested for node in graph.members(body) for nested in node.bodies.values()]
    return reached
