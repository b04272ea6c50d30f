import pytest
from scripted import by_stage

import sourcewise

TABLE = "winner,year,prize\nAnn Reed (NOR),1908,1200\nBo Vane (SWE),1912,300\n"
GRAPH = "Ann Reed (NOR)|won_in|1908\nBo Vane (SWE)|won_in|1912\n"


@pytest.mark.parametrize(("name", "content", "kind"), [("t.csv", TABLE, "table"), ("kb.txt", GRAPH, "graph")])
@pytest.mark.parametrize(
    ("reply", "is_made_up"),
    [
        ("2", False),
        ("two", False),
        ("1,500", False),
        ("no", False),
        ("Ann Reed", False),
        ("earlier", False),
        ("Cy Osprey", True),
        ("Ann Vane-Heron", True),
    ],
)
def test_only_a_word_from_nowhere_is_called_made_up(server, model, write, name, content, kind, reply, is_made_up):
    server.script = by_stage(AnswerFromData=reply)
    source = sourcewise.open_source(write(name, content), kind=kind)
    answer = sourcewise.ask(source, "Was it earlier or later?", program="direct", model=model)
    assert (answer.unsupported, len(answer.warnings)) == (is_made_up, int(is_made_up))
