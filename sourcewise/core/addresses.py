"""Telling this machine's own addresses from those of other machines."""

import ipaddress
import socket
from contextlib import suppress
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    """Tell whether a host's name or IP address always means this machine. No name is looked up."""
    name = host.lower().rstrip(".")
    if name == "localhost" or name.endswith(".localhost"):
        return True
    address = _ip_address(name)
    return address is not None and address.is_loopback


def is_local_url(url: str) -> bool:
    """Tell whether a request to this URL stays on this machine, as one to 0.0.0.0 also does."""
    host = urlsplit(url).hostname or ""
    address = _ip_address(host)
    return is_loopback(host) or (address is not None and address.is_unspecified)


def _ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        address = ipaddress.IPv6Address(host.strip("[]"))
        return address.ipv4_mapped or address
    with suppress(OSError, ValueError):
        # Sockets also take short forms, such as 127.1.
        return ipaddress.IPv4Address(socket.inet_aton(host))
    return None
