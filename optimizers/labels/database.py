"""Labels for SQL stages: the gold query or one that reproduces the answer, and the tables that it reads."""

from collections import defaultdict

from sqlglot import exp

from sourcewise.core.progress import progress
from sourcewise.core.sensitive import is_given
from sourcewise.optimizers.labels.queries import find_query
from sourcewise.optimizers.pools import Demos
from sourcewise.programs.structgpt.sql import SqlWriter, stored_values
from sourcewise.scoring.examples import Case
from sourcewise.sources.sql.focus import pattern_of
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.linearise import by_relevance, likeliest_columns, outline
from sourcewise.sources.sql.parsing import identifier, names_used, parse, table_of
from sourcewise.sources.sql.repair.literals import text_of
from sourcewise.sources.sql.secrets import stored_secrets
from sourcewise.sources.sql.tabular import Tabular

LONGEST_QUERY = 400
OTHER_COLUMNS_SHOWN = 2
OTHER_TABLES_SHOWN = 2


def label_sql_stages(writer: SqlWriter, cases: list[Case]) -> tuple[Demos, int]:
    demos: Demos = defaultdict(list)
    with progress("Finding a query for each question", len(cases)) as advance:
        for case in cases:
            assert isinstance(case.source, Tabular)
            if sql := query_for(case.source, case):
                for stage, demo in sql_demos(case.source, case.question, sql).items():
                    demos[stage].append(demo)
            advance()
    return demos, len(demos["write"])


def query_for(source: Tabular, case: Case) -> str | None:
    """A gold query must pass the guard before it may teach, and hold no secret that its question does not give."""
    if not case.sql:
        return find_query(source, case.question, case.answers)
    try:
        source.guard.run(case.sql)
    except QueryError:
        return None
    tree = parse(source, case.sql)
    if tree is None or len(case.sql) > LONGEST_QUERY:
        return None
    # A demonstration should show names being copied exactly from the schema.
    for node in list(tree.find_all(exp.Column)):
        if (table := table_of(source, node)) and (column := table.column(node.name)):
            node.set("this", identifier(source, column.name))
        elif text := text_of(source, node):  # in double quotes, which only SQLite accepts
            node.replace(exp.Literal.string(text))
    for relation in tree.find_all(exp.Table):
        if table := source.table(relation.name):
            relation.set("this", identifier(source, table.name))
    literals = [literal.name for literal in tree.find_all(exp.Literal)]
    if stored_secrets([source], (text for text in literals if not is_given(text, case.question))):
        return None
    return tree.sql(source.guard.dialect)


def sql_demos(source: Tabular, question: str, sql: str) -> dict[str, dict[str, object]]:
    """A demonstration carries an excerpt of its schema: what the query uses, and a little that it does not."""
    used = names_used(source, sql)
    tables = [table for table in source.tables if table.name in used]
    lines = []
    for table in tables:
        shown = {*used[table.name], *likeliest_columns(table, question, OTHER_COLUMNS_SHOWN)}
        lines.append(outline(table, [name for name in table.column_names if name in shown]))
    values = stored_values(source, tables, question)
    demos: dict[str, dict[str, object]] = {
        "write": {
            "excerpt": " ".join(lines),
            "stored_values": values,
            "question": question,
            "pattern": pattern_of(question, tables),
            "sql": sql,
        }
    }
    if tables and len(source.tables) > 1:
        others = [table for table in by_relevance(source.tables, question) if table not in tables][:OTHER_TABLES_SHOWN]
        shown_tables = (table for table in source.tables if table in tables or table in others)
        excerpt = " ".join(outline(table, likeliest_columns(table, question, 3)) for table in shown_tables)
        demos["select_tables"] = {"excerpt": excerpt, "question": question, "tables": list(used)}
    return demos
