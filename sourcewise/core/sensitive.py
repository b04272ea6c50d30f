"""Recognising credentials and personal numbers in a source, so that they stay out of prompts and stored files.

A value is known by its own form, such as a card number's, or by its form together with its column's name. A name alone
is seldom enough: `salt` may hold grams, and `phone` the names of models.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from sourcewise.core.evidence import Evidence, as_data
from sourcewise.core.text import name_words

HIDDEN = "[hidden]"
FEWEST_DIGITS = 6
SHORTEST_SECRET = 4
SHARE_OF_A_SENSITIVE_COLUMN = 0.3
LONGEST_FIELD_NAME = 60

_CREDENTIAL_NAME = re.compile(
    r"(?:\bpass |pass)(?:word|wd|wort|phrase|code|hash)|\b(?:user|admin|login|db|smtp|ftp) ?pass$"
    r"|kennwort|contrasena|mot de passe|wachtwoord|密 码|пароль"
    r"|(?:api|access|private|secret|signing|encryption|licen[cs]e|auth|ssh|session) ?key"
    r"|(?:api|access|refresh|auth|bearer|session|reset|remember) ?token"
    r"|\b(?:pwd?|senha|secret|t?otp|cv[vc]2?|(?:security|recovery|backup) (?:answer|code))\b"
)
_ABOUT_A_CREDENTIAL = re.compile(
    r"^(?:has|is|num|number|needs?|must)\b"
    r"|\b(?:type|kind|statu|count|length|policy|strength|algorithm|enabled|required|attempt|reset|day|name|scope)$"
    r"|\b(?:changed|updated|date|at|expir\w+)$"
)
_TOKEN_NAME = re.compile(r"\b(?:token|hash|hashed|digest|salt|pass|cookie|auth\w*ion|auth|credential)\b")
_KEY_NAME = re.compile(r"\b(?:key|session)\b")
_PIN_NAME = re.compile(r"\b(?:pin|pass)$")
_IDENTITY_NAME = re.compile(
    r"(?:ssn|iban|passport|personnummer|(?:phone|card|passport|security) ?(?:number|num|no)|national ?id)$"
)
_PERSONAL_NAME = re.compile(
    r"(?<!smart)(?<!head)(?<!micro)(?<!ear)(?<!\bi )(?<!\bi)phone|landline|\b(?:contact|ph)$"
    r"|telefon|passport|kontonummer|电 话|電 話|手 机|身 份 证|телефон"
    r"|\b(?:tel|mobile?|mob|cell|fax|handy|celular|movil|whatsapp|msisdn|iban|bban|routing|sort code|konto"
    r"|ssn|sin|nino?|nhs|tin|itin|cpf|dni|nif|bsn|pesel|aadhaa?r|pan|mrn|social (?:security|insurance))\b"
    r"|(?:account|acct|acc|card|cc|contact|licen[cs]e|insurance|identity|id) ?(?:number|num|no|nr)\b"
    r"|\b(?:national|tax|taxpayer|personal|citizen|government) ?(?:id|number|no|insurance|identi\w+)\b"
    r"|(?:^|\b(?:bank|credit|debit|payment|id) ?)(?:account|card)$"
)
_A_MEASURE = re.compile(
    r"\b(?:count|total|amount|balance|limit|price|cost|revenue|sale|bill|charge|user|subscriber|subscription|line)$"
    r"|\b(?:sold|issued|shipped|expense|spend|session|visit|unit|tonne|model)$"
)

_DATE_OR_FLAG = re.compile(r"\d{4}-\d\d-\d\d(?:[ T].*)?|[01yntf]|yes|no|true|false", re.IGNORECASE)
_AMOUNT_OR_DAY = re.compile(
    r"-?(?:0|[1-9]\d*)\.\d+|-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|-?[$€£¥₹] ?[\d.,]+|\d\d?[/.]\d\d?[/.](?:19|20)\d\d"
)
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.$:-]{12,}")
_SCRAMBLED = re.compile(r"\d[A-Za-z]|[a-z][A-Z]|[^\W_]{16}")
"""What a random key has, and a name such as `ORD-2024-000123` or `revenue_2024_q1` has not."""
_PIN = re.compile(r"\d{4,8}|[A-Za-z]{4,}\d\S*")
_DIGIT = re.compile(r"\d")
_A_STAND_IN = r"(?P<stand_in>\[hidden[\w ]*\])"
_SECRET_FORM = re.compile(
    r"""
      \$(?:2[abxy]|argon2\w*|scrypt|pbkdf2[\w-]*|apr1|[156yPH])\$[\w$./+=,-]{8,}  # password hashes
    | \b(?:pbkdf2|scrypt|argon2|bcrypt)[\w:]{0,40}\$\S{8,} | \{S?SHA\d*\}\S{8,}
    | (?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*  # JSON web tokens
    | -----BEGIN[A-Z\ ]*PRIVATE\ KEY-----[^-]*
    | \b(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|whsec_|AKIA|ASIA|AIza)
      (?=[A-Za-z_-]{0,80}+\d)[\w-]{16,}
    | (?<=://)[^/\s:@]+:[^/\s@]+(?=@)  # a login in a URL
    | (?i:(?:pass(?:word|wd)|pwd|secret|api[_\ -]?key|token)["']?
      (?:\s?=\s?|"\s?:\s?|:\s?(?=[^\s\d]{0,80}+\d))["']?[^\s"',;&]{4,})
    | \b[A-Z]{2}\d\d\ ?[A-Z\d]{4}(?:\ ?\d{4}){2}(?:\ ?[A-Z\d]{4}){0,4}(?:\ ?\d{1,3})?\b  # IBANs
    | (?<![\w-])\d{3}-\d\d-\d{4}(?![\w-])  # United States social security numbers
    | (?<![\w+])\+[1-9](?:[\ ()-]{0,2}\d){8,14}(?![\d=])  # phone numbers
    | (?<![\w.-])(?:\(\d{3}\)\ ?|(?:1-)?\d{3}[.-])\d{3}[.-]\d{4}(?![\w-])
    | (?i:\b(?:phone|tel|mobile|fax|account|card|passport|ssn)(?:\ (?:number|no))?(?:[.:\#"']|\ is){1,3}\ ?["']?)
      \(?\d(?:[\ ()/-]{0,2}\d){6,}
    | (?P<card>(?<![\w.])[2-6]\d{3}(?:[\ -]?\d{4}){3}(?!\d) | (?<![\w.])3\d{3}[\ -]?\d{6}[\ -]?\d{5}(?!\d))
    """,
    re.VERBOSE,
)


def secrets_in(text: str) -> list[str]:
    """Return the parts of a text that are credentials or personal numbers by their form alone."""
    return [found[0] for found in _SECRET_FORM.finditer(text) if not found["card"] or _passes_luhn(found["card"])]


def is_sensitive(name: str, value: Any) -> bool:
    """Tell whether a value of the column or relation `name` is, or holds, a credential or a personal number."""
    if value is None or isinstance(value, bool):
        return False
    text = _as_text(value)
    if not text or _DATE_OR_FLAG.fullmatch(text):
        return False
    return is_named_as_sensitive(name, text) or bool(secrets_in(text))


def sensitive_columns(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> set[str]:
    """Return the columns that hold sensitive values, judged by these rows.

    In a table of settings, the column after the one that says `smtp_password` is among them.
    """
    columns = list(zip(*rows, strict=True))
    found = set()
    for name, cells in zip(names, columns, strict=False):
        filled = {cell for cell in cells if cell not in (None, "")}
        if sum(is_sensitive(name, cell) for cell in filled) > SHARE_OF_A_SENSITIVE_COLUMN * len(filled):
            found.add(name)
    for row in rows:
        for name, (label, value) in zip(names[1:], pairwise(row), strict=True):
            if _labels_a_secret(label, name, value) and not _may_be_a_figure(label, value):
                found.add(name)
    return found


def is_given(value: Any, question: str) -> bool:
    """Tell whether the question holds this value itself, with or without its spaces and punctuation."""
    bare = _without_punctuation(_as_text(value))
    if len(bare) < SHORTEST_SECRET:
        return bool(bare and re.search(_pattern_of(_as_text(value)), question))
    return bare in _without_punctuation(question)


def without_secrets(text: str, known: Iterable[str] = ()) -> str:
    """Return the text with the `known` secrets hidden, and any others that show by their form."""
    return with_secrets_replaced(text, [*known, *secrets_in(text)], lambda secret: HIDDEN)


def with_secrets_replaced(text: str, secrets: Iterable[str], stand_in: Callable[[str], str]) -> str:
    """Return the text with a stand-in wherever it has one of these secrets."""
    present = _longest_first(secret for secret in secrets if secret and secret in text)
    if not present:
        return text
    pattern = "|".join([_A_STAND_IN, *map(_pattern_of, present)])
    return re.sub(pattern, lambda found: found["stand_in"] or stand_in(found[0]), text)


class Placeholders:
    """Stand-ins for sensitive values during one question. The model points at one, and code puts the value back.

    Equal values get the same stand-in, so they can still be counted and compared.
    """

    def __init__(self, question: str) -> None:
        self._question = question
        self._by_value: dict[Any, str] = {}
        self._by_placeholder: dict[str, Any] = {}

    def hide(self, name: str, value: Any) -> Any:
        """Return what the model may see of a value of the column or relation `name`."""
        if is_sensitive(name, value):
            return self._hidden(name, value)
        return value

    def hide_rows(
        self, names: Sequence[str], rows: dict[int, tuple[Any, ...]], secret_columns: Collection[int] = ()
    ) -> dict[int, tuple[Any, ...]]:
        """Return what the model may see of these rows, under the same ids. It sees no cell of the `secret_columns`."""
        return {number: self._hide_row(names, row, secret_columns) for number, row in rows.items()}

    def hide_text(self, text: str, known: Iterable[str] = ()) -> str:
        """Return a text with stand-ins for the `known` secrets, and for any others that show by their form."""
        return with_secrets_replaced(text, [*known, *secrets_in(text)], lambda secret: self._placeholder("", secret))

    def hidden_values(self) -> list[Any]:
        """Return the values that have been given a stand-in."""
        return list(self._by_value)

    def reveal(self, shown: Any) -> Any:
        """Return a value, a text or a list with each stand-in replaced by its value."""
        if isinstance(shown, list | tuple):
            return [self.reveal(each) for each in shown]
        if not isinstance(shown, str):
            return shown
        if shown in self._by_placeholder:
            return self._by_placeholder[shown]
        return re.sub(r"\[hidden \d+\]", lambda found: str(self._by_placeholder.get(found[0], found[0])), shown)

    def _hide_row(self, names: Sequence[str], row: tuple[Any, ...], secret_columns: Collection[int]) -> tuple[Any, ...]:
        shown = []
        for position, (name, label, value) in enumerate(zip(names, ("", *row), row, strict=False)):
            if position in secret_columns and value not in (None, ""):
                shown.append(self._placeholder(name, value))
            elif _labels_a_secret(label, name, value):
                shown.append(self._hidden(label, value))
            else:
                shown.append(self.hide(name, value))
        return tuple(shown)

    def _hidden(self, name: str, value: Any) -> Any:
        text = _as_text(value)
        parts = secrets_in(text)
        if is_named_as_sensitive(name, text) or parts in ([], [text]):
            return self._placeholder(name, value)
        return self.hide_text(text)  # the rest of a note is still needed

    def _placeholder(self, name: str, value: Any) -> Any:
        if is_given(value, self._question) or self._asks_about_its_digits(name, value):
            return value
        if value not in self._by_value:
            placeholder = f"[hidden {len(self._by_value) + 1}]"
            self._by_value[value] = placeholder
            self._by_placeholder[placeholder] = value
        return self._by_value[value]

    def _asks_about_its_digits(self, name: str, value: Any) -> bool:
        """Recognise a question such as "Whose phone starts with 212?", which cannot be answered from a stand-in."""
        names_the_column = set(name_words(name)) & set(name_words(self._question))
        runs = re.findall(r"\d{3,}", self._question)
        return bool(names_the_column) and any(run in _without_punctuation(_as_text(value)) for run in runs)


def secrets_of(answer: Any, question: str = "") -> set[str]:
    """Return the sensitive values of an answer or of its JSON, other than those that the question gives."""
    listed = {secret for secret in answer.get("secrets") or () if not is_given(secret, question)}
    return listed | secrets_behind(answer.get("evidence") or (), question)


def secrets_behind(evidence: Iterable[Evidence | Mapping[str, Any]], question: str = "") -> set[str]:
    """Return the sensitive values in an answer's evidence, other than those that the question gives."""
    found: set[str] = set()
    for item in evidence:
        if isinstance(item, Evidence):
            found.update(_secrets_shown_by(as_data(item), question))
        elif isinstance(item, Mapping) and "kind" in item:  # a user's own module may keep anything as evidence
            found.update(_secrets_shown_by(item, question))
    return found


def _secrets_shown_by(item: Mapping[str, Any], question: str) -> Iterator[str]:
    placeholders = Placeholders(question)
    if item["kind"] == "triple":
        placeholders.hide(item["relation"], item["tail"])
    elif item["kind"] in ("query", "cells"):
        rows = dict(enumerate(map(tuple, item["rows"])))
        placeholders.hide_rows(item["columns"], rows, item.get("secret_columns", ()))
    for value in placeholders.hidden_values():
        yield from (str(value), _as_text(value))


def is_named_for_secrets(name: str) -> bool:
    """Tell whether a column of this name may hold credentials or personal numbers."""
    return bool(_kinds_named(name))


def is_named_as_sensitive(name: str, text: str) -> bool:
    """Tell whether a text would be a secret in a column of this name."""
    kinds = _kinds_named(name)
    if "credential" in kinds and (len(text) >= SHORTEST_SECRET or len(_DIGIT.findall(text)) > 2):
        return True
    if "identity" in kinds and _DIGIT.search(text):
        return True
    if "token" in kinds and _OPAQUE.fullmatch(text):
        return True
    if "key" in kinds and _OPAQUE.fullmatch(text) and _SCRAMBLED.search(text):
        return True
    if "pin" in kinds and _PIN.fullmatch(text):
        return True
    return "personal" in kinds and len(_DIGIT.findall(text)) >= FEWEST_DIGITS and not _AMOUNT_OR_DAY.fullmatch(text)


@lru_cache(maxsize=4096)
def _kinds_named(name: str) -> frozenset[str]:
    """Return the kinds of sensitive value that a column of this name may hold."""
    spelled = " ".join(name_words(name)).rstrip("0123456789 ")
    kinds = {
        "credential": _CREDENTIAL_NAME.search(spelled) and not _ABOUT_A_CREDENTIAL.search(spelled),
        "identity": _IDENTITY_NAME.search(spelled),
        "token": _TOKEN_NAME.search(spelled),
        "key": _KEY_NAME.search(spelled),
        "pin": _PIN_NAME.search(spelled),
        "personal": _PERSONAL_NAME.search(spelled) and not _A_MEASURE.search(spelled),
    }
    return frozenset(kind for kind, is_named in kinds.items() if is_named)


def _labels_a_secret(label: Any, name: str, value: Any) -> bool:
    """Tell whether the cell before a column such as `value` names the secret that this column holds."""
    if not holds_values(name) or not isinstance(label, str) or len(label) > LONGEST_FIELD_NAME:
        return False
    return is_sensitive(label, value)


def _may_be_a_figure(label: str, value: Any) -> bool:
    """Tell whether only its label makes a number look personal, as "Mobile" does to the revenue of that segment."""
    return not isinstance(value, str) and _kinds_named(label) == {"personal"} and not secrets_in(_as_text(value))


@lru_cache(maxsize=4096)
def holds_values(name: str) -> bool:
    """Tell whether a column of this name holds the values of settings, which the column before it names."""
    return name_words(name)[-1:] in (["value"], ["val"], ["setting"], ["data"], ["content"])


def _longest_first(secrets: Iterable[str]) -> list[str]:
    """Sort secrets, the longest first, since one may be part of another."""
    return sorted(set(secrets), key=lambda secret: (-len(secret), secret))


def _pattern_of(secret: str) -> str:
    """Return a pattern that finds a secret. A short one counts only as a whole word or number."""
    if len(secret) >= SHORTEST_SECRET:
        return re.escape(secret)
    return rf"(?<![\w.])(?<!\d,){re.escape(secret)}(?!\w|[.,]\d)"


def _as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip()


def _without_punctuation(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


def _passes_luhn(number: str) -> bool:
    total = 0
    for position, digit in enumerate(reversed(_DIGIT.findall(number))):
        weighted = int(digit) * (1 + position % 2)
        total += weighted // 10 + weighted % 10
    return total % 10 == 0
