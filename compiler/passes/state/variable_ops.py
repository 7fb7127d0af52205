"""Reads, assignments and scatters of variables. Those that need ranks become pure TensorFlow ops, to translate later."""

from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.graph import TYPES
from compiler.ir.types import TensorType
from compiler.passes.rewriter import Rewriter
from compiler.passes.state.semantics import Cell, Role, stateful

_SCATTERS = ("Update", "Add", "Sub", "Min", "Max")


@stateful("ReadVariableOp", role=Role.READ)
def read(b: Rewriter, variable: Cell) -> Value:
    """A read is an edge from the value that the variable has at this point."""
    return variable.value


@stateful("VarIsInitializedOp", "IsVariableInitialized", role=Role.PROBE)
def is_initialized(b: Rewriter, variable: Cell) -> Value:
    """The analysis knows whether the variable has a value at this point."""
    return b.constant(bool(variable.parts))


@stateful("VariableShape", role=Role.READ)
def variable_shape(b: Rewriter, variable: Cell, *, out_type: DType) -> Value:
    """The shape of the value that the variable has at this point."""
    return b.op("Cast", b.op("Shape", variable.value), to=out_type)


@stateful("AssignVariableOp", "Assign", role=Role.SET)
def assign(b: Rewriter, variable: Cell, value: Value) -> None:
    """From here on, the variable is the assigned value."""
    variable.value = b.op("Identity", value)


@stateful("AssignAddVariableOp", "AssignAdd", role=Role.UPDATE)
def assign_add(b: Rewriter, variable: Cell, amount: Value) -> None:
    """From here on, the variable is its old value plus the amount."""
    variable.value = variable.value + amount


@stateful("AssignSubVariableOp", "AssignSub", role=Role.UPDATE)
def assign_sub(b: Rewriter, variable: Cell, amount: Value) -> None:
    """From here on, the variable is its old value minus the amount."""
    variable.value = variable.value - amount


@stateful("ResourceGather", role=Role.READ)
def gather(b: Rewriter, variable: Cell, indices: Value, *, batch_dims: int) -> Value:
    """It gathers from the value that the variable has at this point."""
    return _pure(b, "GatherV2", variable.value, indices, b.constant(batch_dims), batch_dims=batch_dims)


@stateful("ResourceGatherNd", role=Role.READ)
def gather_nd(b: Rewriter, variable: Cell, indices: Value) -> Value:
    """It gathers from the value that the variable has at this point."""
    return _pure(b, "GatherNd", variable.value, indices)


@stateful(*(f"{prefix}Scatter{kind}" for prefix in ("Resource", "") for kind in _SCATTERS), role=Role.UPDATE)
def scatter(b: Rewriter, variable: Cell, rows: Value, updates: Value) -> None:
    """From here on, the variable is a copy of its old value with these rows changed."""
    old, kind = variable.value, b.root.op_type.rpartition("Scatter")[2]
    # One number may stand for all of the updates.
    shape = b.op("Concat", b.op("Shape", rows), b.op("Shape", old, start=1), axis=0)
    spread = b.op("Expand", updates, shape)
    variable.value = _pure(b, f"TensorScatter{kind}", old, b.op("Unsqueeze", rows, [-1]), spread)


@stateful(*(f"{prefix}ScatterNd{kind}" for prefix in ("Resource", "") for kind in _SCATTERS), role=Role.UPDATE)
def scatter_nd(b: Rewriter, variable: Cell, indices: Value, updates: Value) -> None:
    """From here on, the variable is a copy of its old value with these slices changed."""
    kind = b.root.op_type.rpartition("ScatterNd")[2]
    variable.value = _pure(b, f"TensorScatter{kind}", variable.value, indices, updates)


def _pure(b: Rewriter, op: str, data: Value, *others: Value, **attrs: int) -> Value:
    result = b.node(f"tf::{op}", [data, *others], attrs)[0]
    b.graph.put(TYPES, result.id, TensorType(data.dtype))
    return result
