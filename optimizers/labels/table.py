"""Labels for table stages: the columns and rows where the answer lies, and a query that reproduces it."""

from collections import defaultdict
from typing import Any

from sourcewise.core.progress import progress
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.text import stems
from sourcewise.optimizers.labels.database import query_for, sql_demos
from sourcewise.optimizers.pools import Demos
from sourcewise.programs.choices import TRUTH_WORDS
from sourcewise.programs.paging import Rows
from sourcewise.programs.structgpt.table import TableReader, row_name
from sourcewise.scoring.denotation import meaning, meanings
from sourcewise.scoring.examples import Case
from sourcewise.sources.sql.linearise import by_relevance, cell_text, likeliest_columns, rows_text
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import mentioned_values

MOST_ROWS_SEARCHED = 2000
MOST_COLUMNS_IN_AN_EXCERPT = 8
MOST_ROWS_IN_AN_EXCERPT = 3
LONGEST_EXCERPT = 300

DemoByStage = dict[str, dict[str, Any]]


def label_table_stages(reader: TableReader, cases: list[Case]) -> tuple[Demos, int]:
    """Return demonstrations for the stages that read or query a table, and how many cases gave any."""
    demos: Demos = defaultdict(list)
    labelled = 0
    with progress("Searching the tables for each answer", len(cases)) as advance:
        for case in cases:
            assert isinstance(case.source, Tabular)
            found = _demos_of(case.source, case)
            for stage, demo in found.items():
                demos[stage].append(demo)
            if found:
                labelled += 1
            advance()
    return demos, labelled


def _demos_of(source: Tabular, case: Case) -> DemoByStage:
    """Return what one case teaches. A claim teaches only reading; a question also a query and the choice of method."""
    demos = _ReadingLabeller(source, case).demos()
    if _truth_of(case) is not None:
        return demos
    sql = query_for(source, case)
    if sql:
        for stage, demo in sql_demos(source, case.question, sql).items():
            demos[f"sql.{stage}"] = demo
        demos["choose_method"] = {"question": case.question, "method": "query"}
    elif demos:
        demos["choose_method"] = {"question": case.question, "method": "read"}
    return demos


def _truth_of(case: Case) -> bool | None:
    """Return whether a claim holds, or None if the case is no claim."""
    if case.choices and len(case.answers) == 1:
        return TRUTH_WORDS.get(case.answers[0].lower())
    return None


class _ReadingLabeller:
    """Finds the columns and rows that one case needs, in the table that its question is likeliest to be about."""

    def __init__(self, source: Tabular, case: Case) -> None:
        self._question = case.question
        self._truth = _truth_of(case)
        self._wanted = meanings(case.answers)
        self._table = by_relevance(source.tables, case.question)[0]
        self._names = self._table.column_names
        self._rows = source.rows(self._table, self._names, MOST_ROWS_SEARCHED)
        self._mentions = mentioned_values(source, [self._table], case.question)
        self._placeholders = Placeholders(case.question)
        asked = stems(case.question)
        self._named = [name for name in self._names if stems(name) and stems(name) <= asked]

    def demos(self) -> DemoByStage:
        """Return a demonstration for each reading stage whose excerpt is short enough."""
        answer_column = None
        if self._truth is None:
            answer_column = self._answer_column()
            if answer_column is None:
                return {}
        relevant = {answer_column, *self._named, *(mention.column for mention in self._mentions)}
        columns = [name for name in self._names if name in relevant]
        if not columns:
            return {}

        offered = {*columns, *likeliest_columns(self._table, self._question, MOST_COLUMNS_IN_AN_EXCERPT)}
        header = rows_text([name for name in self._names if name in offered], {})
        demos: DemoByStage = {"select_columns": {"excerpt": header, "columns": columns}}
        needed = self._needed_rows(answer_column)
        if 0 < len(needed) <= MOST_ROWS_IN_AN_EXCERPT:
            demos |= self._row_demos(needed, columns, answer_column)
        return {
            stage: {**demo, "question": self._question}
            for stage, demo in demos.items()
            if len(demo["excerpt"]) <= LONGEST_EXCERPT
        }

    def _answer_column(self) -> str | None:
        """Return a column that holds every answer, by preference one that the question names."""
        if not self._wanted:
            return None
        holders = []
        for position, name in enumerate(self._names):
            if self._wanted <= meanings(cell_text(row[position]) for row in self._rows.values()):
                holders.append(name)
        for name in holders:
            if name in self._named:
                return name
        # A small number lies in many a column by chance.
        if holders and any(isinstance(value, str) for value in self._wanted):
            return holders[0]
        return None

    def _needed_rows(self, answer_column: str | None) -> list[int]:
        """Return the numbers of the rows that hold the answer, or for a claim those that hold a value of it.

        For a single answer, only those that have most of the question's values count.
        """
        if answer_column is None:
            numbers = [number for number in self._rows if self._mentions_in(number)]
        else:
            position = self._names.index(answer_column)
            numbers = [
                number for number, row in self._rows.items() if meaning(cell_text(row[position])) in self._wanted
            ]
        if len(self._wanted) > 1 or not numbers:
            return numbers
        most = max(self._mentions_in(number) for number in numbers)
        return [number for number in numbers if self._mentions_in(number) == most]

    def _mentions_in(self, number: int) -> int:
        """Return how many of the question's values a row holds."""
        row = self._rows[number]
        return len([mention for mention in self._mentions if row[self._names.index(mention.column)] == mention.value])

    def _row_demos(self, needed: list[int], columns: list[str], answer_column: str | None) -> DemoByStage:
        """Return demonstrations of picking these rows from among their neighbours, and of answering from them."""
        neighbours = [number for number in (needed[0] - 1, needed[-1] + 1) if number in self._rows]
        offered = self._shown([*needed, *neighbours], columns)
        demos: DemoByStage = {
            "select_rows": {"excerpt": rows_text(columns, offered), "rows": [row_name(number) for number in needed]}
        }
        selected = self._shown(needed, columns)
        excerpt = rows_text(columns, selected)
        if answer_column is None:
            demos["verify"] = {"excerpt": excerpt, "holds": self._truth}
        else:
            position = columns.index(answer_column)
            demos["answer"] = {"excerpt": excerpt, "answers": [cell_text(row[position]) for row in selected.values()]}
        return demos

    def _shown(self, numbers: list[int], columns: list[str]) -> Rows:
        """Return these cells as a prompt would show them, with placeholders for secrets."""
        rows = {number: self._rows[number] for number in sorted(numbers)}
        positions = [self._names.index(name) for name in columns]
        shown = {}
        for number, row in self._placeholders.hide_rows(self._names, rows).items():
            shown[number] = tuple(row[position] for position in positions)
        return shown
