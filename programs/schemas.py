"""Showing a database to a stage: its schema within the window, the values that a question mentions, and the date."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

from sourcewise.core.sensitive import HIDDEN, is_sensitive, without_secrets
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip, name_words, one_line, stems
from sourcewise.lm.context import is_scoring
from sourcewise.lm.metering import warn
from sourcewise.lm.tokens import estimate_tokens
from sourcewise.programs.profile import profile_of
from sourcewise.signatures.structgpt import A_SPAN, AN_EXAMPLE, ROW_ORDER
from sourcewise.sources.sql.linearise import cell_text, definition, likeliest_columns, outline
from sourcewise.sources.sql.periods import month_within, names_a_month_alone, period_in
from sourcewise.sources.sql.profiles import hidden_columns, profiles_of
from sourcewise.sources.sql.samples import ISO_DAY, Profile
from sourcewise.sources.sql.schema import Column, Table, in_sql, quoted, text_literal
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import mentioned_values

SAMPLE_ROWS = 3
LONGEST_SAMPLE_CELL = 30
FEWEST_COLUMNS_SHOWN = 8
MOST_COLUMNS_IN_AN_OUTLINE = 10
LONGEST_COMMENT = 300
LONGEST_NOTES = 3300
_DIALECT_NAMES = {"sqlite": "SQLite", "postgres": "PostgreSQL", "mysql": "MySQL", "duckdb": "DuckDB"}


def schema_text(
    source: Tabular, tables: Sequence[Table], question: str, fits: Callable[[SourceText], bool], *, values: bool = True
) -> SourceText:
    """Write the tables' definitions, with examples of their `values`.

    Until the text fits, the values go, then the columns least like the question, and then the last tables.
    """
    widest = max(len(table.columns) for table in tables)
    column_limit = widest
    table_limit = len(tables)
    while True:
        text = _definitions(source, tables[:table_limit], question, column_limit, values)
        is_least = column_limit == table_limit == 1 and not values
        if is_least or fits(text):
            break
        if values:
            values = False
        elif column_limit > FEWEST_COLUMNS_SHOWN or table_limit == 1:
            column_limit = max(1, column_limit * 2 // 3)
        else:
            table_limit = table_limit * 2 // 3
    if column_limit < widest or table_limit < len(tables):
        warn(
            f"To fit the window, the model saw {table_limit} of {len(tables)} tables, "
            f"with up to {column_limit} columns of each."
        )
    return text


def schema_tokens(source: Tabular) -> int:
    """Estimate the tokens of all the source's definitions, without values."""
    return sum(estimate_tokens(definition(table, source.guard.dialect)) for table in source.tables)


def outlines_text(source: Tabular, tables: Sequence[Table], question: str) -> SourceText:
    """Write each table's name on a line, with the names of the columns that are most like the question."""
    lines = [outline(table, likeliest_columns(table, question, MOST_COLUMNS_IN_AN_OUTLINE)) for table in tables]
    return SourceText(name=source.name, text="\n".join(lines))


def stored_values(source: Tabular, tables: list[Table], question: str, *, with_period: bool = True) -> str:
    """Write the values that the question mentions as SQL conditions, spelled as they are stored."""
    conditions = []
    for mention in mentioned_values(source, tables, question):
        value = text_literal(mention.value, source.guard.dialect)
        conditions.append(f"{_column_in_sql(source, mention.table, mention.column)} = {value}")
    if with_period and profile_of().periods_as_conditions:
        conditions.append(_period_as_a_condition(source, tables, question))
    return ", ".join(filter(None, conditions))


def _period_as_a_condition(source: Tabular, tables: list[Table], question: str) -> str:
    period = period_in(question)
    days = _column_of_days(source, tables, question) if period or names_a_month_alone(question) else None
    if days is None:
        return ""
    table, column = days
    if period is None:  # a small model would take the year from today's date
        span = profiles_of(source, table)[column].span
        period = month_within(question, *span) if span else None
    return period.condition(_column_in_sql(source, table, column)) if period else ""


def _column_in_sql(source: Tabular, table: Table, column: str) -> str:
    dialect = source.guard.dialect
    if len(source.tables) == 1:
        return in_sql(column, dialect)
    return f"{in_sql(table.name, dialect)}.{in_sql(column, dialect)}"


def _column_of_days(source: Tabular, tables: list[Table], question: str) -> tuple[Table, str] | None:
    """Return the column that a period is about, if that holds ISO days: the only one of times, or the one named."""
    times = {}
    for table in tables:
        for name, profile in profiles_of(source, table, searches=False).items():
            if profile.is_a_time or "year" in name_words(name):
                times[table, name] = profile
    meant = list(times)
    if len(meant) > 1:
        meant = [(table, name) for table, name in times if (stems(name) - {"date"}) & stems(question)]
    if len(meant) == 1 and all(ISO_DAY.fullmatch(str(value)) for value in times[meant[0]].values):
        return meant[0]
    return None


def today_for(source: Tabular, tables: Sequence[Table], setting: date | None) -> str:
    """Return the date to tell the model: the setting, or else today's if these tables hold times.

    A run that is scored must send the same prompts on any day, so it is told only the setting.
    """
    if setting:
        return str(setting)
    if is_scoring() or not _hold_times(source, tables):
        return ""
    return str(date.today())


def _hold_times(source: Tabular, tables: Sequence[Table]) -> bool:
    """Return whether any column holds times, by its type or else by its values."""
    if any(column.type == "date" for table in tables for column in table.columns):
        return True
    for table in tables:
        profiles = profiles_of(source, table, searches=False)
        if any(profile.is_a_time for profile in profiles.values()):
            return True
    return False


def _definitions(
    source: Tabular, tables: Sequence[Table], question: str, column_limit: int, values: bool
) -> SourceText:
    lines = [f"-- {_DIALECT_NAMES[source.guard.dialect]}"]
    if source.caption:
        lines.append(f"-- {one_line(source.caption)}")
    for table in tables:
        lines += _table_lines(source, table, likeliest_columns(table, question, column_limit), values)
    if source.kind == "table":
        lines.append(f"-- {ROW_ORDER}")
    return SourceText(name=source.name, text="\n".join(lines))


def _table_lines(source: Tabular, table: Table, columns: list[str], values: bool) -> list[str]:
    # A spreadsheet's headers say less about their cells than a database's names do, so it gets whole rows.
    is_sheet = source.is_sheet(table)
    dialect = source.guard.dialect
    profiles = profiles_of(source, table) if values else {}
    notes = {}
    for column in table.columns:
        notes[column.name] = _note(column, profiles.get(column.name), dialect, with_example=not is_sheet)

    lines = []
    if table.comment:
        longest = LONGEST_NOTES if is_sheet and values else LONGEST_COMMENT
        lines.append(f"-- {clip(one_line(without_secrets(table.comment)), longest)}")
    lines.append(definition(table, dialect, columns, notes))
    if is_sheet and values:
        lines.extend(_sample_lines(source, table, columns))
    return lines


def _sample_lines(source: Tabular, table: Table, columns: list[str]) -> list[str]:
    """Return the table's first rows as comments, without their credentials and personal numbers."""
    hidden = hidden_columns(source, table)
    listed = ", ".join(map(quoted, columns))
    lines = []
    for row in source.guard.fetch(f"SELECT {listed} FROM {table.in_sql()} LIMIT {SAMPLE_ROWS}").rows:
        cells = []
        for name, cell in zip(columns, row, strict=True):
            if cell is not None and (name in hidden or is_sensitive(name, cell)):
                cells.append(HIDDEN)
            else:
                cells.append(clip(cell_text(cell), LONGEST_SAMPLE_CELL))
        lines.append(f"-- {' | '.join(cells)}")
    return lines


def _note(column: Column, profile: Profile | None, dialect: str, *, with_example: bool) -> str:
    """Write the comment beside a column: its own, its unit, and what it holds."""
    values = _values_note(column, profile, dialect, with_example=with_example)
    parts = [clip(column.comment, LONGEST_COMMENT), column.unit, values]
    return one_line("; ".join(part for part in parts if part))


def _values_note(column: Column, profile: Profile | None, dialect: str, *, with_example: bool) -> str:
    """Write a column's codes, or else its range, or else one of its texts."""
    if column.labels:
        return ", ".join(text_literal(label, dialect) for label in column.labels)
    if profile is None:
        return ""
    if profile.is_coded:
        codes = [text_literal(code, dialect) for code in profile.values]
        if profile.may_have_others:
            codes.append("…")
        return ", ".join(codes)
    if profile.span:
        least, greatest = profile.span
        return A_SPAN.format(_example(least, dialect), _example(greatest, dialect))
    if with_example and isinstance(profile.values[0], str):
        return AN_EXAMPLE.format(_example(profile.values[0], dialect))
    return ""


def _example(value: Any, dialect: str) -> str:
    if isinstance(value, str):
        return text_literal(clip(value, LONGEST_SAMPLE_CELL), dialect)
    return str(value)
