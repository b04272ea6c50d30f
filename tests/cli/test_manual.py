"""The manual's examples run, as do those of the released manuals, on a scripted model."""

import io
import json
import re
import shlex
import shutil

import dspy
import openpyxl
import pytest
from conftest import QUESTIONS, ROOT
from pdfs import lines, write_pdf
from scripted import Reply, field_of, first_option

import sourcewise
from sourcewise.cli.reference import reference
from sourcewise.programs.registry import PROGRAMS

README = ROOT / "README.md"
DOCS = ROOT / "docs"
PAGES = [README, *sorted(DOCS.glob("*.md"))]
RELEASE_0_2 = ROOT / "tests" / "manuals" / "0.2"
RELEASE_0_3 = ROOT / "tests" / "manuals" / "0.3"
SERVERS = ("dashboard", "serve", "mcp")
FOLDERS = ("sourcewise", "experiments", "optimizers", "programs", "signatures", "scripts", "tests", ".ci")
COUNT = "SELECT count(*) FROM customers"


def each_page(*pages):
    """Run a test once for each of these pages."""
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    """Return the page's fenced blocks in this language."""
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands_in(page):
    """Return the arguments of each `sourcewise` command that the page shows."""
    commands = []
    for block in blocks(page, "sh"):
        for line in block.replace("\\\n", "").splitlines():
            words = shlex.split(line, comments=True)
            if "sourcewise" in words:
                commands.append(words[words.index("sourcewise") + 1 :])
    return commands


def run_python(page, replacements=None):
    """Run the page's Python blocks in order, and return the names that they define."""
    names = {"sourcewise": sourcewise}
    for block in blocks(page, "python"):
        for placeholder, value in (replacements or {}).items():
            block = block.replace(placeholder, value)
        exec(block, names)
    return names


def reply_to_examples(call):
    """Give every stage a reply that it can use."""
    if call.stage == "WriteSql":
        return "SELECT 1"
    if call.stage == "WordQuestion":
        return field_of(call, "Draft")
    if call.field:
        return first_option(call)
    return "45 days"


@pytest.fixture
def workspace(server, write, shop, films, tmp_path, monkeypatch):
    """The files that the examples name, with the scripted model in place of every other."""
    for name in ("lease.pdf", "report.pdf"):
        write_pdf(tmp_path / name, lines("The notice period is 45 days."))
    workbook = openpyxl.Workbook()
    for row in (["region", "amount"], ["North", 5]):
        workbook.active.append(row)
    workbook.save(tmp_path / "sales.xlsx")
    workbook.save(tmp_path / "targets.xlsx")
    (tmp_path / "contracts").mkdir()
    write("contracts/acme.txt", "The monthly fee is 45 euros. The contract renews automatically.")
    shutil.copy(shop, "shop.sqlite")
    shutil.copytree(ROOT / "examples", "examples")
    write("orders.csv", "customer,amount\n1,5\n")
    write("customers.csv", "id,country\n1,Peru\n")
    write("terms.txt", "A regular has bought twice.")
    write("book.txt", "She leaves because it rains.")
    write("music.ttl", "@prefix : <urn:x:> . :Abbey_Road :producer :George_Martin .")
    monkeypatch.setattr("sys.stdin", io.StringIO("How many regulars?\n"))

    server.script = reply_to_examples
    model = sourcewise.connect("scripted", base_url=server.url)
    monkeypatch.setattr(sourcewise, "connect", lambda *_, **__: model)
    monkeypatch.setenv("SOURCEWISE_MODEL", f"local/{tmp_path}/absent.gguf")  # so no example can load the default
    with dspy.context(lm=model):
        yield


@pytest.fixture
def run(cli):
    """Run a command, which must succeed, and return what it printed. A server's flags are only parsed."""

    def run_command(command):
        if command[0] in SERVERS:
            command = [*command, "--help"]
        if command[0] in ("compile", "eval"):
            command = [*command, "--no-track"]
        result = cli(*command)
        assert result.status == 0, (command, result.err)
        return result.out

    return run_command


def test_the_command_reference_is_current():
    assert (DOCS / "commands.md").read_text() == reference(), "run `make reference`"


@each_page(*PAGES, ROOT / "CHANGELOG.md")
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", page.read_text())
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        assert (page.parent / target).exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    assert [page.name for page in DOCS.glob("*.md") if f"](docs/{page.name})" not in README.read_text()] == []


def test_every_setting_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    settings = {name for program in PROGRAMS.values() for name in program.settings_type.model_fields}
    assert [name for name in settings if not re.search(rf"[` ]{name}[`=]", manual)] == []


@each_page(*PAGES)
def test_the_commands_and_flags_on_a_page_exist(page, cli):
    for command in commands_in(page):
        result = cli(*command, "--help")
        assert result.status == 0, (command, result.err)


@each_page(README, RELEASE_0_3 / "README.md")
def test_the_readmes_examples_run(page, workspace, run, write, capsys):
    (own_questions,) = blocks(page, "csv")
    write("questions.csv", own_questions)
    commands = commands_in(page)
    assert len(commands) > 8
    printed = {command[0]: run(command) for command in commands}
    assert "Verdict:" in printed["compare"]
    run_python(page)
    assert "SELECT 1" in capsys.readouterr().out


def test_the_readme_of_release_0_2_runs(workspace, run, write, capsys):
    page = RELEASE_0_2 / "README.md"
    commands = commands_in(page)
    assert len(commands) > 8
    printed = {command[0]: run(command) for command in commands}
    assert "Verdict:" in printed["compare"]

    (own_questions,) = blocks(page, "text")
    write("questions.csv", own_questions)
    for command in commands:
        if command[0] in ("compile", "eval"):
            run([*command, "--source", "shop.sqlite"])
    run_python(page)
    assert "SELECT 1" in capsys.readouterr().out


def test_the_architectures_example_runs(workspace):
    assert run_python(DOCS / "architecture.md")["answer"].answer == "45 days"


@each_page(DOCS / "architecture.md", DOCS / "results.md")
def test_the_paths_on_a_page_exist(page):
    paths = re.findall(rf"`((?:{'|'.join(FOLDERS)})/[\w/.-]*)`", page.read_text())
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_each_papers_steps_are_where_the_architecture_says():
    places = re.findall(r"\| `(\w+)(?:\.forward)?` \| `([\w/]+\.py)` \|", (DOCS / "architecture.md").read_text())
    assert len(places) > 8
    for name, path in places:
        assert re.search(rf"^(class|def) {name}\(", (ROOT / path).read_text(), re.MULTILINE), (name, path)


@each_page(DOCS / "python.md", RELEASE_0_2 / "asking.md", RELEASE_0_3 / "python.md")
def test_the_python_examples_reach_a_verdict(page, workspace, write):
    write("questions.csv", QUESTIONS)
    names = run_python(page)
    assert names["answer"].values == ["Michael Mann"]
    assert sourcewise.compare(names["before"], names["after"]).n == 8


@each_page(DOCS / "metrics.md", RELEASE_0_2 / "data.md", RELEASE_0_3 / "metrics.md")
def test_the_example_of_a_metric_scores_a_run(page, workspace):
    questions = [
        {"question": "Who directed Heat?", "answer": "michael", "source": "films.txt"},
        {"question": "Who directed Alien?", "answer": "scott", "source": "films.txt"},
    ]
    metric = run_python(page)["same_start"]
    assert sourcewise.evaluate("structgpt", questions, metric=metric, track=False).score == 0.5


@each_page(DOCS / "extracting.md", RELEASE_0_3 / "extracting.md")
def test_the_example_of_extracting_has_a_row_for_each_file(page, workspace):
    files = sorted(path.name for path in (ROOT / "examples" / "contracts" / "files").iterdir())
    assert sorted(row[0] for row in run_python(page)["table"].values) == files


@each_page(DOCS / "drawing.md", RELEASE_0_2 / "drawing.md", RELEASE_0_3 / "drawing.md")
def test_the_examples_of_drawing_run(page, workspace, tmp_path):
    run_python(page)
    assert "model-written" in (tmp_path / "drawn.csv").read_text()
    assert sourcewise.load_program("shop.json").stages()["database.write"].demos


@each_page(DOCS / "feedback.md", RELEASE_0_2 / "drawing.md", RELEASE_0_3 / "feedback.md")
def test_the_examples_of_feedback_run(page, workspace, tmp_path):
    run_python(page)
    assert "Who bought the most?,Ada" in (tmp_path / "feedback.csv").read_text()


@each_page(DOCS / "mlflow.md", RELEASE_0_2 / "mlflow.md", RELEASE_0_3 / "mlflow.md")
def test_the_example_of_a_logged_model_answers(page, workspace, server, home, monkeypatch):
    import mlflow

    questions = [{"question": "How many customers?", "sql": COUNT, "source": "shop.sqlite", "split": "train"}]
    compiled = sourcewise.compile("structgpt", questions)
    replacements = {
        "///HOME": f"///{home}",
        "models:/m-…": compiled.model_uri,
        '"openai/gpt-4.1-mini"': f'"scripted", "base_url": "{server.url}"',
    }
    try:
        assert run_python(page, replacements)["answer"]["values"] == [1]
    finally:
        mlflow.set_tracking_uri(None)


def reply_to_dspy_examples(call):
    """Write the right query only once an optimizer has changed the prompt."""
    if "CREATE TABLE" in call.system:
        is_optimized = call.demos or "Count rows." in call.system
        return {"sql": COUNT if is_optimized else "SELECT 0", "reasoning": "Count.", "confidence": 1}
    if call.stage:
        return first_option(call)
    # An optimizer's own prompt, in DSPy's form.
    fields = re.findall(r"^\d+\. `(\w+)`", call.system.partition("Your output fields")[2], re.MULTILINE)
    if "JSON object" in call.question:
        return Reply(json.dumps(dict.fromkeys(fields, "Count rows.")))
    return Reply("".join(f"[[ ## {name} ## ]]\nCount rows.\n\n" for name in fields))


@each_page(DOCS / "dspy.md", RELEASE_0_2 / "dspy.md", RELEASE_0_3 / "dspy.md")
def test_the_examples_for_dspy_users_run(page, workspace, server, write, monkeypatch):
    monkeypatch.setattr(dspy, "configure", lambda **_: None)  # it would outlast the test
    server.script = reply_to_dspy_examples
    training = "".join(f"train,How many customers ({number})?,3\n" for number in range(4))
    validation = "".join(f"val,How many customers ({number})?,3\n" for number in range(4, 7))
    write("questions.csv", f"split,question,answer\n{training}{validation}test,And now?,3\n")
    names = run_python(page)
    for name in ("by_gepa", "by_mipro"):
        assert names[name](source="shop.sqlite", question="How many?").values == [3], name
    assert [answer.status for answer in names["answers"]] == ["answered"] * 2
