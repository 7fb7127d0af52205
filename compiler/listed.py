"""Ordered lists of passes and rules, to which a new file is added with one line."""

from pkgutil import resolve_name
from typing import TypeVar

T = TypeVar("T")


def listed(kind: type[T], package: str, *names: str) -> tuple[T, ...]:
    """Each name is `module:object` within the package, or just the module if the object has its name."""
    found = [resolve_name(f"{package}.{name}" if ":" in name else f"{package}.{name}:{name}") for name in names]
    if strangers := [name for name, each in zip(names, found, strict=True) if not isinstance(each, kind)]:
        raise TypeError(f"{strangers[0]} in {package} is no {kind.__name__}.")
    return tuple(found)
