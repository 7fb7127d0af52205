import onnx
import pytest
from tensorboard.compat.proto.graph_pb2 import GraphDef

import passlens
from sample_models import cnn, loop
from tests.support.onnx_text import mismatches


def test_the_public_names_are_exactly_those_listed():
    assert {name for name in vars(passlens) if not name.startswith("_")} == set(passlens.__all__)


def test_every_kind_of_source_gives_the_same_answer(tmp_path):
    data = loop.build()
    (path := tmp_path / "loop.onnx").write_bytes(data)
    expected = passlens.load(data).compile().run().outputs
    text = passlens.to_text(passlens.load(data).graph, weights=True)
    for source in (path, str(path), onnx.load_from_string(data), passlens.parse_graph(text)):
        assert mismatches(passlens.load(source).compile().run(), expected) == []


def test_a_graphdef_message_can_be_opened():
    model = passlens.load(GraphDef.FromString(cnn.build()), "net")
    assert (model.name, list(model.compile().run().outputs)) == ("net", ["probabilities"])


def test_anything_else_is_bad_input():
    with pytest.raises(passlens.BadInput, match="Cannot open a list"):
        passlens.load([])


def test_errors_carry_the_exit_status():
    errors = (passlens.BadInput, passlens.Unsupported, passlens.CompilerBug)
    assert [error.exit_status for error in errors] == [2, 3, 4]
