"""The numbers of a Word file's clauses, as Word shows them."""

import re

import docx
import pytest
from conftest import CASES
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given
from hypothesis import strategies as st

import sourcewise
from sourcewise.sources.documents.list_numbers import list_number


def level(depth, style, template, more="", start=1):
    settings = f'<w:start w:val="{start}"/><w:numFmt w:val="{style}"/>{more}<w:lvlText w:val="{template}"/>'
    return f'<w:lvl w:ilvl="{depth}">{settings}</w:lvl>'


def definition(*levels, number=90):
    return f'<w:abstractNum w:abstractNumId="{number}">{"".join(levels)}</w:abstractNum>' + listing(number, number)


def listing(number, based_on, overrides=""):
    return f'<w:num w:numId="{number}"><w:abstractNumId w:val="{based_on}"/>{overrides}</w:num>'


def clause(depth, number=90, style="Normal", content="<w:r><w:t>Text</w:t></w:r>", mark=""):
    numbering = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{number}"/></w:numPr>' if depth is not None else ""
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{numbering}<w:rPr>{mark}</w:rPr></w:pPr>{content}</w:p>'


def clauses(*depths, **settings):
    return "".join(clause(depth, **settings) for depth in depths)


def elements(xml):
    return list(parse_xml(f"<w:body {nsdecls('w')}>{xml}</w:body>"))


@pytest.fixture
def numbers(tmp_path):
    def read(lists, body, styles=""):
        document = docx.Document()
        document.part.numbering_part.element.extend(elements(lists))
        document.styles.element.extend(elements(styles))
        document.element.body[:0] = elements(body)
        document.save(tmp_path / "contract.docx")
        text = sourcewise.open_source(tmp_path / "contract.docx").text
        return [block.removesuffix("Text").strip() for block in text.split("\n\n")]

    return read


DECIMAL = definition(level(0, "decimal", "%1."), level(1, "decimal", "%1.%2"), level(2, "lowerLetter", "(%3)"))
RESTART = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'


def test_clauses_are_numbered_as_word_shows_them():
    text = sourcewise.open_source(CASES / "docx-clause-numbers.docx").text
    assert [block.split()[0] for block in text.split("\n\n")[1:]] == ["1.", "1.1", "2.", "2.1", "(a)"]


@pytest.mark.parametrize(
    ("lists", "body", "expected"),
    [
        pytest.param(
            definition(level(0, "upperRoman", "ARTICLE %1"), level(1, "decimalZero", "Section %1.%2", "<w:isLgl/>")),
            clause(0, style="Heading1") + clauses(1, 1) + clause(0, style="Heading1") + clause(1, style="Heading2"),
            ["ARTICLE I", "Section 1.01", "Section 1.02", "ARTICLE II", "Section 2.01"],
            id="articles and sections",
        ),
        pytest.param(
            definition(level(0, "decimal", "§ %1"), level(1, "decimal", "(%2)"), level(2, "lowerRoman", "%3)")),
            clauses(0, 1, 1, 2, 2, 0, 1),
            ["§ 1", "(1)", "(2)", "i)", "ii)", "§ 2", "(1)"],
            id="paragraphs in brackets",
        ),
        pytest.param(
            definition(level(0, "decimal", "%1.", start=7), level(1, "decimal", "%1.%2")),
            clauses(0, 0, style="Heading1") + clause(1),
            ["7.", "8.", "8.1"],
            id="a later start",
        ),
        pytest.param(
            DECIMAL + listing(91, 90) + listing(92, 90, RESTART),
            clauses(0, 0) + clause(0, 91) + clause(0, 92) + clause(1, 92) + clause(0, 92),
            ["1.", "2.", "3.", "1.", "1.1", "2."],
            id="continued, and restarted for a schedule",
        ),
        pytest.param(
            definition(level(0, "upperLetter", "Part %1"), level(1, "decimal", "%2.", '<w:lvlRestart w:val="0"/>')),
            clauses(0, 1, 1, 0, 1),
            ["Part A", "1.", "2.", "Part B", "3."],
            id="running through the parts",
        ),
        pytest.param(
            definition(level(0, "ordinalText", "%1:"), level(1, "cardinalText", "Rule %2", start=21)),
            clauses(0, 0, 1),
            ["First:", "Second:", "Rule Twenty-one"],
            id="in words",
        ),
        pytest.param(
            DECIMAL,
            clause(0)
            + clause(0, content="<w:del><w:r><w:delText>Gone</w:delText></w:r></w:del>", mark="<w:del/>")
            + clause(0, content="<w:r><w:rPr><w:vanish/></w:rPr><w:t>Draft</w:t></w:r>", mark="<w:vanish/>")
            + clause(0),
            ["1.", "2."],
            id="a deleted and a hidden clause",
        ),
        pytest.param(
            DECIMAL,
            clause(0)
            + "<w:tbl><w:tblGrid><w:gridCol/><w:gridCol/></w:tblGrid>"
            + f"<w:tr><w:tc>{clause(1, content='')}</w:tc><w:tc>{clause(2)}</w:tc></w:tr></w:tbl>"
            + clause(1),
            ["1.", "1.1 | (a)", "1.2"],
            id="in a table",
        ),
        pytest.param(DECIMAL, clauses(1, 0), ["1.1", "2."], id="a skipped level"),
        pytest.param(definition(level(0, "bullet", "•")), clauses(0, 0), ["-", "-"], id="bullets"),
    ],
)
def test_a_contracts_style_of_numbering_is_kept(numbers, lists, body, expected):
    assert numbers(lists, body) == expected


def test_numbers_come_through_styles_and_list_styles(numbers):
    held = definition(
        '<w:styleLink w:val="Legal"/>',
        level(0, "decimal", "%1", '<w:pStyle w:val="One"/>'),
        level(1, "decimal", "%1.%2", '<w:pStyle w:val="Two"/>'),
    )
    lists = held + definition('<w:numStyleLink w:val="Legal"/>', number=91)
    settings = {
        "One": '<w:pPr><w:numPr><w:numId w:val="91"/></w:numPr></w:pPr>',
        "Two": '<w:basedOn w:val="One"/>',
        "Bold": '<w:basedOn w:val="Two"/>',
    }
    styles = "".join(
        f'<w:style w:type="paragraph" w:styleId="{name}"><w:name w:val="{name}"/>{own}</w:style>'
        for name, own in settings.items()
    )
    body = "".join(clause(None, style=name) for name in settings) + clause(0, number=0, style="One")
    assert numbers(lists, body, styles) == ["1", "1.1", "1.2", ""]


@given(
    st.sampled_from(["lowerLetter", "upperRoman", "ordinal", "ordinalText", "chineseCounting"]), st.integers(0, 4100)
)
def test_neighbouring_items_never_share_a_number(style, number):
    assert list_number(number, style) != list_number(number + 1, style)


def test_html_lists_keep_their_numbers(write):
    page = "<ol type=i><li>Pay<li value=4>Leave<li>Sue</ol><ol reversed><li>Two<li>One</ol>"
    text = sourcewise.open_source(write("terms.html", page)).text
    assert text.split("\n\n") == ["i. Pay", "iv. Leave", "v. Sue", "2. Two", "1. One"]


def test_a_real_contract_has_every_section_that_it_cites(shared):
    text = sourcewise.open_source(shared.parent / "files" / "cloud-agreement.docx").text
    cited = set(re.findall(r"Section (\d+(?:\.\d+)?) \(([A-Z]\w+)", text))
    assert ("2.1", "Restrictions") in cited
    assert "\n2.1 Restrictions on Customer." in text
    assert [number for number, _ in cited if not re.search(rf"^{number}\.? ", text, re.MULTILINE)] == []


@pytest.mark.parametrize(
    ("name", "starts"),
    [
        ("docx_list_resumed_numbering.docx", ["1.", "2.", "3."]),
        ("textbox.docx", ["1.", "2."]),
        ("docx-tables.docx", []),
        ("equations.docx", []),
    ],
)
def test_other_real_files_keep_their_numbers_and_gain_no_warning(shared, name, starts):
    source = sourcewise.open_source(shared.parent / "files" / name)
    assert (re.findall(r"^\d+\.(?= )", source.text, re.MULTILINE), source.warnings) == (starts, ())
