import pytest
import table_queries

query = table_queries.query


@pytest.mark.parametrize(
    ("name", "sql", "values"),
    [
        ("nasa-gistemp.csv", 'SELECT typeof(max(Jul)), count(*) - count(Jul) FROM "nasa-gistemp"', ["real", 1]),
        ("statcan-population.csv", 'SELECT count(*), min("Q4 2019") FROM "statcan-population"', [13, 38637]),
        ("ons-trade.xls", 'SELECT count(*) FROM "Table 1" GROUP BY column_1', [12, 12, 12, 6]),
        ("cashflows.xlsx", """SELECT sum(April) FROM "Cash Flow 12 mo" WHERE column_1 LIKE '%Out%'""", 35488),
        ("cashflows.xlsx", """SELECT May FROM "Cash Flow 12 mo" WHERE column_2 = 'Total Cash Inflows'""", 5071),
        (
            "fbi-crime.xlsx",
            'SELECT Area FROM "16tbl02" WHERE Year = 2016 ORDER BY Population DESC LIMIT 1',
            "California",
        ),
        (
            "fbi-crime.xlsx",
            """SELECT sum(Population) FROM "16tbl02" WHERE Year = 2015 AND Area != 'Puerto Rico'""",
            320896618,
        ),
        ("fbi-crime.xlsx", """SELECT Population FROM "16tbl02" WHERE Year = 2016 AND Area = 'Northeast'""", 56209510),
        ("world_bank.csv", "SELECT count(*) FROM world_bank", 263),
    ],
)
def test_a_plain_query_on_a_real_file(query, shared, name, sql, values):
    path = shared.parent / "files" / name
    if not path.exists():
        pytest.skip("the real files are absent")
    assert query(path, sql) == values
