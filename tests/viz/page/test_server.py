import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import onnx
import pytest
from tensorboard.compat.proto.graph_pb2 import GraphDef

import passlens
from sample_models import cnn, loop
from tests.support.drawn_models import chain
from viz.page.application import create_app

COMMAND = Path(sys.executable).with_name("passlens")


def test_without_its_token_a_server_answers_nothing(workspace):
    client = create_app(workspace, "secret").server.test_client()
    for path in ("/", "/?token=wrong", "/?token=é", "/assets/page.js", "/export/stage.dot?model=sample:cnn"):
        assert client.get(path).status_code == 403
    admitted = client.get("/?model=sample:cnn&token=secret")
    assert admitted.location.endswith("?model=sample%3Acnn") and "HttpOnly" in admitted.headers["Set-Cookie"]
    assert client.get("/export/stage.dot?model=sample:cnn").status_code == 200
    assert client.post("/upload", headers={"Origin": "http://other.example"}).status_code == 403


def test_the_page_may_neither_be_framed_nor_reach_another_host(workspace):
    policy = create_app(workspace).server.test_client().get("/").headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in policy and policy.startswith("default-src 'self' data: blob:;")


def test_a_taken_port_and_a_bad_host_are_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(passlens.BadInput, match=f"Cannot listen on port {port}: Address already in use"):
            passlens.ui(port=port, browser=False)
    with pytest.raises(passlens.BadInput, match="must be an IP address"):
        passlens.ui(host="my laptop", browser=False)


@pytest.mark.parametrize("kind", ["proto", "graphdef", "builder"])
def test_one_call_opens_a_model_in_memory_and_stop_frees_the_port(kind):
    model, node = {
        "proto": (onnx.load_from_string(loop.build()), "descend"),
        "graphdef": (GraphDef.FromString(cnn.build()), "conv1/Relu"),
        "builder": (chain(["only"]), "only"),
    }[kind]
    server = passlens.ui(model, port=0, browser=False, block=False)
    try:
        with urlopen(f"{server.url}export/stage.txt?{server._workspace.start.to_query()}") as response:
            assert node in response.read().decode()
    finally:
        server.stop()
    socket.create_server(("127.0.0.1", urlsplit(server.url).port)).close()


def is_running(process):
    stat = Path(f"/proc/{process}/stat")
    return stat.exists() and stat.read_text().rpartition(") ")[2][0] != "Z"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_process_and_no_file(ending, tmp_path):
    command = [COMMAND, "ui", "sample:cnn", "--no-browser", "--port", "0"]
    environment, pipes = os.environ | {"TMPDIR": str(tmp_path)}, {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell makes its background jobs deaf to SIGINT.
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, env=environment, text=True, **pipes, **heed) as process:
        try:
            urlopen(re.search(r"http\S+", process.stdout.readline())[0] + "export/stage.svg?model=sample:cnn").close()
            lists = Path(f"/proc/{process.pid}/task").glob("*/children")
            children = [child for file in lists for child in file.read_text().split()]
            assert children and list(tmp_path.iterdir())
        finally:
            process.send_signal(ending)
        assert process.communicate(timeout=60)[1] == ""
    deadline = time.monotonic() + 30
    while any(map(is_running, children)) or list(tmp_path.iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_command_and_a_plugin_work_in_a_folder_with_packages_of_our_names(tmp_path):
    for name in ("compiler", "viz", "sample_models"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('this is the package of the user')")
    (tmp_path / "mine.py").write_text("import passlens\n@passlens.rule('Relu')\ndef nothing(b, node):\n  return None\n")
    command = [COMMAND, "dump", "sample:cnn", "--plugin", "mine.py", "--stage", "mine", "--out", "."]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "") and done.stdout.endswith("-mine.svg\n")
