"""The command `inspect`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from sourcewise.cli.flags import Json, ReadFlags, Sources
from sourcewise.cli.printing import first_few, section, show, show_json, table
from sourcewise.core.errors import InputError
from sourcewise.core.progress import notify
from sourcewise.core.readings import DEPENDS, as_flags

if TYPE_CHECKING:
    from sourcewise.sources.tables.comparing import Outcome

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
        _show_query(opened, sql, as_json=as_json)
    else:
        _show_sources(opened, dump=dump, as_json=as_json)


def _show_sources(sources: list[Any], *, dump: bool, as_json: bool) -> None:
    from sourcewise.sources.tables.combining import Combined

    files = []
    joined_files = []
    joined_tables = []
    for source in sources:
        if isinstance(source, Combined):
            files += [member.describe(dump=dump) for member in source.members]
            joined_files += [member.name for member in source.members]
            joined_tables += [joined.name for joined in source.tables]
        else:
            files.append(source.describe(dump=dump))
    if as_json:
        report: dict[str, Any] = {"sources": files}
        if joined_tables:
            report["joined_tables"] = joined_tables
        show_json(report)
        return
    lines = [line for file in files for line in _source_lines(file)]
    if joined_tables:
        subject = "The files"
        if len(joined_files) < len(files):
            subject = f"Of these, {', '.join(joined_files)}"
        lines.append(f"{subject} are one database, with the tables: {', '.join(joined_tables)}")
    show(lines)


def _show_query(sources: list[Any], sql: str, *, as_json: bool) -> None:
    from sourcewise.results.queries import run_query

    report = run_query(sources, sql)
    if as_json:
        show_json(report.to_dict())
        return
    show(_outcome_lines(report.outcomes))
    for warning in report.warnings:
        notify(f"Warning: {warning}")


def _outcome_lines(outcomes: list["Outcome"]) -> list[str]:
    tables = [table([outcome.result.columns, *outcome.result.rows], widest=None) for outcome in outcomes]
    if len(outcomes) == 1:
        return tables[0]
    lines = [DEPENDS, *outcomes[0].causes]
    for outcome, result in zip(outcomes, tables, strict=True):
        lines += section(f"With {as_flags(outcome.options)}", result)
    return lines


def _source_lines(source: dict[str, Any]) -> list[str]:
    if source["kind"] == "document":
        lines = _document_lines(source)
    elif source["kind"] == "graph":
        lines = _graph_lines(source)
    else:
        lines = [f"{source['name']}: a {source['kind']}"]
        for described in source["tables"]:
            lines += _table_lines(described)
    lines += section("Read with", [f"--{name} {value!r}" for name, value in source["guesses"].items()])
    lines += section("Remarks", source["remarks"])
    lines += section("Warnings", source["warnings"])
    return [*lines, ""]


def _document_lines(source: dict[str, Any]) -> list[str]:
    from sourcewise.sources.documents.document import pages_in_words

    heading = f"{source['name']}: a document of {source['words']:,} words"
    if "pages" in source:
        noun = "pages" if source["pages"] > 1 else "page"
        heading += f" on {source['pages']:,} {noun}"
    lines = [heading]
    if source.get("ocr_pages"):
        lines.append(f"  {pages_in_words(source['ocr_pages'])}: read by OCR")
    if "text" in source:
        lines += ["", source["text"].rstrip()]
    return lines


def _graph_lines(source: dict[str, Any]) -> list[str]:
    return [
        f"{source['name']}: a graph of {source['triple_count']:,} triples",
        *section("Relations", first_few(source["relations"], MOST_RELATIONS_SHOWN)),
        *section("Triples", map(" | ".join, source.get("triples", ()))),
    ]


def _table_lines(described: dict[str, Any]) -> list[str]:
    size = "size unknown"
    if described["row_count"] is not None:
        size = f"{described['row_count']:,} rows"
    columns = table([_column_cells(column) for column in described["columns"]])
    if described["comment"]:
        columns.insert(0, described["comment"])
    lines = section(f"Table {described['name']} ({size})", columns)

    header = [column["name"] for column in described["columns"]]
    for title, rows in (("Rows", described.get("rows")), ("Totals", described.get("totals"))):
        if rows:
            lines += section(title, table([header, *rows], widest=None))
    doubts = [
        f"{doubt['cause']} Settle it with {' or '.join(doubt['flags'])}." for doubt in described.get("doubts", ())
    ]
    return lines + section("Read in two ways", doubts)


def _column_cells(column: dict[str, Any]) -> tuple[str, str, str | None]:
    return column["name"], column.get("declared") or column["type"], column.get("unit") or column.get("comment")
