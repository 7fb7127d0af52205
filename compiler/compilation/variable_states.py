"""The result of the stage 'variable_states', by name."""

from collections.abc import Mapping

from compiler.errors import BadInput, listing
from compiler.ir.graph import Graph
from compiler.ir.node import MAIN, Node
from compiler.ir.state import Stored, Variable
from compiler.passes.state.analysis import ANALYSIS, Analysis, State
from compiler.passes.state.hazards import HAZARDS


class VariableStates:
    """The variables and tables that one entry point touches."""

    def __init__(self, graph: Graph, stored: Mapping[str, Stored]) -> None:
        self.analysis = graph.table(ANALYSIS).get(MAIN) or Analysis(graph, stored)
        self.variables: Mapping[str, Variable] = self.analysis.variables
        self.hazards = list(graph.table(HAZARDS).values())
        # Why a variable's writes are not all known, so that its hazards could not be judged.
        self.inconclusive: Mapping[str, str] = self.analysis.handles.unknown

    def before(self, node: str) -> dict[str, State]:
        found = self.find_node(node).id
        return {name: self.analysis.before(found, name) for name in self.variables}

    def after(self, node: str | None = None) -> dict[str, State]:
        """Just after a node, or else at the end of the run."""
        if node is None:
            return {name: self.analysis.at_end(name) for name in self.variables}
        found = self.find_node(node).id
        return {name: self.analysis.after(found, name) for name in self.variables}

    def find_node(self, name: str) -> Node:
        """A node of a function goes by `CALL/NODE`, or by its own name if that is unique."""
        nodes = self.analysis.order
        found = [node for node in nodes if node.name == name]
        found = found or [node for node in nodes if node.name.endswith(f"/{name}")]
        if len(found) > 1:
            raise BadInput(f"{name!r} could be any of {listing(node.name for node in found)}.")
        if not found:
            raise BadInput(f"This entry point runs no node named {name!r}.")
        return found[0]
