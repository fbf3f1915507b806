"""Who may reach the daemon. The Unix socket is its owner's alone. On loopback, any local user and any web page can
knock, so a request needs the token, our own Host, and no foreign Origin.
"""

import hmac
import secrets

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from observer.files import write_atomically
from observer.home import Home

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
COOKIE_SECONDS = 365 * 24 * 3600


def load_token(home: Home) -> str:
    """Made at the first start. Delete the file and restart to change it."""
    if not home.token.exists() or not home.token.read_bytes().strip():
        write_atomically(home.token, secrets.token_urlsafe(32))
    return home.token.read_text(encoding="ascii", errors="replace").strip()


class Access:
    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self._cookie = f"observer-{port}"  # cookies ignore ports, and another daemon may have the next one

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        server = scope.get("server")
        if server is not None and server[1] is None:  # a path and no port: the Unix socket
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = {name for name, _ in message["headers"]}
                added = [(name.encode(), value.encode()) for name, value in HEADERS.items() if name.encode() not in own]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        await (self._intercept(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if host not in self._hosts:
            return _refusal(403, "This server answers only as 127.0.0.1 or localhost.")
        if origin not in (None, f"http://{host}"):
            return _refusal(403, "Requests from other sites are refused.")
        scheme, _, credential = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._is_token(credential):
            return None
        if request.method == "GET" and self._is_token(request.query_params.get("token", "")):
            return None if request.url.path.startswith("/api/") else self._sign_in(request)
        if not self._is_token(request.cookies.get(self._cookie, "")):
            return _refusal(401, "The token is missing or wrong. Run `observer view`, or send it as a bearer token.")
        # SameSite does not tell our pages from those on another local port.
        if request.method not in ("GET", "HEAD") and origin is None:
            return _refusal(403, "A change made with the cookie must come from the viewer's own pages.")
        return None

    def _sign_in(self, request: Request) -> Response:
        """Trades the token for a cookie, so that it leaves the address bar and the history."""
        response = RedirectResponse(request.url.remove_query_params("token"), 303)
        response.set_cookie(self._cookie, self._token, COOKIE_SECONDS, httponly=True, samesite="strict")
        return response

    def _is_token(self, offered: str) -> bool:
        return hmac.compare_digest(offered.encode(errors="replace"), self._token.encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
