"""Where a debugged run stops. A breakpoint is data, and names nodes as the user does, so it holds at any stage."""

from dataclasses import dataclass

import numpy as np

from compiler.backends.base import RunValue
from compiler.errors import BadInput
from compiler.ir.control import own_origins
from compiler.ir.graph import Graph
from compiler.ir.node import Node
from compiler.runtime.arrays import storable


@dataclass(frozen=True, kw_only=True)
class Breakpoint:
    """All that is given must hold. It stops before a node, or just after it if it is about what the node gives."""

    node: str | None = None
    scope: str | None = None
    op: str | None = None
    # A write of this variable.
    variable: str | None = None
    # From 0, of the innermost loop. If `node` is a loop, that iteration's start.
    iteration: int | None = None
    # An element of a result is NaN or infinite, or lies outside these bounds.
    nonfinite: bool = False
    outside: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not any(x not in (None, False) or type(x) is int for x in vars(self).values()):
            raise BadInput("A breakpoint needs a node, a scope, an op, a variable, an iteration or a condition.")
        if wrong := [
            x for x in (self.node, self.scope, self.op, self.variable) if not isinstance(x, str | None) or x == ""
        ]:
            raise BadInput(f"A breakpoint's node, scope, op and variable are names, not {wrong[0]!r}.")
        if self.iteration is not None and (type(self.iteration) is not int or self.iteration < 0):
            raise BadInput(f"An iteration is a whole number from 0, not {self.iteration!r}.")
        if self.outside is not None:
            bounds = tuple(self.outside) if isinstance(self.outside, tuple | list) else ()
            if len(bounds) != 2 or not all(isinstance(x, int | float) for x in bounds) or not bounds[0] <= bounds[1]:
                raise BadInput(f"A range is two numbers, the lower first, not {self.outside!r}.")
            object.__setattr__(self, "outside", bounds)

    @property
    def is_about_results(self) -> bool:
        return self.nonfinite or self.outside is not None or self.variable is not None

    def selects(self, node: Node, file: Graph) -> bool:
        """A node also goes by the names and ops of the file's nodes that it came from."""
        known = [node, *own_origins(node, file)]
        return (
            (self.node is None or any(x.name == self.node for x in known))
            and (self.scope is None or any(x.is_in(self.scope) for x in known))
            and (self.op is None or any(self.op in (x.op, x.op_type) for x in known))
        )

    def complaint(self, data: RunValue) -> str | None:
        """What is wrong with a result, as a clause. Without a condition, any result will do."""
        if not self.nonfinite and self.outside is None:
            return "has been written"
        if not isinstance(data, np.ndarray) or (numbers := storable(data)).dtype.kind not in "biufc":
            return None
        if self.nonfinite and not np.isfinite(numbers).all():
            return "holds a NaN" if np.isnan(numbers).any() else "holds an infinity"
        if self.outside is not None and numbers.dtype.kind != "c":
            low, high = map(np.float64, self.outside)
            if (beyond := ~((numbers >= low) & (numbers <= high))).any():
                return f"holds {numbers[beyond].flat[0]:g}, which is outside {low:g} to {high:g}"
        return None

    def __str__(self) -> str:
        parts = [
            f"{kind} {x!r}"
            for kind in ("node", "scope", "op", "variable", "iteration")
            if (x := getattr(self, kind)) is not None
        ]
        parts += ["NaN or infinity"] * self.nonfinite
        parts += ["outside {:g} to {:g}".format(*self.outside)] if self.outside else []
        return ", ".join(parts)
