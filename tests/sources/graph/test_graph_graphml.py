"""GraphML, as the programs that write it do."""

import pytest
from conftest import CASES
from scripted import by_stage

import sourcewise

NEO4J = """
<key id="name" for="node" attr.name="name"/><key id="title" for="node" attr.name="title"/>
<key id="label" for="edge" attr.name="label"/><key id="roles" for="edge" attr.name="roles" attr.list="string"/>
<graph id="G" edgedefault="directed">
<node id="n0" labels=":Movie"><data key="labels">:Movie</data><data key="title">Tides</data></node>
<node id="n1" labels=":Person:Actor"><data key="name">Ida Roe</data><data key="born">1964</data></node>
<edge id="e0" source="n1" target="n0" label="ACTED_IN"><data key="label">ACTED_IN</data>
<data key="roles">["Pilot","Cook"]</data></edge></graph>"""
GEPHI = """
<key attr.name="label" for="node" id="label"/><key attr.name="Edge Label" for="edge" id="edgelabel"/>
<key attr.name="weight" for="edge" id="weight"/><graph edgedefault="directed">
<node id="0"><data key="label">Ann</data><data key="size">10.0</data><data key="r">0</data><data key="g">0</data>
<data key="b">0</data><data key="x">1.5</data><data key="y">2.5</data></node>
<node id="1"><data key="label">Ben</data></node>
<edge source="0" target="1"><data key="edgelabel">hired</data><data key="weight">1.0</data></edge></graph>"""
YED = """
<key for="node" id="d6" yfiles.type="nodegraphics"/><key for="edge" id="d9" yfiles.type="edgegraphics"/>
<graph edgedefault="directed" id="G"><node id="n0" yfiles.foldertype="group">
<data key="d6"><y:ProxyAutoBoundsNode><y:GroupNode><y:NodeLabel>Sales</y:NodeLabel></y:GroupNode>
</y:ProxyAutoBoundsNode></data><graph edgedefault="directed" id="n0:">
<node id="n0::n0"><data key="d6"><y:ShapeNode><y:NodeLabel>Ann
Lee<y:LabelModel><y:SmartNodeLabelModel distance="4.0"/></y:LabelModel></y:NodeLabel></y:ShapeNode></data></node>
</graph></node><node id="n1"><data key="d6"><y:ShapeNode><y:NodeLabel>Ben</y:NodeLabel></y:ShapeNode></data></node>
<edge id="e0" source="n0::n0" target="n1"><data key="d9"><y:PolyLineEdge><y:EdgeLabel>manages</y:EdgeLabel>
</y:PolyLineEdge></data></edge></graph>"""
NETWORKX = """
<key id="d0" for="node" attr.name="label"/><key id="d1" for="node" attr.name="city"><default>Oslo</default></key>
<graph edgedefault="undirected"><node id="Ann"><data key="d0">Person</data><data key="d1">Rome</data></node>
<node id="Ben"><data key="d0">Person</data></node><edge source="Ann" target="Ben"/></graph>"""
ROADS = """
<key id="d0" for="edge" attr.name="weight"/><graph edgedefault="undirected">
<node id="Ayr"/><node id="Bude"/><node id="Cork"/><node id="Deal"/>
<edge source="Ayr" target="Bude"><data key="d0">1.0</data></edge>
<edge source="Cork" target="Ayr"><data key="d0">7.5</data></edge></graph>"""


def graphml(body, prologue='<?xml version="1.0"?>'):
    spaces = 'xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml"'
    return f"{prologue}\n<graphml {spaces}>{body}</graphml>"


def triples(path):
    graph = sourcewise.open_source(path)
    assert (graph.kind, graph.warnings) == ("graph", ())
    return {f"{each.head}|{each.relation}|{each.tail}" for each in graph.triples()}


@pytest.mark.parametrize(
    ("name", "encoding"), [("g.graphml", "utf-8"), ("g.xml", "utf-8-sig"), ("G.GRAPHML", "utf-16")]
)
def test_graphml_is_a_graph(write, name, encoding):
    text = (CASES / "graphml.graphml").read_text().replace("utf-8", encoding.removesuffix("-sig"))
    expected = {"Mira Holt|founded|Tern Systems", "Tern Systems|based_in|Ghent"}
    assert triples(write(name, text.encode(encoding))) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (GEPHI, "Ann|hired|Ben"),
        (YED, "Ann Lee|in_group|Sales; Ann Lee|manages|Ben"),
        (
            NETWORKX,
            "Ann|linked_to|Ben; Ben|linked_to|Ann; Ann|city|Rome; Ben|city|Oslo; Ann|label|Person; Ben|label|Person",
        ),
        (
            NEO4J,
            "Tides|type|Movie; Ida Roe|type|Person; Ida Roe|type|Actor; Ida Roe|born|1964; Ida Roe|ACTED_IN|Tides; "
            "Ida Roe|ACTED_IN_details|_:1; _:1|target|Tides; _:1|roles|Pilot; _:1|roles|Cook",
        ),
    ],
    ids=["Gephi", "yEd", "NetworkX", "Neo4j"],
)
def test_each_programs_names_and_relations_are_found(write, body, expected):
    assert triples(write("g.graphml", graphml(body))) == set(expected.split("; "))


def test_an_undirected_edge_and_its_weight_are_reached_from_either_end(server, model, write):
    roads = write("roads.graphml", graphml(ROADS))
    server.script = by_stage(SelectPath={"path": "linked_to"})
    assert sorted(sourcewise.ask(roads, "Where do roads from Ayr go?", model=model).values) == ["Bude", "Cork"]
    server.script = by_stage(
        SelectPath={"path": "linked_to_details > weight", "then": "count"}, WriteOperations="sum value"
    )
    assert sourcewise.ask(roads, "How long are the roads of Ayr in all?", model=model).values == [8.5]
    assert "Deal|name|Deal" in triples(roads)


def test_no_entity_is_expanded(cli, write):
    secret = write("secret.txt", "swordfish")
    prologue = f'<!DOCTYPE graphml [<!ENTITY x SYSTEM "{secret.as_uri()}">]>'
    result = cli("inspect", write("g.graphml", graphml(GEPHI.replace("Ann", "&x;"), prologue)), "--dump")
    assert result.refused(2, "entities")
    assert "swordfish" not in result.out + result.err


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (graphml(GEPHI)[:-40], "not valid GraphML"),
        (graphml("<graph>" * 300 + "</graph>" * 300), "depth"),
        (graphml('<graph><edge source="a"/></graph>'), "line 2: <edge> has no target"),
        (graphml("<graph/>"), "no triples"),
    ],
    ids=["cut", "deep", "loose", "empty"],
)
def test_bad_graphml_is_refused(cli, write, text, phrase):
    assert cli("inspect", write("g.graphml", text)).refused(2, "g.graphml", phrase)


def test_a_file_past_the_limit_is_refused(cli, monkeypatch):
    monkeypatch.setattr("sourcewise.sources.graph.graphml.LARGEST_BYTES", 100)
    assert cli("inspect", CASES / "graphml.graphml").refused(2, "past the limit")
