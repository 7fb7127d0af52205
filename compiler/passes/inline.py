"""Replaces calls of functions with their bodies. A function that calls itself is left alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from compiler.errors import Unsupported
from compiler.frontends.tensorflow.effects import decides, is_reference
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, CALLEE, MAIN, AttrRef, Body, BodyId, Node, NodeId, ValueId
from compiler.ir.ops import schema_of, trimmed
from compiler.ir.signatures import signature_problems
from compiler.ir.types import UNKNOWN
from compiler.limits import MAX_NESTING, MAX_NODES
from compiler.passes.call_order import effects_not_behind, effects_of, input_sources
from compiler.passes.driver import Gate, compiler_pass
from compiler.passes.functional import remove_unneeded_in_body, structure_conditional, structure_loop
from compiler.passes.pass_through import FUNCTIONAL_OPS, WHILE_OPS, PassThrough
from compiler.passes.prune import remove_unused_definitions
from compiler.passes.splice import is_unused


@compiler_pass("inline", has_work=lambda graph: any(_has_functions(graph, x) for x in graph.nodes.values()))
def inline(gate: Gate) -> None:
    """Replaces each call of a function with a copy of its body, named after the call. TensorFlow's If, Case and While
    get nested graphs in place of their functions.
    """
    graph = gate.graph
    pending = [node for node in reversed(list(graph.walk())) if _has_functions(graph, node)]
    passed = PassThrough(graph)
    problem = _why_not_inlinable(graph, passed) if pending else None
    has_frames = any(map(decides, graph.nodes.values()))
    structured = []
    while pending:
        node = graph.nodes[pending.pop().id]
        if reason := problem or _why_not_this_call(graph, node):
            gate.decline(inline_call, node, reason)
        elif graph.callee(node):
            pending += [copy for copy in reversed(inline_call(gate, node, has_frames)) if _has_functions(graph, copy)]
        else:
            structure = structure_loop if node.op in WHILE_OPS else structure_conditional
            pending += reversed(structure(gate, node, passed.of(node)))
            structured.append(node.id)
    for owner in reversed(structured):
        remove_unneeded_in_body(gate, graph.nodes[owner])
    remove_unused_definitions(gate)


def _has_functions(graph: Graph, node: Node) -> bool:
    return graph.callee(node) is not None or node.op in FUNCTIONAL_OPS


def _why_not_inlinable(graph: Graph, passed: PassThrough) -> str | None:
    """Counts before copying: a few functions that call each other twice can stand for billions of nodes."""
    inner = {body: [x for node in graph.members(body) for x in _copied_bodies(graph, node)] for body in graph.bodies}
    sizes: dict[BodyId, int] = {}
    depths: dict[BodyId, int] = {}
    try:
        for body in TopologicalSorter({body: [x for x, _ in each] for body, each in inner.items()}).static_order():
            sizes[body] = len(graph.members(body)) + sum(sizes[x] + nests for x, nests in inner[body])
            depths[body] = max((depths[x] + nests for x, nests in inner[body]), default=0)
            if graph.bodies[body].is_function:
                passed.learn(graph.bodies[body])
    except CycleError as error:
        return f"the function {graph.bodies[error.args[1][0]].name!r} calls itself"
    if sizes[MAIN] > MAX_NODES or depths[MAIN] > MAX_NESTING:
        raise Unsupported(f"Inlined, the graph would be over the limit of {MAX_NODES:,} nodes or {MAX_NESTING} levels.")
    return None


def _copied_bodies(graph: Graph, node: Node) -> list[tuple[BodyId, bool]]:
    """Each with whether its copy lies one level deeper. A While's condition is copied twice."""
    is_functional = node.op in FUNCTIONAL_OPS
    copies = [(body, is_functional or not graph.bodies[body].is_function) for body in node.bodies.values()]
    return copies + ([(node.bodies["cond"], False)] if node.op in WHILE_OPS and "cond" in node.bodies else [])


def _why_not_this_call(graph: Graph, call: Node) -> str | None:
    if graph.owned_bodies(call):
        return "it passes a graph as an attribute"
    return next(iter(signature_problems(graph, call)), None)


def inline_call(gate: Gate, call: Node, has_frames: bool = False) -> list[Node]:
    """The call's inputs and attributes take the place of the function's own."""
    function = gate.graph.bodies[call.bodies[CALLEE]]
    with gate.rewrite(inline_call, f"{call.name!r} calls {function.name}.", call) as graph:
        touched = graph.remove_node(call)
        copier = _Copier(gate, call, function)
        if has_frames and call.domain == "tf":
            copier.mark_start()
        copier.read_references(function)
        copier.copy_nodes(function.id, call.parent)
        copier.connect_outputs()
        # Whatever waited for the call waits for the last of its nodes, and so for what the call waited for. In a nested
        # graph only the effects count, so that the nodes that no result needs can go.
        is_nested = call.domain == "tf" and call.parent != MAIN
        effects = copier.effects
        copies = [x for x in copier.copies if x.parent == call.parent and (x.id in effects or not is_nested)]
        followed = {earlier.id for node in copies for earlier in graph.predecessors(node)}
        top = [x for x in dict.fromkeys([*call.control, *copier.sources, *(x.id for x in copies)]) if x not in followed]
        waiters = [graph.nodes[node] for node in graph.index.control_users.get(call.id, ())]
        done = copier.all_done(top) if waiters else ()
        for waiter in waiters:
            control = dict.fromkeys([*(x for x in waiter.control if x != call.id), *done])
            graph.set_node(replace(waiter, control=tuple(control)))
        body = graph.bodies[call.parent]
        if call.id in body.targets or (is_nested and effects):
            targets = [node.id for node in copies] if is_nested else top
            graph.set_body(replace(body, targets=(*(x for x in body.targets if x != call.id), *targets)))
        graph.forget_unused(touched)
    return copier.copies


class _Copier:
    def __init__(self, gate: Gate, call: Node, function: Body) -> None:
        self._gate = gate
        self._graph = graph = gate.graph
        self._call = call
        self._attrs = {**function.attrs, **call.attrs}
        self._values = {formal: call.input(slot) for slot, formal in enumerate(function.inputs)}
        self._nodes: dict[NodeId, NodeId] = {}
        self.copies: list[Node] = []
        self._start: NodeId | None = None
        self._has_frames = any(map(decides, graph.members(function.id)))
        effects = effects_of(graph, function) if call.domain == "tf" else []
        self._effects = set(effects)
        self.sources = input_sources(graph, call) if call.domain == "tf" else []
        # Each output, the function's value for it, and the effects that it must be made to wait for.
        outputs = zip(call.outputs, function.outputs, effects_not_behind(graph, function, effects), strict=False)
        self._outputs = [output for output in outputs if output[0] != ABSENT]
        for outer, inner, late in self._outputs:
            if graph.producer(inner) and not late:
                self._values.setdefault(inner, outer)

    @property
    def effects(self) -> set[NodeId]:
        return {copy for node, copy in self._nodes.items() if node in self._effects}

    def mark_start(self) -> None:
        """Among TensorFlow 1's Switches and frames, the whole copy must be dead with the call, and repeat with it."""
        graph, call = self._graph, self._call
        for value in dict.fromkeys(call.inputs):
            if (source := graph.producer(value)) and decides(source):  # an edge from a Switch is live on both sides
                name = self._scoped("input")
                self._pass_on(name, value, graph.new_value(name, graph.type_of(value)), ())
                self.sources.append(self.copies[-1].id)
        self._start = self._join("start", "tf::NoOp", [*call.control, *self.sources])
        self.sources = [self._start]

    def all_done(self, nodes: Sequence[NodeId]) -> tuple[NodeId, ...]:
        """What to wait for in place of these copies, which may be dead or in a frame while the call is not."""
        if self._start is None or not nodes or not self._has_frames:
            return tuple(nodes)
        return self._start, self._join("done", "tf::ControlTrigger", [self._start, *nodes])

    def _join(self, name: str, op: str, waited: list[NodeId]) -> NodeId:
        call, node_id, control = self._call, self._graph.new_id(), tuple(dict.fromkeys(waited))
        self._graph.set_node(Node(node_id, self._scoped(name), op, (), (), {}, call.parent, control, {}, call.origins))
        return node_id

    def read_references(self, function: Body) -> None:
        """A call takes the value that a reference variable has when the call starts."""
        graph = self._graph
        for formal, given in zip(function.inputs, self._call.inputs, strict=False):
            if (source := graph.producer(given)) and is_reference(source, source.outputs.index(given)):
                name = self._scoped(graph.names[formal])
                self._values[formal] = graph.new_value(name, graph.type_of(given))
                self._pass_on(name, given, self._values[formal], (*self._call.control, *self.sources))

    def connect_outputs(self) -> None:
        graph, call = self._graph, self._call
        for outer, inner, late in self._outputs:
            control = self.all_done([self._nodes[node] for node in late])
            if call.domain == "tf" and not graph.producer(inner):  # no node of the copy waits on this output's behalf
                control += call.control
            if control:
                self._pass_on(self._scoped("output"), self.value(inner), outer, control)
            elif self.value(inner) != outer:
                graph.replace_uses(outer, self.value(inner))

    def _pass_on(self, name: str, source: ValueId, result: ValueId, control: tuple[NodeId, ...]) -> None:
        call, node_id, control = self._call, self._graph.new_id(), tuple(dict.fromkeys(control))
        node = Node(node_id, name, "tf::Identity", (source,), (result,), {}, call.parent, control, {}, call.origins)
        self._graph.set_node(node)
        self.copies.append(node)

    def value(self, value: ValueId) -> ValueId:
        graph = self._graph
        if value == ABSENT or value in graph.constants:
            return value
        if value not in self._values:
            self._values[value] = graph.new_value(self._scoped(graph.names[value]), graph.types.get(value, UNKNOWN))
        return self._values[value]

    def copy_nodes(self, source: BodyId, target: BodyId) -> None:
        for node in self._graph.order(source):
            # TensorFlow leaves one behind for each back edge when it makes a function of a graph with frames.
            if node.op == "tf::Placeholder" and is_unused(self._graph, node):
                continue
            self._nodes[node.id] = self._graph.new_id()
            inherited = self._call.control if target == self._call.parent else ()
            is_loose = self._start is not None and not node.inputs and not node.control
            if node.id in self._effects or is_loose:
                inherited += tuple(x for x in self.sources if x not in inherited)
            copy = Node(
                self._nodes[node.id],
                self._scoped(node.name),
                node.op,
                trimmed(map(self.value, node.inputs), schema_of(self._graph, node)),
                tuple(map(self.value, node.outputs)),
                self._resolved(node.attrs),
                target,
                (*(self._nodes.get(earlier, earlier) for earlier in node.control), *inherited),
                {label: self._body(self._graph.bodies[body]) for label, body in node.bodies.items()},
                (*node.origins, *self._call.origins),
            )
            self._graph.set_node(copy)
            self.copies.append(copy)

    def _body(self, body: Body) -> BodyId:
        if body.is_function:
            return body.id
        inputs, outputs = tuple(map(self.value, body.inputs)), tuple(map(self.value, body.outputs))
        copy = Body(self._graph.new_id(), body.name, inputs, outputs)
        self.copy_nodes(body.id, copy.id)
        self._graph.set_body(replace(copy, targets=tuple(self._nodes.get(node, node) for node in body.targets)))
        return copy.id

    def _resolved(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """An attribute that the caller does not give, and that has no default, is left out."""
        given = {key: self._attrs.get(x.name) if isinstance(x, AttrRef) else x for key, x in attrs.items()}
        return {key: value for key, value in given.items() if value is not None}

    def _scoped(self, name: str) -> str:
        return self._gate.names.claim(f"{self._call.name}/{name.lstrip('/')}")
