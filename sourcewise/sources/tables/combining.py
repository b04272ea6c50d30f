"""Several table files as one database, so that a query can join them."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import PurePath

from pydantic import Field

from sourcewise.core.evidence import Evidence
from sourcewise.core.text import clip
from sourcewise.sources.imports import Notes, imported_as
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.tables.importing import unique_names
from sourcewise.sources.tables.storage import copy_table
from sourcewise.sources.tables.table_file import TableFile, as_stored, handle_fields

LONGEST_NAME = 120


class Combined(TableFile, frozen=True):
    """The handle of several table files, which are its `members`."""

    members: tuple[Tabular, ...] = Field(exclude=True, repr=False)

    @property
    def owners(self) -> list[Tabular]:
        """The member that each of the tables is from."""
        return [member for member in self.members for _ in member.tables]

    def named_warnings(self, evidence: Sequence[Evidence]) -> list[str]:
        """Return the warnings on the files that the answer reads, each after its file's name."""
        used = self.tables_used(evidence)
        read = {owner.name: owner for owner, table in zip(self.owners, self.tables, strict=True) if table in used}
        warnings = [f"{name}: {warning}" for name, member in read.items() for warning in member.warnings]
        unrelated = self.unrelated_warnings(evidence)
        return [warning for warning in warnings if not warning.endswith(unrelated)]

    def __hash__(self) -> int:
        return hash(self.id)


def combined(sources: Sequence[Tabular], taken: Collection[str] = ()) -> Combined:
    """Make one database of several table files.

    A table keeps its name, unless another has it too: then its file's or its folder's comes first.
    If its name is one of those `taken` by a database, it is told apart by its file's name.
    """
    members: list[Tabular] = []
    for source in sources:
        members += source.members if isinstance(source, Combined) else [source]
    return _combined(tuple(members), tuple(sorted(taken)))


@lru_cache(maxsize=64)
def _combined(members: tuple[TableFile, ...], taken: tuple[str, ...]) -> Combined:
    owned = [(member, table) for member in members for table in member.tables]
    names = _distinct_names(owned, taken)

    def fill(db: sqlite3.Connection) -> Notes:
        tables = [table.model_copy(update={"name": name}) for (_, table), name in zip(owned, names, strict=True)]
        notes = [member.notes[table.name] for member, table in owned]
        for (member, table), own, copy in zip(owned, notes, tables, strict=True):
            copy_table(db, member.guard.path, table.name, own, copy, {})
        return as_stored(tables, notes)

    name = clip(", ".join(member.name for member in members), LONGEST_NAME)
    database, stored = imported_as([[member.id for member in members], names], name, fill)
    return Combined(
        name=name,
        members=members,
        warnings=tuple(f"{member.name}: {warning}" for member in members for warning in member.warnings),
        paths=tuple(path for member in members for path in member.paths),
        **handle_fields(database, members[0].guard.seconds, stored),
    )


def _distinct_names(owned: Sequence[tuple[Tabular, Table]], taken: Sequence[str]) -> list[str]:
    repeats = Counter(table.name.casefold() for _, table in owned)
    in_database = {name.casefold() for name in taken}
    wanted = []
    for member, table in owned:
        if repeats[table.name.casefold()] > 1:
            wanted.append(_after_its_file(member, table.name))
        elif table.name.casefold() in in_database:
            wanted.append(_unlike_the_databases(member, table.name))
        else:
            wanted.append(table.name)
    return unique_names([*taken, *wanted], "table")[len(taken) :]


def _unlike_the_databases(member: Tabular, table: str) -> str:
    """Return `orders_csv` for orders.csv, and `plan_orders` for that sheet of plan.xlsx."""
    stem, _, suffix = member.name.partition(".")
    if stem == table:
        return f"{table}_{suffix.replace('.', '_') or 'file'}"
    return f"{stem}_{table}"


def _after_its_file(member: Tabular, table: str) -> str:
    file = member.paths[0].with_suffix("") if member.paths else PurePath(table)
    return f"{file.parent.name if file.name == table else file.name}_{table}".lstrip("_")
