"""What the user chose for one compilation."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from compiler.ir.entry import EntryPoint


@dataclass(frozen=True)
class Settings:
    entry: EntryPoint
    # A size for a named dimension. None unties it: inputs that share the name may then differ in it.
    dims: Mapping[str, int | None] = field(default_factory=dict)
    # Whole shapes of inputs, by name. An input of unknown rank has no dimensions to name.
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # Folding makes no constant above this size, unless its operands were as big.
    max_fold_bytes: int = 2**20
