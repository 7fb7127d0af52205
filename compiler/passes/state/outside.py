"""What the rest of a file offers for the variables that an entry point finds without a value."""

from collections.abc import Container, Mapping
from functools import cached_property

from compiler.ir.graph import Graph
from compiler.ir.node import Node, NodeId
from compiler.ir.state import Stored
from compiler.passes.state.handles import Access, Handles
from compiler.passes.state.semantics import Role


class Outside:
    """Of stage 0, where an entry point runs the nodes `needed`."""

    def __init__(self, file: Graph, needed: Container[NodeId], stored: Mapping[str, Stored]) -> None:
        self._file = file
        self._needed = needed
        self._unset = [x for x in Handles(file).accesses if x.variable.starting_value(stored) is None]

    @cached_property
    def _initializing(self) -> list[Access]:
        def restores(node: Node) -> bool:
            sources = [source for source in self._file.predecessors(node) if not source.op.startswith("tf::Var")]
            sources += [further for source in sources for further in self._file.predecessors(source)]
            return any("Restore" in source.op for source in sources)

        return [x for x in self._unset if x.role is Role.SET and x.node.id not in self._needed and not restores(x.node)]

    def fallback_imports(self) -> list[NodeId]:
        """The imports of each table that the entry point reads, but neither fills nor finds filled."""
        inside = [access for access in self._unset if access.node.id in self._needed and access.variable.is_table]
        wanted = {x.variable.name for x in inside} - {x.variable.name for x in inside if x.role is Role.SET}
        return [access.node.id for access in self._initializing if access.variable.name in wanted]

    def initializers(self) -> dict[str, str]:
        """For each variable, the node to name in `--init`: the group around its first assignment, if it has one."""
        names: dict[str, str] = {}
        for access in self._initializing:
            waiting = (self._file.nodes[node] for node in self._file.index.control_users.get(access.node.id, ()))
            names.setdefault(access.variable.name, next((x for x in waiting if x.op == "tf::NoOp"), access.node).name)
        return names
