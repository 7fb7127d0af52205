"""Small GraphDefs with variables and tables, built without TensorFlow."""

import numpy as np
import pytest
from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.attr_value_pb2 import AttrValue
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.util.tensor_util import make_tensor_proto

import passlens

BACKENDS = ("onnxruntime", "numpy")
F32, I32, I64, BOOL = types_pb2.DT_FLOAT, types_pb2.DT_INT32, types_pb2.DT_INT64, types_pb2.DT_BOOL
RESOURCE, STRING = types_pb2.DT_RESOURCE, types_pb2.DT_STRING
both_kinds = pytest.mark.parametrize("reference", [False, True], ids=["resource", "reference"])


def dtype(enum):
    return AttrValue(type=enum)


def dtypes(*enums):
    return AttrValue(list={"type": enums})


def shape(*sizes):
    return AttrValue(shape={"dim": [{"size": size} for size in sizes]})


def text(value):
    return AttrValue(s=value.encode())


def function(name):
    return AttrValue(func={"name": name})


class Net:
    """Each method adds a node and returns its name. A number or list in place of an input becomes a constant."""

    def __init__(self, reference=False):
        self.reference = reference
        self.graph_def = GraphDef(versions={"producer": 1000})
        self.nodes = self.graph_def.node

    def op(self, name, op, *inputs, after=(), **attrs):
        edges = [x if isinstance(x, str) else self.const(f"{name}_{slot}", x) for slot, x in enumerate(inputs)]
        after = after.split() if isinstance(after, str) else after
        self.nodes.add(name=name, op=op, input=[*edges, *(f"^{x}" for x in after)], attr=attrs)
        return name

    def const(self, name, value):
        tensor = make_tensor_proto(value if isinstance(value, np.ndarray | np.generic) else np.float32(value))
        return self.op(name, "Const", dtype=dtype(tensor.dtype), value=AttrValue(tensor=tensor))

    def node(self, name):
        return next(node for node in self.nodes if node.name == name)

    def variable(self, name, **attrs):
        op = "VariableV2" if self.reference else "VarHandleOp"
        return self.op(name, op, **{"dtype": dtype(F32), "shape": shape()} | attrs)

    def _either(self, name, ops, *inputs, after, type_=F32):
        key = "T" if self.reference else "dtype"
        return self.op(name, ops[self.reference], *inputs, after=after, **{key: dtype(type_)})

    def set(self, name, variable, value, after=(), type_=F32):
        return self._either(name, ("AssignVariableOp", "Assign"), variable, value, after=after, type_=type_)

    def add(self, name, variable, value, after=()):
        return self._either(name, ("AssignAddVariableOp", "AssignAdd"), variable, value, after=after)

    def sub(self, name, variable, value, after=()):
        return self._either(name, ("AssignSubVariableOp", "AssignSub"), variable, value, after=after)

    def read(self, name, variable, after=(), type_=F32):
        return self._either(name, ("ReadVariableOp", "Identity"), variable, after=after, type_=type_)

    def probe(self, name, variable, after=()):
        if self.reference:
            return self.op(name, "IsVariableInitialized", variable, after=after, dtype=dtype(F32))
        return self.op(name, "VarIsInitializedOp", variable, after=after)

    def momentum(self, name, weight, velocity, gradient, after=()):
        """With the rate 2 and the decay 3, which keep whole numbers whole."""
        op = "ApplyMomentum" if self.reference else "ResourceApplyMomentum"
        return self.op(name, op, weight, velocity, 2, gradient, 3, after=after, T=dtype(F32))

    def math(self, name, op, *inputs, after=()):
        return self.op(name, op, *inputs, after=after, T=dtype(F32))

    def table(self, name, op="HashTableV2"):
        return self.op(name, op, key_dtype=dtype(I64), value_dtype=dtype(F32), shared_name=text(name))

    def _on_table(self, name, op, table, keys, values, after):
        return self.op(name, op, table, np.int64(keys), values, after=after, Tin=dtype(I64), Tout=dtype(F32))

    def fill(self, name, table, keys, values, after=()):
        return self._on_table(name, "LookupTableImportV2", table, keys, values, after)

    def insert(self, name, table, keys, values, after=()):
        return self._on_table(name, "LookupTableInsertV2", table, keys, values, after)

    def find(self, name, table, keys, after=()):
        return self._on_table(name, "LookupTableFindV2", table, keys, -1, after)

    def function(self, name, inputs, outputs=(), effects=()):
        """A Net for the body. `inputs` are dtypes by name, and `outputs` are pairs of an edge and a dtype."""
        definition = self.graph_def.library.function.add()
        signature = definition.signature
        signature.name, signature.is_stateful = name, True
        for argument, type_ in inputs.items():
            signature.input_arg.add(name=argument, type=type_)
        for slot, (edge, type_) in enumerate(outputs):
            signature.output_arg.add(name=f"out{slot}", type=type_)
            definition.ret[f"out{slot}"] = edge
        signature.control_output.extend(effects)
        definition.control_ret.update({node: node for node in effects})
        body = Net()
        body.nodes = definition.node_def
        return body

    def call(self, name, callee, *inputs, after=()):
        signature = next(x.signature for x in self.graph_def.library.function if x.signature.name == callee)
        types_in, types_out = (dtypes(*(x.type for x in part)) for part in (signature.input_arg, signature.output_arg))
        attrs = {"f": function(callee), "Tin": types_in, "Tout": types_out}
        return self.op(name, "StatefulPartitionedCall", *inputs, after=after, **attrs)

    def compile(self, fetch="", targets="", **stored):
        model = passlens.load(self.graph_def)
        for name, value in stored.items():
            model.variables[name] = np.float32(value)
        return model.compile(fetch=fetch.split(), targets=targets.split())


def brief(state):
    """Its counter, the writes that reach, and the one that wins."""
    return state.counter, sorted(node.name for node in state.writes), state.winner and state.winner.name


def hazards_of(compilation):
    return sorted(
        (str(x.kind), x.variable, *sorted(n.name for n in x.nodes)) for x in compilation.variable_states.hazards
    )


def assert_gives(build, **expected):
    """On both backends, each with a compilation and a store of its own."""
    for backend in BACKENDS:
        outputs = build().run({}, backend=backend).outputs
        assert {name: value.tolist() for name, value in outputs.items()} == expected, backend
