"""What PyTorch's exporter notes beside a node. Its names, such as `node_add_7`, tell nothing of the model."""

import re

from onnx import NodeProto

from compiler.frontends.onnx.parts import text

_MODULES, _STACK = "pkg.torch.onnx.name_scopes", "pkg.torch.onnx.stack_trace"
_NO_MODULE = "_empty_nn_module_stack_from_metadata_hook"
_LONGEST_NOTE = 2000


def read_notes(proto: NodeProto) -> tuple[str, str]:
    """The path of its module, and the line of Python that made it. Either may be empty."""
    notes = {entry.key: text(entry.value)[-_LONGEST_NOTE:] for entry in proto.metadata_props}
    # A Python list of each module's dotted name, and last the op's.
    modules = [name for name in re.findall(r"'([^']*)'", notes.get(_MODULES, ""))[:-1] if name not in ("", _NO_MODULE)]
    path = "/".join(name.removeprefix(f"{outer}.") for outer, name in zip(["", *modules], modules, strict=False))
    frames = re.findall(r'File "([^"\n]*)", line (\d+), in [^\n]*\n *([^\n]*)', notes.get(_STACK, ""))
    # The innermost frames are often those of torch.nn, which every model shares.
    own = [frame for frame in frames if "/torch/" not in frame[0].replace("\\", "/")] or frames
    return path, "{}:{}: {}".format(re.split(r"[/\\]", own[-1][0])[-1], *own[-1][1:]) if own else ""
