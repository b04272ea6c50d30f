import io
import re
import shlex
import shutil

import openpyxl
import pytest
from conftest import ROOT
from pdfs import lines, write_pdf
from scripted import by_field, field_of

import sourcewise
from sourcewise.cli.reference import reference
from sourcewise.programs.registry import PROGRAMS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SERVERS = ("dashboard", "serve")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)


def test_the_command_reference_is_current():
    assert (ROOT / "docs" / "commands.md").read_text() == reference(), "run `make reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", page.read_text())
    ):
        assert (page.parent / target).exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_every_setting_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    settings = {name for program in PROGRAMS.values() for name in program.settings_type.model_fields}
    assert [name for name in settings if not re.search(rf"[` ]{name}[`=]", manual)] == []


def test_the_readmes_examples_run(cli, server, write, shop, tmp_path, monkeypatch, capsys):
    for name in ("lease.pdf", "report.pdf"):
        write_pdf(tmp_path / name, lines("The notice period is 45 days."))
    workbook = openpyxl.Workbook()
    for row in (["region", "amount"], ["North", 5]):
        workbook.active.append(row)
    workbook.save(tmp_path / "sales.xlsx")
    shutil.copy(shop, "shop.sqlite")
    shutil.copytree(ROOT / "examples", "examples")
    write("orders.csv", "customer,amount\n1,5\n")
    write("customers.csv", "id,country\n1,Peru\n")
    write("terms.txt", "A regular has bought twice.")
    monkeypatch.setattr("sys.stdin", io.StringIO("How many regulars?\n"))
    write("book.txt", "She leaves because it rains.")
    write("music.ttl", "@prefix : <urn:x:> . :Abbey_Road :producer :George_Martin .")
    replies = {"WriteSql": lambda call: "SELECT 1", "WordQuestion": lambda call: field_of(call, "Draft")}
    server.script = by_field(text=lambda call: replies.get(call.stage, lambda _: "45 days")(call))
    model = sourcewise.connect("scripted", base_url=server.url)
    monkeypatch.setattr(sourcewise, "connect", lambda *_, **__: model)
    monkeypatch.setattr("sourcewise.programs.base.resolve_model", lambda _: model)

    def run(command):
        result = cli(*command, *(["--no-track"] if command[0] in ("compile", "eval") else []))
        assert result.status == 0, (command, result.err)
        return result.out

    commands = [
        shlex.split(line, comments=True) for block in blocks("sh") for line in block.replace("\\\n", "").splitlines()
    ]
    ours = [command[1:] for command in commands if command[:1] == ["sourcewise"] and command[1] not in SERVERS]
    assert len(ours) > 8
    printed = {command[0]: run(command) for command in ours}
    assert "Verdict:" in printed["compare"]

    (own_questions,) = blocks("text")
    write("questions.csv", own_questions)
    for command in ours:
        if command[0] in ("compile", "eval"):
            run([*command, "--source", "shop.sqlite"])
    for block in blocks("python"):
        exec(block, {})
    assert "SELECT 1" in capsys.readouterr().out
