"""Invoices, contracts and statements whose cells wrap, as a typesetting library lays them out."""

import pytest
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import Paragraph, SimpleDocTemplate, Spacer, Table

import sourcewise


def wrapped(text):
    return Paragraph(text, getSampleStyleSheet()["BodyText"])


@pytest.fixture
def lines_of(tmp_path):
    def read(*parts):
        path = tmp_path / "form.pdf"
        SimpleDocTemplate(str(path)).build(list(parts))
        return sourcewise.open_source(path).text.splitlines()

    return read


@pytest.mark.parametrize("alignment", ["TOP", "MIDDLE", "BOTTOM"])
def test_an_invoices_last_item_keeps_its_amount_above_the_totals(lines_of, alignment):
    rows = [
        ["#", "Description", "Qty", "Price", "Discount", "Amount"],
        ["1", wrapped("Yearly upkeep of the harbour crane, with parts and two visits"), "1", "900.00", "", "900.00"],
        ["2", "Rope, 20 mm", "40", "3.50", "10%", "126.00"],
        ["3", wrapped("Delivery and unloading at the north quay"), "", "", "", "45.00"],
        ["", "", "", "", "Subtotal", "1,071.00"],
        ["", "", "", "", "VAT 25%", "267.75"],
        ["", "", "", "", "Total", "1,338.75"],
    ]
    style = [("ALIGN", (2, 0), (-1, -1), "RIGHT"), ("VALIGN", (0, 0), (-1, -1), alignment)]
    lines = lines_of(Table(rows, colWidths=[20, 170, 40, 60, 60, 70], style=style))
    assert "3 | Delivery and unloading at the north quay |  |  |  | 45.00" in lines


def test_a_tall_cell_stays_with_the_figures_at_its_foot(lines_of):
    rows = [
        ["Date", "Details", "Paid out", "Paid in", "Balance"],
        ["01 Mar", "Brought forward", "", "", "1,000.00"],
        ["05 Mar", "SALARY", "", "2,100.00", "3,100.00"],
        ["09 Mar", "TRANSFER\nTO SAVINGS\nMONTHLY", "500.00", "", "2,600.00"],
    ]
    lines = lines_of(Table(rows, colWidths=[50, 190, 70, 70, 70], style=[("ALIGN", (2, 0), (-1, -1), "RIGHT")]))
    assert "09 Mar | TRANSFER TO SAVINGS MONTHLY | 500.00 |  | 2,600.00" in lines


def test_signatures_side_by_side_do_not_cut_the_table_above_them(lines_of):
    cap = "means 15% of the fee that is due for the month in which the service has failed, before tax."
    terms = [['"Term"', "means 24 months."], [wrapped('"Service Credit Cap"'), wrapped(cap)], ['"Notice"', "90 days."]]
    signatures = [["SUPPLIER", "CUSTOMER"], ["Name: Ada Brook", "Name: Tom Reed"], ["Title: Director", "Title: Buyer"]]
    lines = lines_of(
        Table(terms, colWidths=[90, 340], style=[("VALIGN", (0, 0), (-1, -1), "TOP")]),
        Spacer(1, 20),
        Table([signatures[0], ["By: ________", "By: ________"], *signatures[1:]], colWidths=[220, 220]),
    )
    assert f'"Service Credit Cap" | {cap}' in lines
    assert "Name: Tom Reed" in lines
