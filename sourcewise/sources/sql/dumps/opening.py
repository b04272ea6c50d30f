"""A SQL dump as a database: it is loaded once into SQLite, or refused if its rows would not come out the same."""

import codecs
import re
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from sourcewise.core.errors import InputError
from sourcewise.sources.encoding import detect_encoding, guess_warnings
from sourcewise.sources.imports import Notes, imported
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.sql.databases import Database, open_guarded
from sourcewise.sources.sql.dumps.statements import DumpError, dialect_of, is_cut_short, writer_of
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.sqlite import UNSAFE_FUNCTIONS, SqliteGuard
from sourcewise.sources.sql.workers import WORKERS

LARGEST_DUMP_BYTES = 256 << 20
MOST_SECONDS = 300
SECONDS_FOR_ANY_DUMP = 10
SLOWEST_BYTES_A_SECOND = 200_000
MOST_PAGES = 1 << 19  # 2 GB
OPENING_BYTES = 8192
SAMPLE_BYTES = 4 << 20
_OPENING = re.compile(
    r"(?:\s|(?:--|\\)[^\n]*|/\*.*?\*/;?)*+(?:\Z|(?:CREATE|DROP)\s+(?:TABLE|DATABASE|SCHEMA|TYPE)\s|INSERT\s+INTO\s"
    r"|PRAGMA\s+\w+\s*=|SET\s+(?:NAMES\s|[@\w.]+\s*=)|(?:BEGIN|(?:BEGIN|START)\s+TRANSACTION|USE\s+\S+)\s*;)",
    re.DOTALL | re.IGNORECASE,
)
_ROWS = re.compile(
    r"(?:^|;)[ \t]*+(?:INSERT|REPLACE|COPY)\b[^;(]{1,200}?(?:\([^;()]*+\)\s*)?\b(?:VALUES|FROM\s+stdin)\b",
    re.MULTILINE | re.IGNORECASE,
)
_DECLARES_UTF8 = re.compile(rb"SET (?:NAMES|character_set_client =) utf8")
_ESCAPED_CHARACTER = re.compile(r"\\u([0-9a-fA-F]{4})|\\(\\)")


class DumpGuard(SqliteGuard):
    """The guard of a loaded dump."""

    def __init__(self, path: Path, seconds: float | None, left_out: list[str]) -> None:
        super().__init__(path, seconds)
        self._left_out = left_out

    def read_schema(self) -> tuple[list[Table], list[str]]:
        tables, warnings = super().read_schema()
        return tables, [*self._left_out, *warnings]

    def revision(self) -> str:
        return self.path.stem  # an import never changes


def is_dump(path: Path) -> bool:
    """Tell whether a file is SQL that holds rows, or that a dumping program wrote. Other SQL is a document."""
    if path.suffix.lower() != ".sql" and not _OPENING.match(_start(path, OPENING_BYTES)):
        return False
    sample = _start(path, SAMPLE_BYTES)
    return bool(writer_of(sample) or _ROWS.search(sample))


def open_dump(path: Path, options: ReadOptions) -> Database:
    """Open a SQL dump, and load it if that has not been done."""
    if not is_dump(path):
        raise InputError(f"{path} cannot be read as a SQLite database, a DuckDB database or a SQL dump with rows.")
    if path.stat().st_size > LARGEST_DUMP_BYTES:
        raise _refusal(path, f"it is past the limit of {LARGEST_DUMP_BYTES >> 20} MB")
    copy, notes = imported(path, "database", options, partial(_fill, path, options))
    database = open_guarded(path.name, str(copy), DumpGuard(copy, options.sql_timeout, notes["left_out"]))
    return database.model_copy(update={"warnings": (*notes["warnings"], *database.warnings)})


def _start(path: Path, size: int) -> str:
    """Enough to recognise keywords, whatever the encoding of the rest."""
    with path.open("rb") as file:
        start = file.read(size)
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return _with_line_feeds(start.decode("utf-16" if is_wide else "utf-8-sig", "replace"))


def _with_line_feeds(text: str) -> str:
    """Carriage returns end lines only in a file without line feeds. In any other, they may be data."""
    return text if "\n" in text else text.replace("\r", "\n")


def _fill(path: Path, options: ReadOptions, empty: sqlite3.Connection) -> Notes:
    """Load a dump. A script may compute without end, so a worker runs it."""
    encoding, is_certain = _encoding(path, options)
    (target,) = empty.execute("SELECT file FROM pragma_database_list WHERE name = 'main'").fetchone()
    seconds = min(SECONDS_FOR_ANY_DUMP + path.stat().st_size // SLOWEST_BYTES_A_SECOND, MOST_SECONDS)
    try:
        left_out = WORKERS.call(partial(_load, path.absolute(), encoding, target), seconds)
    except DumpError as error:
        raise _refusal(path, str(error)) from None
    except TimeoutError:
        raise _refusal(path, f"loading it is past the limit of {seconds} seconds") from None
    except MemoryError:
        raise _refusal(path, "loading it is past the limit on memory") from None
    except UnicodeError:
        raise InputError(f"{path} is a SQL dump whose text is not valid {encoding}. Name its --encoding.") from None
    return {"left_out": left_out, "warnings": () if is_certain else guess_warnings(encoding)}


def _encoding(path: Path, options: ReadOptions) -> tuple[str, bool]:
    if options.encoding:
        return options.encoding, True
    with path.open("rb") as file:
        if _DECLARES_UTF8.search(file.read(OPENING_BYTES)):  # mysqldump writes raw bytes among its text
            return "utf-8", True
    return detect_encoding(path)


def _load(path: Path, encoding: str, target: str) -> list[str]:
    """Fill the database `target`, and return warnings about what is left out of it."""
    text = path.read_bytes().decode(encoding, "surrogateescape")
    text = _with_line_feeds(text.removeprefix("\ufeff").rstrip("\x1a"))
    if is_cut_short(text):
        raise DumpError("it is cut short, since its last line is missing")
    dialect = dialect_of(text)
    with closing(sqlite3.connect(target)) as connection:
        connection.executescript(
            f"PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA max_page_count = {MOST_PAGES}"
        )
        try:
            if dialect == "sqlite":
                _run_script(connection, text)
                return []
            from sourcewise.sources.sql.dumps.loading import load_server_dump

            return load_server_dump(connection, text, dialect)
        except sqlite3.Error as error:
            raise DumpError(f"SQLite says: {error}") from None


def _run_script(connection: sqlite3.Connection, script: str) -> None:
    """Run SQLite's own SQL, which can reach nothing but this database."""
    if "\0" in script:
        raise DumpError("it holds a NUL character")
    if script.rstrip().endswith("ROLLBACK; -- due to errors"):
        raise DumpError("sqlite3 met errors while it wrote it")
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.create_function("unistr", 1, _unistr)
    connection.set_authorizer(_authorize)
    connection.executescript(script)
    if connection.in_transaction:
        raise DumpError("it is cut short, since its COMMIT is missing")


def _authorize(action: int, first: str | None, second: str | None, *_: object) -> int:
    if action == sqlite3.SQLITE_ATTACH or (action == sqlite3.SQLITE_FUNCTION and second in UNSAFE_FUNCTIONS):
        return sqlite3.SQLITE_DENY
    # A dump declares full-text tables through the first, and a script's deletions cascade by the second.
    if action == sqlite3.SQLITE_PRAGMA and str(first).lower() not in ("writable_schema", "foreign_keys"):
        return sqlite3.SQLITE_IGNORE
    return sqlite3.SQLITE_OK


def _unistr(text: str) -> str:
    """Since 3.50, sqlite3 dumps control characters through this function, which older versions lack."""
    return _ESCAPED_CHARACTER.sub(lambda match: match[2] or chr(int(match[1], 16)), text)


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(
        f"{path} is a SQL dump that cannot be loaded exactly: {reason}. Restore it into its own kind of database, "
        "and name that; or read its text with --kind document."
    )
