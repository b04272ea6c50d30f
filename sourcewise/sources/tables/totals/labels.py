"""What a row's label says about whether it is a total."""

import re
from collections.abc import Collection
from enum import Enum, auto

LABEL_COLUMNS = 3
LONGEST_LABEL = 80

_TOTAL = r"totals?|totale[ns]?|totali|totaal|totaux|totalt|gesamt|summe|suma|somme|soma|summa|sum|toplam|ukupno"
_ONLY_A_TOTAL = (
    r"(?:grand|sub|sous|sotto)[ -]?(?:totals?|totale|totaal)|totale? (?:g[eé]n[eé]rale?|geral|complessivo)|eindtotaal"
    r"|(?:gesamt|zwischen|end)(?:summe|ergebnis|betrag)|insgesamt|zusammen|genel toplam|ogółem|razem|celkem|összesen"
    r"|yhteensä|i alt|итого|всего|усього|σύνολο|合計|合计|总计|總計|総計|総数|小計|小计|합계|총계|소계|المجموع|الإجمالي"
)
_MEAN = r"average|avg|mean|durchschnitt|mittelwert|moyenne|promedio|m[eé]dia|gemiddelde|среднее|平均"
_RESULT = (
    r"(?:\w+ )?(?:gross|operating|net|pre-?tax) (?:profit|loss|surplus|deficit|margin|income|earnings|result)"
    r"|profit|ebit(?:da)?|gewinn|rohertrag|net (?:sales|revenues?|pay|assets|cash flow)"
    r"|(?:income|earnings) (?:before .+|from operations)|(?:closing|ending) (?:\w+ )?balance"
)
_TOP_LINE = re.compile(
    r"(?:gross )?(?:revenues?|sales|turnover|income|receipts|pay|salary)|umsatz(?:erlöse)?|chiffre d.affaires|ingresos",
    re.IGNORECASE,
)
_PATTERNS = {
    "UNMISTAKABLE": rf"(?:{_ONLY_A_TOTAL})",
    "BARE": rf"(?:(?:{_TOTAL})(?: ?/ ?(?:{_MEAN}))?|overall|ergebnis|ensemble|both sexes|計|计)",
    "MEAN": rf"(?:(?:overall|grand|total) )?(?:{_MEAN})",
    "STATISTIC": r"(?:median|min|minimum|max|maximum|count|sd|std\.? ?dev|standard deviation)",
    "NAMED": rf"(?:{_ONLY_A_TOTAL}|{_TOTAL}|overall)\b[\s,:(–-]+(?P<after>.+)"
    rf"|(?P<before>.+?)[\s,:(–-]+(?:{_ONLY_A_TOTAL}|{_TOTAL}|ergebnis)|.+(?:合計|合计|小計|小计|集計|汇总)|gesamt\w+|all"
    r"|(?:all|alle|tous|toutes|todos|todas|tutti|tutte)(?: les| los| las| le| i)? (?P<whole>\w+|[\w ,-]+s)",
    "RESULT": rf"(?:{_RESULT})(?: (?:before|after|for|as) .+| ?[/(].+)?",
    "OF_WHICH": r"(?:of which|o/w|thereof|davon|darunter|di cui|waarvan)\b.+",
    "WORLD": "world",
}
# One of these is in every label. Looking for them in a whole chunk is far quicker than matching each cell.
_STEMS = """tota sum somm soma gesamt ergebnis zusammen toplam ukupno ogółem razem celkem összesen yhteensä alt
итого всего усього σύνολο 計 计 総 总 계 المجموع الإجمالي av mean durchschnitt mittelwert moyenne medi médi gemiddelde
среднее 平均 all ensemble both min max count sd dev tou tod tutt betrag profit loss surplus deficit
margin result net ebit income earnings balance gewinn rohertrag which o/w thereof darunter cui waarvan world""".split()  # noqa: SIM905


class Label(Enum):
    """The kinds of label, by what each says of its row."""

    UNMISTAKABLE = auto()
    """Grand total, Subtotal, Insgesamt."""
    BARE = auto()
    """Total, which is also a firm."""
    MEAN = auto()
    STATISTIC = auto()
    """Median or Max, which is also a name."""
    NAMED = auto()
    """Total assets, North total or All regions; but also Total Recall."""
    RESULT = auto()
    """Gross profit or Closing balance, which may be a difference."""
    OF_WHICH = auto()
    """A share of the row above."""
    WORLD = auto()
    BLANK = auto()
    ORDINARY = auto()


_CALLING_ITSELF_A_TOTAL = (Label.UNMISTAKABLE, Label.BARE, Label.MEAN, Label.NAMED)
_LABEL = re.compile(
    r"[\s*=>(-]*(?:" + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()) + r")[\s:.*†¹²³)]*",
    re.IGNORECASE,
)


def kind_of_label(cell: str) -> Label:
    """Return the kind of label that a cell is."""
    match = _LABEL.fullmatch(cell) if len(cell) <= LONGEST_LABEL else None
    return next((Label[name] for name in _PATTERNS if match and match[name]), Label.ORDINARY)


def is_a_top_line(label: str) -> bool:
    """Tell whether a label names an amount from which a statement's other rows are taken, such as Revenue."""
    return bool(_TOP_LINE.fullmatch(label))


def subject_of(label: str) -> str:
    """Return what a named total is the total of: North, for North total."""
    match = _LABEL.fullmatch(label)
    return (match["after"] or match["before"] or match["whole"] or "").strip(" :)") if match else ""


def total_labels_among(cells: Collection[str]) -> list[str]:
    """Return the cells that could be the label of a total, or of another summary."""
    text = "\n".join(cells).lower()
    stems = [stem for stem in _STEMS if stem in text]
    if not stems:
        return []
    has_a_stem = re.compile("|".join(stems), re.IGNORECASE).search
    return [cell for cell in filter(has_a_stem, cells) if kind_of_label(cell) is not Label.ORDINARY]


def total_label_at(cells: list[str]) -> int | None:
    """Return the column in which this row calls itself a total, if it does."""
    for column, cell in enumerate(cells[:LABEL_COLUMNS]):
        if cell:
            if kind_of_label(cell) in _CALLING_ITSELF_A_TOTAL:
                return column
            if column or len(cells) < LABEL_COLUMNS:
                break
    return None


def is_closing_total(cells: list[str]) -> bool:
    """Tell whether the row calls itself the total of everything, and not of a part."""
    return bool(re.fullmatch(r"(grand )?totals?:?", next(filter(None, cells), ""), re.IGNORECASE))
