"""Short text for names, types and constants, to fit in a box or on an edge."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

from compiler.errors import PasslensError
from compiler.ir.graph import Graph
from compiler.ir.node import CALLEE, Body, Node, ValueId
from compiler.ir.ops import schema_of
from compiler.ir.tensor import Array, Tensor, Withheld
from compiler.ir.types import UNKNOWN, TensorType, Type
from compiler.passes.bind_dims import open_dims

_SHOWN_ELEMENTS = 6
_DEEPEST_SCOPE = 12
_CONVERTERS_DIM = r"unk__\d+"


def shortened(text: str, most: int = 28) -> str:
    """The end of a name tells more than its start, so more of it is kept."""
    return text if len(text) <= most else f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}"


def short_path(name: str, most: int) -> str:
    """Leaves out whole scopes, the outermost first. Those with a number go last, since they tell layers apart."""
    if len(name) <= most:
        return name
    *scopes, own = name.strip("/").split("/")[-_DEEPEST_SCOPE:]
    for place in sorted(range(len(scopes)), key=lambda place: any(map(str.isdigit, scopes[place]))):
        kept = re.sub(r"(…/)+", "…/", "".join(f"{scope}/" for scope in scopes)).removeprefix("…/")
        if (room := most - len(kept)) >= min(len(own), most // 2):
            return kept + shortened(own, room)
        scopes[place] = "…"
    return shortened(name, most)


def short_name(name: str, most: int = 20) -> str:
    """A long name loses its scopes first."""
    return shortened(name if len(name) <= most else name.rpartition("/")[2] or name, most)


def op_title(node: Node) -> str:
    return node.op.rpartition("::")[2] or node.op


def own_inputs(node: Node) -> tuple[ValueId, ...]:
    """Without the captures that lowering has appended."""
    captures = node.attrs.get("captures") if node.domain == "passlens" else None
    return node.inputs[: len(node.inputs) - captures] if isinstance(captures, int) else node.inputs


def input_label(graph: Graph, node: Node, slot: int) -> str:
    """The op's own name for an input, where we know it."""
    if node.domain == "tf":
        return _tensorflow_label(node, slot)
    if node.domain == "passlens" and node.bodies:  # a lowered control node keeps ONNX's inputs
        node = replace(node, op=node.op_type, inputs=own_inputs(node))
    schema = schema_of(graph, node)
    formals = schema.inputs if schema else []
    is_named = slot < len(formals) and (slot + 1 < len(formals) or len(node.inputs) <= len(formals))
    # A loop's first values would be bare numbers. The slots past its own are captures.
    if not is_named and formals and node.bodies and slot < len(node.inputs):
        return f"{formals[-1].name}[{slot - len(formals) + 1}]"
    return formals[slot].name if is_named else ""


def _tensorflow_label(node: Node, slot: int) -> str:
    # It imports TensorFlow's message types, which an ONNX model does not need.
    from compiler.frontends.tensorflow.signatures import attrs_with_defaults, find_signature

    signature, attrs = find_signature(node.op_type), attrs_with_defaults(node)
    for argument in signature.inputs if signature else ():
        if (count := argument.count(attrs)) is None:
            break
        if slot < count:
            return argument.name if argument.length is None else f"{argument.name}[{slot}]"
        slot -= count
    return ""


def op_counts(nodes: Iterable[Node], most: int) -> str:
    """Such as "12 MatMul, 8 Add, …"."""
    counts: Counter[str] = Counter()
    for op, count in Counter([node.op for node in nodes]).items():
        counts[op.rpartition("::")[2] or op] += count
    return ", ".join([f"{count:,} {op}" for op, count in counts.most_common(most)] + ["…"] * (len(counts) > most))


def constant_text(tensor: Tensor) -> str:
    """Its elements if they are few, or else its type."""
    if tensor.missing:
        return f"{tensor.type} missing"
    if tensor.size > _SHOWN_ELEMENTS or len(tensor.shape) > 1 or isinstance(tensor, Withheld):
        return str(tensor.type)
    try:
        text = first_elements(tensor.array, _SHOWN_ELEMENTS)
    except PasslensError:
        return f"{tensor.type} corrupt"
    return f"[{text}]" if tensor.shape else text


def first_elements(array: Array, most: int) -> str:
    elements = array.flat[:most].tolist()
    texts = [f"{x:.6g}" if isinstance(x, float | complex) else shortened(repr(x), 40) for x in elements]
    return ", ".join(texts + ["…"] * (array.size > most))


class TypeLabels:
    """Types with long dimension names cut short, where that leaves them distinct: `sequence_length` is `seq`."""

    def __init__(self, graph: Graph) -> None:
        short = {name: _abbreviated(name) for name in open_dims(graph)}
        taken = Counter(short.values())
        self._short = {name: text for name, text in short.items() if taken[text] == 1 or text == "?"}
        names = [*map(re.escape, sorted(self._short, key=len, reverse=True)), _CONVERTERS_DIM]
        self._pattern = re.compile(rf'"?(?<![\w.])(?:{"|".join(names)})(?![\w.])"?')

    def of(self, type_: Type) -> str:
        if _lacks_rank(type_):  # a bare dtype would be on every edge, and look like a scalar
            return ""
        dtype, bracket, dims = str(type_).partition("[")
        dims = self._pattern.sub(lambda found: self._short.get(found[0].strip('"'), "?"), dims)
        return shortened(dtype + bracket + dims.replace('"', ""), 36)


def _abbreviated(name: str) -> str:
    if re.search(rf"\.\d+$|^{_CONVERTERS_DIM}$", name):  # made up by us or by a converter
        return "?"
    word = re.split(r"[_ ]", name)[0] or name
    return name if len(name) <= 7 else word if len(word) <= 6 else word[:3]


def _lacks_rank(type_: Type) -> bool:
    return isinstance(type_, TensorType) and type_.rank is None


def type_text(type_: Type) -> str:
    """In full. The IR's own `f32` would pass for a scalar."""
    return "unknown type" if type_ == UNKNOWN else f"{type_}, unknown rank" if _lacks_rank(type_) else str(type_)


def value_tooltip(graph: Graph, value: ValueId) -> str:
    type_ = graph.type_of(value)
    return graph.names[value] + ("" if type_ == UNKNOWN else f"\n{type_text(type_)}")


def printable(text: str) -> str:
    """With control characters spelled out. XML cannot hold them, and a terminal would obey them."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


def number_text(value: float | None) -> str:
    return "" if value is None else str(value) if isinstance(value, int) else f"{value:.6g}"


def bytes_text(count: int) -> str:
    for unit, size in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= size:
            return f"{count / size:.1f}".removesuffix(".0") + f" {unit}"
    return f"{count} B"


def seconds_text(seconds: float) -> str:
    unit, scale = ("s", 1.0) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.{1 if seconds * scale < 10 else 0}f} {unit}"


def file_stem(name: str) -> str:
    """A model's name, made safe as part of a file's."""
    return re.sub(r"[^\w.-]+", "_", name).strip("._-")[-50:] or "graph"


def scope_names(node: Node) -> list[str]:
    """Of the name scopes around it, outermost first."""
    return [part for part in node.scope.split("/") if part][:_DEEPEST_SCOPE]


def scope_path(node: Node) -> str:
    """Those names as one path."""
    path = node.scope
    return "/".join(scope_names(node)) if "//" in path or path.count("/") >= _DEEPEST_SCOPE else path


def shared_names(nodes: Iterable[Node]) -> list[str]:
    shared: list[str] | None = None
    for names in map(scope_names, nodes):
        shared = (
            names
            if shared is None
            else [a for a, _ in takewhile(lambda x: x[0] == x[1], zip(shared, names, strict=False))]
        )
        if not shared:
            break
    return shared or []


def common_scope(nodes: Iterable[Node]) -> str:
    """Such as "/encoder/layer.0/". It is empty if it would be too short to be worth leaving out."""
    paths = zip(*(node.name.split("/")[:-1] for node in nodes), strict=False)
    scope = "".join(f"{parts[0]}/" for parts in takewhile(lambda parts: len(set(parts)) == 1, paths))
    return scope if len(scope) > 8 else ""


def body_label(attribute: str, body: Body) -> str:
    """A called function goes by its name, without the prefix and serial number that TensorFlow adds."""
    called = re.sub(r"^__inference_+|_\d+$", "", body.name.rpartition("::")[2])
    return shortened(called if attribute == CALLEE else attribute, 26)
