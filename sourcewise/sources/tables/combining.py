"""Several table files as one database, so that a query can join them."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePath

from pydantic import Field

from sourcewise.core.evidence import Evidence
from sourcewise.core.text import clip
from sourcewise.sources.imports import Database, Notes, imported_as
from sourcewise.sources.sql.schema import quoted
from sourcewise.sources.sql.sqlite import SqliteGuard
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.tables.importing import create_table, unique_names

LONGEST_NAME = 120


class Combined(Tabular, frozen=True):
    members: tuple[Tabular, ...] = Field(exclude=True, repr=False)

    def named_warnings(self, evidence: Sequence[Evidence]) -> list[str]:
        """Those on the files that the answer does not read are left out."""
        used, owners = self.tables_used(evidence), (member for member in self.members for _ in member.tables)
        read = {owner.name: owner for owner, table in zip(owners, self.tables, strict=True) if table in used}
        return [f"{name}: {warning}" for name, member in read.items() for warning in member.warnings]

    def __hash__(self) -> int:
        return hash(self.id)


def combined(sources: Sequence[Tabular]) -> Combined:
    """A table keeps its name, unless another has it too: then its file's or its folder's comes first."""
    return _combined(tuple(member for each in sources for member in getattr(each, "members", [each])))


@lru_cache(maxsize=64)
def _combined(members: tuple[Tabular, ...]) -> Combined:
    owned = [(member, table) for member in members for table in member.tables]
    repeats = Counter(table.name.casefold() for _, table in owned)
    wanted = (
        table.name if repeats[table.name.casefold()] == 1 else _after_its_file(member, table.name)
        for member, table in owned
    )
    tables = [
        each.model_copy(update={"name": name})
        for (_, each), name in zip(owned, unique_names(wanted, "table"), strict=True)
    ]

    def fill(db: Database) -> Notes:
        for (member, old), new in zip(owned, tables, strict=True):
            assert isinstance(member.guard, SqliteGuard)
            create_table(db, new.name, new.columns)
            db.execute("ATTACH ? AS member", [str(member.guard.path)])
            with db.conn:
                db.conn.execute(
                    f"INSERT INTO main.{quoted(new.name)} SELECT * FROM member.{quoted(old.name)} ORDER BY _rowid_"
                )
            db.execute("DETACH member")
        return {}

    name = clip(", ".join(member.name for member in members), LONGEST_NAME)
    database, _ = imported_as([[member.id for member in members], [table.name for table in tables]], name, fill)
    return Combined(
        name=name,
        kind="table",
        id=database.stem,
        tables=tuple(tables),
        guard=SqliteGuard(database, members[0].guard.seconds),
        members=members,
        warnings=tuple(f"{member.name}: {warning}" for member in members for warning in member.warnings),
        paths=tuple(path for member in members for path in member.paths),
    )


def _after_its_file(member: Tabular, table: str) -> str:
    file = member.paths[0].with_suffix("") if member.paths else PurePath(table)
    return f"{file.parent.name if file.name == table else file.name}_{table}".lstrip("_")
