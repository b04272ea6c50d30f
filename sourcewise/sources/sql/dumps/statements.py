"""The statements and values in the text of a MySQL or PostgreSQL dump."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

Value = str | bytes | int | None
"""A number stays text until its column's type is known. Only a truth value or a row of bits is an int."""

HEADER_CHARACTERS = 1000
FOOTER_CHARACTERS = 1000
SAMPLE_CHARACTERS = 1 << 20
_WRITERS = {
    "mysql": re.compile(r"^(?:--|#) (?:MySQL|MariaDB) dump \d", re.MULTILINE),
    "postgres": re.compile(r"^-- PostgreSQL database (?:cluster )?dump", re.MULTILINE),
}
_LAST_LINES = {"mysql": "Dump completed", "postgres": "dump complete"}
_SIGNS = {
    "sqlite": r"\bPRAGMA\s|\bAUTOINCREMENT\b|^BEGIN TRANSACTION;",
    "mysql": r"\bENGINE\s*=|/\*M?!\d|\bAUTO_INCREMENT\b|^LOCK TABLES|^USE\s|`",
    "postgres": r"\bFROM\s+stdin|^SET\s+\w+\s*(?:=|TO\b)|\s(?:BIG)?SERIAL\b(?!\s+\w*(?:TEXT|CHAR|INT))|\w\.\w+\s*\("
    r"|^CREATE (?:TYPE|SCHEMA|SEQUENCE|DATABASE)|^ALTER TABLE\s+(?:ONLY|\S+\s+ADD CONSTRAINT)",
}
_PLAIN_TEXT = r"'(?:[^']++|'')*+'"
_ESCAPED_TEXT = r"'(?:[^'\\]++|\\.|'')*+'"
_ESCAPED_DOUBLE = r'"(?:[^"\\]++|\\.|"")*+"'
_QUOTED = {
    "mysql": rf"{_ESCAPED_TEXT}|{_ESCAPED_DOUBLE}|`[^`]*+`",
    "postgres": rf"""(?<=\bE){_ESCAPED_TEXT}|{_PLAIN_TEXT}|"[^"]*+"|(?<!\w)\$(?P<tag>\w*)\$.*?\$(?P=tag)\$""",
}
_COMMENTS = {"mysql": r"/\*.*?\*/|(?:\#|--(?!\S))[^\n]*+", "postgres": r"/\*.*?\*/|--[^\n]*+"}
_ORDINARY = {"mysql": r"""[^;'"`/\#-]++|/(?!\*)|-""", "postgres": r"""[^;'"$/-]++|/(?!\*)|[$-]"""}
# What only the server's own client reads: a block of routines, or psql's harmless commands.
_CLIENT_COMMANDS = {
    "mysql": r"DELIMITER\s+(?!;\s)\S+.*?(?:\n\s*DELIMITER\s+;|\Z)",
    "postgres": r"\\(?:restrict|unrestrict|set|echo|encoding)\b[^\n]*+",
}
_CONNECT = re.compile(r"\\c(?:onnect)?\s[^\n]*")
_COPY = re.compile(r"COPY\s.*\sFROM\s+stdin\s*", re.DOTALL | re.IGNORECASE)
_COPIED_LINES = re.compile(r"[^\n]*\n(.*?)^\\\.\r?$", re.DOTALL | re.MULTILINE)
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_LITERALS = {
    "mysql": rf"(?:_\w+\s*|N)?(?P<escaped>{_ESCAPED_TEXT}|{_ESCAPED_DOUBLE})|(?P<hex>0x[0-9a-f]*|x'[0-9a-f]*')"
    r"|b'(?P<bits>[01]+)'",
    "postgres": rf"E(?P<escaped>{_ESCAPED_TEXT})|[NB]?(?P<text>{_PLAIN_TEXT})",
}
_WORDS: dict[str, Value] = {"null": None, "true": 1, "false": 0}
_ROW_START = re.compile(r"\s*\(")
_ROW_END = re.compile(r"\s*(?:,|\Z|ON CONFLICT DO NOTHING\s*\Z)", re.IGNORECASE)
_MYSQL_ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}
_POSTGRES_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


class DumpError(Exception):
    """Why a dump cannot be loaded exactly, as a phrase."""


@dataclass(frozen=True)
class Statement:
    """One statement of a dump."""

    sql: str
    line: int
    copied: str = ""
    """The lines of data after a COPY."""


def writer_of(text: str) -> str | None:
    """Return the dialect of the program that signed the start of a dump, if any did."""
    return next((dialect for dialect, header in _WRITERS.items() if header.search(text[:HEADER_CHARACTERS])), None)


def is_cut_short(text: str) -> bool:
    """Tell whether a dump lacks the ending that its program writes."""
    writer = writer_of(text)
    return writer is not None and _LAST_LINES[writer] not in text[-FOOTER_CHARACTERS:]


def dialect_of(text: str) -> str:
    """Standard SQL, with no sign of any dialect, is left to SQLite."""
    writer = writer_of(text)
    if writer:
        return writer
    code = re.sub(rf"{_PLAIN_TEXT}|--[^\n]*|(?<=FROM stdin;)(?s:.*)", "", text[:SAMPLE_CHARACTERS])
    for dialect, sign in _SIGNS.items():
        if re.search(sign, code, re.MULTILINE | re.IGNORECASE):
            return dialect
    return "sqlite"


def statements(text: str, dialect: str) -> Iterator[Statement]:
    r"""Yield each statement, without the comments before it or its semicolon. psql's `\connect` counts as one."""
    flags = re.DOTALL | re.IGNORECASE
    gap = re.compile(rf"(?:[\s;]++|{_COMMENTS[dialect]}|{_CLIENT_COMMANDS[dialect]})*+", flags)
    body = re.compile(rf"(?:{_QUOTED[dialect]}|{_COMMENTS[dialect]}|{_ORDINARY[dialect]})*+", flags)
    start = 0
    position = 0
    line = 1
    while True:
        previous_start = start
        start = _end_of(gap, text, position)
        if start == len(text):
            return
        line += text.count("\n", previous_start, start)
        position = _end_of(_CONNECT, text, start)
        if position == start:
            position = _end_of(body, text, start)
            if text[position : position + 1] not in (";", ""):
                raise DumpError(f"the statement at line {line} has a quote or a comment that never ends")
        sql = text[start:position]
        if _COPY.fullmatch(sql):
            lines = _COPIED_LINES.match(text, position)
            if not lines:
                raise DumpError(f"it is cut short in the COPY at line {line}")
            position = lines.end()
            yield Statement(sql, line, lines[1])
        else:
            yield Statement(sql, line)


def inserted_rows(sql: str, position: int, dialect: str) -> Iterator[list[Value]]:
    """Yield the rows of the VALUES that start at `position`. Only constants are read."""
    value = re.compile(
        rf"\s*(?:{_LITERALS[dialect]}|(?P<number>{_NUMBER})|(?P<word>null|true|false))\s*(?P<next>[,)])",
        re.DOTALL | re.IGNORECASE,
    )
    while position < len(sql):
        match = _expect(_ROW_START, sql, position)
        row: list[Value] = []
        while not row or match["next"] == ",":
            match = _expect(value, sql, match.end())
            row.append(_literal(match, dialect))
        yield row
        position = _expect(_ROW_END, sql, match.end()).end()


def copied_rows(lines: str) -> Iterator[list[Value]]:
    """Yield the rows of COPY's text format."""
    for line in lines.split("\n")[:-1]:
        cells = line.removesuffix("\r").split("\t")
        yield [None if cell == "\\N" else _unescaped(cell, "postgres") for cell in cells]


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _expect(pattern: re.Pattern[str], sql: str, position: int) -> re.Match[str]:
    match = pattern.match(sql, position)
    if not match:
        raise DumpError("its VALUES hold more than constants, or are cut short")
    return match


def _literal(match: re.Match[str], dialect: str) -> Value:
    if match["number"]:
        return match["number"]
    if match["word"]:
        return _WORDS[match["word"].lower()]
    if match["escaped"]:
        return _unescaped(match["escaped"][1:-1], dialect, quote=match["escaped"][0])
    if dialect == "postgres":
        return match["text"][1:-1].replace("''", "'")
    if match["bits"]:
        return int(match["bits"], 2)
    digits = match["hex"][2:].rstrip("'")
    return bytes.fromhex(digits.zfill(len(digits) + len(digits) % 2))


def _unescaped(text: str, dialect: str, quote: str = "") -> str:
    """Undo backslash escapes, and the doubling of `quote`."""
    if "\\" not in text:
        return text.replace(quote * 2, quote) if quote else text

    def character(match: re.Match[str]) -> str:
        if match[1] is None:
            return quote
        if dialect == "mysql":
            return _MYSQL_ESCAPES.get(match[1], match[1])
        if match[1] in "01234567xuU":  # pg_dump writes none of these
            raise DumpError("a text has a character written as its number")
        return _POSTGRES_ESCAPES.get(match[1], match[1])

    return re.sub(rf"\\(.)|{quote}{quote}" if quote else r"\\(.)", character, text, flags=re.DOTALL)
