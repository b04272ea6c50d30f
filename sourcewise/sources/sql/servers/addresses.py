"""Reading a server's URL, with the options that hosting providers and other languages' drivers add to it."""

import re

import sqlalchemy
from sqlalchemy.exc import ArgumentError

from sourcewise.core.errors import InputError

NOT_A_URL = (
    "The source is neither a file nor a database URL like postgresql://user:password@host/name. "
    "In a password, write @ as %40."
)
YES = ("true", "1", "yes", "on")
NO = ("false", "0", "no", "off")
# These tune another driver's pool, cache or conversions. None bears on security, or on which rows are read.
_OTHER_DRIVERS_OPTIONS = """
allowmultiqueries allowpublickeyretrieval autocommit autoreconnect binaryprefix cacheprepstmts characterencoding
compress connectionlimit connectiontimezone connmaxage encoding loc localinfile maxallowedpacket maxconnectionlifetime
maxidleconnectionlifetime multiplestatements parsetime pgbouncer pool poolmaxconns poolmode poolsize pooltimeout
preparedstatementcachesize preparedstatements preparethreshold readtimeout reconnect rewritebatchedstatements
servertimezone sockettimeout statementcachesize supa timeout timezone uselegacydatetimecode uselibpqcompat useunicode
workaround writetimeout zerodatetimebehavior
"""
IGNORED_OPTIONS = frozenset(_OTHER_DRIVERS_OPTIONS.split())


def parse_url(address: str) -> sqlalchemy.URL:
    """Parse a server's URL, or refuse it without repeating its password."""
    try:
        url = sqlalchemy.make_url(re.sub(r"^postgres\b", "postgresql", address))
    except (ArgumentError, ValueError):
        raise InputError(NOT_A_URL) from None
    if "@" in f"{url.host}{url.database}":
        raise InputError(NOT_A_URL)
    return url


def plain_spelling(word: str) -> str:
    """Return one spelling for `ssl-mode`, `ssl_mode` and `sslMode`."""
    return re.sub(r"[-_\s]", "", word.lower())


def unknown_option(name: str) -> InputError:
    """Return the error for an unknown option.

    An option that is not understood may be one that asks for security, so it is never passed over.
    """
    return InputError(f"The database URL has the option {name!r}, which is not supported. Remove it, or correct it.")


def unknown_value(name: str) -> InputError:
    """Return the error for a URL's option whose value is not known."""
    return InputError(f"The database URL's option {name!r} has a value that is not known. Correct it.")
