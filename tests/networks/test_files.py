import numpy as np
import pyagrum
import pytest
from pytest import approx

from survpath.errors import FileError, StudyError
from survpath.networks.core.network import Variable, build, spread
from survpath.networks.files import load_network
from survpath.networks.model import NetworkModel

FORMS = [".json", ".toml", ".bif", ".xmlbif", ".net"]
BIF = """network unknown {
}
variable smoke {
  type discrete [ 2 ] { yes, no };
}
variable age {
  type discrete [ 3 ] { young, middle, old };
}
variable cancer {
  type discrete [ 2 ] { True, False };
}
probability ( smoke ) {
  table 0.3, 0.7;
}
probability ( age ) {
  table 0.333, 0.333, 0.333;
}
probability ( cancer | smoke, age ) {
  (yes, young) 0.01, 0.99;
  (no, young) 0.02, 0.98;
  (yes, middle) 0.03, 0.97;
  (no, middle) 0.04, 0.96;
  (yes, old) 0.05, 0.95;
  (no, old) 0.06, 0.94;
}
"""
NET = """net { }
node smoke { states = ("yes" "no"); }
node age { states = ("young" "middle" "old"); }
node cancer { states = ("True" "False"); }
potential ( smoke ) { data = ( 0.3 0.7 ); }
potential ( age ) { data = ( 0.333 0.333 0.333 ); }
potential ( cancer | smoke age ) {
  data = (((0.01 0.99) (0.03 0.97) (0.05 0.95)) ((0.02 0.98) (0.04 0.96) (0.06 0.94)));
}
"""
XMLBIF = """<?xml version="1.0"?>
<BIF VERSION="0.3"><NETWORK><NAME>example</NAME>
<VARIABLE TYPE="nature"><NAME>smoke</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<VARIABLE TYPE="nature"><NAME>age</NAME>
<OUTCOME>young</OUTCOME><OUTCOME>middle</OUTCOME><OUTCOME>old</OUTCOME></VARIABLE>
<VARIABLE TYPE="nature"><NAME>cancer</NAME><OUTCOME>True</OUTCOME><OUTCOME>False</OUTCOME></VARIABLE>
<DEFINITION><FOR>smoke</FOR><TABLE>0.3 0.7</TABLE></DEFINITION>
<DEFINITION><FOR>age</FOR><TABLE>0.333 0.333 0.333</TABLE></DEFINITION>
<DEFINITION><FOR>cancer</FOR><GIVEN>smoke</GIVEN><GIVEN>age</GIVEN>
<TABLE>0.01 0.99 0.03 0.97 0.05 0.95 0.02 0.98 0.04 0.96 0.06 0.94</TABLE></DEFINITION>
</NETWORK></BIF>
"""
FOREIGN = {".bif": BIF, ".net": NET, ".xml": XMLBIF}


def table_as(node, original):
    return spread(node.table, [*node.parents, node.name], [*original.parents, original.name])


@pytest.mark.parametrize("suffix", FORMS)
def test_awkward_names_and_numeric_labels_survive_every_form(tmp_path, suffix):
    size = Variable(
        "tumour size (cm)", ["<2 cm", "2 cm", 'a, "b" --> é'], [], np.array([0.2, 0.3, 0.5]), cuts=[2.0, 5.0]
    )
    grade = Variable("table", ["1", "2", "0"], [], np.array([0.1, 0.2, 0.7]), settable=False)
    risk = Variable("风险", ["高", "低"], [grade.name, size.name], np.random.default_rng(0).dirichlet([1, 1], (3, 3)))
    NetworkModel(build([size, grade, risk], "A & B")).save(tmp_path / f"é network{suffix}")
    network = load_network(tmp_path / f"é network{suffix}").network
    assert network.title == "A & B"
    for node in (size, grade, risk):
        back = network[node.name]
        assert (back.states, back.cuts, back.settable) == (node.states, node.cuts, node.settable)
        assert table_as(back, node) == approx(node.table, abs=1e-6)


@pytest.mark.parametrize("suffix", FORMS)
def test_tables_with_unlike_parents_keep_their_axes(tmp_path, random_network, suffix):
    network = random_network(3, 10)
    NetworkModel(network).save(tmp_path / f"network{suffix}")
    back = load_network(tmp_path / f"network{suffix}").network
    for node in network.nodes:
        assert table_as(back[node.name], node) == approx(node.table, abs=1e-6)


@pytest.mark.parametrize("suffix", FOREIGN)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_of_other_tools_are_read(tmp_path, suffix, encoding):
    (tmp_path / f"other{suffix}").write_text(FOREIGN[suffix], encoding=encoding, newline="\r\n")
    model = load_network(tmp_path / f"other{suffix}")
    assert model.query("cancer", {"smoke": "no", "age": "middle"})["True"] == approx(0.04, abs=1e-12)
    assert model.query("cancer", {"smoke": "yes"})["True"] == approx(0.03, abs=1e-12)


@pytest.mark.parametrize("suffix", FOREIGN)
@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text.replace("0.97", "0.5"),
        lambda text: text[: len(text) // 2],
        lambda text: text.replace("0.06, 0.94", "0.06").replace("0.06 0.94", "0.06"),
        lambda text: "\n".join(line for line in text.splitlines() if "0.7" not in line),
        lambda text: "",
        lambda text: "id,age\n1,60\n",
    ],
    ids=["wrong sum", "cut short", "a number short", "no table", "empty", "a table of patients"],
)
def test_a_damaged_file_of_another_tool_is_refused_by_name(tmp_path, suffix, damage):
    (tmp_path / f"other{suffix}").write_text(damage(FOREIGN[suffix]))
    with pytest.raises(StudyError, match=rf"other\{suffix}"):
        load_network(tmp_path / f"other{suffix}")


def test_a_file_that_declares_a_vast_table_is_refused_before_it_is_made(tmp_path):
    names = [f"v{number}" for number in range(40)]
    text = "network n {}\n" + "".join(f"variable {name} {{ type discrete [2] {{a, b}}; }}\n" for name in names)
    text += "".join(f"probability ({name}) {{ table 0.5, 0.5; }}\n" for name in names[1:])
    (tmp_path / "vast.bif").write_text(text + f"probability (v0 | {', '.join(names[1:])}) {{ default 0.5, 0.5; }}")
    with pytest.raises(StudyError, match="limit"):
        load_network(tmp_path / "vast.bif")


DIALECTS = {
    "bnlearn.bif": BIF.replace("young", "<5").replace("old", "(12_Inf]").replace("True", "Asy/Patch"),
    "javabayes.bif": """// a comment
network "Smoking" { property "weight = 1; more" ; }
variable "smoke" { type discrete[2] { "yes" "no" }; property "position = (1, 2)" ; }
variable "age" { /* three */ type discrete[3] { "very young" "middle" "old" }; }
variable "cancer" { type discrete[2] { "True" "False" }; }
probability ( "cancer" "smoke" "age" ) { table 0.01 0.03 0.05 0.02 0.04 0.06 0.99 0.97 0.95 0.98 0.96 0.94 ; }
probability ( "smoke" ) { table 0.3 0.7 ; }
probability ( "age" ) { table 0.333 0.333 0.333 ; }
""",
    "default.bif": BIF.replace("(no, middle) 0.04", "default 4e-2"),
    "hugin.net": NET.replace("node age {", 'discrete node age { label = "Age; 50% {old}"; % years\n')
    .replace("( smoke )", "( smoke | )")
    .replace("0.7 );", "0.7 ); experience = ( 10 );"),
    "pyagrum.net": NET.replace('"', ""),
    "weka.xml": XMLBIF.replace("<BIF", "<!DOCTYPE BIF [\n<!ELEMENT BIF ( NETWORK )*>\n]>\n<BIF"),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_the_dialects_of_other_tools_are_read(tmp_path, name):
    (tmp_path / name).write_text(DIALECTS[name])
    cancer = load_network(tmp_path / name).network["cancer"]
    assert cancer.parents == ["smoke", "age"]
    assert cancer.table[..., 0] == approx(np.array([[0.01, 0.03, 0.05], [0.02, 0.04, 0.06]]))


@pytest.mark.parametrize("suffix", [".bif", ".bifxml", ".net"])
def test_pyagrum_reads_an_export(tmp_path, angiogram, suffix):
    angiogram.save(tmp_path / f"export{suffix}")
    net = pyagrum.loadBN(str(tmp_path / f"export{suffix}"))
    assert net.cpt("detected")[{"cause": "small_aneurysm", "test": "CA", "detected": "yes"}] == approx(0.9)
    assert suffix != ".net" or 'states = ("CA" "MRA" )' in (tmp_path / "export.net").read_text()


def test_a_decision_node_is_refused_by_name(tmp_path):
    (tmp_path / "diagram.net").write_text(NET.replace("node smoke", "decision smoke"))
    with pytest.raises(StudyError, match="'smoke' is not a discrete chance node"):
        load_network(tmp_path / "diagram.net")


def test_a_pickle_is_never_opened(tmp_path):
    (tmp_path / "network.pkl").write_bytes(b"\x80\x04N.")
    with pytest.raises(FileError, match="not saved by survpath"):
        load_network(tmp_path / "network.pkl")
