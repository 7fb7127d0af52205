"""What bypasses Dash: above all uploads and downloads, which it would pass through JSON as base64."""

import shutil
from pathlib import PureWindowsPath
from urllib.parse import quote

from flask import Flask, Response, jsonify, request, send_file

from compiler.errors import BadInput, PasslensError
from compiler.limits import MAX_TENSOR_BYTES
from viz.page.access import message
from viz.page.callbacks import answer
from viz.page.exports import export
from viz.page.jobs import message_for
from viz.page.panes.drawing import drawings
from viz.page.sight import Sight
from viz.page.view import View
from viz.page.workspace import Workspace

MAX_UPLOAD_BYTES = MAX_TENSOR_BYTES


def add_routes(server: Flask, workspace: Workspace) -> None:
    server.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES  # also of one that does not tell its length
    server.before_request(workspace.traffic.enter)
    server.teardown_request(workspace.traffic.leave)

    @server.post("/upload")
    def upload() -> Response:
        if (request.content_length or 0) > MAX_UPLOAD_BYTES:
            return message(f"The upload is over the limit of {MAX_UPLOAD_BYTES >> 30} GiB. Open it by its path.", 413)
        folder, paths = workspace.new_folder(), []
        try:
            for file in request.files.getlist("file"):
                # The name is kept, since a model finds its external data by name. Both kinds of slash end a folder.
                paths.append(folder / (PureWindowsPath(file.filename or "").name.lstrip(".") or "upload"))
                file.save(paths[-1])
        except (OSError, ValueError) as error:
            shutil.rmtree(folder)
            return message(f"Cannot keep the upload: {error}.", 400)
        return jsonify([str(path) for path in paths])

    @server.post("/leave")
    def leave() -> Response:
        """A tab is being closed or reloaded, so nobody will see its runs, profile or reading."""
        view = View.from_query(request.query_string.decode(errors="replace"))
        workspace.stop_run(view)
        workspace.stop_profile(view)
        workspace.end_reading(view)
        workspace.end_debugging(view)
        workspace.stop_nan_search(view)
        workspace.checks.end(view)
        return Response(status=204)

    @server.post("/step/<any(marks, drawing):part>")
    def step(part: str) -> Response:
        """What a step of the debugger does to the canvas, ahead of Dash's answer to the same action."""
        try:
            sent = request.get_json()
            new = answer(workspace, sent["pending"], sent["view"])
            if part == "marks" or not new["hasStepped"]:
                return jsonify(new["marks"])
            sight = Sight(workspace, View.from_query(new["query"]))
            return jsonify(drawings(sight, None) | {"answered": new["answered"]})
        except (PasslensError, LookupError, TypeError):
            return message("That is no step of the page.", 400)

    @server.get("/export/<part>.<format_>")
    def download(part: str, format_: str) -> Response:
        folder = workspace.new_folder()
        try:
            view = View.from_query(request.query_string.decode(errors="replace"))
            if not view.model:
                raise BadInput("Open a model first.")
            path, note = export(Sight(workspace, view), part, format_, folder)
            response = send_file(path.open("rb"), as_attachment=True, download_name=path.name)
        except PasslensError as error:
            return message(str(error), 400)
        except Exception as error:
            return message(message_for(error), 500)
        finally:
            shutil.rmtree(folder, ignore_errors=True)  # the open file outlives its name
        response.headers.update({"X-File-Name": quote(path.name), "X-Note": quote(note)})
        return response
