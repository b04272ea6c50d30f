"""Questions with their queries, to be filled in from a source's own tables and shown to a small model.

In a question a slot stands for words, and in a query for a name or a literal. `name` is a column that tells rows apart,
with the values `one` and `two`; `kind` is one whose values repeat, such as `common`; `amount` holds numbers, such as
`middle`, and `of_one` is that column, or its sum if a name has several rows;
`child` is a table whose `child_key` refers to this one's `key`; `day` is a column of ISO dates in SQLite.
"""

# Without these, a small model writes another dialect's functions for dates, or compares their text with a number.
ON_DATES = (
    (
        "What is the total {amount} in each month?",
        "SELECT strftime('%Y-%m', {day}) AS month, sum({amount}) FROM {table} GROUP BY month",
    ),
    (
        "What was the total {amount} in May 2019?",
        "SELECT sum({amount}) FROM {table} WHERE strftime('%Y-%m', {day}) = '2019-05'",
    ),
)
FOR_A_DATABASE = (
    ("How many {table} entries are there?", "SELECT count(*) FROM {table}"),
    (
        "What is the {name} of the {table} with the highest {amount}?",
        "SELECT {name} FROM {table} ORDER BY {amount} DESC LIMIT 1",
    ),
    (
        "Give the {name} of the {table} with the most {child} entries.",
        "SELECT T1.{name} FROM {table} AS T1 JOIN {child} AS T2 ON T1.{key} = T2.{child_key} "
        "GROUP BY T1.{key} ORDER BY count(*) DESC LIMIT 1",
    ),
    ("List the {name} of every {table}, by ascending {amount}.", "SELECT {name} FROM {table} ORDER BY {amount}"),
    ("Show each {kind} and its number of {table} entries.", "SELECT {kind}, count(*) FROM {table} GROUP BY {kind}"),
    (
        "What is the {name} of each {table} without any {child}?",
        "SELECT {name} FROM {table} WHERE {key} NOT IN (SELECT {child_key} FROM {child})",
    ),
    *ON_DATES,
    ("Show all details of each {table} whose {kind} is {common}.", "SELECT * FROM {table} WHERE {kind} = {common}"),
    (
        "Which {kind} has both {table} entries with {amount} above {middle} and ones below it?",
        "SELECT {kind} FROM {table} WHERE {amount} > {middle} INTERSECT "
        "SELECT {kind} FROM {table} WHERE {amount} < {middle}",
    ),
    (
        "How many {child} entries belong to the {table} {one}?",
        "SELECT count(*) FROM {table} AS T1 JOIN {child} AS T2 ON T1.{key} = T2.{child_key} WHERE T1.{name} = {one}",
    ),
    (
        "Which {kind} has at least two {table} entries?",
        "SELECT {kind} FROM {table} GROUP BY {kind} HAVING count(*) >= 2",
    ),
    (
        "What is the most common {kind} of all {table} entries?",
        "SELECT {kind} FROM {table} GROUP BY {kind} ORDER BY count(*) DESC LIMIT 1",
    ),
    (
        "What are the average and maximum {amount} of all {table} entries?",
        "SELECT avg({amount}), max({amount}) FROM {table}",
    ),
)
FOR_A_SHEET = (
    ("What is the total number of {name} entries?", "SELECT count(*) FROM {table}"),
    ("Which {name} has the highest {amount}?", "SELECT {name} FROM {table} ORDER BY {amount} DESC LIMIT 1"),
    (
        "Which {name} comes after {one}?",
        "SELECT {name} FROM {table} WHERE rowid = (SELECT rowid + 1 FROM {table} WHERE {name} = {one})",
    ),
    (
        "Which has the lower {amount}, {one} or {two}?",
        "SELECT {name} FROM {table} WHERE {name} IN ({one}, {two}) ORDER BY {amount} LIMIT 1",
    ),
    (
        "Which {name} has the same {amount} as {one}?",
        "SELECT {name} FROM {table} WHERE {amount} = (SELECT {amount} FROM {table} WHERE {name} = {one}) "
        "AND {name} != {one}",
    ),
    ("What is the last {name}?", "SELECT {name} FROM {table} ORDER BY rowid DESC LIMIT 1"),
    (
        "What is the difference in {amount} between {one} and {two}?",
        "SELECT max({amount}) - min({amount}) FROM {table} WHERE {name} IN ({one}, {two})",
    ),
    ("Which {kind} appears the most?", "SELECT {kind} FROM {table} GROUP BY {kind} ORDER BY count(*) DESC LIMIT 1"),
    *ON_DATES,
    ("How many have at least {middle} {amount}?", "SELECT count(*) FROM {table} WHERE {amount} >= {middle}"),
    (
        "Which {name} is listed before {two}?",
        "SELECT {name} FROM {table} WHERE rowid = (SELECT rowid - 1 FROM {table} WHERE {name} = {two})",
    ),
    (
        "Which was the first {name} with the {kind} {common}?",
        "SELECT {name} FROM {table} WHERE {kind} = {common} ORDER BY rowid LIMIT 1",
    ),
    ("How many times is the {kind} {common}?", "SELECT count(*) FROM {table} WHERE {kind} = {common}"),
    ("What is the {amount} of {two}?", "SELECT {of_one} FROM {table} WHERE {name} = {two}"),
    (
        "Which {name} has the least {amount} for the {kind} {common}?",
        "SELECT {name} FROM {table} WHERE {kind} = {common} ORDER BY {amount} LIMIT 1",
    ),
    ("What is the total of {amount} for {common}?", "SELECT sum({amount}) FROM {table} WHERE {kind} = {common}"),
)
