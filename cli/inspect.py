from typing import Annotated, Any

from typer import Option

from sourcewise.cli.flags import Json, ReadFlags, Sources
from sourcewise.cli.printing import first_few, section, show, show_json, table
from sourcewise.core.errors import InputError
from sourcewise.core.progress import notify

MOST_RELATIONS_SHOWN = 40


def command(
    sources: Sources,
    reading: ReadFlags,
    dump: Annotated[bool, Option("--dump", help="Print the content too.")] = False,
    sql: Annotated[str | None, Option(metavar="QUERY", help="Run one read-only query on a table or database.")] = None,
    as_json: Json = False,
) -> None:
    """Show what was read from a source, and what was guessed. No model is used."""
    if sql is not None and dump:
        raise InputError("--dump and --sql cannot be used together.")
    opened = reading.open(sources)
    if sql is not None:
        _query(opened, sql, as_json=as_json)
        return
    files = [file.describe(dump=dump) for source in opened for file in getattr(source, "members", [source])]
    joined = [table.name for source in opened if hasattr(source, "members") for table in source.tables]
    if as_json:
        show_json({"sources": files, **({"joined_tables": joined} if joined else {})})
    else:
        together = [f"The table files are one database, with the tables: {', '.join(joined)}"] * bool(joined)
        show([*(line for file in files for line in _lines(file)), *together])


def _query(sources: list[Any], sql: str, *, as_json: bool) -> None:
    if len(sources) > 1 or sources[0].kind not in ("table", "database"):
        raise InputError("--sql takes table files, or one database. If a file is a table, add --kind table.")
    (source,) = sources
    result = source.guard.run(sql)
    if as_json:
        show_json({"columns": result.columns, "rows": result.rows, "warnings": source.warnings})
        return
    show(table([result.columns, *result.rows], widest=None))
    for warning in source.warnings:
        notify(f"Warning: {warning}")


def _lines(source: dict[str, Any]) -> list[str]:
    content = {"document": _document_lines, "graph": _graph_lines}.get(source["kind"], _table_lines)(source)
    guesses = (f"--{name} {value!r}" for name, value in source["guesses"].items())
    return [
        *content,
        *section("Read with", guesses),
        *section("Remarks", source["remarks"]),
        *section("Warnings", source["warnings"]),
        "",
    ]


def _document_lines(source: dict[str, Any]) -> list[str]:
    pages = f" on {source['pages']:,} page{'s' * (source['pages'] > 1)}" if "pages" in source else ""
    text = ["", source["text"].rstrip()] if "text" in source else []
    return [f"{source['name']}: a document of {source['words']:,} words{pages}", *text]


def _graph_lines(source: dict[str, Any]) -> list[str]:
    return [
        f"{source['name']}: a graph of {source['triple_count']:,} triples",
        *section("Relations", first_few(source["relations"], MOST_RELATIONS_SHOWN)),
        *section("Triples", map(" | ".join, source.get("triples", ()))),
    ]


def _table_lines(source: dict[str, Any]) -> list[str]:
    lines = [f"{source['name']}: a {source['kind']}"]
    for each in source["tables"]:
        columns = [
            (column["name"], column.get("declared") or column["type"], column.get("unit") or column.get("comment"))
            for column in each["columns"]
        ]
        size = "size unknown" if each["row_count"] is None else f"{each['row_count']:,} rows"
        lines += section(f"Table {each['name']} ({size})", table(columns))
        if each.get("rows"):
            lines += section("Rows", table([[name for name, _, _ in columns], *each["rows"]], widest=None))
    return lines
