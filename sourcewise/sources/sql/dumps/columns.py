"""The columns of a MySQL or PostgreSQL dump: how SQLite declares each, and stores its values unchanged in meaning."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from sqlglot import exp

from sourcewise.sources.sql.dumps.statements import Value
from sourcewise.sources.sql.schema import simple_type

Stored = str | bytes | int | float | None
Type = exp.DataType.Type

DIGITS_OF_A_DOUBLE = 15
_TRUTH = {"t": 1, "true": 1, "1": 1, "f": 0, "false": 0, "0": 0}
_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*| BC)?|-?\d+:\d\d.*|-?infinity")
_DOLLARS = re.compile(r"-?\$[\d,]+\.\d\d")


@dataclass
class DumpColumn:
    """A column as a dump declares it."""

    name: str
    declared: str
    """Its type in SQLite."""
    convert: Callable[[str | bytes | int], Stored]
    """Raises ValueError or ArithmeticError for a value that SQLite cannot hold as it is."""
    comment: str = ""
    has_default: bool = False
    is_computed: bool = False

    def stored(self, value: Value) -> Stored:
        return None if value is None else self.convert(value)


def column_of(
    definition: exp.ColumnDef, dialect: str, domains: Mapping[str, exp.ColumnDef], ignores_case: bool
) -> DumpColumn:
    """Read a column's declaration.

    `ignores_case` is whether the table's text compares so, unless the column has a collation of its own.
    """
    collation = definition.find(exp.CollateColumnConstraint)
    if collation:
        ignores_case = collation.this.name.lower().endswith("_ci")
    kind = _type_of(definition, domains)
    declared, convert = _storage(kind, dialect)
    if declared == "TEXT" and ignores_case:
        declared = "TEXT COLLATE NOCASE"
    comment = definition.find(exp.CommentColumnConstraint)
    default = definition.find(exp.DefaultColumnConstraint)
    identity = definition.find(exp.GeneratedAsIdentityColumnConstraint)
    is_numbered = bool(identity or definition.find(exp.AutoIncrementColumnConstraint)) or "SERIAL" in kind.this.name
    return DumpColumn(
        name=definition.name,
        declared=declared,
        convert=convert,
        comment=comment.this.name if comment else "",
        has_default=is_numbered or bool(default and not isinstance(default.this, exp.Null)),
        is_computed=bool(definition.find(exp.ComputedColumnConstraint) or (identity and identity.expression)),
    )


def _type_of(definition: exp.ColumnDef, domains: Mapping[str, exp.ColumnDef]) -> exp.DataType:
    """Return a column's type. A domain stands for the type under it."""
    kind = definition.kind
    if kind is None or not isinstance(kind.this, Type):
        return exp.DataType.build("text")
    own_name = kind.args.get("kind")
    if own_name and own_name.name in domains:
        others = {name: domain for name, domain in domains.items() if name != own_name.name}
        return _type_of(domains[own_name.name], others)
    return kind


def _storage(kind: exp.DataType, dialect: str) -> tuple[str, Callable[[str | bytes | int], Stored]]:
    if kind.this == Type.BOOLEAN:
        return "BOOLEAN", _truth
    if kind.this == Type.MONEY:
        return "REAL", _money
    if kind.this in (Type.DECIMAL, Type.UDECIMAL):
        return "DECIMAL" if _is_whole(kind) else "REAL", _decimal
    if kind.this == Type.BIT:
        return ("INTEGER", _bits) if dialect == "mysql" else ("TEXT", _text)
    if kind.this in (Type.CHAR, Type.BPCHAR):
        return "TEXT", _unpadded
    if kind.this in (Type.BINARY, Type.VARBINARY, Type.GEOMETRY) or "BLOB" in kind.this.name:
        return "BLOB", _bytea if dialect == "postgres" else _bytes
    if kind.this in (Type.FLOAT, Type.DOUBLE, Type.UDOUBLE):
        return "REAL", _float
    if kind.this == Type.YEAR or simple_type(kind.this.name) == "integer":
        return "INTEGER", _integer
    if simple_type(kind.this.name) == "date":
        return kind.this.name.removesuffix("TZ"), _time
    return "TEXT", _text


def _is_whole(decimal: exp.DataType) -> bool:
    sizes = [size.name for size in decimal.expressions]
    return len(sizes) == 1 or sizes[1:] == ["0"]


def _text(value: str | bytes | int) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _unpadded(value: str | bytes | int) -> str:
    """Drop a text's padding. A server ignores the padding of a CHAR when it compares, and SQLite does not."""
    return _text(value).rstrip(" ")


def _bytes(value: str | bytes | int) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode(errors="surrogateescape")


def _bytea(value: str | bytes | int) -> bytes:
    text = _text(value)
    return (
        bytes.fromhex(text[2:]) if text.startswith("\\x") else text.encode().decode("unicode_escape").encode("latin1")
    )


def _bits(value: str | bytes | int) -> int:
    return _integer(value if isinstance(value, int) else int.from_bytes(_bytes(value)))


def _truth(value: str | bytes | int) -> int:
    text = _text(value).lower()
    return _TRUTH[text] if text in _TRUTH else _integer(text)


def _integer(value: str | bytes | int) -> int:
    number = int(value)
    if not -(2**63) <= number < 2**63:
        raise OverflowError
    return number


def _float(value: str | bytes | int) -> float:
    number = float(value)
    if math.isnan(number):  # SQLite would store NULL
        raise ValueError
    return number


def _decimal(value: str | bytes | int) -> int | float:
    number = Decimal(_text(value))
    if Decimal(f"{float(number):.{DIGITS_OF_A_DOUBLE}g}") == number:
        return float(number)
    return _integer(value)


def _money(value: str | bytes | int) -> int | float:
    text = _text(value)
    return _decimal(re.sub("[$,]", "", text) if _DOLLARS.fullmatch(text) else text)


def _time(value: str | bytes | int) -> str:
    text = _text(value)
    if not _TIME.fullmatch(text):
        raise ValueError
    return re.sub(r"(:\d\d(\.\d+)?[-+]\d\d)$", r"\1:00", text)  # SQLite's functions need an offset's minutes
