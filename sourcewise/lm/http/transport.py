"""The HTTP transport of every model: no proxy on this machine, and no broken reply taken for a whole one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass

from sourcewise.core.addresses import is_local_url
from sourcewise.lm.calls.limits import MOST_THREADS
from sourcewise.lm.errors import EndpointError
from sourcewise.lm.http.payloads import check_payload
from sourcewise.lm.private_api import StdlibTransport, TransportResponse


class Transport:
    """DSPy's transport, with a pool that is large enough for any `--threads`. `timeouts` are DSPy's own arguments."""

    def __init__(self, **timeouts: Any) -> None:
        settings = {**timeouts, "max_connections": MOST_THREADS}
        self._direct = StdlibTransport(**settings, trust_env=False)
        self._through_any_proxy = StdlibTransport(**settings)

    @contextmanager
    def stream(self, request: Any) -> Iterator[Any]:
        """Send a request, and yield a response whose body is checked as it is read."""
        with self._open(request) as response:
            yield TransportResponse(
                status=response.status,
                reason=response.reason,
                headers=response.headers,
                http_version=response.http_version,
                chunks=_checked_lines(response),
                release=lambda _: None,
            )

    def close(self) -> None:
        """Close every connection."""
        self._direct.close()
        self._through_any_proxy.close()

    def _open(self, request: Any) -> Any:
        if is_local_url(request.url):
            return self._direct.stream(request)
        _check_proxy(request.url)
        return self._through_any_proxy.stream(request)


def exempt_from_proxy(url: str) -> None:
    """Add a local address to NO_PROXY, for a library that takes no transport of ours."""
    proxies = getproxies_environment()
    host = urlsplit(url).hostname or ""
    if is_local_url(url) and proxies.keys() - {"no"} and not proxy_bypass(host):
        hosts = ",".join(filter(None, [proxies.get("no"), host]))
        os.environ.update(no_proxy=hosts, NO_PROXY=hosts)


def _check_proxy(url: str) -> None:
    """Refuse a kind of proxy that DSPy cannot use. Its own error would show the proxy's password."""
    parts = urlsplit(url)
    proxies = getproxies_environment()
    proxy = proxies.get(parts.scheme) or proxies.get("all") or ""
    scheme, separator, _ = proxy.partition("://")
    if separator and scheme.lower() != "http" and not proxy_bypass(parts.hostname or ""):
        raise EndpointError(
            f"Cannot reach {parts.hostname} through a {scheme}:// proxy. "
            f"Set {parts.scheme.upper()}_PROXY to an http:// proxy, or add the host to NO_PROXY."
        )


def _checked_lines(response: Any) -> Iterator[bytes]:
    """Yield a reply's body. Each event of a stream is checked as it comes, and any other body at its end."""
    other_lines = []
    for line in response.iter_lines():
        if line.startswith(b"data:"):
            _check(line.removeprefix(b"data:"), response)
        else:
            other_lines.append(line)
        yield line
    _check(b"".join(other_lines), response)


def _check(text: bytes, response: Any) -> None:
    try:
        payload = json.loads(text)
    except ValueError:
        return
    retry_after = None
    with suppress(TypeError, ValueError):
        retry_after = max(float(response.header("Retry-After")), 0.0)
    check_payload(payload, response.status, retry_after)
