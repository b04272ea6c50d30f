from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from sourcewise.cli.flags import Json, ReadFlags, Sources
from sourcewise.cli.printing import first_few, section, show, show_json, table
from sourcewise.core.errors import InputError
from sourcewise.core.evidence import QueryEvidence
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
    outcomes = _outcomes(source, sql)
    warnings = source.warnings_for([QueryEvidence(source.name, sql, [], [])])
    if as_json:
        show_json({**_outcomes_as_data(outcomes), "warnings": warnings})
        return
    show(_outcome_lines(outcomes))
    for warning in warnings:
        notify(f"Warning: {warning}")


def _outcomes(source: Any, sql: str) -> list["Outcome"]:
    """The query's result, or one for each reading of the tables if they differ."""
    from sourcewise.sources.tables.comparing import Outcome, outcomes_of_query

    result = source.guard.run(sql)
    if source.kind == "database":
        return [Outcome({}, [], result)]
    return outcomes_of_query(source, sql, result, lambda other: other.guard.run(sql))


def _outcomes_as_data(outcomes: list["Outcome"]) -> dict[str, Any]:
    first = outcomes[0].result
    if len(outcomes) == 1:
        return {"status": "answered", "columns": first.columns, "rows": first.rows, "readings": []}
    readings = [
        {"flags": as_flags(each.options), "options": each.options, "causes": each.causes, "rows": each.result.rows}
        for each in outcomes
    ]
    return {"status": "ambiguous", "columns": first.columns, "rows": [], "readings": readings}


def _outcome_lines(outcomes: list["Outcome"]) -> list[str]:
    tables = [table([each.result.columns, *each.result.rows], widest=None) for each in outcomes]
    if len(outcomes) == 1:
        return tables[0]
    lines = [DEPENDS, *outcomes[0].causes]
    for outcome, own in zip(outcomes, tables, strict=True):
        lines += section(f"With {as_flags(outcome.options)}", own)
    return lines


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
    from sourcewise.sources.documents.document import pages_in_words

    pages = f" on {source['pages']:,} page{'s' * (source['pages'] > 1)}" if "pages" in source else ""
    text = ["", source["text"].rstrip()] if "text" in source else []
    lines = [f"{source['name']}: a document of {source['words']:,} words{pages}"]
    if source.get("ocr_pages"):
        lines.append(f"  {pages_in_words(source['ocr_pages'])}: read by OCR")
    return [*lines, *text]


def _graph_lines(source: dict[str, Any]) -> list[str]:
    return [
        f"{source['name']}: a graph of {source['triple_count']:,} triples",
        *section("Relations", first_few(source["relations"], MOST_RELATIONS_SHOWN)),
        *section("Triples", map(" | ".join, source.get("triples", ()))),
    ]


def _table_lines(source: dict[str, Any]) -> list[str]:
    lines = [f"{source['name']}: a {source['kind']}"]
    for each in source["tables"]:
        names = [column["name"] for column in each["columns"]]
        size = "size unknown" if each["row_count"] is None else f"{each['row_count']:,} rows"
        described = table(list(map(_column_cells, each["columns"])))
        if each["comment"]:
            described.insert(0, each["comment"])
        lines += section(f"Table {each['name']} ({size})", described)
        for title, rows in (("Rows", each.get("rows")), ("Totals", each.get("totals"))):
            if rows:
                lines += section(title, table([names, *rows], widest=None))
        doubts = [f"{doubt['cause']} Settle it with {' or '.join(doubt['flags'])}." for doubt in each.get("doubts", ())]
        lines += section("Read in two ways", doubts)
    return lines


def _column_cells(column: dict[str, Any]) -> tuple[str, str, str | None]:
    return column["name"], column.get("declared") or column["type"], column.get("unit") or column.get("comment")
