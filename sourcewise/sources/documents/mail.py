"""EML files: the headers as they were sent, and the body that a mail program would show."""

import email.policy
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.sources.documents.document import Extracted
from sourcewise.sources.documents.html import html_text
from sourcewise.sources.options import ReadOptions

LARGEST_BYTES = 50 << 20
NAMES_SHOWN = 5
HEADERS = ("Subject", "From", "To", "Cc", "Date")
FORWARDED = "Forwarded message"


def read_mail(path: Path, options: ReadOptions) -> Extracted:
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path} is past the limit of {LARGEST_BYTES >> 20} MB for a mail. Save it as PDF.")
    attached = list[str]()
    try:
        message = email.message_from_bytes(path.read_bytes().removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
        text = "\n\n".join(filter(None, _blocks(message, attached, options.encoding, str(path))))
    except RecursionError:
        raise InputError(f"{path} is nested past the limit for a mail. Save it as PDF.") from None
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{path} is not in the encoding that it declares ({error}). Name its --encoding.") from None
    return Extracted(text, attachment_warnings(attached))


def attachment_warnings(names: Sequence[str]) -> tuple[str, ...]:
    shown = ", ".join(names[:NAMES_SHOWN])
    return (f"Attachments were not read: {shown}. Save them, and name them too.",) if names else ()


def _blocks(part: Any, attached: list[str], encoding: str | None, name: str) -> Iterator[str]:
    yield "\n".join(f"{header}: {part[header]}" for header in HEADERS if part[header])
    inner = list(part.get_payload()) if part.is_multipart() else []
    if part.get_content_type() == "multipart/alternative":
        inner = [each for each in inner if each.get_body(("html", "plain"))][-1:]  # the last is the richest
    elif part.get_content_type() == "message/rfc822":
        yield FORWARDED
    for each in inner:
        yield from _blocks(each, attached, encoding, name)
    if part.get_content_type() in ("text/plain", "text/html") and not part.is_attachment():
        text = part.get_payload(decode=True).decode(encoding or part.get_content_charset("utf-8"))
        yield html_text(text, name) if part.get_content_subtype() == "html" else "\n".join(text.strip().splitlines())
    elif not part.is_multipart() and (part.is_attachment() or (part.get_filename() and not part["Content-ID"])):
        attached.append(part.get_filename() or part.get_content_type())
