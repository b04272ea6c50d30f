"""What a collection's files are about, and the words in which a small model is asked for a column of their table."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sourcewise.core.source import SourceText
from sourcewise.core.text import STOPWORDS, first_words, singular_name, words
from sourcewise.lm.grammars import one_of
from sourcewise.lm.module import Module
from sourcewise.lm.stage import Stage
from sourcewise.programs.extract.fields import Field
from sourcewise.signatures.sketching import (
    OF_A_RECORD,
    RECORD_EXAMPLES,
    ROLE_EXAMPLES,
    WHERE_A_PARTY_IS,
    WHETHER_IT_HAS,
    ClassifyRecord,
    NameRecord,
    NameRole,
)
from sourcewise.sources.documents.document import Document

FILES_COUNTED = 50
WORDS_COUNTED = 500
COMMON_WORDS = 25
SHORTEST_NOUN = 4
_ANY_PARTY = re.compile(r"(?:org|organi[sz]ation|company|firm|business|group|entity|party|person)(?:_name)?")
_A_PLACE = re.compile(r"(?:(?P<whose>[a-z]+)_)?(?P<place>city|town|county|region|country)(?:_name)?")
_A_VERB = re.compile(r"\b(?:is|was|has|had|needs?|requires?|must|can|\w+ed)\b")


@dataclass(frozen=True)
class Subject:
    """What each file is about, as "loan", and whom, as "borrower"."""

    record: str
    party: str
    is_a_deal: bool
    """Whether it has no place of its own, so that its town is its party's."""

    def fields_for(self, types: Mapping[str, str]) -> list[Field]:
        """Return the field that fills each column. `amount` and `loan_amount` get the same, which is then read once."""
        fields = {column: self._field_for(column, field_type) for column, field_type in types.items()}
        # A sketch that has both `company` and `borrower` means two things by them.
        names = Counter(field.name for field in fields.values())
        return [
            field if names[field.name] == 1 else self._as_it_is(column, field.type) for column, field in fields.items()
        ]

    def only_labels(self, column: str) -> bool:
        """Tell whether a column is the record's own name or id."""
        return self._name_of(column) in ("name", "id")

    def _field_for(self, column: str, field_type: str) -> Field:
        """Return a column's field, which says whose it is: most files name two parties, and the places of both."""
        if field_type == "boolean":
            said = column.replace("_", " ")
            description = said if _A_VERB.search(said) else WHETHER_IT_HAS.format(record=self.record, column=said)
            return Field(column, field_type, description)
        name = self._name_of(column)
        place = _A_PLACE.fullmatch(name)
        if place and self._is_the_partys(place["whose"]):
            return Field(place["place"], field_type, WHERE_A_PARTY_IS.format(column=place["place"], party=self.party))
        return self._as_it_is(self.party if _ANY_PARTY.fullmatch(name) else name, field_type)

    def _as_it_is(self, column: str, field_type: str) -> Field:
        return Field(column, field_type, OF_A_RECORD.format(column=column.replace("_", " "), record=self.record))

    def _name_of(self, column: str) -> str:
        return "name" if column == self.record else column.removeprefix(f"{self.record}_")

    def _is_the_partys(self, whose: str | None) -> bool:
        if whose is None:
            return self.is_a_deal
        return whose == self.party or bool(_ANY_PARTY.fullmatch(whose))


class SubjectFinder(Module):
    """Asks what the files are about. It sees no question, so that all get the same words, and share their fields."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self.name_record = Stage(NameRecord, f"{place}.name_record")
        self.name_role = Stage(NameRole, f"{place}.name_role", examples=ROLE_EXAMPLES)
        self.classify_record = Stage(ClassifyRecord, f"{place}.classify_record", examples=RECORD_EXAMPLES)

    def forward(self, documents: Sequence[Document], files: SourceText) -> Subject:
        """Return the subject. Its record is one of the words that most of the files use."""
        common = _commonest_words(documents) or ["file"]
        named = self.name_record(files=files, common_words=", ".join(common), grammar=f"root ::= {one_of(common)}")
        record = singular_name(named.record)
        party = self.name_role(files=files, record=record).role
        return Subject(record, party, self.classify_record(record=record).kind == "deal")


def _commonest_words(documents: Sequence[Document]) -> list[str]:
    counts: Counter[str] = Counter()
    for document in documents[:FILES_COUNTED]:
        used = dict.fromkeys(words(first_words(document.text, WORDS_COUNTED)))
        counts.update(word for word in used if word.isalpha() and len(word) >= SHORTEST_NOUN and word not in STOPWORDS)
    return [word for word, _ in counts.most_common(COMMON_WORDS)]
