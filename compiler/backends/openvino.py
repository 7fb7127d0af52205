"""OpenVINO, which reads a sequence as ONNX. Its own optimizer cannot be switched off."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, partial

import numpy as np

from compiler.backends.base import Backend, Compiled, OpSequence, RunValue, Watch
from compiler.backends.onnx_bridge import (
    OPENVINO_PRECISION,
    failures_of,
    inline_small_weights,
    is_inlined,
    model_of,
    read_options,
    respelled,
)
from compiler.backends.openvino_casts import compare_in_place_of_casts
from compiler.backends.openvino_gaps import cannot_be_given, known_gap, op_names, wrong_if_empty
from compiler.backends.openvino_integers import IntegerRanges, narrowed
from compiler.backends.openvino_ranks import rank_gap, stand_in_inputs
from compiler.backends.openvino_sparse import check_exact
from compiler.errors import Unsupported
from compiler.export.onnx_model import value_info
from compiler.ir.dtypes import DType
from compiler.ir.graph import Graph
from compiler.ir.lowered import Device
from compiler.ir.node import ABSENT, Node, ValueId, attributes_key
from compiler.ir.tensor import Array
from compiler.ir.types import TensorType, Type, as_tensor

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # read on import, which would else send an event

import openvino as ov

# Left to itself, it computes in bf16 on a CPU that can.
_PRECISIONS = ("f32", "bf16", "f16", "auto")
# Whatever of these it can read, it can compile for the CPU. Reading takes a tenth of the time.
_ALWAYS_COMPILE = op_names(
    "Abs Add And AveragePool Cast Ceil Clip Concat ConstantOfShape Conv ConvTranspose Cos Div Equal Erf Exp Expand "
    "Flatten Floor Gather Gelu Gemm GlobalAveragePool Greater GreaterOrEqual Identity LayerNormalization LeakyRelu "
    "Less LessOrEqual Log MatMul Max MaxPool Min Mul Neg Not Or Pad Pow Reciprocal ReduceMax ReduceMean ReduceSum Relu "
    "Reshape Shape Sigmoid Sin Slice Softmax Softplus Split Sqrt Squeeze Sub Tanh Transpose Unsqueeze Where"
)
# What each probe found, for the whole process.
_refusals: dict[object, str | None] = {}


def other_devices() -> dict[str, str]:
    return {
        name: f"OpenVINO on {_core().get_property(device, 'FULL_DEVICE_NAME')}" for name, device in _devices().items()
    }


def _devices() -> dict[str, str]:
    """The second of two GPUs is `GPU.1`, but an option's key follows the first dot."""
    return {device.lower().replace(".", "-"): device for device in _core().available_devices if device != "CPU"}


class OpenVinoBackend(Backend):
    """Unless it is `guarded`, it takes what it can load, and gives OpenVINO's own answer. That may end the process."""

    def __init__(self, options: Mapping[str, str], device: str | None = None, guarded: bool = True) -> None:
        self._guarded = guarded
        self._name = f"openvino-{device}" if device else "openvino"
        self._device = _devices()[device] if device else "CPU"
        precision, threads = read_options(self._name, respelled(options), "precision", _PRECISIONS)
        self._config: dict[str, object] = {} if precision == "auto" else {OPENVINO_PRECISION: precision}
        if device:
            self.device = Device(memory=self._name)
        else:
            # Pinned threads would fight with other backends for their cores.
            self._config |= {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        if precision == "f32" and not device:
            self._config["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 0  # or what meets quantized weights is rounded to 8 bits
            self._config["LP_TRANSFORMS_MODE"] = False  # or dequantized products run as bytes, which can saturate
        self._integers: IntegerRanges | None = None

    @property
    def precision(self) -> str:
        """What it computes f32 in, even where that is its own choice."""
        chosen = self._config.get(OPENVINO_PRECISION)
        if chosen in ("bf16", "f16") and self._device == "CPU":  # one that lacks it silently takes another
            given = ov.op.Parameter(ov.Type.f32, ov.Shape([1]))
            probe = _core().compile_model(ov.Model(given.outputs(), [given]), self._device, self._config)
            return str(probe.get_property(OPENVINO_PRECISION).get_type_name())
        return str(chosen or _core().get_property(self._device, OPENVINO_PRECISION).get_type_name())

    def refusal(self, graph: Graph, node: Node) -> str | None:
        if self._guarded:
            gap = known_gap(graph, node) or rank_gap(graph, node) or self._integers_of(graph).refusal(node)
        else:
            gap = cannot_be_given(graph, node) or rank_gap(graph, node)
        if gap:
            return gap
        operands = tuple(_operand_key(graph, value) for value in node.inputs)
        results = tuple(as_tensor(graph.type_of(value)).dtype for value in node.outputs)
        key = (self._device, str(self._config), node.op, graph.opset_of(node), attributes_key(node), operands, results)
        if key not in _refusals:
            probes = (self._probe(graph, node, inputs) for inputs in stand_in_inputs(graph, node))
            first = next(probes)
            _refusals[key] = first if first and all(probes) else None
        return _refusals[key]

    def _integers_of(self, graph: Graph) -> IntegerRanges:
        if (integers := self._integers) is None or integers.graph is not graph:
            integers = self._integers = IntegerRanges(graph)
        return integers

    def _probe(self, graph: Graph, node: Node, inputs: Mapping[ValueId, Type]) -> str | None:
        """Loading the node alone is the one sure way to learn whether it takes these types and attributes."""
        outputs = [value for value in node.outputs if value != ABSENT]
        try:
            model = _read(graph, [node], inputs, outputs, lend=False, guarded=self._guarded)
            for value, port in zip(outputs, model.outputs, strict=True):
                want = as_tensor(graph.type_of(value))
                if want.dtype and port.element_type.to_dtype() != want.dtype.numpy:
                    return f"it gives {port.element_type.to_string()} in place of {want.dtype}"
                rank = port.partial_shape.rank
                if rank.is_dynamic:
                    return "it cannot tell the rank of the result"
                if want.rank not in (None, rank.get_length()):
                    return f"it gives a result of rank {rank.get_length()} in place of {want.rank}"
            if self._device != "CPU" or node.op_type not in _ALWAYS_COMPILE:
                _core().compile_model(model, self._device, self._config)
        except Exception as error:  # its errors share no narrower base class
            return "it does not know this op" if "No conversion rule" in str(error) else _cause(error)
        return None

    def compile(self, graph: Graph, sequence: OpSequence, input_types: Sequence[Type]) -> Compiled:
        failures = partial(failures_of, self._name, sequence.nodes, _cause)
        guarded = sequence.nodes if self._guarded else ()
        checked = [(x, operands) for x in guarded if (operands := self._integers_of(graph).sparse.checked_operands(x))]
        seen = (x for _, operands in checked for x in operands if x not in sequence.inputs and not graph.constant(x))
        outputs = list(dict.fromkeys((*sequence.outputs, *seen)))
        with failures(lambda _: True):
            types = dict(zip(sequence.inputs, input_types, strict=True))
            model = _read(graph, sequence.nodes, types, outputs, guarded=self._guarded)
            compiled = _core().compile_model(model, self._device, self._config)
        readers = defaultdict(list)
        for node in sequence.nodes:
            for slot, value in enumerate(node.inputs):
                readers[value].append((node, slot))
        names = [graph.names.get(value, "") for value in sequence.inputs]

        def run(inputs: list[RunValue], watch: Watch) -> list[RunValue]:
            empty = [value for value, array in zip(sequence.inputs, inputs, strict=True) if not np.size(array)]
            if empty and (node := wrong_if_empty(guarded, empty)):
                raise Unsupported(
                    f"{node.op_type} {node.name!r} cannot run on OpenVINO, which gets it wrong on an empty tensor. "
                    "Pin the node to another backend."
                )
            with failures(_is_a_limit):
                # One for each call: no other thread shares it, and a late stop cannot hit a later run.
                request = compiled.create_infer_request()
                for place, (value, array) in enumerate(zip(sequence.inputs, inputs, strict=True)):
                    array = np.asarray(array)
                    array = narrowed(array, names[place], readers[value]) if guarded else array
                    request.set_input_tensor(place, ov.Tensor(_plain(array), shared_memory=False))
                request.start_async()
                watch.on_stop(request.cancel)
                request.wait()
                found = {value: x.data.copy() for value, x in zip(outputs, request.output_tensors, strict=True)}
            found.update(zip(sequence.inputs, inputs, strict=True))
            for node, operands in checked:
                check_exact(node, [np.asarray(found[value]) for value in operands if value in found])
            return [found[value] for value in sequence.outputs]

        return run


@cache
def _core() -> ov.Core:
    return ov.Core()


def _read(
    graph: Graph,
    nodes: Sequence[Node],
    inputs: Mapping[ValueId, Type],
    outputs: Sequence[ValueId],
    *,
    lend: bool = True,
    guarded: bool,
) -> ov.Model:
    """Big weights are read as inputs, and then become constants in the memory that they already have."""
    proto = model_of(graph, nodes, {value: _unnamed(type_) for value, type_ in inputs.items()}, outputs)
    if guarded:
        compare_in_place_of_casts(graph, nodes, proto.graph)
    big = inline_small_weights(graph, nodes, proto)
    proto.graph.input.extend(value_info(name, weight.type) for name, weight in big.items())
    model = _core().read_model(proto.SerializeToString())
    if lend:
        for parameter, weight in zip(model.get_parameters()[len(inputs) :], big.values(), strict=True):
            constant = ov.op.Constant(np.asarray(_Lent(weight.array)), shared_memory=True)
            for reader in parameter.output(0).get_target_inputs():
                reader.replace_source_output(constant.output(0))
        model = ov.Model(model.get_results(), model.get_parameters()[: len(inputs)])
    return model


def _plain(array: Array) -> Array:
    """In one block. ONNX Runtime gives i64 as `longlong`, which equals `int64`, but which OpenVINO does not know."""
    if array.dtype.kind in "OSU":
        return np.zeros(array.shape, bool)
    return np.asarray(array, order="C").view(array.dtype.str)


class _Lent:
    """A weight that claims to be writable. OpenVINO shares no other, though it only reads a constant."""

    def __init__(self, array: Array) -> None:
        self._kept = _plain(array)
        self.__array_interface__ = self._kept.__array_interface__ | {"data": (self._kept.ctypes.data, False)}


def _unnamed(type_: Type) -> TensorType:
    tensor = as_tensor(type_)
    shape = tensor.shape and tuple(size if isinstance(size, int) else None for size in tensor.shape)
    # Only Shape and Size take strings, so bools can stand in for them.
    return TensorType(DType.BOOL if tensor.dtype is DType.STRING else tensor.dtype, shape)


def _operand_key(graph: Graph, value: ValueId) -> object:
    """What a probe's answer can depend on. Small integer weights are axes, sizes and the like."""
    weight = graph.constant(value)
    if weight and weight.dtype.is_integer and is_inlined(weight) and not weight.missing:
        return weight.digest
    return weight is None, _unnamed(graph.type_of(value))


def _cause(error: Exception) -> str:
    """The message without its source paths and checks."""
    text = re.split(r"<Node\(.*?>':|with friendly_name '.*?':", str(error))[-1].partition("Summary:")[0]
    text = re.sub(r"(?:Exception from|Check '.*?' failed at) \S+:\d+:?|(?:\[CPU\] )?\w+ node with name '.*?'", "", text)
    return " ".join(text.split()).removeprefix("Caught exception: ")[:400]


def _is_a_limit(error: Exception) -> bool:
    """A mismatch of shapes is the fault of the inputs. For anything else, it cannot be told from a gap of its own."""
    return not re.search("incompatible|mismatch|inconsistent|conflicts with", str(error))
