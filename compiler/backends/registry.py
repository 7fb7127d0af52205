"""The backends by name. Each is imported only when a run uses it."""

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name

from compiler.backends.base import Backend
from compiler.errors import BadInput, listing

# In the default order of preference.
BACKENDS = {
    "onnxruntime": "compiler.backends.onnxruntime:OnnxRuntimeBackend",
    "numpy": "compiler.backends.numpy.backend:NumpyBackend",
}


class Backends:
    """The chosen backends, followed by the others for the nodes that those lack. `options` has keys `BACKEND.KEY`."""

    def __init__(self, chosen: Sequence[str] = (), options: Mapping[str, str] | None = None) -> None:
        self._options: dict[str, dict[str, str]] = {}
        for setting, value in (options or {}).items():
            backend, _, key = setting.partition(".")
            self._options.setdefault(backend, {})[key] = value
        if unknown := [name for name in (*chosen, *self._options) if name not in BACKENDS]:
            raise BadInput(f"There is no backend named {unknown[0]!r}. The backends are {listing(BACKENDS)}.")
        self.order = tuple(dict.fromkeys([*chosen, *BACKENDS]))
        self._made: dict[str, Backend] = {}
        for name in self._options:  # so that a wrong option is reported even if its backend gets no node
            self.get(name)

    def get(self, name: str) -> Backend:
        if name not in self._made:
            self._made[name] = resolve_name(BACKENDS[name])(self._options.get(name, {}))
        return self._made[name]
