"""A mail as one text: its headers and body, and then each attachment under its name."""

import io
import mimetypes
import re
import unicodedata
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sourcewise.core.errors import InputError
from sourcewise.core.text import clip, one_line, printable
from sourcewise.sources.archives import DAMAGED, OLE_SIGNATURE
from sourcewise.sources.documents.document import Attachment, Extracted
from sourcewise.sources.documents.html import row_text
from sourcewise.sources.documents.mail.message import AttachedFile, Mail, parse_eml
from sourcewise.sources.documents.mail.outlook import parse_msg
from sourcewise.sources.documents.outline import BLOCK_BORDER, Block, Label, assemble, find_labels, table_block
from sourcewise.sources.encoding import as_browsers_read
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.readers import read_grids

LARGEST_BYTES = 50 << 20
LARGEST_UNPACKED_BYTES = 200 << 20
MOST_ATTACHMENTS = 100
DEEPEST = 10
LARGEST_LOGO_BYTES = 100 << 10
LONGEST_SHEET_TEXT = 20_000_000
LONGEST_NAME = 120
LONGEST_HEADERS = 300
"""How much of a mail's headers goes with each passage of its body."""
NAMES_SHOWN = 5
FORWARDED = "Forwarded message"
ATTACHMENT = "Attachment: {name}"
_SIGNATURE_TYPES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".svg", ".emf", ".wmz")
_SUFFIX = re.compile(r"\.[a-z0-9]{1,10}\Z")

FileReader = Callable[[Path, ReadOptions], Extracted]


def read_mail(path: Path, options: ReadOptions, read_file: FileReader) -> Extracted:
    """Read an EML or MSG file, and its attachments with `read_file`. The limits are checked before any of those."""
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path} is past the limit of {LARGEST_BYTES >> 20} MB for a mail. Save its parts as files.")
    try:
        mail = _parse(path.read_bytes(), str(path), path.suffix.lower(), options)
        mail = _Limits(path, options).opened(mail, depth=0)
    except RecursionError:
        raise InputError(f"{path} is nested past the limit for a mail. Save its parts as files.") from None
    writer = _Writer(read_file)
    writer.add_mail(mail)
    return writer.extracted()


def read_sheets(path: Path, options: ReadOptions) -> Extracted:
    """Return a workbook's or a CSV file's cells as they lie, a row to a line."""
    grids = read_grids(path, options)
    blocks = []
    length = 0
    for grid in grids:
        rows = []
        for _, cells in grid.rows():
            rows.append(row_text([one_line(cell) for cell in cells]))
            length += len(rows[-1]) + len(BLOCK_BORDER)
            if length > LONGEST_SHEET_TEXT:
                raise InputError(f"{path} is past the limit of {LONGEST_SHEET_TEXT:,} characters. Save it as a file.")
        if any(rows) and not grid.separator and grid.name != path.stem:
            blocks.append(Block(f"Sheet: {grid.name}", heading_level=1))
        if any(rows):
            blocks.append(table_block(rows))
    text, _, labels = assemble(blocks)
    warnings = tuple(warning for grid in grids for warning in grid.warnings)
    return Extracted(text, labels=labels, minor_warnings=warnings)


def _parse(content: bytes, name: str, suffix: str, options: ReadOptions) -> Mail:
    if suffix == ".msg" or content.startswith(OLE_SIGNATURE):
        return parse_msg(content, name)
    return parse_eml(content, name, options.encoding)


class _Limits:
    """Counts what a mail holds, while it opens the mails that are attached as files."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        self._options = options
        self._attachments = 0
        self._unpacked_bytes = 0

    def opened(self, mail: Mail, depth: int) -> Mail:
        """Return the mail without its logos and signatures, and with every forwarded mail parsed."""
        self._check(depth <= DEEPEST, f"{DEEPEST} mails inside one another")
        attached: list[AttachedFile | Mail] = []
        for part in mail.attached:
            if isinstance(part, AttachedFile) and _is_decoration(part):
                continue
            self._attachments += 1
            self._check(self._attachments <= MOST_ATTACHMENTS, f"{MOST_ATTACHMENTS} attachments")
            opened = part if isinstance(part, Mail) else self._file(part)
            attached.append(self.opened(opened, depth + 1) if isinstance(opened, Mail) else opened)
        return replace(mail, attached=attached)

    def _file(self, file: AttachedFile) -> AttachedFile | Mail:
        suffix = _suffix(file)
        if file.content and suffix in (".eml", ".msg"):
            try:
                return _parse(file.content, _name(file), suffix, self._options)
            except InputError:
                return replace(file, content=None)
        if file.content and suffix != ".zip":  # an archive is not read, however much it holds
            self._unpacked_bytes += _unpacked_size(file.content)
        self._check(self._unpacked_bytes <= LARGEST_UNPACKED_BYTES, f"{LARGEST_UNPACKED_BYTES >> 20} MB unpacked")
        return file

    def _check(self, is_within: bool, limit: str) -> None:
        if not is_within:
            raise InputError(f"{self._path} is past the limit of {limit}. Save the parts that you need as files.")


class _Writer:
    """Joins the parts of a mail, and keeps track of where each one stands."""

    def __init__(self, read_file: FileReader) -> None:
        self._read_file = read_file
        self._texts: list[str] = []
        self._length = 0
        self._labels: list[Label] = []
        self._attachments: list[Attachment] = []
        self._warnings: list[str] = []
        self._minor_warnings: list[str] = []
        self._unread: list[str] = []

    def add_mail(self, mail: Mail, heading: str = "") -> None:
        start = self._length
        self._write(heading)
        self._write("\n".join(f"{header}: {value}" for header, value in mail.headers.items()))
        headers_end = self._length
        text, _, labels = assemble(mail.body)
        self._labels += [label.shifted(self._length) for label in labels]
        self._write(text)
        if start < headers_end:
            self._labels.append(Label(start, min(headers_end, start + LONGEST_HEADERS), self._length))
        for part in mail.attached:
            if isinstance(part, Mail):
                self.add_mail(part, FORWARDED)
            else:
                self._add_file(part)

    def extracted(self) -> Extracted:
        unread = self._unread[:NAMES_SHOWN]
        if len(self._unread) > NAMES_SHOWN:
            unread.append(f"{len(self._unread) - NAMES_SHOWN} more attachments were not read.")
        return Extracted(
            "".join(self._texts).removesuffix(BLOCK_BORDER),
            (*unread, *self._warnings),
            labels=tuple(sorted(self._labels)),
            attachments=tuple(self._attachments),
            minor_warnings=tuple(self._minor_warnings),
        )

    def _add_file(self, file: AttachedFile) -> None:
        name = _name(file)
        try:
            read = _read_attached(file, self._read_file)
        except InputError as error:
            self._unread.append(f"An attachment was not read. {error}")
            return
        start = self._length
        self._write(ATTACHMENT.format(name=name))
        offset = self._length
        self._write(read.text)

        labels = find_labels(read.text) if read.labels is None else read.labels
        self._labels += [Label(start, offset, self._length), *(label.shifted(offset) for label in labels)]
        pages = tuple(page._replace(start=page.start + offset) for page in read.pages)
        self._attachments.append(Attachment(name, start, self._length, pages))
        self._warnings += [f"{name}: {warning}" for warning in read.warnings]
        self._minor_warnings += [f"{name}: {warning}" for warning in read.minor_warnings]

    def _write(self, text: str) -> None:
        if text:
            self._texts.append(text.rstrip() + BLOCK_BORDER)
            self._length += len(self._texts[-1])


def _read_attached(file: AttachedFile, read_file: FileReader) -> Extracted:
    """Read an attached file, or raise an `InputError` that names it.

    Readers take a path, so the content is written to one that is ours.
    """
    name = _name(file)
    if _is_a_picture(file):
        raise InputError(f"{name} is a picture. Save it, and name it too.")
    if not file.content:
        raise InputError(f"{name} is empty, damaged, or only a link to a file.")
    with TemporaryDirectory() as folder:
        path = Path(folder, f"attachment{_suffix(file)}")
        path.write_bytes(file.content)
        # Mail programs declare these two for any text, so they say nothing.
        is_declared = file.charset not in (None, "us-ascii", "utf-8")
        try:
            return read_file(path, ReadOptions(encoding=as_browsers_read(file.charset or "") if is_declared else None))
        except InputError as error:
            message = str(error).replace(str(path), name)
            raise InputError(message if name in message else f"{name}: {message}") from None


def _name(file: AttachedFile) -> str:
    name = unicodedata.normalize("NFC", printable(one_line(file.name)))
    return clip(name, LONGEST_NAME) or f"unnamed{_suffix(file)}"


def _suffix(file: AttachedFile) -> str:
    """Return an attached file's suffix. Only letters and digits of the sender's name are ever used for a file."""
    own = _SUFFIX.search(file.name.strip().lower())
    return own[0] if own else mimetypes.guess_extension(file.media_type) or ""


def _is_a_picture(file: AttachedFile) -> bool:
    return file.media_type.startswith("image/") or _suffix(file) in _PICTURE_SUFFIXES


def _is_decoration(file: AttachedFile) -> bool:
    """Tell whether it is a small picture in the body, such as a logo, or a cryptographic signature."""
    is_small = len(file.content or b"") <= LARGEST_LOGO_BYTES
    return (file.is_embedded and is_small and _is_a_picture(file)) or file.media_type in _SIGNATURE_TYPES


def _unpacked_size(content: bytes) -> int:
    with suppress(*DAMAGED, OSError, ValueError), zipfile.ZipFile(io.BytesIO(content)) as archive:
        return sum(member.file_size for member in archive.infolist())
    return len(content)
