"""Values that a query writes in one form and the table stores in another, and columns that are named by a number."""

from sqlglot import exp

from sourcewise.sources.sql.parsing import identifier, tables_in_scope
from sourcewise.sources.sql.repair.literals import misspelt_values
from sourcewise.sources.sql.tabular import Tabular


def match_stored_forms(source: Tabular, query: exp.Query) -> bool:
    """Write a value as it is stored where only its form differs: its padding, or how a number or a date is written.

    Another spelling could be another value, so that is left to the model.
    """
    changed = False
    for misspelt in misspelt_values(source, query):
        if misspelt.differs_only_in_form:
            misspelt.written.replace(misspelt.stored)
            changed = True
    return changed


def name_numbered_columns(source: Tabular, query: exp.Query) -> bool:
    """Take `sum(2022)` to mean the column of that name."""
    changed = False
    for total in list(query.find_all(exp.Sum, exp.Avg, exp.Min, exp.Max)):
        number = total.this
        if not number.is_number or number.name == "1":  # sum(1) counts rows
            continue
        if any(table.column(number.name) for _, table in tables_in_scope(source, total)):
            total.set("this", exp.Column(this=identifier(source, number.name)))
            changed = True
    return changed
