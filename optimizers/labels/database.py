"""Labels for SQL stages: the gold query or one that reproduces the answer, and the tables that it reads."""

from collections import defaultdict
from typing import Any

from sqlglot import exp

from sourcewise.core.progress import progress
from sourcewise.core.sensitive import is_given
from sourcewise.optimizers.labels.queries import find_query
from sourcewise.optimizers.pools import Demos
from sourcewise.programs.schemas import stored_values
from sourcewise.programs.structgpt.sql import SqlWriter
from sourcewise.scoring.examples import Case
from sourcewise.sources.sql.focus import pattern_of
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.linearise import by_relevance, likeliest_columns, outline
from sourcewise.sources.sql.parsing import identifier, names_used, parse, stored_column
from sourcewise.sources.sql.repair.literals import text_of
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.secrets import stored_secrets
from sourcewise.sources.sql.tabular import Tabular

LONGEST_QUERY = 400
OTHER_COLUMNS_SHOWN = 2
OTHER_TABLES_SHOWN = 2
COLUMNS_SHOWN_TO_SELECT_TABLES = 3


def label_sql_stages(writer: SqlWriter, cases: list[Case]) -> tuple[Demos, int]:
    """Return demonstrations for the stages that choose tables and write SQL, and how many cases gave any."""
    demos: Demos = defaultdict(list)
    with progress("Finding a query for each question", len(cases)) as advance:
        for case in cases:
            assert isinstance(case.source, Tabular)
            sql = query_for(case.source, case)
            if sql:
                for stage, demo in sql_demos(case.source, case.question, sql).items():
                    demos[stage].append(demo)
            advance()
    return demos, len(demos["write"])


def query_for(source: Tabular, case: Case) -> str | None:
    """Return the query to teach for a case: its gold query, or without one a query that reproduces its answer.

    A gold query must pass the guard before it may teach, and hold no secret that its question does not give.
    """
    if not case.sql:
        return find_query(source, case.question, case.answers)
    try:
        source.guard.run(case.sql)
    except QueryError:
        return None
    tree = parse(source, case.sql)
    if tree is None or len(case.sql) > LONGEST_QUERY:
        return None
    _spell_as_the_schema_does(source, tree)
    literals = [literal.name for literal in tree.find_all(exp.Literal)]
    not_given = [text for text in literals if not is_given(text, case.question)]
    if stored_secrets([source], not_given):
        return None
    return tree.sql(source.guard.dialect)


def sql_demos(source: Tabular, question: str, sql: str) -> dict[str, dict[str, Any]]:
    """Return a query's demonstration for each SQL stage.

    Each carries an excerpt of the schema: what the query uses, and a little that it does not.
    """
    used = names_used(source, sql)
    tables = [table for table in source.tables if table.name in used]
    outlines = []
    for table in tables:
        shown = {*used[table.name], *likeliest_columns(table, question, OTHER_COLUMNS_SHOWN)}
        outlines.append(outline(table, [name for name in table.column_names if name in shown]))
    demos: dict[str, dict[str, Any]] = {}
    demos["write"] = {
        "excerpt": " ".join(outlines),
        "stored_values": stored_values(source, tables, question),
        "question": question,
        "pattern": pattern_of(question, tables),
        "sql": sql,
    }
    if tables and len(source.tables) > 1:
        excerpt = _tables_to_choose_from(source, tables, question)
        demos["select_tables"] = {"excerpt": excerpt, "question": question, "tables": list(used)}
    return demos


def _spell_as_the_schema_does(source: Tabular, tree: exp.Expr) -> None:
    """Respell the query's names in place, since a demonstration should show them copied exactly from the schema."""
    for node in list(tree.find_all(exp.Column)):
        stored = stored_column(source, node)
        if stored:
            _, column = stored
            node.set("this", identifier(source, column.name))
            continue
        text = text_of(source, node)
        if text:  # a string in double quotes, which only SQLite accepts
            node.replace(exp.Literal.string(text))
    for relation in tree.find_all(exp.Table):
        table = source.table(relation.name)
        if table:
            relation.set("this", identifier(source, table.name))


def _tables_to_choose_from(source: Tabular, needed: list[Table], question: str) -> str:
    """Return an outline of the needed tables among the likeliest others, in the schema's order."""
    others = [table for table in by_relevance(source.tables, question) if table not in needed]
    shown = [*needed, *others[:OTHER_TABLES_SHOWN]]
    outlines = []
    for table in source.tables:
        if table in shown:
            outlines.append(outline(table, likeliest_columns(table, question, COLUMNS_SHOWN_TO_SELECT_TABLES)))
    return " ".join(outlines)
