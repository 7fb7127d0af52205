"""Takes a call from the parent, and writes a tool's models for it to read."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name

from onnx import ModelProto

from compiler.errors import Unsupported
from compiler.optimizers.protos import BIG_BYTES, content_name, fingerprint, refer_to, tensors_in

SMALLEST_MODEL = '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Neg(x) }'


def load(module: bytes) -> bytes:
    resolve_name(module.decode())
    return b""


def serve(payload: bytes) -> bytes:
    function, arguments = json.loads(payload)
    folder = tempfile.tempdir = arguments.get("folder")  # the tool's own temporary files go with ours
    if folder is not None:
        arguments["folder"] = Path(folder)
    try:
        return json.dumps({"result": resolve_name(function)(**arguments)}).encode()
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__ is not None:  # a pass manager wraps what its pass raised
            cause = cause.__cause__
        if isinstance(cause, Unsupported):
            return json.dumps({"refusal": str(cause)}).encode()
        message = f"{type(cause).__name__}: {cause}"
        return json.dumps({"error": message.replace(f"{folder}/", "") if folder else message}).encode()
    finally:
        tempfile.tempdir = None


def hand_back(model: ModelProto, folder: Path, given: Mapping[tuple[str, str], str] | None = None) -> tuple[str, str]:
    """Write the model, which loses its big tensors to files. Returns its file's name and its fingerprint.

    `given` maps the content name of each of the user's weights, with its own name or with "", to its file.
    """
    given = given or {}
    for tensor in tensors_in(model):
        if len(data := tensor.raw_data) >= BIG_BYTES:
            name = content_name(data)
            name = given.get((name, tensor.name)) or given.get((name, ""), name)
            if not (folder / name).exists():
                _write(folder / name, data)
            refer_to(tensor, name)
    name = content_name(data := model.SerializeToString())
    _write(folder / name, data)
    return name, fingerprint(model)


def _write(file: Path, data: bytes) -> None:
    try:
        file.write_bytes(data)
    except OSError as error:  # a full disk is not the tool's failure
        raise Unsupported(f"Cannot write to the temporary folder: {error.strerror}.") from None
