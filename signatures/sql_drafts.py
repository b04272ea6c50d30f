"""Queries with a stiff, exact wording, to be filled in from a source's tables and reworded by a model.

The slots are those of `sql_examples`, and: `column`, any other; `other`, a second value of `kind`; `date`, with a value
`day`; those of the `child` table, as `child_amount`; and `far`, a table that `child` refers to by `far_link`.
`full_key`, `full_child_key` and `full_kind` are those columns if they hold no NULL, whose row a query would lose.
"""

SIDES = (
    {
        "top": ("highest", "DESC"),
        "most": ("most", "DESC"),
        "last": ("latest", "DESC"),
        "above": ("above", ">"),
        "after": ("after", ">"),
        "maximum": ("maximum", "max"),
        "total": ("total", "sum"),
        "descending": ("descending", "DESC"),
    },
    {
        "top": ("lowest", "ASC"),
        "most": ("fewest", "ASC"),
        "last": ("earliest", "ASC"),
        "above": ("below", "<"),
        "after": ("before", "<"),
        "maximum": ("minimum", "min"),
        "total": ("average", "avg"),
        "descending": ("ascending", "ASC"),
    },
)
"""Slots that come in pairs, each with its words and its SQL. A wording must tell one side from the other."""

_JOINED = "{table} AS T1 JOIN {child} AS T2 ON T1.{key} = T2.{child_key}"
_EACH_JOINED = _JOINED.replace("{child_key}", "{full_child_key}")
_BRIDGED = _JOINED + " JOIN {far} AS T3 ON T2.{far_link} = T3.{far_key}"
_CHILD_KEYS = "SELECT {child_key} FROM {child}"
_KEYS_BY_KIND = _CHILD_KEYS + " WHERE {child_kind} = {child_common}"
_KEYS_BY_FAR = (
    "SELECT T2.{child_key} FROM {child} AS T2 JOIN {far} AS T3 ON T2.{far_link} = T3.{far_key} "
    "WHERE T3.{far_kind} = {far_common}"
)
DRAFTS = (
    ("What is the {column} of the {table} whose {name} is {one}?", "SELECT {column} FROM {table} WHERE {name} = {one}"),
    (
        "What is the {name} of each {table} that has a {child} whose {child_kind} is {child_common}?",
        f"SELECT DISTINCT T1.{{name}} FROM {_JOINED} WHERE T2.{{child_kind}} = {{child_common}}",
    ),
    ("How many {table} entries have the {kind} {common}?", "SELECT count(*) FROM {table} WHERE {kind} = {common}"),
    (
        "What is the {name} of the {table} with the {top} {amount}?",
        "SELECT {name} FROM {table} ORDER BY {amount} {top} LIMIT 1",
    ),
    (
        "What is the {child_column} of each {child} of the {table} {one}?",
        f"SELECT T2.{{child_column}} FROM {_JOINED} WHERE T1.{{name}} = {{one}}",
    ),
    (
        "What is the {total} {amount} of the {table} entries whose {kind} is {common}?",
        "SELECT {total}({amount}) FROM {table} WHERE {kind} = {common}",
    ),
    (
        "What is the {name} of the {table} with the most {child} entries?",
        f"SELECT T1.{{name}} FROM {_JOINED} GROUP BY T1.{{key}} ORDER BY count(*) DESC LIMIT 1",
    ),
    (
        "What is the {name} of each {table} whose {amount} is {above} {middle}?",
        "SELECT {name} FROM {table} WHERE {amount} {above} {middle}",
    ),
    (
        "What is the {far_name} of each {far} that a {child} links to the {table} {one}?",
        f"SELECT T3.{{far_name}} FROM {_BRIDGED} WHERE T1.{{name}} = {{one}}",
    ),
    (
        "What is the {maximum} {amount} for each {kind}?",
        "SELECT {kind}, {maximum}({amount}) FROM {table} GROUP BY {kind}",
    ),
    (
        "What is the {total} {child_amount} of the {child} entries of the {table} {one}?",
        f"SELECT {{total}}(T2.{{child_amount}}) FROM {_JOINED} WHERE T1.{{name}} = {{one}}",
    ),
    (
        "What are the {name} and the {column} of each {table} whose {kind} is {common}?",
        "SELECT {name}, {column} FROM {table} WHERE {kind} = {common}",
    ),
    (
        "Which {kind} has the {most} {table} entries?",
        "SELECT {kind} FROM {table} GROUP BY {kind} ORDER BY count(*) {most} LIMIT 1",
    ),
    (
        "How many {child} entries belong to a {table} whose {kind} is {common}?",
        f"SELECT count(*) FROM {_JOINED} WHERE T1.{{kind}} = {{common}}",
    ),
    (
        "How many {table} entries have a {date} {after} {day}?",
        "SELECT count(*) FROM {table} WHERE {date} {after} {day}",
    ),
    (
        "What is the {name} of each {table} that has no {child}?",
        f"SELECT {{name}} FROM {{table}} WHERE {{full_key}} NOT IN ({_CHILD_KEYS})",
    ),
    (
        "How many {table} entries have a {amount} {above} the average?",
        "SELECT count(*) FROM {table} WHERE {amount} {above} (SELECT avg({amount}) FROM {table})",
    ),
    ("How many different values of {kind} do the {table} entries have?", "SELECT count(DISTINCT {kind}) FROM {table}"),
    (
        "What is the {name} of each {table} with at least 2 {child} entries?",
        f"SELECT T1.{{name}} FROM {_JOINED} GROUP BY T1.{{key}} HAVING count(*) >= 2",
    ),
    (
        "How many {table} entries have the {kind} {common} or {other}?",
        "SELECT count(*) FROM {table} WHERE {kind} = {common} OR {kind} = {other}",
    ),
    (
        "What is the {column} of the {table} with the {last} {date}?",
        "SELECT {column} FROM {table} ORDER BY {date} {last} LIMIT 1",
    ),
    (
        "Which {kind} has the {top} total {amount}?",
        "SELECT {kind} FROM {table} GROUP BY {kind} ORDER BY sum({amount}) {top} LIMIT 1",
    ),
    (
        "How many {table} entries have the {kind} {common} and a {amount} {above} {middle}?",
        "SELECT count(*) FROM {table} WHERE {kind} = {common} AND {amount} {above} {middle}",
    ),
    (
        "What are the {name} and the number of {child} entries of each {table} that has any?",
        f"SELECT T1.{{name}}, count(*) FROM {_JOINED} GROUP BY T1.{{key}}",
    ),
    (
        "What is the {name} of the 3 {table} entries with the {top} {amount}?",
        "SELECT {name} FROM {table} ORDER BY {amount} {top} LIMIT 3",
    ),
    ("How many {table} entries are there?", "SELECT count(*) FROM {table}"),
    (
        "What is the {column} of the {table} of the {child} whose {child_name} is {child_one}?",
        f"SELECT T1.{{column}} FROM {_JOINED} WHERE T2.{{child_name}} = {{child_one}}",
    ),
    (
        "What is the {name} of each {table} that does not have any {child} whose {child_kind} is {child_common}?",
        f"SELECT {{name}} FROM {{table}} WHERE {{full_key}} NOT IN ({_KEYS_BY_KIND})",
    ),
    (
        "List the {name} and the {column} of every {table}, in {descending} order of {amount}.",
        "SELECT {name}, {column} FROM {table} ORDER BY {amount} {descending}",
    ),
    (
        "For each {child}, show its {child_column} and the {name} of its {table}.",
        f"SELECT T2.{{child_column}}, T1.{{name}} FROM {_EACH_JOINED}",
    ),
    (
        "Show each {kind} and its number of {table} entries.",
        "SELECT {kind}, count(*) FROM {table} GROUP BY {kind}",
    ),
    (
        "What is the {name} of each {table} that has a {child} with a {far} whose {far_kind} is {far_common}?",
        f"SELECT DISTINCT T1.{{name}} FROM {_BRIDGED} WHERE T3.{{far_kind}} = {{far_common}}",
    ),
    (
        "What is the {name} of each {table} that has no {child} with a {far} whose {far_kind} is {far_common}?",
        f"SELECT {{name}} FROM {{table}} WHERE {{full_key}} NOT IN ({_KEYS_BY_FAR})",
    ),
    (
        "What are the {total} and the {maximum} {amount} of all {table} entries?",
        "SELECT {total}({amount}), {maximum}({amount}) FROM {table}",
    ),
    (
        "What is the {name} of the {table} of the {child} with the {top} {child_amount}?",
        f"SELECT T1.{{name}} FROM {_EACH_JOINED} ORDER BY T2.{{child_amount}} {{top}} LIMIT 1",
    ),
    (
        "What is the {name} of each {table} whose {kind} is not {common}?",
        "SELECT {name} FROM {table} WHERE {full_kind} != {common}",
    ),
    (
        "What is the {name} of each {table} that has both a {child} whose {child_kind} is {child_common} "
        "and one whose {child_kind} is {child_other}?",
        f"SELECT {{name}} FROM {{table}} WHERE {{key}} IN ({_KEYS_BY_KIND}) "
        f"AND {{key}} IN ({_CHILD_KEYS} WHERE {{child_kind}} = {{child_other}})",
    ),
    (
        "Which {kind} of {table} has the most {child} entries, and how many?",
        f"SELECT T1.{{kind}}, count(*) FROM {_JOINED} GROUP BY T1.{{kind}} ORDER BY count(*) DESC LIMIT 1",
    ),
    (
        "What are the different values of {kind} among the {table} entries whose {amount} is {above} {middle}?",
        "SELECT DISTINCT {kind} FROM {table} WHERE {amount} {above} {middle}",
    ),
    (
        "How many {table} entries do not have any {child}?",
        f"SELECT count(*) FROM {{table}} WHERE {{full_key}} NOT IN ({_CHILD_KEYS})",
    ),
    (
        "Which values of {kind} have more than 1 {table}?",
        "SELECT {kind} FROM {table} GROUP BY {kind} HAVING count(*) > 1",
    ),
    (
        "For each {table} that has {child} entries, show its {name} and their {total} {child_amount}.",
        f"SELECT T1.{{name}}, {{total}}(T2.{{child_amount}}) FROM {_JOINED} GROUP BY T1.{{key}}",
    ),
)
A_NOTE = "{column}: {comment}"
