"""Labels for table stages: the columns and rows where the answer lies, and a query that reproduces it."""

from collections import defaultdict
from typing import Any

from sourcewise.core.progress import progress
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.text import stems
from sourcewise.optimizers.labels.database import query_for, sql_demos
from sourcewise.optimizers.pools import Demos
from sourcewise.programs.base import TRUTH_WORDS
from sourcewise.programs.paging import Rows
from sourcewise.programs.structgpt.table import TableReader, row_name
from sourcewise.scoring.denotation import meaning, meanings
from sourcewise.scoring.examples import Case
from sourcewise.sources.sql.linearise import by_relevance, cell_text, likeliest_columns, rows_text
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import mentioned_values

MOST_ROWS_SEARCHED = 2000
MOST_COLUMNS_IN_AN_EXCERPT = 8
MOST_ROWS_IN_AN_EXCERPT = 3
LONGEST_EXCERPT = 300


def label_table_stages(reader: TableReader, cases: list[Case]) -> tuple[Demos, int]:
    demos: Demos = defaultdict(list)
    labelled = 0
    with progress("Searching the tables for each answer", len(cases)) as advance:
        for case in cases:
            assert isinstance(case.source, Tabular)
            found = _reading_demos(case.source, by_relevance(case.source.tables, case.question)[0], case)
            if _truth(case) is None and (sql := query_for(case.source, case)):
                found |= {f"sql.{stage}": demo for stage, demo in sql_demos(case.source, case.question, sql).items()}
            if found and _truth(case) is None:
                found["choose_method"] = {
                    "question": case.question,
                    "method": "query" if "sql.write" in found else "read",
                }
            for stage, demo in found.items():
                demos[stage].append(demo)
            labelled += bool(found)
            advance()
    return demos, labelled


def _truth(case: Case) -> bool | None:
    return TRUTH_WORDS.get(case.answers[0].lower()) if case.choices and len(case.answers) == 1 else None


def _reading_demos(source: Tabular, table: Table, case: Case) -> dict[str, dict[str, Any]]:
    names, truth, wanted = table.column_names, _truth(case), meanings(case.answers)
    rows = source.rows(table, names, MOST_ROWS_SEARCHED)
    mentions = mentioned_values(source, [table], case.question)
    named = [name for name in names if stems(name) and stems(name) <= stems(case.question)]
    mentioned = {
        number: sum(row[names.index(each.column)] == each.value for each in mentions) for number, row in rows.items()
    }
    holders = []
    if truth is None:
        holders = [
            name
            for at, name in enumerate(names)
            if wanted and wanted <= meanings(cell_text(row[at]) for row in rows.values())
        ]
        # A small number lies in many a column by chance.
        is_number = not any(isinstance(value, str) for value in wanted)
        holders = [name for name in holders if name in named] or ([] if is_number else holders)
        if not holders:
            return {}
        needed = [number for number, row in rows.items() if meaning(cell_text(row[names.index(holders[0])])) in wanted]
    else:
        needed = [number for number in rows if mentioned[number]]
    needed = [
        number for number in needed if len(wanted) > 1 or mentioned[number] == max(map(mentioned.__getitem__, needed))
    ]
    columns = [name for name in names if name in (*holders[:1], *named, *(each.column for each in mentions))]
    if not columns:
        return {}

    placeholders = Placeholders(case.question)

    def shown(numbers: list[int]) -> Rows:
        """Return these rows' chosen cells as a prompt would show them."""
        whole = placeholders.hide_rows(names, {number: rows[number] for number in sorted(numbers)})
        return {number: tuple(row[names.index(name)] for name in columns) for number, row in whole.items()}

    def excerpt(numbers: list[int]) -> str:
        return rows_text(columns, shown(numbers))

    offered = {*columns, *likeliest_columns(table, case.question, MOST_COLUMNS_IN_AN_EXCERPT)}
    demos: dict[str, dict[str, Any]] = {
        "select_columns": {"excerpt": rows_text([name for name in names if name in offered], {}), "columns": columns}
    }
    if 0 < len(needed) <= MOST_ROWS_IN_AN_EXCERPT:
        beside = [number for number in (needed[0] - 1, needed[-1] + 1) if number in rows]
        demos["select_rows"] = {"excerpt": excerpt([*needed, *beside]), "rows": list(map(row_name, needed))}
        if truth is None:
            cells = [cell_text(row[columns.index(holders[0])]) for row in shown(needed).values()]
            demos["answer"] = {"excerpt": excerpt(needed), "answers": cells}
        else:
            demos["verify"] = {"excerpt": excerpt(needed), "holds": truth}
    return {
        stage: {**demo, "question": case.question}
        for stage, demo in demos.items()
        if len(demo["excerpt"]) <= LONGEST_EXCERPT
    }
