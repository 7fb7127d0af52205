"""Writes signatures.json from the installed TensorFlow.

python -m compiler.frontends.tensorflow.generate_signatures
"""

import json
from typing import Any

from google.protobuf import text_format
from tensorboard.compat.proto.op_def_pb2 import OpDef, OpList

from compiler.files import write_file
from compiler.frontends.tensorflow.signatures import TABLE, argument_text


def installed_rows() -> dict[str, list[Any]]:
    from tensorflow.python.client import pywrap_tf_session as c_api

    ops = OpList.FromString(c_api.TF_GetBuffer(c_api.TF_GetAllOpList())).op
    # Only some builds have oneDNN's ops, and only inside a session.
    return {op.name: _row(op) for op in sorted(ops, key=lambda op: op.name) if "_Mkl" not in op.name}


def _row(op: OpDef) -> list[Any]:
    inputs, outputs = (" ".join(map(argument_text, arguments)) for arguments in (op.input_arg, op.output_arg))
    return [inputs, outputs, {attr.name: _default(attr) for attr in op.attr}, op.is_stateful]


def _default(attr: OpDef.AttrDef) -> str | None:
    if not attr.HasField("default_value"):
        return None
    return text_format.MessageToString(attr.default_value, as_one_line=True, use_short_repeated_primitives=True)


def main() -> None:
    lines = (f"{json.dumps(op)}:{json.dumps(row, separators=(',', ':'))}" for op, row in installed_rows().items())
    write_file(TABLE, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


if __name__ == "__main__":
    main()
