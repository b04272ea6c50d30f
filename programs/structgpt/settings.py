"""StructGPT's settings."""

from datetime import date
from typing import Literal

from pydantic import Field

from sourcewise.programs.base import Settings

DEFAULT_DRILL_DOWNS = 5


class StructGPTSettings(Settings, frozen=True):
    """The settings of the readers of graphs, tables and databases."""

    strategy: Literal["auto", "path", "stepwise", "nearest"] = Field(
        "auto", description="Graphs: how the relations are chosen. `nearest` is a control that calls no model."
    )
    max_hops: int = Field(3, ge=1, le=6, description="Graphs: the most relations in a chain.")
    max_paths: int = Field(300, ge=1, le=5000, description="Graphs: with more paths than this, go stepwise.")
    triples_judged: int = Field(
        1, ge=1, le=200, description="Graphs, stepwise: for how many ends the judge sees triples."
    )
    method: Literal["auto", "read", "sql"] = Field(
        "auto", description="Tables: the paper's reading, or SQL over all rows."
    )
    max_rows: int = Field(100, ge=1, description="Tables: `auto` uses SQL for a table with more rows than this.")
    free_answers: bool = Field(
        False, description="Tables, read: whether the model writes its answer, or points at cells."
    )
    max_schema_tokens: int = Field(1500, ge=0, description="SQL: with a longer schema, tables are selected first.")
    show_values: bool = Field(True, description="SQL: whether the schema shows examples, codes and first rows.")
    worked_examples: bool = Field(
        True, description="SQL: whether a small model sees queries on the source's own tables."
    )
    today: date | None = Field(None, description="SQL: the date that the model is told it is.")
    repairs: int = Field(2, ge=0, le=8, description="SQL: how many times the model may rewrite a query that fails.")
    mend: bool = Field(True, description="SQL: whether code mends the names and joins of a query that fails.")
    drill_downs: int = Field(
        DEFAULT_DRILL_DOWNS,
        ge=0,
        le=20,
        exclude_if=lambda value: value == DEFAULT_DRILL_DOWNS,  # so that the keys of stored runs do not change
        description="SQL: the most further queries for a question that asks for an explanation.",
    )

    @property
    def half_demos(self) -> int:
        """The number of demonstrations for a stage whose demonstrations are long, or that is called often."""
        return (self.demos + 1) // 2
