"""Says where a copy of a model first differs from the original, and which parts add the most error."""

from collections.abc import Iterator, Mapping, Sequence

from compiler.backends.base import RunValue
from compiler.diagnose.compare_report import CompareReport, Finding, TensorError
from compiler.diagnose.comparing.layers import node_gaps, ranked_layers, ranked_scopes, weight_size
from compiler.diagnose.comparing.naming import origin_of
from compiler.diagnose.comparing.parts import part_behind
from compiler.diagnose.comparing.twins import Twins
from compiler.diagnose.gaps import Gap
from compiler.diagnose.reports import Verdict
from compiler.diagnose.rounding import due_to_rounding
from compiler.errors import listing
from compiler.ir.node import Node, ValueId

# The jumps that are tried for rounding, until one is none.
_MOST_EXCUSES = 20


class ModelComparison:
    def __init__(self, twins: Twins, titles: tuple[str, str]) -> None:
        self._twins, self._titles = twins, titles
        self._ours, self._bench = twins.ours, twins.ours.bench

    def report(self, notes: Sequence[str]) -> CompareReport:
        twins = self._twins
        wrong = {self._ours.outputs[name]: gap for name, gap in twins.outputs.items() if not gap.within}
        jumps = self._jumps()
        first = self._finding(jumps, wrong) if wrong and not self._is_rounding(self._ours.inputs, wrong) else None
        tensors = [self._tensor(value, value in jumps) for value in twins.pairs]
        unchecked = dict(self._unchecked())
        verdict = Verdict.INCONCLUSIVE if unchecked else Verdict.ROUNDING if wrong else Verdict.CLEAN
        return CompareReport(
            verdict=Verdict.FAULT if first else verdict,
            unchecked=unchecked,
            notes=[*notes, *self._remarks()],
            inputs=self._bench.inputs,
            node_gaps=node_gaps(tensors),
            reference=self._titles[0],
            tested=self._titles[1],
            of_models=True,
            outputs=list(twins.outputs.values()),
            tensors=tensors,
            scopes=ranked_scopes(tensors),
            layers=ranked_layers(tensors),
            first=first,
            others=list(dict.fromkeys(x.node for x in tensors if x.is_wrong and not (first and x.node in first.nodes))),
        )

    def _is_rounding(self, given: Mapping[ValueId, RunValue], gaps: Mapping[ValueId, Gap]) -> bool:
        self._bench.say("telling a difference from rounding")
        may_be = all(map(self._ours.graph.producer, gaps)) and not self._bench.trial.tolerance.is_given
        return may_be and gaps.keys() <= due_to_rounding(self._ours, given, gaps)

    def _jumps(self) -> list[ValueId]:
        """The tensors that are beyond the tolerance on identical inputs, from the first that is no rounding."""
        twins = self._twins
        beyond = [value for value, gap in twins.own.items() if not gap.within]
        given = self._ours.inputs | {value: twins.values[value] for value in twins.pairs}
        for place, value in enumerate(beyond):
            if place >= _MOST_EXCUSES or not self._is_rounding(given, {value: twins.own[value]}):
                return beyond[place:]
        return []

    def _finding(self, jumps: list[ValueId], wrong: Mapping[ValueId, Gap]) -> Finding:
        """With no jump, it is the part behind an output that has no like, or else the part that adds the most."""
        twins = self._twins
        gaps = {**wrong, **twins.own}
        unlike = [value for value in wrong if value not in twins.pairs]
        value = [*jumps, *unlike, max(gaps, key=lambda x: gaps[x].relative)][0]
        nodes, layer = self._part_behind(value)
        ops = {origin.name: origin.op_type for origin in map(self._origin, nodes)}
        name = self._origin(layer or _last_to_compute(nodes)).name if nodes else gaps[value].name
        return Finding(node=name, nodes=list(ops) or [name], ops=list(ops.values()), gap=gaps[value])

    def _part_behind(self, value: ValueId) -> tuple[list[Node], Node | None]:
        """The original's nodes since the paired tensors before it, and the one of them that has the most weights."""
        graph, twins = self._ours.graph, self._twins
        nodes = part_behind(graph, value, twins.pairs, twins.settled).nodes
        sizes = {node.id: weight_size(graph, node, twins.dependence.of_weights, twins.values) for node in nodes}
        return nodes, max((node for node in nodes if sizes[node.id]), key=lambda node: sizes[node.id], default=None)

    def _tensor(self, value: ValueId, is_wrong: bool) -> TensorError:
        twins, (nodes, layer) = self._twins, self._part_behind(value)
        theirs, other = twins.theirs, twins.pairs[value].theirs
        origin, maker = self._origin(_last_to_compute(nodes)), theirs.graph.producer(other)
        return TensorError(
            name=twins.free[value].name,
            node=origin.name,
            op=origin.op_type,
            scope=origin.scope,
            gap=twins.free[value],
            own=twins.own.get(value),
            is_wrong=is_wrong,
            layer=self._origin(layer).name if layer else None,
            other_name=theirs.graph.names[other],
            other_node=origin_of(maker, theirs.bench.compilation.source.graph).name if maker else None,
        )

    def _unchecked(self) -> Iterator[tuple[str, str]]:
        twins, copy = self._twins, self._titles[1]
        draws = listing(self._origin(node).name for node in twins.lone_draws)
        for name, value in self._ours.outputs.items():
            if name not in twins.outputs:
                maker = self._ours.graph.producer(value)
                lack = (
                    f"cannot be given the random numbers of {draws}" if name in twins.partners else "lacks its output"
                )
                yield self._origin(maker).name if maker else name, f"{copy} {lack}"

    def _remarks(self) -> Iterator[str]:
        twins, copy = self._twins, self._titles[1]
        paired = {other: name for name, (other, _) in twins.partners.items()}
        if extra := [name for name in twins.theirs.outputs if name not in paired]:
            yield f"Only {copy} has the outputs {listing(extra)}."
        if renamed := [f"{other!r} for {name!r}" for other, name in paired.items() if other != name]:
            yield f"Of the outputs of {copy}, it takes {', '.join(renamed[:8])}{' and so on' if renamed[8:] else ''}."
        if twins.pairs and not twins.own:
            yield f"{copy} does not run on the original's tensors, so the error that each part adds is unknown."

    def _origin(self, node: Node) -> Node:
        return origin_of(node, self._bench.compilation.source.graph)


def _last_to_compute(nodes: Sequence[Node]) -> Node:
    """A converter drops the Identity that names an output."""
    return next((node for node in reversed(nodes) if node.op_type != "Identity"), nodes[-1])
