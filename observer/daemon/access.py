"""Who may reach the daemon. The Unix socket is its owner's alone. On loopback, any local user and any web page can
knock, so a request needs the token, our own Host, and no foreign Origin.

A browser trades the token, or a one-time code, for a secret path and a cookie that is bound to that path. Browsers send
cookies to every port of a host, but no other server knows the path, and the referrer policy keeps it from them. The two
open the viewer and read the API, only together and only on this port, and cannot run jobs, hooks or tools.
"""

import hmac
import secrets
import time

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from observer.daemon.viewer import site
from observer.store.files import write_atomically
from observer.store.home import Home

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
CODE_SECONDS = 300
MAX_CODES = 20
COOKIE = "observer-pass"

_FOR_PROGRAMS = ("/api/", "/hook/", "/mcp")


def load_token(home: Home) -> str:
    """Made at the first start. Delete the file and restart to change it."""
    if not home.token.exists() or not home.token.read_bytes().strip():
        write_atomically(home.token, secrets.token_urlsafe(32))
    return home.token.read_text(encoding="ascii", errors="replace").strip()


class Codes:
    """They sign a browser in once. Other users can read a browser's command line, so the token stays off it."""

    def __init__(self) -> None:
        self._expiries: dict[str, float] = {}

    def issue(self) -> str:
        code = secrets.token_urlsafe(16)
        self._expiries[code] = time.time() + CODE_SECONDS
        if len(self._expiries) > MAX_CODES:
            del self._expiries[next(iter(self._expiries))]
        return code

    def redeem(self, code: str) -> bool:
        return time.time() < self._expiries.pop(code, 0)


class Access:
    def __init__(self, app: ASGIApp, token: str, port: int, codes: Codes) -> None:
        self._app, self._token, self._codes = app, token, codes
        self._pass = hmac.new(token.encode(), f"pass {port}".encode(), "sha256").hexdigest()
        self._root = "/" + hmac.new(token.encode(), f"path {port}".encode(), "sha256").hexdigest()[:24]
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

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

        if _same(scope["path"][: len(self._root) + 1], f"{self._root}/"):
            scope = {**scope, "root_path": self._root}
        await (self._intercept(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if host not in self._hosts:
            return _refusal(403, "This server answers only as 127.0.0.1 or localhost.")
        if origin not in (None, f"http://{host}"):
            return _refusal(403, "Requests from other sites are refused.")
        path, reads = site.path_of(request), request.method in ("GET", "HEAD")
        scheme, _, credential = request.headers.get("authorization", "").partition(" ")
        if (scheme.lower() == "bearer" and _same(credential, self._token)) or path in site.PUBLIC:
            return None
        has_cookie = bool(request.scope.get("root_path")) and _same(request.cookies.get(COOKIE, ""), self._pass)
        if request.method == "GET":
            if _same(request.query_params.get("token", ""), self._token):
                return None if path.startswith("/api/") else self._sign_in(request)
            if "code" in request.query_params and (self._codes.redeem(request.query_params["code"]) or has_cookie):
                return self._sign_in(request)
        if not has_cookie:
            if site.wants_page(request):
                return site.signed_out()
            return _refusal(401, "The token is missing or wrong. Run `observer view`, or send it as a bearer token.")
        # SameSite does not tell our pages from those on another local port.
        if not reads and origin is None:
            return _refusal(403, "A change made with the cookie must come from the viewer's own pages.")
        if not reads and path.startswith(_FOR_PROGRAMS):
            return _refusal(403, "The viewer's cookie does not open this route. Send the token as a bearer token.")
        return None

    def _sign_in(self, request: Request) -> Response:
        """Redirects, so that the token or code leaves the address bar and the history."""
        address = request.url.remove_query_params(["token", "code"]).replace(path=self._root + site.path_of(request))
        response = RedirectResponse(address, 303)
        response.set_cookie(COOKIE, self._pass, COOKIE_SECONDS, path=f"{self._root}/", httponly=True, samesite="strict")
        return response


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
