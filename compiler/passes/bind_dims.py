"""Gives sizes to named dimensions."""

from dataclasses import replace

from compiler.errors import BadInput, listing
from compiler.ir.graph import TYPES, Graph
from compiler.ir.types import as_tensor
from compiler.passes.driver import Gate, compiler_pass


@compiler_pass("bind_dims")
def bind_dims(gate: Gate) -> None:
    """Sets the sizes that you gave for the inputs' dynamic dimensions, so that more shapes are known and can fold."""
    known = open_dims(gate.before)
    for name, size in gate.settings.dims.items():
        if name not in known:
            raise BadInput(f"No input has a dimension named {name!r}. The dynamic ones are: {listing(known)}.")
        if size is not None and not 0 <= size < 2**63:
            raise BadInput(f"The dimension {name!r} cannot have the size {size}.")
        bind_dimension(gate, name, size)


def open_dims(graph: Graph) -> list[str]:
    """The names of the inputs' dynamic dimensions."""
    shapes = (as_tensor(graph.type_of(value)).shape or () for value in graph.main.inputs)
    return list(dict.fromkeys(dim for shape in shapes for dim in shape if isinstance(dim, str)))


def bind_dimension(gate: Gate, name: str, size: int | None) -> None:
    """Every input with this dimension gets the size. A run then refuses arrays of another size."""
    reason = f"The inputs may differ in {name!r}." if size is None else f"{name!r} is {size}."
    with gate.rewrite(bind_dimension, reason) as graph:
        for value in graph.main.inputs:
            type_ = as_tensor(graph.type_of(value))
            if type_.shape and name in type_.shape:
                shape = tuple(size if dim == name else dim for dim in type_.shape)
                graph.put(TYPES, value, replace(type_, shape=shape))
