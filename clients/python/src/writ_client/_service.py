import ipaddress
import json
import re
import ssl
import time
from collections.abc import Callable
from email.message import Message
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

from ._errors import Unavailable, refusal_of, sentence

T = TypeVar("T")
Token = str | Callable[[], str]
Reader = Callable[[dict[str, Any], Message], T | None]

_PAUSES = (0.1, 0.5, 1.5)
_MAX_REPLY_BYTES = 64 << 20


class Service:
    """The HTTP side of a Writ service."""

    def __init__(self, url: str, timeout: float) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or re.search(r"[?#]|[^!-~]", url):
            raise ValueError("the service's URL must look like https://writ.example.com, with no user, query or fragment")
        local = _is_loopback(parts.hostname)
        if parts.scheme == "http" and not local:
            raise ValueError(f"{url} is plain HTTP to another machine, which would expose the token; use https")
        if not 0 < timeout <= 300:
            raise ValueError("timeout_seconds must be above 0, and at most 300")
        self._url, self._timeout = url.rstrip("/"), timeout
        # An opener with only these handlers follows no redirect.
        self._opener = OpenerDirector()
        self._opener.add_handler(HTTPSHandler(context=ssl.create_default_context()) if parts.scheme == "https" else HTTPHandler())
        if not local:
            self._opener.add_handler(ProxyHandler())

    def send(
        self, token: Token, path: str, body: bytes | None, read: Reader[T], abandoned: Callable[[], bool] = lambda: False
    ) -> T:
        """Sends a request that is safe to repeat, and repeats it while no answer comes and the caller has not left.

        `read` returns None for a 200 that is not the answer to this request.
        """
        for pause in _PAUSES:
            try:
                return self._send_once(token, path, body, read)
            except Unavailable:
                time.sleep(pause)
                if abandoned():
                    raise
        return self._send_once(token, path, body, read)

    def _send_once(self, source: Token, path: str, body: bytes | None, read: Reader[T]) -> T:
        token = check_token(source() if callable(source) else source)
        request = Request(self._url + path, body, {"Authorization": f"Bearer {token}", "Content-Type": "application/json"})
        failure = None
        try:
            with self._opener.open(request, timeout=self._timeout) as response:
                status, headers, reply = response.status, response.headers, _parse(response.read(_MAX_REPLY_BYTES))
        except (OSError, HTTPException) as error:
            # The error itself is not passed on, since it may hold what the other side sent.
            cause = getattr(error, "reason", error)
            failure = getattr(cause, "strerror", None) or type(cause).__name__
        if failure:
            raise Unavailable("UNREACHABLE", f"No reply came from {self._url} ({failure}).")
        if status == 200 and (answer := read(reply, headers)) is not None:
            return answer
        code, detail = reply.get("code"), reply.get("detail")
        if status >= 400 and reply.get("status") == status and isinstance(code, str) and isinstance(detail, str):
            detail = detail.replace(token, "[token]")
            raise Unavailable(code, sentence(detail)) if status >= 500 else refusal_of(code, detail, reply)
        # Nothing of such a reply is quoted, since it may echo the token.
        how = "not as Writ answers this request"
        if 300 <= status < 400:
            how = "a redirect, which is never followed; give the service's final URL"
        raise Unavailable("UNREACHABLE", f"{self._url} answered with status {status}, {how}.")


def check_token(token: object) -> str:
    if isinstance(token, str) and re.fullmatch(r"[!-~]+", token):
        return token
    raise ValueError("a token must be one word of printable ASCII, without the Bearer prefix")


def segment(name: str) -> str:
    """Makes an id one segment of a path."""
    if name in ("", ".", ".."):
        raise ValueError(f'"{name}" cannot be an id, since a URL cannot hold it')
    return quote(name, safe="")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _parse(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
