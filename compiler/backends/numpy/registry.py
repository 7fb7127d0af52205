"""The table of our own kernels.

A kernel is a function that takes a node's inputs by position and its attributes by keyword, with the schema's
defaults filled in. Its signature also says which nodes it refuses:

- one with an attribute or input for which there is no parameter, or without one that the kernel needs,
- one that gives a parameter annotated `None`, or a value outside a parameter's `Literal`,
- one with more outputs than the tuple in the return annotation.

An attribute that later became an input, such as the `axes` of Squeeze, is one parameter that serves both versions.
A kernel raises ValueError or IndexError for bad data.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypeVar, get_args, get_origin

from compiler.ir.node import ABSENT, Node
from compiler.ir.tensor import Array

Compute = TypeVar("Compute", bound=Callable[..., Any])
Refuses: TypeAlias = Callable[[Node], str | None]

# The newest version of each domain whose meaning the kernels implement.
NEWEST_VERSION = {"": 29, "ai.onnx.ml": 5}
# A kernel with this parameter is told how many outputs the node has.
OUTPUT_COUNT = "output_count"


@dataclass(frozen=True)
class Kernel:
    compute: Callable[..., Any]
    versions: range
    # Gets 16-bit floats as float32, so that a result is rounded only once.
    widens: bool
    refuses: Refuses | None

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.compute)

    @cached_property
    def _positional(self) -> list[inspect.Parameter]:
        return [formal for formal in self.signature.parameters.values() if formal.kind < formal.KEYWORD_ONLY]

    @cached_property
    def required_attrs(self) -> list[str]:
        keywords = (formal for formal in self.signature.parameters.values() if formal.kind is formal.KEYWORD_ONLY)
        return [formal.name for formal in keywords if formal.default is formal.empty and formal.name != OUTPUT_COUNT]

    def takes(self, attribute: str) -> bool:
        """A kernel with `**attrs` hands on what its schema declares, and is trusted to cover all of it."""
        formals = self.signature.parameters
        return attribute in formals or any(formal.kind is formal.VAR_KEYWORD for formal in formals.values())

    def refusal(self, node: Node) -> str | None:
        return self._input_refusal(node) or self._attribute_refusal(node) or self._result_refusal(node)

    def _input_refusal(self, node: Node) -> str | None:
        for position, formal in enumerate(self._positional):
            if formal.annotation is Array and node.input(position) == ABSENT:
                return f"its kernel needs the input {formal.name!r}"
        if self._positional and self._positional[-1].kind is inspect.Parameter.VAR_POSITIONAL:
            return None
        for position, value in enumerate(node.inputs):
            if value != ABSENT and position >= len(self._positional):
                return f"its kernel takes at most {len(self._positional)} inputs"
            if value != ABSENT and self._positional[position].annotation is None:
                return f"its kernel does not implement the input {self._positional[position].name!r}"
        return None

    def _attribute_refusal(self, node: Node) -> str | None:
        for name, value in node.attrs.items():
            formal = self.signature.parameters.get(name)
            if not self.takes(name):
                return f"its kernel does not implement the attribute {name!r}"
            if formal and get_origin(formal.annotation) is Literal and value not in get_args(formal.annotation):
                return f"its kernel does not implement {name}={value!r}"
        return None

    def _result_refusal(self, node: Node) -> str | None:
        returned = self.signature.return_annotation
        results = get_args(returned) if get_origin(returned) is tuple else (returned,)
        if ... not in results and any(value != ABSENT for value in node.outputs[len(results) :]):
            return f"its kernel computes only the first {len(results)} of the outputs"
        return self.refuses(node) if self.refuses else None


KERNELS: defaultdict[tuple[str, str], list[Kernel]] = defaultdict(list)


def kernel(
    *ops: str, since: int = 1, until: int | None = None, widens: bool = False, refuses: Refuses | None = None
) -> Callable[[Compute], Compute]:
    """Register a function for ops such as `Conv` or `ai.onnx.ml::Scaler`, from version `since` through `until`."""

    def register(compute: Compute) -> Compute:
        for op in ops:
            domain, _, op_type = op.rpartition("::")
            versions = range(since, (until or NEWEST_VERSION.get(domain, 1)) + 1)
            KERNELS[domain, op_type].append(Kernel(compute, versions, widens, refuses))
        return compute

    return register


def find_kernel(domain: str, op_type: str, version: int) -> Kernel | None:
    return next((found for found in KERNELS.get((domain, op_type), ()) if version in found.versions), None)
