from contextlib import suppress
from datetime import date

from hypothesis import given
from hypothesis import strategies as st

from sourcewise.programs.extract import Field
from sourcewise.programs.extract.checking import Reply, checked_cell
from sourcewise.programs.extract.fields import TYPES
from sourcewise.programs.extract.values import Conventions, NoValueError, value_of
from sourcewise.sources.documents.document import Extracted
from sourcewise.sources.documents.reading import document_of

PIECES = ["1", "20", "000", ",", ".", " ", "-", "/", "(", ")", "$", "%", "e9", "m", "May", "ſix", "٣", "years", "\n"]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join).filter(str.strip)


def copied(text, type_name, reply):
    document = document_of("a.txt", Extracted(text))
    return checked_cell(Reply(reply, is_copied=True), Field("x", type_name), [document.whole()], Conventions(text))


@given(st.integers(0, 10**11), st.sampled_from(["${:,.2f}", "USD {:.2f}", "{:,.2f} euros"]))
def test_a_copied_amount_keeps_its_value(cents, form):
    written = form.format(cents / 100)
    assert copied(f"The fee is {written}, due at once.", "number", written).value == cents / 100


@given(st.dates(date(1950, 1, 1), date(2099, 1, 1)), st.sampled_from(["%d %B %Y", "%b %d, %Y", "%Y-%m-%d", "%d-%b-%Y"]))
def test_a_copied_date_keeps_its_day(day, form):
    written = day.strftime(form)
    assert copied(f"In clause 4, it starts on {written}.", "date", written).value == day.isoformat()


@given(texts, texts, st.sampled_from(TYPES))
def test_a_copied_value_has_a_passage_of_the_text_or_is_not_kept(text, reply, type_name):
    for said in (reply, text):
        cell = copied(text, type_name, said)
        assert cell.value is None or text[cell.passage.start : cell.passage.end] == cell.passage.text
        with suppress(NoValueError):
            assert value_of(said, Field("x", type_name), Conventions(text)) is not None
