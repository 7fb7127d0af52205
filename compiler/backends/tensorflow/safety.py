"""Which of TensorFlow's ops a model may not run. A model is untrusted, and TensorFlow would do whatever it says."""

import re
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from compiler.errors import Unsupported
from compiler.frontends.tensorflow.signatures import find_signature
from compiler.ir.graph import Graph
from compiler.ir.node import CALLEE, BodyId, Node

WRITES = "it writes files"
READS = "it reads files whose paths cannot be checked"
NETWORK = "it can use the network"

# The ops that read one file for each of these inputs. They run only once those paths are checked.
PATH_INPUTS: Mapping[str, tuple[int, ...]] = {
    "ReadFile": (0,),
    "InitializeTableFromTextFile": (1,),
    "InitializeTableFromTextFileV2": (1,),
    "GenerateVocabRemapping": (0, 1),
}

# The first match counts. TensorFlow calls many of these stateless.
_REFUSED = {
    "it runs Python code": r"(Eager)?PyFunc(Stateless)?|GeneratorDataset",
    "it ends the process": r"Abort",
    WRITES: (
        r"Write\w+|Save\w*|DistributedSave|MergeV2Checkpoints|\w*Summary(File|Db)?Writer|ImportEvent|DumpTensor"
        r"|CalibrationStatisticsSaver|\w*DatasetToTFRecord|CacheDataset(V2)?|SnapshotDataset(V2)?"
    ),
    NETWORK: (
        r"Rpc\w+|RemoteCall|DataServiceDataset\w*|RegisterDataset\w*|Collective\w+|_?Nccl\w+|_?(Host)?(Send|Recv)"
        r"|WorkerHeartbeat|FileSystemSetConfiguration"
    ),
    READS: (
        r"\w*Restore(V2|Slice)?|LoadAndRemapMatrix|\w*MatchingFiles\w*|ImmutableConst|RecordInput|Skipgram"
        r"|\w+Reader(V2)?|Reader\w+|\w*(CSV|LMDB|Sql|TextLine|TFRecord|FixedLengthRecord|Load|Chunks?)Dataset(V2)?"
    ),
    "it runs code that cannot be checked": (
        r"_?Xla(CallModule|CustomCall|Launch|Compile|Run|Host|Send|Recv)\w*|MlirPassthroughOp|SymbolicGradient"
        r"|DatasetFromGraph|DeserializeIterator"
    ),
    "it needs a TPU or a mesh of devices": r"\w*TPU\w*|GetTpuTaskId|DTensor\w+|(In|Out)feed\w+|XlaSparse\w+",
    "it waits on a queue that other runs fill": r"\w*Queue\w*|Barrier\w*|\w*Accumulator\w*|Batch|Unbatch(Grad)?",
}
_REFUSED_PATTERNS = {clause: re.compile(pattern) for clause, pattern in _REFUSED.items()}

# Stateful ops, and datasets, that touch nothing but the session's memory.
_ALLOWED = re.compile(
    r"Variable(V2|Shape)?|TemporaryVariable|VarHandleOp|VarIsInitializedOp|(Read|Assign(Add|Sub)?)VariableOp"
    r"|Resource((Sparse)?Apply|Scatter|Gather)\w*|ResourceCountUpTo|ResourceStridedSliceAssign|DestroyResourceOp"
    r"|DisableCopyOnRead|(Anonymous)?(Mutable(Dense)?)?HashTable\w*|LookupTable\w+|InitializeTableV2"
    r"|InitializeTableFromTextFileV2|TensorArray\w*|Stack\w*|If|Case|While|StatefulPartitionedCall|DeviceIndex"
    r"|Random(Crop|Gamma|Poisson(V2)?|Shuffle|StandardNormal|Uniform(Int)?)|(Parameterized)?TruncatedNormal"
    r"|Multinomial|Stateful(RandomBinomial|StandardNormal(V2)?|TruncatedNormal|Uniform\w*)|Rng(ReadAnd)?Skip"
    r"|StatelessRandomGetAlg|NonDeterministicInts|SampleDistortedBoundingBox(V2)?|\w+CandidateSampler"
    r"|Assert|CheckNumerics(V2)?|Print(V2)?|DebugIdentityV[23]|Timestamp|Empty|DeepCopy|GuaranteeConst"
    r"|Add(Many)?SparseToTensorsMap|TakeManySparseFromTensorsMap|Mutex(V2|Lock)|ConsumeMutexLock"
    r"|(Tensor(Slice)?|Range|(Parallel|Flat)?Map|Filter|(Padded)?Batch|Unbatch|Zip|Concatenate|Take|Skip|Reduce"
    r"|Options)Dataset(V2)?|DatasetToSingleElement|DatasetCardinality|InitializeTableFromDataset"
)

# Attributes that make a harmless op dangerous, unless they have one of these values.
_HARMLESS_VALUES: Mapping[str, tuple[str, tuple[Any, ...]]] = {
    "debug_urls": ("it writes files or uses the network", ((),)),
    "debug_ops_spec": ("it writes files or uses the network", ((),)),
    "output_stream": (WRITES, ("stderr", "stdout", "log(info)", "log(warning)", "log(error)")),
    "vocab_file": (READS, ("",)),
    "descriptor_source": (READS, ("", "local://")),
}


def danger(op: str, attrs: Mapping[str, Any]) -> str | None:
    """Why an op may not run, as a clause. The paths of those in PATH_INPUTS are for the caller to check."""
    op = op.removeprefix("tf::")
    if (signature := find_signature(op)) is None:
        return "it is not one of TensorFlow's own ops"
    for clause, pattern in _REFUSED_PATTERNS.items():
        if pattern.fullmatch(op):
            return clause
    for name, (clause, harmless) in _HARMLESS_VALUES.items():
        if name in attrs and attrs[name] not in harmless and not _holds_descriptors(name, attrs[name]):
            return clause
    if (signature.is_stateful or "Dataset" in op) and not _ALLOWED.fullmatch(op):
        return "it has effects that are not known to be harmless"
    return None


def _holds_descriptors(name: str, value: Any) -> bool:
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    return name == "descriptor_source" and isinstance(text, str) and text.startswith("bytes://")


def dangers(graph: Graph, *nodes: Node) -> Iterator[tuple[Node, str]]:
    """Those that may not run, of these nodes and of the functions that they refer to, each with its clause."""
    everything = list(with_functions(graph, *nodes))
    yield from _recursion(graph, everything)
    for reached in everything:
        signature = find_signature(reached.op_type)
        if reached.domain != "tf" or (signature is None and CALLEE in reached.bodies):
            continue
        if clause := danger(reached.op_type, reached.attrs):
            yield reached, clause
        # The file's own functions have moved from the attributes to `bodies`.
        for name, kind in signature.attributes.items() if signature else ():
            for callee in _texts(reached.attrs.get(name)) if "func" in kind else ():
                yield reached, calls_no_function(callee)


def _recursion(graph: Graph, nodes: Sequence[Node]) -> Iterator[tuple[Node, str]]:
    """No limit counts such calls, and TensorFlow crashes when its stack is full."""
    calls = {(node.parent, body): node for node in nodes for body in node.bodies.values()}
    sorter = TopologicalSorter[BodyId]()
    for caller, callee in calls:
        sorter.add(callee, caller)
    try:
        sorter.prepare()
    except CycleError as error:
        caller, callee = error.args[1][:2]
        yield calls[caller, callee], f"through it the function {graph.bodies[caller].name!r} calls itself"


def calls_no_function(name: str) -> str:
    """TensorFlow would make a node of that name's op, whichever it is."""
    return f"it calls {name!r}, which is no function of the model"


def refusal_of(op: str, name: str, clause: str) -> Unsupported:
    return Unsupported(f"{op} {name!r} is not run, since {clause}.")


def with_functions(graph: Graph, *nodes: Node) -> Iterator[Node]:
    """A function may also be named by a plain attribute, which the caller hands on to a node inside its callee."""
    pending, seen = list(reversed(nodes)), set[BodyId]()
    functions: dict[str, BodyId] = {}
    while pending:
        yield (reached := pending.pop())
        bodies = set(reached.bodies.values())
        if bodies:
            functions = functions or {body.name: body.id for body in graph.bodies.values() if body.is_function}
            bodies.update(functions[x] for value in reached.attrs.values() for x in _texts(value) if x in functions)
        for body in sorted(bodies - seen):
            seen.add(body)
            pending += reversed(graph.members(body))


def _texts(value: Any) -> list[str]:
    return [item for item in (value if isinstance(value, tuple) else (value,)) if isinstance(item, str)]
