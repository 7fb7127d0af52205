"""Random stateful programs, and three answers about each that share no code with the analysis.

They are the outcomes of every legal order, the pairs that no path of edges orders, and the map of states that results
from offering each node the states of its inputs.
"""

import random
from dataclasses import dataclass, field
from itertools import combinations

import networkx as nx
import numpy as np

from tests.support.state_graphs import RESOURCE, Net, dtype

KEYS = (1, 2, 3)
FAILURE = "a read of what has no value"
WRITES = {"set", "add", "sub", "momentum", "fill", "insert"}
GIVES_VALUE = {"read", "probe", "sum", "find"}


@dataclass(frozen=True)
class Handle:
    variable: str
    node: str


@dataclass
class Step:
    name: str
    kind: str
    handles: tuple = ()
    # A number, the name of a step that gives one, or a reference variable's Handle.
    operand: object = 0
    keys: tuple = ()
    after: list = field(default_factory=list)

    @property
    def inputs(self):
        """The nodes that offer it states, in their order."""
        operand = self.operand.node if isinstance(self.operand, Handle) else self.operand
        return [*self.after, *(x.node for x in self.handles), *[operand] * isinstance(operand, str)]

    @property
    def written(self):
        return {x.variable for x in self.handles} if self.kind in WRITES else set()

    @property
    def touched(self):
        handles = [*(self.handles if self.kind != "copy" else ()), self.operand]
        return {x.variable for x in handles if isinstance(x, Handle)}


class Program:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.reference = rng.random() < 0.5
        names = ["u", "v", "w"][: rng.choice([1, 2, 2, 3])]
        self.declared = [Handle(name, f"{name}{twin}") for name in names for twin in range(rng.randint(1, 2))]
        self.stored = {name: float(rng.randint(1, 9)) for name in names if rng.random() < 0.8}
        self.table_op = rng.choice([None, None, "HashTableV2", "HashTableV2", "MutableHashTableV2"])
        self.start = self.stored | ({"t": ()} if self.table_op == "MutableHashTableV2" else {})
        self.steps = []
        self._handles = list(self.declared)
        density = rng.choice([0.15, 0.4, 0.9])
        for number in range(rng.randint(2, 8)):
            step = self._step(f"n{number}")
            step.after = [x.name for x in rng.sample(self.steps, len(self.steps)) if rng.random() < density]
            self.steps.append(step)
            if step.kind == "copy" or (self.reference and step.written - {"t"}):
                self._handles.append(Handle(step.handles[0].variable, step.name))
        if self.reference and rng.random() < 0.5:
            self.steps.append(Step("fetch", "fetch", (rng.choice(self._handles),)))
        self.file_order = rng.random()

    def _step(self, name):
        rng = self.rng
        kinds = ["set", "set", "add", "sub", "read", "read", "probe", "momentum", "sum", "wait"]
        kinds += ["copy"] * (not self.reference) + ["fill", "fill", "find", "find"] * bool(self.table_op)
        kind = rng.choice(kinds + ["insert"] * 2 * ("t" in self.start))
        if kind in ("fill", "insert", "find"):
            return Step(name, kind, (Handle("t", "t"),), rng.randint(1, 2), tuple(rng.sample(KEYS, 2)))
        first = rng.choice(self._handles)
        others = [x for x in self._handles if x.variable != first.variable]
        if kind == "wait" or (kind == "momentum" and not others):
            return Step(name, "wait")
        if kind in ("read", "probe", "copy"):
            return Step(name, kind, (first,))
        values = [x.name for x in self.steps if x.kind in ("read", "sum")] + self._handles * self.reference
        operand = rng.choice(values) if values and rng.random() < 0.5 else rng.randint(10, 99)
        handles = () if kind == "sum" else (first, rng.choice(others)) if kind == "momentum" else (first,)
        return Step(name, kind, handles, operand)

    def net(self):
        net = Net(self.reference)
        for handle in self.declared:
            net.variable(handle.node, shared_name={"s": handle.variable.encode()})
        if self.table_op:
            net.table("t", self.table_op)
        for step in self.steps:
            _add_step(net, step)
        nodes = list(net.nodes)
        random.Random(self.file_order).shuffle(nodes)
        net.graph_def = type(net.graph_def)(node=nodes, versions=net.graph_def.versions)
        return net

    def compile(self):
        fetch = [x.name for x in self.steps if x.kind in GIVES_VALUE] + list(self.fetched_reference)
        targets = [x.name for x in self.steps if x.kind != "fetch"]
        return self.net().compile(" ".join(fetch), " ".join(targets), **self.stored)

    @property
    def fetched_reference(self):
        return [x.handles[0].node for x in self.steps if x.kind == "fetch"]

    def edges(self):
        graph = nx.DiGraph((earlier, step.name) for step in self.steps for earlier in step.inputs)
        graph.add_nodes_from(step.name for step in self.steps)
        return graph

    def outcomes(self):
        """For each legal order, the outputs and what is stored afterwards, as a pair of frozen sets. Or FAILURE."""
        names = {step.name for step in self.steps}
        found, level = set(), {(frozenset(), frozenset(), frozenset(self.start.items()))}
        for _ in self.steps:
            following = set()
            for done, values, held in level:
                for step in self.steps:
                    if step.name not in done and names.intersection(step.inputs) <= done:
                        new_values, new_held = dict(values), dict(held)
                        try:
                            _execute(step, new_values, new_held)
                        except KeyError:
                            found.add(FAILURE)
                            continue
                        following.add((done | {step.name}, frozenset(new_values.items()), frozenset(new_held.items())))
            level = following
        return found | {(values, held) for _, values, held in level}

    def unordered_pairs(self):
        """Each variable, with two steps that touch it, of which one writes it and neither waits for the other."""
        closure, states = nx.transitive_closure_dag(self.edges()), self.states()
        return {
            (variable, frozenset((a.name, b.name)))
            for a, b in combinations(self.steps, 2)
            for variable in a.touched & b.touched & (a.written | b.written)
            if not closure.has_edge(a.name, b.name) and not closure.has_edge(b.name, a.name)
            if not (a.kind == b.kind == "fill" and (a.keys, a.operand) == (b.keys, b.operand))
            if not any(x.kind == "probe" and variable in states[x.name] for x in (a, b))
        }

    def states(self):
        """After each step: by variable, the highest counter on offer, and the write that offered it first."""
        first = dict.fromkeys(self.start, (1, None))
        states = {}
        for step in self.steps:
            own = states[step.name] = dict(first)
            for earlier in step.inputs:
                for variable, state in states.get(earlier, {}).items():
                    if variable not in own or own[variable][0] < state[0]:
                        own[variable] = state
            for variable in step.written:
                own[variable] = (own.get(variable, (0,))[0] + 1, step.name)
        return states

    def latest_writes(self, step, variable):
        edges = self.edges()
        done = nx.ancestors(edges, step.name) | {step.name}
        writes = {x.name for x in self.steps if variable in x.written} & done
        return sorted(write for write in writes if not nx.descendants(edges, write) & writes)


def _add_step(net, step):
    name, after, handles = step.name, step.after, [x.node for x in step.handles]
    operand = step.operand.node if isinstance(step.operand, Handle) else step.operand
    match step.kind:
        case "set" | "add" | "sub" | "momentum":
            getattr(net, step.kind)(name, *handles, operand, after)
        case "read" | "probe":
            getattr(net, step.kind)(name, *handles, after)
        case "fill" | "insert":
            getattr(net, step.kind)(name, "t", step.keys, [operand * key for key in step.keys], after)
        case "find":
            net.find(name, "t", KEYS, after)
        case "sum":
            net.math(name, "AddV2", operand, 100, after=after)
        case "copy":
            net.op(name, "Identity", *handles, after=after, T=dtype(RESOURCE))
        case "wait":
            net.op(name, "NoOp", after=after)


def _execute(step, values, held):
    """Raises KeyError for a variable that has no value."""
    operand, (first, second, *_) = step.operand, [*(x.variable for x in step.handles), None, None]
    operand = held[operand.variable] if isinstance(operand, Handle) else values.get(operand, operand)
    match step.kind:
        case "set":
            held[first] = operand
        case "add":
            held[first] += operand
        case "sub":
            held[first] -= operand
        case "momentum":
            held[second] = held[second] * 3 + operand
            held[first] -= held[second] * 2
        case "read":
            values[step.name] = held[first]
        case "fetch":
            values[step.handles[0].node + " fetched"] = held[first]
        case "probe":
            values[step.name] = first in held
        case "sum":
            values[step.name] = operand + 100
        case "fill" | "insert":
            old = dict(held["t"]) if step.kind == "insert" else {}
            held["t"] = tuple(sorted((old | {key: operand * key for key in step.keys}).items()))
        case "find":
            values[step.name] = tuple(dict(held["t"]).get(key, -1) for key in KEYS)


def outcome_of(program, compilation, backend):
    """Of our own run, in the form of `Program.outcomes`."""
    outputs = compilation.run({}, backend=backend).outputs
    values = {
        name + " fetched" * (name in program.fetched_reference): tuple(x.tolist()) if x.ndim else x.item()
        for name, x in outputs.items()
    }
    held = dict(program.start)
    for name, x in compilation.variables.items():
        held[name] = tuple(sorted(zip(*map(np.ndarray.tolist, x), strict=True))) if name == "t" else x.item()
    return frozenset(values.items()), frozenset(held.items())
