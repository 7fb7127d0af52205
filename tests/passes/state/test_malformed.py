"""Damaged stateful graphs get a message, and never an error of our own."""

import random

import numpy as np
import pytest
from tensorboard.compat.proto.attr_value_pb2 import AttrValue

import passlens
from tests.support.state_graphs import I64, RESOURCE, dtype, dtypes, function, shape, text
from tests.support.state_orders import Program

SEEDS = range(500)
ATTRIBUTES = ["dtype", "T", "shape", "shared_name", "container", "key_dtype", "value_shape", "use_nesterov", "value"]
VALUES = [AttrValue(), AttrValue(i=3), AttrValue(s=b"\xff"), text("u"), function("f"), shape(2, -1), shape(-7)]
VALUES += [dtype(I64), dtype(RESOURCE), dtype(0), dtypes(I64), AttrValue(list={"shape": [{}]})]
OPS = "Assign AssignVariableOp ReadVariableOp VarHandleOp VariableV2 HashTable Identity IdentityN Switch Merge RefEnter"
OPS += " NextIteration While LookupTableFindV2 InitializeTableFromTextFileV2 ResourceApplyAdam ScatterAdd Unknown"


def damaged(seed):
    program, rng = Program(seed), random.Random(seed)
    graph_def = program.net().graph_def
    names = [node.name for node in graph_def.node]
    for _ in range(rng.randint(1, 3)):
        node = rng.choice([node for node in graph_def.node if node.op != "Const" or rng.random() < 0.2])
        edge = rng.choice(["{}", "{}", "{}:1", "^{}"]).format(rng.choice([*names, "gone"]))
        match rng.randrange(6):
            case 0 if node.input:
                del node.input[rng.randrange(len(node.input)) :]
            case 1:
                node.input.insert(rng.randint(0, len(node.input)), edge)
            case 2 if node.input:
                node.input[rng.randrange(len(node.input))] = edge
            case 3:
                node.op = rng.choice(OPS.split())
            case 4 if node.attr:
                del node.attr[rng.choice(sorted(node.attr))]
            case _:
                node.attr[rng.choice([*sorted(node.attr) * 3, *ATTRIBUTES])].CopyFrom(rng.choice(VALUES))
    return program, graph_def


def attempt(seed):
    """How far it gets."""
    program, graph_def = damaged(seed)
    reached = "nothing"
    try:
        model = passlens.load(graph_def)
        for name, value in program.stored.items():
            if seed % 2 and name in model.variables.declared:
                model.variables[name] = np.float32(value)
        fetch = [graph_def.node[0].name] if seed % 3 == 0 else []
        compilation = model.compile(fetch=fetch, targets=[x.name for x in program.steps if x.kind != "fetch"])
        states = compilation.variable_states
        for node in states.analysis.order:
            states.before(node.name), states.after(node.name), states.after()
        reached = "analysed"
        compilation.run({}, backend="numpy")
    except (passlens.BadInput, passlens.Unsupported):
        return reached
    except Exception as error:
        pytest.fail(f"Seed {seed}: {error!r}")
    return "ran"


def test_damage_is_never_a_bug_of_ours():
    assert set(map(attempt, SEEDS)) == {"nothing", "analysed", "ran"}
