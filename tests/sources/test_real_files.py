"""Real files from public repositories, where they are at hand beside the benchmark data."""

import pytest

import sourcewise


@pytest.fixture
def described(shared):
    def describe(name):
        if not (path := shared.parent / "files" / name).exists():
            pytest.skip("the real files are absent")
        return sourcewise.open_source(path).describe(dump=True)

    return describe


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("background-checks.pdf", "\nAlaska | 209 | 3,062 |"),
        ("scotus-transcript-p1.pdf", "for oral\nargument"),
        ("la-precinct-bulletin-2014-p1.pdf", "247 | NO | 142"),
        ("libreoffice-form.pdf", "First Name | Alice"),
        ("equations.docx", "a^2+b^2=c^2"),
        ("docx-tables.docx", "a | c | d\n\ne |  | d"),
        ("multicolumn.pdf", "two columns filled\nwith"),
        ("SPARSE-2024-INV-1234_borderless_table.pdf", "SKU-9201 |  | 780 | 778 |  | OK"),
        ("all-number-table.pdf", "400.01 | 3\n600.01 | 5"),
        ("table-curves-example.pdf", "Pruritus | Uncommon | Uncommon |"),
        ("netflix-10q.pdf", "\nMarketing | 627,168 | 574,960 | 1,182,530 | 1,130,938\n"),
        ("netflix-10q.pdf", "| June 30, 2023 | December 31, 2022\n| (unaudited)\nAssets\n"),
        ("netflix-10q.pdf", "\nTotal | 1,849,324 |  | 1,849,324\n"),
        ("india-budget.pdf", "Nuclear Power Schemes | 296.00 | 674.00 | 970.00 | 739.59 | ... |"),
        ("table_mislabeled_as_picture.pdf", "take assignments to\nrepresent people"),
        ("right_to_left_01.pdf", "\nتعتبر البرمجة بلغة R و Python"),
        ("scan-linn.pdf", "RECORD and PLAY,\nthen play your MIDI keyboard"),
        ("textbox.docx", "Student falls ill"),
        ("docx_list_resumed_numbering.docx", "3. Third"),
    ],
)
def test_a_document_is_read_right_with_no_warning(described, name, right):
    source = described(name)
    assert right in source["text"]
    assert not source["warnings"]


@pytest.mark.parametrize(
    ("name", "stamp"), [("multi-column-2p.pdf", "arXiv:"), ("federal-register-2020-17221.pdf", "jbell")]
)
def test_a_margin_stamp_is_a_paragraph_of_its_own(described, name, stamp):
    text = described(name)["text"]
    assert text.count(stamp) == text.count(f"\n\n{stamp}") > 0


def test_grouped_columns_keep_their_years(described):
    tables = described("2023-half-year-analyses-by-segment.xlsx")["tables"]
    goodwill = [column["name"] for table in tables for column in table["columns"] if "goodwill" in column["name"]]
    assert [name.split()[1] for name in goodwill] == ["2023", "2022", "2023", "2022"]
