"""What every request must pass, and what every response says about caching and embedding."""

import ipaddress
import logging
import secrets
import traceback
from collections.abc import Collection
from importlib.resources import files

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MEGABYTE = 2**20
_COOKIE = "survpath"
_STYLES = "/static/page.css"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """ASGI middleware. `hosts` are the names, besides loopback and the server's address, that it may be called by."""

    def __init__(self, app: ASGIApp, hosts: Collection[str], token: str | None, max_bytes: int) -> None:
        self.app, self.token, self.max_bytes = app, token, max_bytes
        self.hosts = {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.max_bytes:
                raise HTTPException(413, too_large(self.max_bytes))
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            return await (self._instead(Request(scope)) or self.app)(scope, receive_within_limit, send_with_headers)
        except Exception as error:
            # An exception's message may quote a patient's values, so only its type and place are logged.
            place = "".join(traceback.format_tb(error.__traceback__, limit=-3))
            logging.getLogger("survpath").error("A request failed with %s at:\n%s", type(error).__name__, place)
            failure = _refusal(500, "survpath could not answer this. The terminal that runs it says where it failed.")
            return await failure(scope, receive, send_with_headers)

    def _instead(self, request: Request) -> Response | None:
        """The response to give in place of the application's, if any."""
        headers = request.headers
        host = headers.get("host", "").lower()
        name = (host if host.endswith("]") else host.rpartition(":")[0] or host).strip("[]")
        address = (request.scope.get("server") or ("",))[0]
        if not (is_loopback(name) or name in self.hosts or name == address):
            return _refusal(400, "This server does not answer to that host name. Start it with --allow-host NAME.")

        opens_page = request.method == "GET" and request.scope["path"] == "/"
        foreign_origin = "origin" in headers and headers["origin"].lower().partition("://")[2] != host
        if foreign_origin or (headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not opens_page):
            return _refusal(403, "Requests from other sites are refused.")

        if self.token and request.scope["path"] != _STYLES:
            cookie = f"{_COOKIE}-{host.rpartition(']')[2].partition(':')[2]}"  # browsers share cookies between ports
            if opens_page and self._is_token(request.query_params.get("token", "")):
                welcome = RedirectResponse("/", 303)
                welcome.set_cookie(cookie, self.token, httponly=True, secure=request.scope["scheme"] == "https")
                return welcome
            bearer = headers.get("authorization", "").removeprefix("Bearer ")
            if not (self._is_token(bearer) or self._is_token(request.cookies.get(cookie, ""))):
                challenge = {"WWW-Authenticate": "Bearer"}
                if opens_page:
                    return HTMLResponse((files(__package__) / "templates/token.html").read_bytes(), 401, challenge)
                return JSONResponse({"detail": "Send the server's token: Authorization: Bearer TOKEN."}, 401, challenge)

        if int(headers.get("content-length", 0)) > self.max_bytes:
            return _refusal(413, too_large(self.max_bytes))
        return None

    def _is_token(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(), (self.token or "").encode())


def too_large(max_bytes: int) -> str:
    return f"The limit is {max_bytes / MEGABYTE:g} MB. Use the command line for a larger file, or raise --max-upload."


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)
