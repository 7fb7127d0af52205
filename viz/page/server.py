"""The HTTP server behind the page."""

import logging
import secrets
import socket
from contextlib import suppress
from ipaddress import ip_address
from threading import Thread
from typing import TYPE_CHECKING

from compiler.errors import BadInput

if TYPE_CHECKING:
    from viz.page.workspace import Workspace

LOOPBACK = "127.0.0.1"
_DEFAULT_PORT = 8050
_SHUTDOWN_POLL_SECONDS = 0.1


class Server:
    """The page, served from a background thread. It ends with the process, or with `stop`."""

    def __init__(self, workspace: "Workspace", host: str, port: int | None) -> None:
        # Dash and Flask are slow to import, and the other commands do not need them.
        from werkzeug.serving import make_server

        from viz.page.application import create_app
        from viz.page.lookahead import prepare_first_view
        from viz.page.sight import Sight

        self._workspace = workspace
        token = None if host == LOOPBACK else secrets.token_urlsafe(24)
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        with _listening(host, port) as listener:
            port = listener.getsockname()[1]
            application = create_app(workspace, token).server
            self._server = make_server(host, port, application, threaded=True, fd=listener.fileno())
        address = ip_address(host)
        name = "localhost" if address.is_unspecified else f"[{host}]" if address.version == 6 else host
        self.url = f"http://{name}:{port}/" + f"?token={token}" * bool(token)
        self._thread = Thread(target=self._server.serve_forever, args=[_SHUTDOWN_POLL_SECONDS], daemon=True)
        self._thread.start()
        if workspace.start.model:
            prepare_first_view(Sight(workspace, workspace.start))

    def wait(self) -> None:
        """Until Ctrl+C."""
        with suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                self._thread.join(1)
        self.stop()

    def stop(self) -> None:
        self._server.shutdown()
        self._thread.join()  # which closes the socket
        self._workspace.close()


def _listening(host: str, port: int | None) -> socket.socket:
    try:
        family = socket.AF_INET6 if ip_address(host).version == 6 else socket.AF_INET
        return socket.create_server((host, _DEFAULT_PORT if port is None else port), family=family)
    except ValueError:
        raise BadInput(f"The host must be an IP address, such as 0.0.0.0, but is {host!r}.") from None
    except OSError as error:
        if port is None:
            return _listening(host, 0)
        where = f"port {port}" if host == LOOPBACK else f"{host}, port {port}"
        raise BadInput(f"Cannot listen on {where}: {str(error.strerror).partition(' (')[0]}.") from None
