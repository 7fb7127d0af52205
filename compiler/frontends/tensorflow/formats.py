"""Tells TensorFlow's three kinds of model file apart by their content, and reads each."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from compiler.errors import BadInput
from compiler.frontends.tensorflow import graphdef
from compiler.frontends.tensorflow.checkpoint_files import checkpoint_beside, named_checkpoint
from compiler.frontends.tensorflow.messages import new_message
from compiler.frontends.tensorflow.metagraph import read_meta_file
from compiler.frontends.tensorflow.saved_model import read_saved_model
from compiler.frontends.tensorflow.saved_values import read_saved
from compiler.ir.entry import Source

_FIRST_FIELD = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|#[^\n]*\n)*+"
    rb"(?:(?P<GraphDef>node|versions?|library|debug_info)"
    rb"|(?P<MetaGraph>(?:meta_info|graph|saver|collection|signature)_def)"
    rb"|(?P<SavedModel>saved_model_schema_version|meta_graphs))\s*[:{<]"
)


def read_tensorflow(
    data: bytes, name: str, file: Path | None, folder: Path | None, checkpoint: Path | None, tags: Sequence[str]
) -> Source | None:
    """None if the data is none of TensorFlow's. `folder` holds `file`."""
    message = _parse_text(data, name) or graphdef.parse_binary(data) or _parse_wrapped(data)
    if message is None:
        return None
    named = None if checkpoint is None else named_checkpoint(checkpoint)
    if not isinstance(message, GraphDef | MetaGraphDef):
        return read_saved_model(message, name, folder, file, named, tags)
    if tags:
        raise BadInput(f"{name} is no SavedModel, so it has no tags to choose from.")
    if isinstance(message, MetaGraphDef):
        return read_meta_file(message, name, folder, named or (checkpoint_beside(file) if file else None))
    source = graphdef.read_graphdef(message, name)
    saved, warnings = read_saved(source.graph, named, None) if named else ({}, [])
    if named and not saved and not warnings:
        warnings = [f"{name} has no variables, so the checkpoint is not used."]
    return replace(source, saved=saved, folder=folder, warnings=tuple(warnings))


def _parse_text(data: bytes, name: str) -> Any:
    if (match := _FIRST_FIELD.match(data)) is None:
        return None
    kind = str(match.lastgroup)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(f"{name} is a text {kind}, but byte {error.start} is not UTF-8.") from None
    if kind == "GraphDef":
        return graphdef.parse_text(text)
    message = graphdef.merge_text(text, MetaGraphDef() if kind == "MetaGraph" else new_message(kind), kind)
    if not any(meta.graph_def.node for meta in ([message] if kind == "MetaGraph" else message.meta_graphs)):
        raise BadInput(f"The {kind} text holds no nodes.")
    return message


def _parse_wrapped(data: bytes) -> Any:
    """A SavedModel or a MetaGraph. Each parses as the other, but then its nodes do not look like nodes."""
    for message in (new_message("SavedModel"), MetaGraphDef()):
        try:
            message.ParseFromString(data)
        except DecodeError:
            continue
        metas = [message] if isinstance(message, MetaGraphDef) else message.meta_graphs
        if any(graphdef.has_nodes(meta.graph_def) for meta in metas):
            return message
    return None
