"""A MySQL URL's options as PyMySQL's arguments. Each driver has its own words for TLS; all keep their meaning."""

import ssl
from enum import IntEnum
from typing import Any

from pymysql.charset import charset_by_name
from sqlalchemy import URL

from sourcewise.core.errors import InputError
from sourcewise.sources.sql.servers.addresses import (
    IGNORED_OPTIONS,
    NO,
    YES,
    plain_spelling,
    unknown_option,
    unknown_value,
)
from sourcewise.sources.sql.servers.base import CONNECT_SECONDS


class Tls(IntEnum):
    """MySQL's own modes, from the weakest."""

    DISABLED = 0
    PREFERRED = 1
    REQUIRED = 2
    VERIFY_CA = 3
    VERIFY_IDENTITY = 4


def _switch(on: Tls | None, off: Tls | None = None) -> dict[str, Tls | None]:
    return dict.fromkeys(YES, on) | dict.fromkeys(NO, off)


_MODES: dict[str, Tls | None] = {
    **dict.fromkeys(("disabled", "disable", "none"), Tls.DISABLED),
    **dict.fromkeys(("preferred", "prefer"), Tls.PREFERRED),
    **dict.fromkeys(("required", "require", "trust", "skipverify", '{"rejectunauthorized":false}'), Tls.REQUIRED),
    "verifyca": Tls.VERIFY_CA,
    **dict.fromkeys(("verifyidentity", "verifyfull", '{"rejectunauthorized":true}'), Tls.VERIFY_IDENTITY),
}
# What each value of each option asks for, in plain spelling. None asks for nothing.
_TLS_OPTIONS: dict[str, dict[str, Tls | None]] = {
    "sslmode": _MODES,
    "ssl": _MODES | _switch(Tls.REQUIRED, Tls.DISABLED),
    "tls": _MODES | _switch(Tls.VERIFY_IDENTITY, Tls.DISABLED),
    "usessl": _switch(Tls.REQUIRED, Tls.DISABLED),
    "requiressl": _switch(Tls.REQUIRED),
    "ssldisabled": _switch(Tls.DISABLED),
    "sslaccept": {"strict": Tls.VERIFY_IDENTITY, "acceptinvalidcerts": Tls.REQUIRED},
    "verifyservercertificate": _switch(Tls.VERIFY_CA),
    "sslverifycert": _switch(Tls.VERIFY_CA),
    "sslverifyidentity": _switch(Tls.VERIFY_IDENTITY),
    "sslverifyservercert": _switch(Tls.VERIFY_IDENTITY),
    "sslcheckhostname": _switch(Tls.VERIFY_IDENTITY, Tls.REQUIRED),
}
_TLS_SETTINGS = {
    "sslca": "ca",
    "sslrootcert": "ca",
    "serversslcert": "ca",
    "sslcapath": "capath",
    "sslcert": "cert",
    "sslkey": "key",
    "sslkeypassword": "password",
    "sslcipher": "cipher",
    "tlsversion": "versions",
    "tlsversions": "versions",
    "enabledtlsprotocols": "versions",
}
_PASSED_ON = {
    "user": "user",
    "password": "password",
    "passwd": "password",
    "host": "host",
    "port": "port",
    "socket": "unix_socket",
    "unixsocket": "unix_socket",
    "socketpath": "unix_socket",
    "bindaddress": "bind_address",
    "charset": "charset",
    "collation": "collation",
    "connecttimeout": "connect_timeout",
    "initcommand": "init_command",
    "programname": "program_name",
    "readdefaultfile": "read_default_file",
    "readdefaultgroup": "read_default_group",
    "sqlmode": "sql_mode",
}


def connection_arguments(url: URL) -> dict[str, Any]:
    """Return PyMySQL's arguments for a URL."""
    arguments: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, **url.translate_connect_args(username="user")}
    modes: list[Tls | None] = []
    tls_settings: dict[str, str] = {}
    for name, values in url.normalized_query.items():
        spelling = plain_spelling(name)
        if spelling in _TLS_OPTIONS:
            try:
                modes += [_TLS_OPTIONS[spelling][plain_spelling(value)] for value in values]
            except KeyError:
                raise unknown_value(name) from None
        elif name == "sslcert" and "sslkey" not in url.query:  # Prisma's name for the server's authority
            tls_settings["ca"] = values[-1]
        elif spelling in _TLS_SETTINGS:
            tls_settings[_TLS_SETTINGS[spelling]] = values[-1]
        elif spelling in _PASSED_ON:
            arguments[_PASSED_ON[spelling]] = values[-1]
        elif spelling not in IGNORED_OPTIONS:
            raise unknown_option(name)
    if not modes and url.query.keys() & {"ssl_ca", "ssl_capath"}:  # SQLAlchemy's spelling, which checks the name too
        modes.append(Tls.VERIFY_IDENTITY)
    return _typed(arguments) | _tls_arguments(_strictest(modes, tls_settings), tls_settings)


def _typed(arguments: dict[str, Any]) -> dict[str, Any]:
    for name in arguments.keys() & {"port", "connect_timeout"}:
        if not str(arguments[name]).isdecimal():
            raise unknown_value(name)
        arguments[name] = int(arguments[name]) or None
    arguments["connect_timeout"] = arguments["connect_timeout"] or CONNECT_SECONDS
    if "password" in arguments:
        arguments["password"] = arguments["password"].encode()  # PyMySQL would take it for Latin-1
    # In MySQL's three-byte `utf8`, the server would send a question mark for each emoji.
    if plain_spelling(arguments.get("charset", "")) in ("utf8", "utf8mb3"):
        del arguments["charset"]
        arguments.pop("collation", None)
    if "charset" in arguments and charset_by_name(arguments["charset"]) is None:
        raise unknown_value("charset")
    return arguments


def _strictest(modes: list[Tls | None], settings: dict[str, str]) -> Tls:
    asked = [mode for mode in modes if mode is not None]
    if asked and max(asked) == Tls.DISABLED:
        return Tls.DISABLED
    if settings.keys() & {"ca", "capath"}:
        asked.append(Tls.VERIFY_CA)
    elif settings:
        asked.append(Tls.REQUIRED)
    return max(asked, default=Tls.PREFERRED)


def _tls_arguments(mode: Tls, settings: dict[str, str]) -> dict[str, Any]:
    """Given a context, PyMySQL refuses a server without TLS. Given nothing, it only prefers TLS."""
    if mode == Tls.DISABLED:
        return {"ssl_disabled": True}
    if mode == Tls.PREFERRED:
        return {}
    try:
        context = ssl.create_default_context(cafile=settings.get("ca"), capath=settings.get("capath"))
        if "cert" in settings:
            context.load_cert_chain(settings["cert"], settings.get("key"), settings.get("password", ""))
        if "cipher" in settings:
            context.set_ciphers(settings["cipher"])
    except OSError as error:
        raise InputError(
            f"A certificate, key or cipher that the database URL names cannot be used: {error}. Check its ssl options."
        ) from None
    if plain_spelling(settings.get("versions", "")) == "tlsv1.3":
        context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the certificates that MySQL makes for itself do not pass
    context.check_hostname = mode == Tls.VERIFY_IDENTITY
    if mode == Tls.REQUIRED:
        context.verify_mode = ssl.CERT_NONE
    return {"ssl": context}
