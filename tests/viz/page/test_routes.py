import io
from pathlib import Path

import numpy as np
import onnx
import pytest

from sample_models import transformer
from tests.support.svg import parts
from viz.page.application import create_app


@pytest.fixture
def client(workspace):
    return create_app(workspace).server.test_client()


def fetch(client, tab, name):
    with client.get(f"/export/{name}?{tab.view.to_query()}") as response:
        return response.status_code, response.data


def test_what_is_on_screen_is_exported_as_it_is(client, tab):
    tab.do("fold_all")
    assert fetch(client, tab, "screen.dot") == (200, tab.sight.dot.encode())
    assert "conv1/Relu" not in parts(fetch(client, tab, "screen.svg")[1])
    assert "conv1/Relu" in parts(fetch(client, tab, "stage.svg")[1])
    assert fetch(client, tab, "stage.png")[1].startswith(b"\x89PNG")


def test_a_selection_of_scopes_and_nodes_is_exported(client, tab):
    assert fetch(client, tab, "selection.svg")[0] == 400
    scope = next(scope for scope in tab.sight.tree.children if scope.path == "head")
    tab.do("select", value=scope.key).do("select", value=tab.key_of("conv1/Relu"), add=True)
    drawn = parts(fetch(client, tab, "selection.svg")[1])
    assert {"conv1/Relu", "head/MatMul"} <= drawn.keys()
    assert "conv2/Conv2D" not in drawn


def test_a_nested_graph_is_exported_apart_from_its_stage(client, new_tab):
    tab = new_tab().do("open_model", value="sample:loop")
    tab.do("enter", value=tab.key_of("descend"))
    assert "descend" in parts(fetch(client, tab, "stage.svg")[1])
    assert "descend" not in parts(fetch(client, tab, "graph.svg")[1])


def test_the_stage_is_exported_as_onnx_or_refused_with_the_reason(client, tab):
    status, message = fetch(client, tab, "stage.onnx")
    assert (status, b"TensorFlow ops" in message) == (400, True)
    model = onnx.load_from_string(fetch(client, tab.do("go_to", stage="fuse"), "stage.onnx")[1])
    assert [node.op_type for node in model.graph.node].count("Conv") == 2


def test_a_runs_arrays_are_saved(client, tab):
    result = tab.run().result
    for part, arrays in (("inputs", result.inputs), ("outputs", result.outputs)):
        np.testing.assert_equal(dict(np.load(io.BytesIO(fetch(client, tab, f"{part}.npz")[1]))), dict(arrays))


def test_a_model_is_uploaded_with_its_external_data(client, tab, tmp_path):
    model = onnx.load_from_string(transformer.build())
    onnx.save(model, tmp_path / "модель", "protobuf", save_as_external_data=True, location="a.data", size_threshold=64)
    files = [(io.BytesIO(file.read_bytes()), file.name) for file in sorted(tmp_path.iterdir())]
    tab.do("open_uploaded", value=client.post("/upload", data={"file": files}).json)
    assert tab.sight.source.name == "модель"
    assert tab.run().error == ""


def test_an_uploads_name_cannot_leave_its_folder(client, workspace):
    files = [(io.BytesIO(b"x"), name) for name in ("../../a", "..\\\\..\\\\b", "/etc/c", "..")]
    paths = list(map(Path, client.post("/upload", data={"file": files}).json))
    assert [path.name for path in paths] == ["a", "b", "c", "upload"]
    assert {path.parent.parent for path in paths} == {workspace.new_folder().parent}


def test_other_sites_are_refused(client):
    assert client.get("/").status_code == 200
    assert client.get("/", headers={"Host": "rebound.example"}).status_code == 400
    assert client.post("/upload", headers={"Origin": "http://other.example"}).status_code == 403
    assert client.get("/export/stage.dot?model=sample:cnn", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
