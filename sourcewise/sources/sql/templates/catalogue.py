"""Every SQL template: first the queries, then the questions that each use asks with them.

The slots:

- `table`, and `where`, which is a whole WHERE clause or nothing.
- `name` is a column that tells rows apart, with the values `one` and `two`.
- `kind` is a column whose values repeat, such as `common` and `other`.
- `amount` holds numbers, such as `middle`. `of_one` is that column, or its sum if a name has several rows.
- `date` holds dates, such as `day`. `iso_date` holds ISO dates in SQLite. `column` is any other column.
- `child` is a table whose `child_key` refers to this one's `key`. Its own slots start with `child_`.
- `far` is a table whose `far_key` the child refers to by `far_link`. Its own slots start with `far_`.
- `full_key`, `full_child_key` and `full_kind` are those columns if they hold no NULL, whose row a query would lose.
- Those of `SIDES`, such as `top`, are keywords.
"""

from sourcewise.sources.sql.templates.template import Slot, Template

SIDES = (
    {
        "top": Slot("highest", "DESC"),
        "most": Slot("most", "DESC"),
        "last": Slot("latest", "DESC"),
        "above": Slot("above", ">"),
        "after": Slot("after", ">"),
        "maximum": Slot("maximum", "max"),
        "total": Slot("total", "sum"),
        "descending": Slot("descending", "DESC"),
    },
    {
        "top": Slot("lowest", "ASC"),
        "most": Slot("fewest", "ASC"),
        "last": Slot("earliest", "ASC"),
        "above": Slot("below", "<"),
        "after": Slot("before", "<"),
        "maximum": Slot("minimum", "min"),
        "total": Slot("average", "avg"),
        "descending": Slot("ascending", "ASC"),
    },
)
"""Slots that come in opposite pairs. A question's wording must tell one side from the other."""

# Conditions

_IS_ONE = "{name} = {one}"
_IS_COMMON = "{kind} = {common}"
_IS_ABOVE = "{amount} {above} {middle}"

# Queries on one table

LOOK_UP = Template("SELECT {name} FROM {table} {where}")
COUNT = Template("SELECT count(*) FROM {table} {where}")
COUNT_DISTINCT = Template("SELECT count(DISTINCT {kind}) FROM {table} {where}")
TOTAL = Template("SELECT {total}({amount}) FROM {table} {where}")
TWO_TOTALS = Template("SELECT {total}({amount}), {maximum}({amount}) FROM {table}")
DIFFERENCE = Template("SELECT max({amount}) - min({amount}) FROM {table} {where}")
DIFFERENCE_OF_COLUMNS = Template("SELECT abs({amount} - {other_amount}) FROM {table} {where}")
DIFFERENCE_OF_TOTALS = DIFFERENCE_OF_COLUMNS.given(amount="sum({amount})", other_amount="sum({other_amount})")
DIFFERENCE_OF_COUNTS = Template("SELECT abs(sum({test}) - sum({other_test})) FROM {table}")
SUM_OF_COLUMNS = Template("SELECT sum({amount} + {other_amount}) FROM {table} {where}")
WHETHER_COUNT = Template("SELECT CASE WHEN count(*) {threshold} THEN 'yes' ELSE 'no' END FROM {table} {where}")
WHICH_WAY = Template("SELECT CASE WHEN {amount} > {bound} THEN {greater} ELSE {lesser} END FROM {table} WHERE {test}")
IN_ORDER = Template("SELECT {name} FROM {table} ORDER BY {amount} {descending}")
TOP_ROW = Template("SELECT {name} FROM {table} {where} ORDER BY {amount} {top} LIMIT 1")
NTH_ROW = Template(TOP_ROW.sql + " OFFSET {skipped}")
LAST_ROW = TOP_ROW.given(amount="rowid", top="DESC")
BESIDE = Template("SELECT {column} FROM {table} WHERE rowid = (SELECT rowid {sign} 1 FROM {table} {where})")
NEIGHBOUR = BESIDE.where(_IS_ONE)
SAME_AS = Template(
    "SELECT {name} FROM {table} WHERE {amount} = (SELECT {amount} FROM {table} WHERE {name} = {one}) "
    "AND {name} != {one}"
)
TOTAL_BY_KIND = Template("SELECT {kind}, {total}({amount}) FROM {table} GROUP BY {kind}")
COUNT_BY_KIND = TOTAL_BY_KIND.given(total="count", amount="*")
COMMON_KINDS = Template("SELECT {kind} FROM {table} GROUP BY {kind} HAVING count(*) {threshold}")
COMMONEST_KIND = Template("SELECT {kind} FROM {table} {where} GROUP BY {kind} ORDER BY count(*) {most} LIMIT 1")
TOP_KIND = Template("SELECT {kind} FROM {table} {where} GROUP BY {kind} ORDER BY sum({amount}) {top} LIMIT 1")

# Queries across tables

_JOINED = "{table} AS T1 JOIN {child} AS T2 ON T1.{key} = T2.{child_key}"
_CHILD_KEYS = "SELECT {child_key} FROM {child}"
_KEYS_OF_A_KIND = _CHILD_KEYS + " WHERE {child_kind} = {child_common}"
_KEYS_OF_ANOTHER_KIND = _CHILD_KEYS + " WHERE {child_kind} = {child_other}"
_KEYS_BY_FAR = (
    "SELECT T2.{child_key} FROM {child} AS T2 JOIN {far} AS T3 ON T2.{far_link} = T3.{far_key} "
    "WHERE T3.{far_kind} = {far_common}"
)

JOIN = Template("SELECT {shown} FROM " + _JOINED + " {where}")
JOIN_EVERY_CHILD = JOIN.given(child_key="{full_child_key}")
JOIN_FAR = Template("SELECT {shown} FROM " + _JOINED + " JOIN {far} AS T3 ON T2.{far_link} = T3.{far_key} {where}")
BY_PARENT = Template("SELECT {shown} FROM " + _JOINED + " GROUP BY T1.{key}")
MOST_CHILDREN = Template("SELECT {shown} FROM " + _JOINED + " GROUP BY T1.{key} ORDER BY count(*) DESC LIMIT 1")


def _not_among(keys: str, key: str = "{full_key}") -> str:
    """Return the condition that a row's key is none of those that a query gives."""
    return f"{key} NOT IN ({keys})"


# Worked examples, which a small model is shown on the source's own tables

# Without these, a small model writes another dialect's functions for dates, or compares their text with a number.
_EXAMPLES_ON_DATES = (
    Template("SELECT strftime('%Y-%m', {iso_date}) AS month, sum({amount}) FROM {table} GROUP BY month").asked(
        "What is the total {amount} in each month?"
    ),
    TOTAL.given(total="sum")
    .where("strftime('%Y-%m', {iso_date}) = '2019-05'")
    .asked("What was the total {amount} in May 2019?"),
)

DATABASE_EXAMPLES = (
    COUNT.asked("How many {table} entries are there?"),
    TOP_ROW.given(top="DESC").asked("What is the {name} of the {table} with the highest {amount}?"),
    MOST_CHILDREN.given(shown="T1.{name}").asked("Give the {name} of the {table} with the most {child} entries."),
    IN_ORDER.given(descending="").asked("List the {name} of every {table}, by ascending {amount}."),
    COUNT_BY_KIND.asked("Show each {kind} and its number of {table} entries."),
    LOOK_UP.where(_not_among(_CHILD_KEYS, "{key}")).asked("What is the {name} of each {table} without any {child}?"),
    *_EXAMPLES_ON_DATES,
    LOOK_UP.given(name="*").where(_IS_COMMON).asked("Show all details of each {table} whose {kind} is {common}."),
    Template(
        "SELECT {kind} FROM {table} WHERE {amount} > {middle} INTERSECT "
        "SELECT {kind} FROM {table} WHERE {amount} < {middle}"
    ).asked("Which {kind} has both {table} entries with {amount} above {middle} and ones below it?"),
    JOIN.given(shown="count(*)")
    .where("T1.{name} = {one}")
    .asked("How many {child} entries belong to the {table} {one}?"),
    COMMON_KINDS.given(threshold=">= 2").asked("Which {kind} has at least two {table} entries?"),
    COMMONEST_KIND.given(most="DESC").asked("What is the most common {kind} of all {table} entries?"),
    TWO_TOTALS.given(total="avg", maximum="max").asked(
        "What are the average and maximum {amount} of all {table} entries?"
    ),
)

SHEET_EXAMPLES = (
    COUNT.asked("What is the total number of {name} entries?"),
    TOP_ROW.given(top="DESC").asked("Which {name} has the highest {amount}?"),
    NEIGHBOUR.given(column="{name}", sign="+").asked("Which {name} comes after {one}?"),
    TOP_ROW.given(top="").where("{name} IN ({one}, {two})").asked("Which has the lower {amount}, {one} or {two}?"),
    SAME_AS.asked("Which {name} has the same {amount} as {one}?"),
    LAST_ROW.asked("What is the last {name}?"),
    DIFFERENCE.where("{name} IN ({one}, {two})").asked("What is the difference in {amount} between {one} and {two}?"),
    COMMONEST_KIND.given(most="DESC").asked("Which {kind} appears the most?"),
    *_EXAMPLES_ON_DATES,
    COUNT.where("{amount} >= {middle}").asked("How many have at least {middle} {amount}?"),
    NEIGHBOUR.given(column="{name}", sign="-", one="{two}").asked("Which {name} is listed before {two}?"),
    TOP_ROW.given(amount="rowid", top="")
    .where(_IS_COMMON)
    .asked("Which was the first {name} with the {kind} {common}?"),
    COUNT.where(_IS_COMMON).asked("How many times is the {kind} {common}?"),
    LOOK_UP.given(name="{of_one}").where("{name} = {two}").asked("What is the {amount} of {two}?"),
    TOP_ROW.given(top="").where(_IS_COMMON).asked("Which {name} has the least {amount} for the {kind} {common}?"),
    TOTAL.given(total="sum").where(_IS_COMMON).asked("What is the total of {amount} for {common}?"),
)

# Questions that are drawn from a source. Their wording is stiff and exact, for a model to reword.

DRAWN_QUESTIONS = (
    LOOK_UP.given(name="{column}").where(_IS_ONE).asked("What is the {column} of the {table} whose {name} is {one}?"),
    JOIN.given(shown="DISTINCT T1.{name}")
    .where("T2.{child_kind} = {child_common}")
    .asked("What is the {name} of each {table} that has a {child} whose {child_kind} is {child_common}?"),
    COUNT.where(_IS_COMMON).asked("How many {table} entries have the {kind} {common}?"),
    TOP_ROW.asked("What is the {name} of the {table} with the {top} {amount}?"),
    JOIN.given(shown="T2.{child_column}")
    .where("T1.{name} = {one}")
    .asked("What is the {child_column} of each {child} of the {table} {one}?"),
    TOTAL.where(_IS_COMMON).asked("What is the {total} {amount} of the {table} entries whose {kind} is {common}?"),
    MOST_CHILDREN.given(shown="T1.{name}").asked("What is the {name} of the {table} with the most {child} entries?"),
    LOOK_UP.where(_IS_ABOVE).asked("What is the {name} of each {table} whose {amount} is {above} {middle}?"),
    JOIN_FAR.given(shown="T3.{far_name}")
    .where("T1.{name} = {one}")
    .asked("What is the {far_name} of each {far} that a {child} links to the {table} {one}?"),
    TOTAL_BY_KIND.given(total="{maximum}").asked("What is the {maximum} {amount} for each {kind}?"),
    JOIN.given(shown="{total}(T2.{child_amount})")
    .where("T1.{name} = {one}")
    .asked("What is the {total} {child_amount} of the {child} entries of the {table} {one}?"),
    LOOK_UP.given(name="{name}, {column}")
    .where(_IS_COMMON)
    .asked("What are the {name} and the {column} of each {table} whose {kind} is {common}?"),
    COMMONEST_KIND.asked("Which {kind} has the {most} {table} entries?"),
    JOIN.given(shown="count(*)")
    .where("T1.{kind} = {common}")
    .asked("How many {child} entries belong to a {table} whose {kind} is {common}?"),
    COUNT.where("{date} {after} {day}").asked("How many {table} entries have a {date} {after} {day}?"),
    LOOK_UP.where(_not_among(_CHILD_KEYS)).asked("What is the {name} of each {table} that has no {child}?"),
    COUNT.where("{amount} {above} (SELECT avg({amount}) FROM {table})").asked(
        "How many {table} entries have a {amount} {above} the average?"
    ),
    COUNT_DISTINCT.asked("How many different values of {kind} do the {table} entries have?"),
    Template("SELECT T1.{name} FROM " + _JOINED + " GROUP BY T1.{key} HAVING count(*) >= 2").asked(
        "What is the {name} of each {table} with at least 2 {child} entries?"
    ),
    COUNT.where("{kind} = {common} OR {kind} = {other}").asked(
        "How many {table} entries have the {kind} {common} or {other}?"
    ),
    TOP_ROW.given(name="{column}", amount="{date}", top="{last}").asked(
        "What is the {column} of the {table} with the {last} {date}?"
    ),
    TOP_KIND.asked("Which {kind} has the {top} total {amount}?"),
    COUNT.where(f"{_IS_COMMON} AND {_IS_ABOVE}").asked(
        "How many {table} entries have the {kind} {common} and a {amount} {above} {middle}?"
    ),
    BY_PARENT.given(shown="T1.{name}, count(*)").asked(
        "What are the {name} and the number of {child} entries of each {table} that has any?"
    ),
    Template("SELECT {name} FROM {table} ORDER BY {amount} {top} LIMIT 3").asked(
        "What is the {name} of the 3 {table} entries with the {top} {amount}?"
    ),
    COUNT.asked("How many {table} entries are there?"),
    JOIN.given(shown="T1.{column}")
    .where("T2.{child_name} = {child_one}")
    .asked("What is the {column} of the {table} of the {child} whose {child_name} is {child_one}?"),
    LOOK_UP.where(_not_among(_KEYS_OF_A_KIND)).asked(
        "What is the {name} of each {table} that does not have any {child} whose {child_kind} is {child_common}?"
    ),
    IN_ORDER.given(name="{name}, {column}").asked(
        "List the {name} and the {column} of every {table}, in {descending} order of {amount}."
    ),
    JOIN_EVERY_CHILD.given(shown="T2.{child_column}, T1.{name}").asked(
        "For each {child}, show its {child_column} and the {name} of its {table}."
    ),
    COUNT_BY_KIND.asked("Show each {kind} and its number of {table} entries."),
    JOIN_FAR.given(shown="DISTINCT T1.{name}")
    .where("T3.{far_kind} = {far_common}")
    .asked("What is the {name} of each {table} that has a {child} with a {far} whose {far_kind} is {far_common}?"),
    LOOK_UP.where(_not_among(_KEYS_BY_FAR)).asked(
        "What is the {name} of each {table} that has no {child} with a {far} whose {far_kind} is {far_common}?"
    ),
    TWO_TOTALS.asked("What are the {total} and the {maximum} {amount} of all {table} entries?"),
    TOP_ROW.given(table=_JOINED, name="T1.{name}", amount="T2.{child_amount}")
    .given(child_key="{full_child_key}")
    .asked("What is the {name} of the {table} of the {child} with the {top} {child_amount}?"),
    LOOK_UP.where("{full_kind} != {common}").asked("What is the {name} of each {table} whose {kind} is not {common}?"),
    LOOK_UP.where("{key} IN (" + _KEYS_OF_A_KIND + ") AND {key} IN (" + _KEYS_OF_ANOTHER_KIND + ")").asked(
        "What is the {name} of each {table} that has both a {child} whose {child_kind} is {child_common} "
        "and one whose {child_kind} is {child_other}?"
    ),
    Template("SELECT T1.{kind}, count(*) FROM " + _JOINED + " GROUP BY T1.{kind} ORDER BY count(*) DESC LIMIT 1").asked(
        "Which {kind} of {table} has the most {child} entries, and how many?"
    ),
    LOOK_UP.given(name="DISTINCT {kind}")
    .where(_IS_ABOVE)
    .asked("What are the different values of {kind} among the {table} entries whose {amount} is {above} {middle}?"),
    COUNT.where(_not_among(_CHILD_KEYS)).asked("How many {table} entries do not have any {child}?"),
    COMMON_KINDS.given(threshold="> 1").asked("Which values of {kind} have more than 1 {table}?"),
    BY_PARENT.given(shown="T1.{name}, {total}(T2.{child_amount})").asked(
        "For each {table} that has {child} entries, show its {name} and their {total} {child_amount}."
    ),
)
