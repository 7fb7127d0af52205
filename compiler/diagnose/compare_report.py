"""What `compare` finds, of a backend against the reference or of a copy of a model against the original."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from compiler.diagnose.comparing import text
from compiler.diagnose.gaps import Gap
from compiler.diagnose.reports import Report, Symptom


@dataclass(frozen=True, kw_only=True)
class TensorError:
    name: str
    # The file's node that computes it, and the op.
    node: str
    op: str
    scope: str = ""
    # In a free run. `gap.expected` is the reference's array, and `gap.got` the other side's.
    gap: Gap
    # On identical inputs: what is added since the tensors before it. It is None where that cannot be told.
    own: Gap | None
    # Whether `own` is beyond the tolerance, and no rounding explains it.
    is_wrong: bool = False
    # The node with weights whose error `own` holds, if there is one.
    layer: str | None = None
    # Of two models: its name and its node in the second.
    other_name: str | None = None
    other_node: str | None = None

    def to_json(self) -> dict[str, Any]:
        names = {name: getattr(self, name) for name in ("name", "node", "op", "other_name", "other_node", "is_wrong")}
        added = {"added": self.own and self.own.relative, "added_max_error": self.own and self.own.max_error}
        return {**names, "max_error": self.gap.max_error, "relative": self.gap.relative, **added}


@dataclass(frozen=True)
class LayerError:
    """A name scope, or a node with weights. Both errors are relative."""

    name: str
    # The root of the summed squares of what its tensors add on identical inputs.
    added: float
    # Of its last tensor, in a free run.
    after: float
    nodes: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Finding:
    symptom: Symptom = Symptom.WRONG
    # One of `nodes`: the last of a group that is wrong only together, or in a part of two models the one with weights.
    node: str
    nodes: Sequence[str]
    ops: Sequence[str]
    # On identical inputs. Nodes that do not run have a problem instead.
    gap: Gap | None = None
    problem: str | None = None
    # Inside loops, from 0, the outermost first.
    iteration: Sequence[int] = ()

    @property
    def max_error(self) -> float:
        return float("inf") if self.gap is None else self.gap.max_error

    def to_json(self) -> dict[str, Any]:
        gap = self.gap
        return {
            "node": self.node,
            "max_error": self.max_error,
            "nodes": list(self.nodes),
            "ops": list(self.ops),
            "symptom": self.symptom.value,
            "iteration": list(self.iteration),
            "tensor": gap and gap.name,
            "relative": gap and gap.relative,
            "passing_rtol": gap and gap.passing_rtol,
            "detail": gap.detail if gap else self.problem,
        }


@dataclass(frozen=True)
class Remedy:
    # As the command line takes them.
    flags: str
    # The same, as arguments of `compile`.
    arguments: Mapping[str, Any]
    # Whether a run with them was right, and its worst output.
    works: bool
    gap: Gap | None


@dataclass(frozen=True, kw_only=True)
class CompareReport(Report):
    # The names of two backends, or of two models.
    tested: str
    reference: str
    of_models: bool = False
    # Of a free run, with nothing else looked at.
    outputs: Sequence[Gap] = ()
    # In the order of the reference's nodes.
    tensors: Sequence[TensorError] = ()
    # Each by the error that it adds, the greatest first.
    scopes: Sequence[LayerError] = ()
    layers: Sequence[LayerError] = ()
    first: Finding | None = None
    # The later nodes that are wrong on identical inputs too.
    others: Sequence[str] = ()
    cure: Remedy | None = None

    @property
    def summary(self) -> str:
        return text.summary(self)

    def lines(self, everything: bool = False) -> list[str]:
        return list(text.lines(self, everything))

    def to_json(self) -> dict[str, Any]:
        cure = self.cure
        return {
            "first": self.first and self.first.to_json(),
            **super().to_json(),
            "tested": self.tested,
            "reference": self.reference,
            "others": list(self.others),
            "cure": cure and {"flags": cure.flags, "arguments": cure.arguments, "works": cure.works},
            "outputs": [gap.to_json() for gap in self.outputs],
            "scopes": list(map(asdict, self.scopes)),
            "layers": list(map(asdict, self.layers)),
            "tensors": [tensor.to_json() for tensor in self.tensors],
        }
