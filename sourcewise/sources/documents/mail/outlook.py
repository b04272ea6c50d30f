"""Reading an Outlook MSG file as a mail."""

import io
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.text import one_line
from sourcewise.sources.documents.mail.message import AttachedFile, Mail, body_blocks
from sourcewise.sources.documents.outline import Block

# The numbers of properties, and the names of streams, are those of [MS-OXPROPS] and [MS-OXMSG].
_SENDER_NAME = 0x0C1A
_SENDER_ADDRESS = 0x0C1F
_SENDER_SMTP_ADDRESS = 0x5D01
_RECIPIENT_TYPE = 0x0C15
_DISPLAY_NAME = 0x3001
_SHORT_FILE_NAME = 0x3704
_CONTENT_ID = 0x3712
_BODY = 0x1000
_CODE_PAGE = 0x3FFD
_EIGHT_BIT_TEXT = 0x001E
_RECIPIENT_HEADERS = {1: "To", 2: "Cc"}
_EMBEDDED_MESSAGE = "__substg1.0_3701000D"
_PROPERTIES = "__properties_version1.0"
_EMBEDDED_HEADER_BYTES = 24
_ROOT_HEADER_BYTES = 32


def parse_msg(content: bytes, name: str) -> Mail:
    """Read the content of an MSG file. An error calls it `name`."""
    from olefile import OleFileIO  # type: ignore[import-untyped]
    from oxmsg.storage import Storage

    try:
        with OleFileIO(io.BytesIO(content)) as container:
            return _mail(Storage.from_ole(container), name)
    except (InputError, RecursionError):
        raise
    except Exception as error:  # neither library has errors of its own
        raise InputError(f"{name} is damaged, or is not an Outlook mail. Open it and save it again.") from error


def _mail(storage: Any, name: str) -> Mail:
    from oxmsg import Message

    message = Message(storage)
    attached = [_attached(each, name) for each in storage.iter_attachment_storages()]
    return Mail(_headers(message), _body(message, storage, name), attached)


def _headers(message: Any) -> dict[str, str]:
    properties = message.properties
    address = _text(properties, _SENDER_SMTP_ADDRESS) or _text(properties, _SENDER_ADDRESS)
    sender = _mailbox(_text(properties, _SENDER_NAME), address) or message.sender or ""
    headers = {"Subject": message.subject, "From": sender}
    for kind, header in _RECIPIENT_HEADERS.items():
        recipients = [each for each in message.recipients if each.properties.int_prop_value(_RECIPIENT_TYPE) == kind]
        headers[header] = ", ".join(_mailbox(each.name, each.email_address) for each in recipients)
    if message.sent_date:
        headers["Date"] = message.sent_date.isoformat()
    return {header: one_line(value.replace("\0", "")) for header, value in headers.items() if value}


def _mailbox(name: str, address: str) -> str:
    """Write a name with its address. An Exchange server's own addresses, which have no @, say nothing to a reader."""
    if "@" not in address or address == name:
        return name
    return f"{name} <{address}>".strip()


def _body(message: Any, storage: Any, name: str) -> list[Block]:
    """Return the HTML, which keeps tables, or else the plain text."""
    with suppress(LookupError, UnicodeError):
        if message.html_body:
            return body_blocks(message.html_body, name, is_html=True)
    try:
        text = message.body or ""
    except (LookupError, UnicodeError):
        # oxmsg decodes it by the code page in which the mail travelled, not by that in which it was saved.
        code_page = message.properties.int_prop_value(_CODE_PAGE) or 1252
        text = storage.property_stream_bytes(_BODY, _EIGHT_BIT_TEXT).decode(f"cp{code_page}")
    return body_blocks(text, name, is_html=False)


def _attached(storage: Any, name: str) -> AttachedFile | Mail:
    from oxmsg.attachment import Attachment

    for inner in storage.storages:
        if inner.name == _EMBEDDED_MESSAGE and any(stream.name == _PROPERTIES for stream in inner.streams):
            return _mail(_as_a_root(inner), name)
    file = Attachment(storage)
    properties = file.properties
    file_name = file.file_name or _text(properties, _SHORT_FILE_NAME) or _text(properties, _DISPLAY_NAME)
    media_type = (file.mime_type or "").rstrip("\0").lower()
    return AttachedFile(file_name.rstrip("\0"), file.file_bytes, media_type, bool(_text(properties, _CONTENT_ID)))


def _as_a_root(storage: Any) -> Any:
    """Give a forwarded mail the header of a file of its own.

    A forwarded mail's properties have a shorter header than a file's, which is the only one that oxmsg reads.
    """
    streams = []
    for stream in storage.streams:
        data = stream.bytes_
        if stream.name == _PROPERTIES:
            data = data[:_EMBEDDED_HEADER_BYTES].ljust(_ROOT_HEADER_BYTES, b"\0") + data[_EMBEDDED_HEADER_BYTES:]
        streams.append(replace(stream, bytes_=data))
    return replace(storage, streams=tuple(streams))


def _text(properties: Any, number: int) -> str:
    return str(properties.str_prop_value(number) or "").rstrip("\0")
