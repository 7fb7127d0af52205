"""Opens a model file. Its content tells the format, whatever its name."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto

from compiler.errors import BadInput, Unsupported
from compiler.frontends.foreign import known_by_content, known_by_name
from compiler.frontends.onnx.model import read_model
from compiler.ir.entry import Source
from compiler.limits import MAX_FILE_BYTES

_FORMATS = "passlens reads ONNX models, and TensorFlow GraphDefs in binary or text form."
_TEXT_GRAPHDEF = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\n]*\n)*+(?:node|versions?|library|debug_info)\s*[:{<]")
# The tags of a ModelProto's `ir_version`, and of a GraphDef's first `node` with its name.
_ONNX_START = re.compile(rb"\x08[\x01-\x3f][\x12\x1a\x22\x28\x32\x3a\x42]")
_GRAPHDEF_START = re.compile(rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x0a")
_SAVED_MODEL_START = re.compile(rb"\x08\x01\x12[\x80-\xff]+[\x00-\x7f]\x0a|saved_model_schema_version")


def load_file(path: Path, *, checkpoint: Path | None = None, tags: Sequence[str] = ()) -> Source:
    try:
        if path.is_dir():
            if any(path.glob("saved_model.pb*")):
                raise _saved_model(path.name)
            raise BadInput(f"{path} is a folder. Name a model file in it. {_FORMATS}")
        if path.exists() and not path.is_file():
            raise BadInput(f"{path} is not a regular file.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Unsupported(f"{path.name} is over the limit of 2 GiB. Save the model with external data.")
        data = path.read_bytes()
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    return load_bytes(data, path.name, path.absolute())


def load_bytes(data: bytes, name: str, file: Path | None = None) -> Source:
    """`file` tells where to find external data."""
    if problem := known_by_content(data):
        raise BadInput(f"{name} {problem}")
    with suppress(DecodeError):
        model = ModelProto.FromString(data)
        if model.ir_version > 0 and model.HasField("graph"):
            if model.ir_version >= 3 and not model.opset_import and not model.functions:
                raise BadInput(f"{name} is an ONNX model that names no opset. It may be cut off.")
            return read_model(model, name, file)

    from compiler.frontends.tensorflow import graphdef  # ONNX users need not load TensorFlow's messages

    if _TEXT_GRAPHDEF.match(data):
        try:
            return graphdef.read_graphdef(graphdef.parse_text(data.decode("utf-8-sig")), name)
        except UnicodeDecodeError as error:
            raise BadInput(f"{name} is a text GraphDef, but byte {error.start} is not UTF-8.") from None
    if (graph_def := graphdef.parse_binary(data)) is not None:
        return graphdef.read_graphdef(graph_def, name)
    if _SAVED_MODEL_START.match(data):
        raise _saved_model(name)
    for start, kind in ((_ONNX_START, "an ONNX model"), (_GRAPHDEF_START, "a TensorFlow GraphDef")):
        if start.match(data):
            raise BadInput(f"{name} starts like {kind}, but is cut off or corrupt after at most {len(data):,} bytes.")
    raise BadInput(f"{name} {known_by_name(name) or f'is not a model that we know. {_FORMATS}'}")


def _saved_model(name: str) -> Unsupported:
    return Unsupported(f"{name} is a TensorFlow SavedModel, which passlens does not read. Freeze it to a GraphDef.")
