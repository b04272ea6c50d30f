"""Running plain SQL on small tables, as a user of `inspect --sql` does."""

import pytest
from scripted import by_stage


def csv_of(text):
    """A file's content from one line, in which ` / ` ends a row."""
    return text.replace(" / ", "\n") + "\n"


def querying(sql, **replies):
    """A script for a model that chooses to query, and writes this."""
    return by_stage(ChooseMethod="query", WriteSql=sql, **replies)


@pytest.fixture
def query(cli, write):
    """The values that a query gives on the table `t`; or, if they depend on a reading, those for each flag."""

    def values_of(rows):
        values = [row[0] if len(row) == 1 else row for row in rows]
        return values[0] if len(values) == 1 else values

    def run(table, sql, *flags):
        path = write("t.csv", csv_of(table)) if isinstance(table, str) else table
        result = cli("inspect", path, "--sql", sql, *flags, "--json").json
        assert result["warnings"] == []
        if result["status"] == "ambiguous":
            return {reading["flags"]: values_of(reading["rows"]) for reading in result["readings"]}
        return values_of(result["rows"])

    return run
