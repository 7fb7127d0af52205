"""How an op that reads or writes state is declared.

Its function takes a Cell for each handle and a Value for each other input, by position, and its attributes by keyword.
It sets the cells that it writes, and returns the op's outputs. An op that outputs a reference needs to return nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

from compiler.ir.builder import Value
from compiler.ir.state import Variable

F = TypeVar("F", bound=Callable[..., Value | Sequence[Value] | None])


class Role(IntEnum):
    # Asks only whether there is a value.
    PROBE = 0
    READ = 1
    # Replaces the value.
    SET = 2
    # Computes a new value from the old one.
    UPDATE = 3

    @property
    def writes(self) -> bool:
        return self >= Role.SET


@dataclass
class Cell:
    """A variable or table as one op finds it. It has no parts while it is uninitialized."""

    variable: Variable
    parts: Sequence[Value]

    @property
    def value(self) -> Value:
        return self.parts[0]

    @value.setter
    def value(self, value: Value) -> None:
        self.parts = [value]


@dataclass(frozen=True)
class Semantics:
    function: Callable[..., Value | Sequence[Value] | None]
    role: Role
    # How many of its first inputs are handles.
    handles: int
    on_table: bool


SEMANTICS: dict[str, Semantics] = {}


def stateful(*ops: str, role: Role, handles: int = 1, on_table: bool = False) -> Callable[[F], F]:
    def register(function: F) -> F:
        SEMANTICS.update({f"tf::{op}": Semantics(function, role, handles, on_table) for op in ops})
        return function

    return register
