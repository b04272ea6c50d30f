"""A mail's headers, body and attached files, and reading those from an EML file."""

import base64
import email.policy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.sources.documents.html import html_blocks
from sourcewise.sources.documents.outline import Block
from sourcewise.sources.encoding import as_browsers_read

HEADERS = ("Subject", "From", "To", "Cc", "Date")
_BODY_TYPES = ("text/plain", "text/html")


@dataclass(frozen=True)
class AttachedFile:
    """A file attached to a mail.

    `name` is the sender's text, and never a path. `content` is None for a link to a file, or an OLE object.
    """

    name: str
    content: bytes | None
    media_type: str
    is_embedded: bool = False
    """Whether the body shows it in its own flow, as it does a logo."""
    charset: str | None = None


@dataclass(frozen=True)
class Mail:
    """A mail, whichever format it was saved in."""

    headers: dict[str, str]
    body: list[Block]
    attached: "list[AttachedFile | Mail]"


def parse_eml(content: bytes, name: str, encoding: str | None) -> Mail:
    """Read the headers as they were sent, and the body that a mail program would show.

    `encoding` overrules the body's.
    """
    message = email.message_from_bytes(content.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
    try:
        return _mail(message, name, encoding)
    except (LookupError, ValueError) as error:
        raise InputError(f"{name} is not in the encoding that it declares ({error}). Name its --encoding.") from None


def body_blocks(text: str, name: str, *, is_html: bool) -> list[Block]:
    """Return the blocks of a mail's body."""
    text = text.replace("\0", "")
    if is_html:
        return html_blocks(text, name)
    plain = "\n".join(text.strip().splitlines())
    return [Block(plain)] if plain else []


def _mail(message: Any, name: str, encoding: str | None) -> Mail:
    headers = {header: str(message[header]) for header in HEADERS if message[header]}
    mail = Mail(headers, [], [])
    for part in _leaves(message):
        if part.get_content_type() == "message/rfc822" and not _is_encoded(part):
            mail.attached.extend(_mail(each, name, encoding) for each in part.get_payload())
        elif part.get_content_type() in _BODY_TYPES and not part.is_attachment() and not part.get_filename():
            charset = encoding or as_browsers_read(part.get_content_charset("utf-8"))
            text = part.get_payload(decode=True).decode(charset)
            mail.body.extend(body_blocks(text, name, is_html=part.get_content_subtype() == "html"))
        else:
            mail.attached.append(_attached_file(part))
    return mail


def _leaves(part: Any) -> Iterator[Any]:
    """Yield the parts that have content. Of a body in several forms only the last is kept, which is the richest."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    inner = list(part.get_payload())
    if part.get_content_subtype() == "alternative":
        richest = [each for each in inner if each.get_body(("html", "plain"))][-1:]
        inner = [each for each in inner if each in richest or each.is_attachment()]
    for each in inner:
        yield from _leaves(each)


def _is_encoded(part: Any) -> bool:
    """Tell whether a part is in base64.

    Some programs encode a forwarded mail, against the standard; the parser then takes the code for its body.
    """
    return str(part["Content-Transfer-Encoding"]).lower() == "base64"


def _attached_file(part: Any) -> AttachedFile:
    media_type = part.get_content_type()
    if not part.is_multipart():
        content = part.get_payload(decode=True)
    elif _is_encoded(part):
        content = base64.b64decode(part.get_payload(0).get_payload() + "==")
    else:  # a delivery report, which is blocks of headers
        content = b"".join(each.as_bytes() for each in part.get_payload())
    is_embedded = bool(part["Content-ID"]) or part.get_content_disposition() == "inline"
    return AttachedFile(part.get_filename() or "", content, media_type, is_embedded, part.get_content_charset())
