"""Who may talk to the server. It reads any file that its user can, so no other site or machine may ask it to."""

import hmac
from collections.abc import Sequence
from urllib.parse import urlencode

from flask import Flask, Response, redirect, request
from werkzeug import Response as AnyResponse


def guard(server: Flask, token: str | None, script_hashes: Sequence[str]) -> None:
    """With a `token`, the server listens beyond this machine, under names that we cannot know."""
    # A page of another site can send requests to this machine. It cannot use our host name, nor hide its origin.
    server.config["TRUSTED_HOSTS"] = None if token else ["127.0.0.1", "localhost"]
    # Plotly compiles some of its own code.
    policy = (
        f"default-src 'self' data: blob:; script-src 'self' 'unsafe-eval' {' '.join(script_hashes)}; "
        "style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'none'; frame-ancestors 'none'"
    )

    @server.before_request
    def admit() -> AnyResponse | None:
        is_foreign = request.headers.get("Origin", request.host_url).rstrip("/") != request.host_url.rstrip("/")
        # A link may lead to the page itself.
        is_foreign |= request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and request.path != "/"
        if is_foreign:
            return message("Only the page itself may ask this.", 403)
        return _ask_for(token) if token else None

    @server.after_request
    def confine(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = policy
        response.headers.update({"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"})
        return response


def _ask_for(token: str) -> AnyResponse | None:
    """The address brings it once. It then moves to a cookie, and out of the links that the user copies."""
    cookie = f"passlens-{request.environ['SERVER_PORT']}"
    if not hmac.compare_digest(request.args.get("token", request.cookies.get(cookie, "")).encode(), token.encode()):
        return message("This server needs its token. Open the address that passlens has printed.", 403)
    if "token" not in request.args:
        return None
    response = redirect(f"./?{urlencode([pair for pair in request.args.items(multi=True) if pair[0] != 'token'])}")
    response.set_cookie(cookie, token, httponly=True, samesite="Lax")
    return response


def message(text: str, status: int) -> Response:
    return Response(text.encode(errors="backslashreplace"), status, content_type="text/plain; charset=utf-8")
