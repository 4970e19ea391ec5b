"""What every request must pass before the app sees it."""

import asyncio
import hmac
import ipaddress
import logging
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mien.errors import UsageError

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; media-src blob:; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
SHORTEST_TOKEN = 16
STALLED_S = 30


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"  # that the server binds to
    token: str | None = None
    names: tuple[str, ...] = ()  # that clients may also reach it by
    max_upload: int = 1000 * 10**6  # bytes; a zip may unpack to twice this
    max_queue: int = 32  # of uploads under way, and of jobs

    def __post_init__(self) -> None:
        if not self.token and (self.names or not is_loopback(self.host)):
            raise UsageError("others could reach this server, so it needs a token: set MIEN_TOKEN to a long secret")
        if self.token and not (len(self.token) >= SHORTEST_TOKEN and self.token.isascii() and self.token.isprintable()):
            raise UsageError(f"a token needs {SHORTEST_TOKEN} ASCII characters or more")

    def knows(self, name: str) -> bool:
        """Another site can point its own name at us, but it cannot be an address."""
        own = () if is_loopback(self.host) else (self.host, socket.gethostname())
        return is_loopback(name) or bool(own and _address(name)) or name in map(str.lower, (*own, *self.names))


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access, self.uploads = app, access, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        received, has_begun, is_upload = 0, False, scope["method"] == "POST"
        has_more = True

        async def counted() -> Message:
            nonlocal received, has_more
            try:
                async with asyncio.timeout(STALLED_S if has_more and is_upload else None):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"the upload stalled for {STALLED_S} s") from None
            has_more = message.get("more_body", False)
            if (received := received + len(message.get("body", b""))) > self.access.max_upload:
                raise self._too_large()
            return message

        async def with_headers(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun = True
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if refusal := self._refusal(scope, is_upload):
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await answer(scope, receive, with_headers)
        self.uploads += is_upload
        try:
            await self.app(scope, counted, with_headers)
        except Exception:
            logging.getLogger("mien").exception("A request failed")
            if not has_begun:
                await JSONResponse({"detail": "mien failed; its log has the cause"}, 500)(scope, receive, with_headers)
        finally:
            self.uploads -= is_upload

    def _refusal(self, scope: Scope, is_upload: bool) -> HTTPException | None:
        headers, access = Headers(scope=scope), self.access
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        if not access.knows(_name_in(host)):
            return HTTPException(403, "this server does not go by that Host; see --allow-host")
        if origin and origin.partition("://")[2] != host:
            return HTTPException(403, "pages of other sites may not use this server")
        if access.token and scope["path"].startswith("/v1"):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode(), access.token.encode()):
                return HTTPException(
                    401, "send the token as `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"}
                )
        if (length := headers.get("content-length", "")).isdecimal() and float(length) > access.max_upload:
            return self._too_large()
        return too_busy() if is_upload and self.uploads >= access.max_queue else None

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"the upload is over {self.access.max_upload / 10**6:,g} MB; see --max-upload")


def too_busy() -> HTTPException:
    return HTTPException(429, "the queue is full; try again shortly", {"Retry-After": "2"})


def _name_in(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
