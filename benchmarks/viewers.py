"""Starts passlens, Netron or Model Explorer as a command, and times it up to its first drawing in Chromium."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from commands import PASSLENS
from playwright.sync_api import Page, sync_playwright
from playwright.sync_api import TimeoutError as TooSlow

OURS, NETRON, EXPLORER = "passlens", "Netron", "Model Explorer"
PATIENCE_SECONDS = 120
_HOST = "127.0.0.1"
_FLAGS = [
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {_HOST}",
    "--enable-unsafe-swiftshader",  # WebGL without a GPU
]
_PEERS = {
    # Netron sends no telemetry when its version is 0.0.0.
    NETRON: "import netron.server as s; s.__version__ = '0.0.0';"
    "s.start({model!r}, ({host!r}, {port}), browse=False); s.wait()",
    EXPLORER: "import model_explorer.server as s; s._check_new_version = lambda *_: dict(version='');"
    "s.start({host!r}, {port}, no_open_in_browser=True, extensions=['model_explorer_onnx'])",
}
# Logs DRAWN two frames after the first nodes appear: in SVG, or in Model Explorer's first instanced WebGL call.
_WATCH = """
localStorage.setItem("model_explorer_settings", '{"show_welcome_card": false}');
const drawn = () => requestAnimationFrame(() => requestAnimationFrame(() => console.log("DRAWN")));
const poll = setInterval(() => {
  if (document.querySelector("body.default .graph-node, #graph[data-stage] g.node")) (clearInterval(poll), drawn());
}, 20);
for (const name of ["drawArraysInstanced", "drawElementsInstanced"]) {
  const draw = WebGL2RenderingContext.prototype[name];
  WebGL2RenderingContext.prototype[name] = function (...given) {
    if (given.at(-1) > 0) drawn();
    return draw.apply(this, given);
  };
}"""


@dataclass(frozen=True)
class Opened:
    page: Page
    process: int
    # From the command to the first drawing. It is infinite if that took too long.
    seconds: float

    @property
    def peak_bytes(self) -> int:
        """Of the server's process so far, as Linux tells it."""
        status = dict(line.split(":", 1) for line in Path(f"/proc/{self.process}/status").read_text().splitlines())
        return int(status["VmHWM"].split()[0]) * 1024


@contextmanager
def opened(viewer: str, model: Path, peers: Path) -> Iterator[Opened]:
    """A new server, in a new browser with an empty cache. `peers` is the Python that has the other viewers."""
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    command = [PASSLENS, "ui", str(model), "--port", str(port), "--no-browser"]
    if viewer != OURS:
        command = [str(peers), "-c", _PEERS[viewer].format(model=str(model), host=_HOST, port=port)]
    query = "?data=" + quote(json.dumps({"models": [{"url": str(model)}]})) if viewer == EXPLORER else ""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "PYTHONDONTWRITEBYTECODE": ""}
    with _blank_page() as page:
        began = time.perf_counter()
        server = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            _wait_for_port(server, port)
            seconds = float("inf")
            with suppress(TooSlow):
                with page.expect_console_message(lambda message: message.text == "DRAWN"):
                    page.goto(f"http://{_HOST}:{port}/{query}", wait_until="commit")
                seconds = time.perf_counter() - began
            yield Opened(page, server.pid, seconds)
        finally:
            server.kill()
            server.wait()


def _wait_for_port(server: "subprocess.Popen[bytes]", port: int) -> None:
    while server.poll() is None:
        with suppress(OSError), socket.create_connection((_HOST, port)):
            return
        time.sleep(0.01)
    sys.exit(f"This did not start: {server.args!r}")


@contextmanager
def _blank_page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
        context = browser.new_context(viewport={"width": 1600, "height": 1000}, bypass_csp=True)
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        context.add_init_script(_WATCH)
        # Without this cookie, Netron looks up the user's country before it starts.
        context.add_cookies([{"name": "consent", "value": "1", "url": f"http://{_HOST}"}])
        page = context.new_page()
        time.sleep(1)  # Chromium goes on starting for a moment
        try:
            yield page
        finally:
            browser.close()
