import pytest
import table_queries
from conftest import CASES
from hypothesis import given
from hypothesis import strategies as st
from scripted import by_field
from table_queries import csv_of, querying

import sourcewise

query = table_queries.query

REGIONS = "North,33 / South,34 / East,32"
STATEMENT = CASES / "xlsx-statement-totals.xlsx"
PIVOT = "region,product,n / North,A,10 / ,B,20 / North Total,,30 / South,A,5 / ,B,7 / South Total,,12 / Grand Total,,42"
OUTLINE = (
    "label,n / East,700 / Pens,300 / Ink,400 / West,955 / Pens,455 / Ink,500 / Isles,90 / Ink,90 / Grand Total,1745"
)
CUBE = (
    "year,sex,age,n / 2030,Total,Total,1060 / 2030,Total,young,430 / 2030,Total,old,630 / 2030,Men,Total,510"
    " / 2030,Men,young,210 / 2030,Men,old,300 / 2030,Women,Total,550 / 2030,Women,young,220 / 2030,Women,old,330"
)


@pytest.mark.parametrize(
    ("table", "total"),
    [
        ("item,n / Pens,2 / Ink,3 / All purpose cleaner,5", 10),
        ("item,n / Pens,2 / Ink,3 / Total Care toothpaste,5 / Pads,4", 14),
        ("item,n / Pens,2 / Total Care toothpaste,5 / Ink,3", 10),
        ("item,n / Pens,2 / Ink,3 / Total Care toothpaste,5", 10),
        ("item,n / Pens,2 / Ink,3 / ,5", 10),
        ("code,item,n / a,Pens,20 / b,Ink,30 / ,Paper,50", 100),
        ("item,n / Rice,40 / Salt,25 / All spice mix,65", 130),
        ("film,n / Heat,12 / Alien,30 / Total Recall,42 / Jaws,9", 93),
        ("film,n / Heat,12 / Alien,30 / Jaws,9 / Total Recall,77", 128),
        ("rating,n / Good,12 / Poor,3 / Average,9", 24),
        ("name,n / Ann,5 / Bob,7 / Cy,3 / Max,7", 22),
        ("firm,country,n / Shell,UK,5 / Total,France,9 / Eni,Italy,1", 15),
        ("firm,country,n / Shell,UK,50 / Eni,Italy,10 / Total,France,9", 69),
        ("event,city,n / Korea Open,Seoul,200000 / All England Series,Leeds,200000", 400000),
        ("land,sex,n / A,Total,5 / B,Total,5 / C,Total,10", 20),
        ("year,sex,n / 2028,Total,40 / 2029,Total,50 / 2030,Total,61 / 2030,F,30 / 2030,M,31", 151),
        ("firm,country,n / Shell,UK,50 / Total,France,9 / Eni,Italy,1 / Sanofi,France,4 / BP,UK,3", 67),
        (
            "land,series,n / A,Births,2 / A,Age,70 / A,People total,9000 / B,Births,3 / B,Age,60 / B,People total,800",
            9935,
        ),
        ("cost,n / Rent,1000 / Food,2000 / Fuel,3000 / Wages,6000", 12000),
        ("firm,n / Shell,5 / BP,6 / Subtotal,11 / Total,9 / Eni,1 / Grand total,21", 21),
    ],
)
def test_a_real_row_is_kept_even_if_it_adds_up(query, table, total):
    assert query(table, "SELECT sum(n) FROM t") == total


@pytest.mark.parametrize(
    "table",
    [
        f"region,n / {REGIONS} / Total,100",
        f"region,n / Total,100 / {REGIONS}",
        f"region,n / All regions,99 / {REGIONS}",
        f"region,n / {REGIONS} / All regions,100",
        f"region,n / {REGIONS} / ,99",
        f"region,n / {REGIONS} / Total,",
        f"region,n / {REGIONS} / Total,99 / Average,33 / Median,33 / Max,34",
        f"region,n / {REGIONS} / Average,33",
        f"region,n / {REGIONS} / Total (rounded),100",
        f"region,n / {REGIONS} / Grand total,140",
        "region,n / North,33 / South,34 / Subtotal,67 / East,32 / Subtotal,32 / Total,99",
        "region,n / North,33 / South,34 / Total mainland,67 / East,32 / Total,99",
        "region,n,age,rate / North,33,40,1.5 / South,34,50,2.5 / East,32,45,2 / Total,100,45,2.01",
        *(
            f"region,n / {REGIONS} / {label},99"
            for label in ("TOTAL:", "Insgesamt", "Summe", "Total général", "Totaal", "Итого", "合計", "Razem", "Sum")
        ),
    ],
)
def test_a_total_is_neither_summed_nor_listed_with_its_parts(query, table):
    assert query(table, "SELECT sum(n), count(*), max(n) FROM t") == [99, 3, 34]
    assert query(table, "SELECT region FROM t") == ["North", "South", "East"]


def test_the_label_total_leaves_years_as_numbers(query):
    table = "year,n / 2029,33 / 2030,34 / 2031,32 / Total,99"
    assert query(table, "SELECT max(year), sum(n) FROM t") == [2031, 99]
    assert query(table, "SELECT n FROM t WHERE year = 'Total'") == 99
    assert query(table, "SELECT max(year), count(*) FROM t", "--totals", "keep") == [2031, 4]


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ("""SELECT "2031" FROM Data WHERE Item = 'Total current assets'""", 582),
        ("""SELECT "2031" FROM Data WHERE Item = "total current assets" """, 582),
        ("""SELECT sum(d."2031") FROM Data d WHERE lower(trim(d.Item)) = 'total assets'""", 1542),
        ("""SELECT "2031" FROM Data WHERE Item LIKE '%current assets%'""", 582),
        ("""SELECT "2031" FROM Data WHERE instr(Item, 'liabilities') > 0""", 610),
        ("""SELECT "2031" FROM Data WHERE Item LIKE 'Total%'""", [582, 1542, 610]),
        ("""SELECT sum("2031") FROM Data WHERE Item LIKE '%assets'""", 1542),
        ("""SELECT "2031" FROM Data WHERE Item IN ('Goodwill', 'Total current assets')""", [582, 60]),
        ("""SELECT sum("2031") FROM Data WHERE Item IN ('Goodwill', 'Total current assets')""", 642),
        (
            """SELECT sum("2031") FROM Data WHERE Item IN ('Cash', 'Receivables', 'Stock', 'Total current assets')""",
            582,
        ),
        ("""SELECT rowid, Item FROM Data WHERE Item = 'Total assets'""", [7, "Total assets"]),
        ("""SELECT * FROM Data WHERE Item = 'Total assets'""", ["Total assets", 1542, 1613]),
        ("""SELECT sum("2031") FROM Data""", 2152),
        ("""SELECT sum("2031") FROM Data WHERE Item != 'Total assets'""", 2152),
        ("""SELECT sum("2031") FROM Data WHERE Item NOT IN ('Total assets') AND Item NOT LIKE 'Total c%'""", 2152),
        ("""SELECT count(*) FROM Data WHERE Item LIKE '%s%'""", 6),
        ("""SELECT Item FROM Data WHERE "2031" = 582""", []),
        ("""SELECT max("2031") - (SELECT "2031" FROM Data WHERE Item = 'Total liabilities') FROM Data""", 290),
        ("""SELECT a."2031" - b."2031" FROM Data a, Data b WHERE a.Item = 'Total assets' AND b.Item = 'Cash'""", 1405),
        ("""SELECT a."2031" - b."2030" FROM Data a JOIN Data b USING (Item) WHERE a.Item = 'Total assets'""", -71),
        ("""SELECT sum(CASE WHEN Item = 'Total assets' THEN "2031" END), sum("2031") FROM Data""", [1542, 2152]),
        ("""SELECT max(CASE Item WHEN 'Total assets' THEN "2031" END), count(*) FROM Data""", [1542, 7]),
        ("""SELECT sum(CASE WHEN Item = 'Total assets' THEN 0 ELSE "2031" END) FROM Data""", 2152),
        ("""SELECT sum("2031") FILTER (WHERE Item = 'Total assets') FROM Data""", 1542),
        (
            """SELECT sum(CASE WHEN Item = 'Total assets' THEN v END), sum(v)
            FROM (SELECT Item, "2031" AS v FROM Data)""",
            [1542, 2152],
        ),
        (
            """WITH y AS (SELECT Item AS i, "2031" AS v FROM Data)
            SELECT (SELECT v FROM y WHERE i = 'Total assets'), (SELECT sum(v) FROM y)""",
            [1542, 2152],
        ),
    ],
)
def test_a_total_is_found_only_by_naming_it(query, sql, values):
    assert query(STATEMENT, sql) == values


@pytest.mark.parametrize(
    ("table", "sql", "values"),
    [
        (PIVOT, "SELECT region, sum(n) FROM t GROUP BY 1", [["North", 30], ["South", 12]]),
        (PIVOT, "SELECT sum(n) FROM t WHERE region LIKE 'North%'", 30),
        (PIVOT, "SELECT n FROM t WHERE region = 'South Total'", 12),
        ("k,n / Total west,675 / A,331 / B,344 / C,32 / Total,707", "SELECT k FROM t", ["A", "B", "C"]),
        (OUTLINE, "SELECT sum(n), count(*) FROM t", [1745, 5]),
        (OUTLINE, "SELECT n FROM t WHERE label = 'West'", 955),
        (
            "area,n / Union,59597 / Mainland,56490 / North,2647 / West,7417 / East,16311 / South,30115 / Isles,3107",
            "SELECT area FROM t",
            ["North", "West", "East", "South", "Isles"],
        ),
        (
            "year,part,n / 2030,H1,22 / ,H2,29 / ,H3,7 / ,Year,58 / 2031,H1,24 / ,H2,34 / ,H3,9 / ,Year,67",
            "SELECT sum(n) FROM t WHERE year = 2031",
            67,
        ),
        (
            "kind,item,n / Home,Rent,1000 / ,Power,100 / ,Total,1100 / Car,Fuel,200 / ,Total,200 / Total,,1300",
            "SELECT sum(n) FROM t",
            1300,
        ),
        ("region,rate / North,4.5 / South,6.1 / All regions,5.2", "SELECT count(*) FROM t", 2),
        ("age,rate / Total,5.2 / young,4.5 / old,6.1", "SELECT count(*) FROM t", 2),
        (CUBE, "SELECT sum(n), count(*) FROM t", [1060, 4]),
        (CUBE, "SELECT sum(n) FROM t WHERE sex = 'Total' AND year = 2030", 1060),
        (CUBE, "SELECT n FROM t WHERE sex = 'Total' AND age = 'Total'", 1060),
        (CUBE, "SELECT n FROM t WHERE sex = 'Men' AND age = 'Total'", 510),
        (CUBE, "SELECT sum(n) FROM t WHERE age = 'Total'", 1060),
        (
            "area,year,n / All areas,2030,7 / All areas,2031,9 / A,2030,3 / A,2031,4 / B,2030,4 / B,2031,5",
            "SELECT year, sum(n) FROM t GROUP BY 1",
            [[2030, 7], [2031, 9]],
        ),
        (
            "area,a,b / Norland,70411,68023 / Ash,12345,11987 / Elm,33001,31002 / Oak,25065,25034",
            "SELECT sum(a), (SELECT b FROM t WHERE area = 'Norland') FROM t",
            [70411, 68023],
        ),
        (
            "day,payee,n / 2031-01-02,Ann,8 / 2031-01-03,Bo,10 / ,Total,18",
            "SELECT sum(n), count(*) FROM t",
            [18, 2],
        ),
        (
            "region,product,n / North,A,110 / North,B,20 / North,,130 / South,A,150 / South,B,75 / South,,225",
            "SELECT sum(n) FROM t WHERE region = 'South'",
            225,
        ),
    ],
)
def test_totals_in_pivots_and_long_tables(query, table, sql, values):
    assert query(table, sql) == values


@pytest.mark.parametrize(
    ("table", "kept", "dropped"),
    [
        ("firm,n / Shell,5 / BP,6 / Total,9", 20, 11),
        ("region,n / North,100 / South,250 / East,70 / Company,420", 840, 420),
        ("item,n / Rent,123456 / Wages,234567 / Power,11111 / Card payment,369134", 738268, 369134),
        ("d,k,n / a,A,12356 / b,B,23467 / c,Paid,35823 / d,C,11351 / e,D,20461 / f,Paid,31812", 135270, 67635),
        ("place,n / Chile,1912 / France,6733 / Peru,3312 / The lot,14400 / Zambia,2443", 28800, 14400),
        ("answer,n / Yes,41 / No,37 / Unsure,22 / Base,100", 200, 100),
        ("item,n / Pens,10 / Ink,20 / ,30", 60, 30),
        ("item,n / Rent,40 / Fuel,25 / Total costs,90", 155, 65),
    ],
)
def test_a_row_that_may_be_a_total_has_two_readings(query, table, kept, dropped):
    sql = "SELECT sum(n) FROM t"
    assert query(table, sql) == {"--totals keep": kept, "--totals drop": dropped}
    assert [query(table, sql, "--totals", each) for each in ("keep", "drop")] == [kept, dropped]
    assert not isinstance(query(table, "SELECT min(n) FROM t"), dict)


def test_the_flag_that_keeps_a_doubtful_row_does_not_bring_back_sure_totals(query):
    table = "firm,n / Shell,50 / BP,60 / Subtotal,110 / Eni,10 / Total,9"
    assert query(table, "SELECT sum(n) FROM t") == {"--totals checked": 129, "--totals drop": 120}
    assert query(table, "SELECT sum(n) FROM t", "--totals", "checked") == 129
    assert query(table, "SELECT sum(n) FROM t", "--totals", "keep") == 239
    assert query(table, "SELECT n FROM t WHERE firm = 'Total'") == 9


def test_totals_in_a_table_too_long_to_judge_row_by_row(query):
    rows = [f"Shop {at},{at % 97}" for at in range(3000)]
    total = sum(at % 97 for at in range(3000))
    for lines in ([*rows, f"Total,{total}"], [f",{total}", *rows], [*rows[:9], "Total Care,4", *rows[9:], ",4"]):
        assert query(" / ".join(["shop,n", *lines]), "SELECT sum(n) FROM t WHERE n > 4 OR shop LIKE 'S%'") == total
    by_day = [
        f"{sex},d{day},{n + day * k}"
        for sex, n, k in (("Total", 30, 2), ("F", 10, 1), ("M", 20, 1))
        for day in range(900)
    ]
    assert query(" / ".join(["sex,day,n", *by_day]), "SELECT count(*) FROM t") == 1800


def test_a_subtotal_for_each_of_many_customers(query):
    lines = [line for at in range(900) for line in (f"C{at},{at}", f"C{at},17", f"C{at} Total,{at + 17}")]
    assert query(" / ".join(["customer,n", *lines]), "SELECT count(*) FROM t") == 1800


@given(st.lists(st.lists(st.integers(100, 99_999), min_size=2, max_size=4), min_size=2, max_size=4), st.booleans())
def test_nested_totals_leave_exactly_their_parts(query, groups, is_on_top):
    lines = []
    for number, group in enumerate(groups):
        lines += [f"Item {number}-{at},{n}" for at, n in enumerate(group)]
        lines.append(f"Total of group {number},{sum(group)}")
    lines.append(f"Total,{sum(map(sum, groups))}")
    table = " / ".join(["item,n", *(lines[::-1] if is_on_top else lines)])
    assert sorted(query(table, "SELECT n FROM t")) == sorted(n for group in groups for n in group)


def test_the_model_is_told_of_the_totals_and_gets_one_without_a_warning(server, model):
    server.script = querying("""SELECT "2031" FROM Data WHERE Item = 'Total current assets'""")
    answer = sourcewise.ask(STATEMENT, "What were the current assets in 2031?", model=model)
    assert (answer.status, answer.values, answer.warnings) == ("answered", [582], [])
    assert "'Total current assets', 'Total assets', 'Total liabilities'" in server.calls[-1].system


@pytest.mark.parametrize(
    ("rows", "reply", "values"), [(["row 1"], "100", [100]), (["row 1", "row 2", "row 3", "row 4"], "3", [3])]
)
def test_reading_finds_a_total_and_does_not_count_it(server, model, write, rows, reply, values):
    server.script = by_field(rows=rows, answers=[reply])
    path = write("t.csv", csv_of(f"region,n / Total,100 / {REGIONS}"))
    answer = sourcewise.ask(path, "How many?", model=model, settings={"method": "read"})
    assert (answer.values, answer.warnings) == (values, [])


def test_inspect_shows_the_totals(cli):
    shown = cli("inspect", STATEMENT, "--dump").out
    assert "Totals are left out, unless a query names them: data row 4 ('Total current assets')" in shown
    assert "1542" in shown.split("Totals:")[1]
    assert "Warnings" not in shown


INCOME = (
    "item,n,m / Revenue,12345,11021 / Cost of sales,7321,6533 / Gross profit,5024,4488"
    " / Wages,1200,1100 / Rent,315,301 / Operating profit,3509,3087"
)


def test_a_difference_is_the_total_and_not_the_row_that_it_is_taken_from(query):
    assert query(INCOME, "SELECT item FROM t") == ["Revenue", "Cost of sales", "Wages", "Rent"]
    assert query(INCOME, "SELECT m FROM t WHERE item LIKE '%profit'") == [4488, 3087]


@pytest.mark.parametrize(
    ("table", "total"),
    [
        ("item,n / Opening balance,1000 / Receipts,523 / Payments,-311 / Closing balance,1212", 1212),
        ("item,n / Europe,500 / of which Spain,120 / of which France,80 / Asia,300", 800),
        ("item,n / Europe,512 / of which: Spain,120 / Asia,307 / Africa,55 / Total,874", 874),
        ("country,n / Chile,19 / World,8000 / Zambia,24", 43),
        ("section,n / World,10 / Sport,20 / Arts,7", 37),
        ("result,n / Win,30 / Draw,10 / Loss,20", 60),
        ("item,n / Pens,20 / Ink,30 / Net curtains,50", 100),
        ("item,n / Sales,500 / Staff,12 / Profit,77", 589),
    ],
)
def test_a_row_that_is_counted_in_others_is_not_summed(query, table, total):
    assert query(table, "SELECT sum(n) FROM t") == total


@pytest.mark.parametrize(
    ("table", "total"),
    [
        ("item,n / a,10 / b,20 / name,age / Ann,30 / Bo,41", 30),
        ("item,n / a,10 / b,20 / c,7 / name,age,town / Ann,30,Hull / Bo,41,York", 37),
        ("code,item,n / x,a,10 / y,b,20 / Employee,Dept,Salary / Ann,IT,3000 / Bo,HR,4100", 30),
        ("item,n / a,1 / b,2 / Staff,no / c,4 / d,5", 12),
        ("item,n / a,1 / b,2 / Room,price on request / c,4 / d,5", 12),
    ],
)
def test_a_table_that_starts_right_under_another_is_not_summed_with_it(query, table, total):
    assert query(table, "SELECT sum(n) FROM t") == total


def test_each_reading_of_the_numbers_has_its_own_totals(query):
    table = "item;n / Cash;137 / Stock;445 / Plant;960 / Total assets;1.542 / Loans;610"
    assert query(table, "SELECT sum(n) FROM t") == {"--decimal point": 2153.542, "--decimal comma": 2152}
    assert query(table, "SELECT sum(n) FROM t", "--decimal", "comma") == 2152
    assert query(table, "SELECT n FROM t WHERE item = 'Total assets'") == {
        "--decimal point": 1.542,
        "--decimal comma": 1542,
    }
    assert query(table, "SELECT sum(n) FROM t", "--totals", "keep") == {
        "--decimal point": 2153.542,
        "--decimal comma": 3694,
    }


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        ("item,net,tax / Rent,123455,24691 / Wages,234565,46913 / Power,11115,2223 / Card payment,369135,73827", 4),
        ("item,a,b / Revenue,70411,68023 / Goods,12345,11987 / Wages,33001,31002 / Left over,25065,25034", 4),
        ("shop,a,b / Fir,9,8 / Ash,12345,11987 / Elm,33001,31002 / Oak,25065,25034 / Yew,70411,68023 / Box,71,5", 6),
    ],
)
def test_a_row_that_matches_a_sum_in_several_columns_may_still_be_real(query, table, rows):
    assert query(table, "SELECT count(*) FROM t") == {"--totals keep": rows, "--totals drop": rows - 1}


@pytest.mark.parametrize("units", ["-,-,-", ",,-", ",-,-", "[-],[-],[-]", "Unit,-,-", "----,---,---"])
def test_a_row_of_units_that_has_only_dashes_is_no_row(query, units):
    assert query(f"site,ph,ratio / {units} / A,7,0.5 / B,6,0.25", "SELECT count(*), sum(ph) FROM t") == [2, 13]


def test_a_first_row_whose_figures_are_missing_is_still_a_row(query):
    assert query("site,ph,ratio / C,-,- / A,7,0.5 / B,6,0.25", "SELECT count(*) FROM t") == 3


def test_a_column_of_shares_does_not_put_a_subtotal_in_doubt(query):
    table = (
        "area,a,b,c,share / West,5668,6352,6677,57.5 / Ash,1048,854,747,6.4 / Elm,4620,5498,5930,51.1"
        " / Isles,8882,3245,4926,42.5 / Total,14550,9597,11603,100"
    )
    assert query(table, "SELECT area FROM t") == ["Ash", "Elm", "Isles"]
