"""Opening a model: the start of the Python API."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias, Unpack

from google.protobuf.message import Message
from onnx import ModelProto

from compiler.compilation.applicable import check_options
from compiler.compilation.compilation import Compilation
from compiler.compilation.options import Options
from compiler.compilation.restoring import new_store
from compiler.compilation.switches import check_disabled
from compiler.data.dataset import Dataset, source_of
from compiler.data.sources import GivenSources, as_sources
from compiler.errors import BadInput
from compiler.export.tensorflow.mapping import OpMapping
from compiler.frontends.load import load_bytes, load_file
from compiler.frontends.onnx.model import read_model
from compiler.ir.entry import Format, Source
from compiler.ir.graph import Graph
from compiler.ir.lowered import without_lowering
from compiler.ir.pipelines import DataOptions
from compiler.lowering.options import File, Lowering, LoweringArguments
from compiler.plugins.loading import Given, load_plugins
from compiler.plugins.plugin import Plugin

Loadable: TypeAlias = str | PathLike[str] | bytes | Message | Graph | Dataset


class Model:
    """A model as its file has it."""

    def __init__(
        self,
        source: Source,
        default_backend: str = "",
        mapping: OpMapping | None = None,
        plugins: Sequence[Plugin] = (),
    ) -> None:
        self.source = source
        self._default_backend = default_backend
        # A sample's own, which lie under the user's.
        self.mapping = mapping or OpMapping()
        self.plugins = tuple(plugins)
        # Shared by every compilation of this model.
        self.variables = new_store(source)

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def graph(self) -> Graph:
        return self.source.graph

    @property
    def signatures(self) -> list[str]:
        return list(self.source.signatures)

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the files beside the graph, such as a checkpoint that lacks a shard."""
        return list(self.source.warnings)

    def compile(
        self,
        *,
        signature: str | None = None,
        feed: Sequence[str] = (),
        fetch: Sequence[str] = (),
        targets: Sequence[str] = (),
        dims: Mapping[str, int | None] | None = None,
        shapes: Mapping[str, Sequence[int]] | None = None,
        optimizer: str | None = None,
        plugins: Given | Sequence[Given] = (),
        disable: Sequence[str] = (),
        max_rewrites: int | None = None,
        max_fold_bytes: int = Options.max_fold_bytes,
        mapping: OpMapping | File | Sequence[File] = (),
        for_tensorflow: bool = False,
        epochs: int | None = None,
        counts: Mapping[str, int] | None = None,
        sources: GivenSources | None = None,
        stand_ins: bool = False,
        **lowering: Unpack[LoweringArguments],
    ) -> Compilation:
        """Choose the entry point, the passes and the backends. docs/python.md describes each argument."""
        disable = (disable,) if isinstance(disable, str) else tuple(disable)
        is_pipeline = self.source.format is Format.PIPELINE
        if is_pipeline and optimizer is None:
            check_disabled(disable, of_pipeline=True)
        options = Options(
            signature=signature,
            feed=feed,
            fetch=fetch,
            targets=targets,
            dims=dict(dims or {}),
            shapes=dict(shapes or {}),
            optimizer=optimizer or None,
            # An installed plugin is no reason to refuse a pipeline.
            plugins=() if is_pipeline and not plugins else load_plugins(plugins, self.plugins),
            disable=disable,
            max_rewrites=max_rewrites,
            max_fold_bytes=max_fold_bytes,
            mapping=OpMapping({**self.mapping.own, **OpMapping.read(mapping).own}),
            for_tensorflow=for_tensorflow,
            data=DataOptions(epochs, dict(counts or {}), None if sources is None else as_sources(sources), stand_ins),
            lowering=Lowering().changed(**lowering).or_backend(self._default_backend),
        )
        check_options(self.source, options)
        return Compilation(self.source, options, self.variables)

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {self.source.format}, {len(self.graph.nodes)} nodes>"


def load(
    model: Loadable,
    name: str | None = None,
    *,
    checkpoint: str | PathLike[str] | None = None,
    tags: Sequence[str] = (),
) -> Model:
    """Open a file, a file's bytes, an `onnx.ModelProto`, a `GraphDef`, a `Builder`'s graph, or a `Dataset`.

    A path may be a SavedModel's folder, whose graph is chosen by `tags`. A GraphDef or MetaGraph takes a `checkpoint`.
    """
    if (checkpoint is not None or tags) and not isinstance(model, str | PathLike):
        raise BadInput("A checkpoint or tags can be given only with the path of a model.")
    match model:
        case str() | PathLike():
            prefix = None if checkpoint is None else Path(checkpoint).expanduser()
            tags = [tag for tag in tags.split(",") if tag] if isinstance(tags, str) else tags
            return Model(load_file(Path(model).expanduser(), checkpoint=prefix, tags=tags))
        case Dataset():
            return Model(source_of(model, name or "dataset"))
        case Graph():
            return Model(Source.of_graph(without_lowering(model), name))
        case ModelProto():
            # Weights are read later, so the caller's edits must not reach them.
            copy = ModelProto()
            copy.CopyFrom(model)
            return Model(read_model(copy, name or copy.graph.name or "model"))
        case Message():
            return Model(load_bytes(model.SerializeToString(), name or "model"))
        case bytes():
            return Model(load_bytes(model, name or "model"))
    kinds = "a path, bytes, a ModelProto, a GraphDef, a Graph or a Dataset"
    raise BadInput(f"Cannot open a {type(model).__name__}. Give {kinds}.")
