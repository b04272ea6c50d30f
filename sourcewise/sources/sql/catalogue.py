"""Making tables of what a database's catalogue lists."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sourcewise.sources.sql.schema import Column, Join, Table


class TableName(NamedTuple):
    """A table's schema, and its name there."""

    schema: str
    name: str


class ForeignKey(NamedTuple):
    """A key as the catalogue lists it: `columns` refer to `other_columns` of `other`."""

    columns: tuple[str, ...]
    other: TableName
    other_columns: tuple[str, ...]


@dataclass
class Listing:
    """What the catalogue says of one table or view. It has only the columns that the user may read."""

    comment: str = ""
    columns: list[Column] = field(default_factory=list)
    keys: list[ForeignKey] = field(default_factory=list)
    definition: str = ""

    def has(self, names: Iterable[str]) -> bool:
        readable = {column.name.lower() for column in self.columns}
        return all(name.lower() in readable for name in names)


def tables_of(listings: Mapping[TableName, Listing], default_schema: str | None) -> list[Table]:
    """Return the listed tables, the default schema's first. A key is kept only if both of its ends may be read."""
    readable = [table for table, listing in listings.items() if listing.columns]
    readable.sort(key=lambda table: (table.schema != default_schema, table))
    names = distinct_names(readable, default_schema)
    tables = []
    for table, name in names.items():
        listing = listings[table]
        joins = [
            Join(name, key.columns, names[key.other], key.other_columns)
            for key in listing.keys
            if key.other in names and listing.has(key.columns) and listings[key.other].has(key.other_columns)
        ]
        tables.append(
            Table(
                name=name,
                schema_name=None if table.schema == default_schema else table.schema,
                bare_name="" if name == table.name else table.name,
                columns=tuple(listing.columns),
                keys=tuple(joins),
                comment=listing.comment,
                definition=listing.definition,
            )
        )
    return tables


def distinct_names(tables: list[TableName], default_schema: str | None) -> dict[TableName, str]:
    """Name each table: by its own name, unless another schema has one of that name too."""
    repeats = Counter(table.name.lower() for table in tables)
    names = {}
    for table in tables:
        if table.schema != default_schema and repeats[table.name.lower()] > 1:
            names[table] = f"{table.schema}.{table.name}"
        else:
            names[table] = table.name
    return names
