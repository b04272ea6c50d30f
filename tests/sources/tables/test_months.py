import table_queries

query = table_queries.query


def test_a_month_that_is_spelled_in_two_ways_is_one(query):
    table = "m,n / Apr,3 / May,9 / June,4 / July,7 / Aug,2 / Sept,8 / Jun,30 / June,100"
    assert query(table, "SELECT sum(n) FROM t WHERE m = 'June'") == 134


def test_people_named_like_months_stay_apart(query):
    assert query("name,n / Jun,1 / June,5 / Jan,9", "SELECT count(DISTINCT name) FROM t") == 3
