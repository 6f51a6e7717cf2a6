"""PRISM and JANI models."""

import csv
import json
import sys

import pytest

import mdpkit as mk
from mdpkit.cli import main
from mdpkit.formats.checkers.languages import storm
from tests.support import DATA, needs_data
from tests.support.ferry import ANSWERS, PRISM

stormpy = pytest.importorskip("stormpy")


@pytest.fixture
def prism(tmp_path):
    (path := tmp_path / "m.prism").write_text(PRISM, encoding="utf-8-sig", newline="\r\n")
    return path


@pytest.mark.parametrize(("query", "answer"), ANSWERS.items())
def test_each_kind_of_query_has_its_closed_form(prism, query, answer):
    mdp = mk.load(prism, constants={"p": 0.5}, query=query)
    assert mk.solve(mdp).start_value == pytest.approx(answer, abs=1e-9)


def test_a_query_may_use_the_models_formulas_and_constants(prism):
    mdp = mk.load(prism, constants={"p": "1/2"}, query="Pmin=? [F<=road-2 arrived]")
    assert mk.solve(mdp).start_value == 1 / 2 + 1 / 8
    assert mdp.states[0].x == 0 and set(mdp.actions((0,))) == {"road", "ferry"}


def test_jani_holds_its_queries(tmp_path):
    (source := tmp_path / "m.prism").write_text(PRISM.replace("Ærø", ""))
    program = stormpy.parse_prism_program(source)
    text = '"safest": Pmin=? [F "town"]; "quickest": R{"time"}min=? [F x>0]'
    stormpy.io.export_jani_to_file(
        path := tmp_path / "m.jani", *program.to_jani(stormpy.parse_properties(text, program))
    )
    for name, answer in ("safest", 2 / 3), ("quickest", 4 / 3), ('Pmax=? [F "sunk"]', 1 / 3):
        mdp = mk.load(path, constants={"p": 0.5}, query=name)
        assert mk.solve(mdp).start_value == pytest.approx(answer)
        assert mdp.states[0]._fields == ("x",)
    data = json.loads(path.read_text(encoding="utf-8"))
    data["properties"][0]["expression"]["values"]["exp"]["step-bounds"] = {"upper": 2}
    path.write_text(json.dumps(data))
    assert mk.solve(mk.load(path, constants={"p": 0.5}, query="safest")).start_value == 5 / 8
    with pytest.raises(mk.ModelError, match="properties 'safest', 'quickest'"):
        mk.load(path, constants={"p": 0.5})


@pytest.mark.parametrize(
    ("old", "new", "options", "words"),
    [
        ("", "", {"constants": {}}, "needs a value for 'p'. .* --set p="),
        ("", "", {"constants": {"p": 0.5, "road": 3}}, "does not leave a constant 'road' open"),
        ("", "", {"query": 'Pmin=? [G<=3 "town"]'}, r"G \(always\)"),
        ("", "", {"query": "Pmin=? [F y=3]"}, "Cannot read the query"),
        ("", "", {"minimize": True}, "settles minimize"),
        ("endmodule", "endmodule system trip endsystem", {}, "system block"),
        ("road-1", "road/(2*p-1)", {}, "divides by 0"),
        ("endmodule", "endmodule init x>2 endinit", {}, "no state satisfies"),
        ("mdp", "ctmc", {}, "continuous-time"),
        ("[0..2];", "[0..2]", {}, "m.prism: line [67]"),
        ("(x'=2)", "(x'=x+3)", {}, "x.*(bounds|range)|(bounds|range).*x"),
        ("+ (1-p)/2:true", "", {}, "sum to"),
    ],
)
def test_faults_are_named_and_storm_prints_nothing(prism, old, new, options, words, capfd):
    prism.write_text(PRISM.replace(old, new, 1), encoding="utf-8")
    with pytest.raises(mk.ModelError, match=words):
        mk.load(prism, **{"constants": {"p": 0.5}, "query": 'Pmax=? [F "town"]', **options})
    assert capfd.readouterr() == ("", "")


NETWORK = """
{kind}
global turn : [-1..1] init 0;
formula ahead = a - b;
module left
    a : [0..5] init 1;
    up : bool;
    [step] a<5 & turn<=0 -> 0.25:(a'=a+1) + 0.75:(up'=!up);
    [step] a>b -> 1/(a+1):(a'=floor(a/2)) + a/(a+1):true;
    [] mod(a+turn+1,2)=0 & !(up => b>3) -> 0.5:(turn'=1) + 0.5:(turn'=max(turn-1,-1));
    [] turn=1 -> (turn'=0) & (a'=(ahead>0 ? ahead : min(5,ceil(b/2))));
endmodule
module right
    b : [0..4];
    [step] b<4 -> 0.5:(b'=b+1) + 0.5:(b'=max(b-1,0));
    [back] b>1 & a<5 -> (b'=0);
endmodule
// Storm, unlike PRISM, pays nothing in a deadlock. Those have a=5 or a<=b.
rewards "r" a<5 & ahead>0 : ahead/3;
    [step] up : b+1; [] true : 2; [back] true : pow(2,b); endrewards
"""


@pytest.mark.parametrize("kind", ["mdp", "dtmc"])
@pytest.mark.parametrize("query", ['R{"r"}max=? [C<=9]', "Pmin=? [!up U<=7 ahead<0]"])
def test_the_search_finds_what_storms_does(tmp_path, monkeypatch, kind, query):
    (path := tmp_path / "m.prism").write_text(NETWORK.format(kind=kind))
    with monkeypatch.context() as patch:
        patch.delattr(storm, "_built")
        ours = mk.solve(mk.load(path, query=query, start=None))
    monkeypatch.setattr(storm, "_explored", lambda *_: None)
    monkeypatch.setattr(storm, "_check_deadlocks", lambda *_: None)
    theirs = mk.solve(mk.load(path, query=query, start=None))
    assert mk.solve(mk.load(path, query=query)).start_value == pytest.approx(ours.start_value)
    assert len(ours.mdp.states) == len(theirs.mdp.states) > 50

    def by_name(result):
        states = (tuple(sorted(state._asdict().items())) for state in result.mdp.states)
        return {key: result.value(x) for key, x in zip(states, result.mdp.states, strict=True)}

    assert by_name(ours) == pytest.approx(by_name(theirs))


@pytest.mark.parametrize("kind", ["mdp", "dtmc"])
def test_the_search_stops_at_the_goal(tmp_path, kind):
    (path := tmp_path / "m.prism").write_text(
        f"{kind} module m x : [0..1000000000]; [] true -> 0.5:(x'=x+1) + 0.5:true; endmodule"
    )
    for goal in 0, 3:
        mdp = mk.load(path, query=f"Tmax=? [F x={goal}]")
        assert len(mdp.states) == goal + 1 and mk.solve(mdp).start_value == pytest.approx(2 * goal)


@pytest.mark.parametrize(
    ("expression", "x", "value"),
    [
        ("mod(x-1, 3)", 0, 2),
        ("mod(x, 3)", -3, 0),
        ("mod(-7, x)", 3, 2),
        ("x/0.5", 3, 6),
        ("pow(-x, 2)", 3, 9),
        ("pow(-3, x)", 2, 9),
    ],
)
def test_arithmetic_is_prisms_in_updates_rewards_and_queries(tmp_path, expression, x, value):
    (path := tmp_path / "m.prism").write_text(
        f"dtmc module m x : [-9..9] init {x}; y : [-20..20] init 20; "
        f"[] true -> (y'=floor({expression})); endmodule rewards true : {expression}; endrewards"
    )
    queries = {"R=? [C<=1]": value, f"P=? [F y={value}]": 1, f"P=? [F {expression}={value}]": 1}
    for query, answer in queries.items():
        assert mk.solve(mdp := mk.load(path, query=query)).start_value == answer
        assert mdp.states[0] == (x, 20)


def test_each_initial_state_is_equally_likely(tmp_path):
    (path := tmp_path / "m.prism").write_text(
        "dtmc module m x : [-2..5]; y : [1..3]; b : bool; [] x<5 -> (x'=x+1); endmodule "
        "init !b & y<3 & x+y=1 endinit"
    )
    mdp = mk.load(path, query="T=? [F x=5]")
    assert mk.solve(mdp).start_value == (5 + 6) / 2 and len(mdp.states) == 6 + 7


def jani(path, values, actions):
    """Write a model with an automaton for each value, which sets its variable to that."""
    automata = [
        {
            "name": f"a{k}",
            "locations": [{"name": "here"}],
            "initial-locations": ["here"],
            "edges": [
                {
                    "location": "here",
                    "guard": {"exp": {"op": "=", "left": f"x{k}", "right": -3}},
                    "destinations": [
                        {"location": "here", "assignments": [{"ref": f"x{k}", "value": value}]}
                    ],
                    **action,
                }
            ],
        }
        for k, (value, action) in enumerate(zip(values, actions, strict=True))
    ]
    kind = {"kind": "bounded", "base": "int", "lower-bound": -3, "upper-bound": 3}
    variables = [{"name": f"x{k}", "type": kind, "initial-value": -3} for k in range(len(values))]
    model = {"jani-version": 1, "name": "m", "type": "mdp", "actions": [{"name": "go"}]}
    system = {"elements": [{"automaton": x["name"]} for x in automata]}
    parts = {"variables": variables, "automata": automata, "system": system}
    path.write_text(json.dumps(model | parts))
    return path


def test_janis_sign_and_truncation_below_zero(tmp_path):
    half = {"op": "/", "left": "x1", "right": 2}
    values = [{"op": "sgn", "exp": "x0"}, {"op": "trc", "exp": half}]
    path = jani(tmp_path / "m.jani", values, [{}, {}])
    assert mk.solve(mk.load(path, query="Pmin=? [F x0=-1 & x1=-1]")).start_value == 1


@pytest.mark.parametrize(("count", "answer"), [(1, 1), (2, 0)])
def test_among_several_automata_an_action_needs_a_synchronisation(tmp_path, count, answer):
    path = jani(tmp_path / "m.jani", [0] * count, [{"action": "go"}] * count)
    assert mk.solve(mk.load(path, query="Pmax=? [F x0=0]")).start_value == answer


def test_a_deadlocks_reward_is_paid_or_refused(tmp_path):
    text = "dtmc module m x : [0..1]; [] x=0 -> (x'=1); endmodule rewards true : 1; endrewards"
    (path := tmp_path / "m.prism").write_text(text)
    assert mk.solve(mk.load(path, query="R=? [C<=5]")).start_value == 5
    path.write_text(f"{text} init true endinit")
    assert mk.solve(mk.load(path, query="R=? [C<=5]")).start_value == 5
    path.write_text(text.replace("x=0", "log(x+1, 2)=0"))
    with pytest.raises(mk.ModelError, match=r"no command is enabled in State\(x=1\)"):
        mk.load(path, query="R=? [C<=5]")


def test_a_model_is_checked_without_a_query(prism, capsys):
    assert main(["check", str(prism), "--set", "p=0.5"]) == 0
    assert "is valid" in capsys.readouterr().out
    assert main(["check", str(prism), "--set", "p=1.5"]) == 2


def test_without_stormpy_the_extra_is_named(prism, monkeypatch):
    monkeypatch.setitem(sys.modules, "stormpy", None)
    with pytest.raises(mk.Error, match=r"\[storm\]"):
        mk.load(prism)


@needs_data
@pytest.mark.parametrize("name", ["c2", "steps_max"])
def test_published_answers_in_one_command(name, capsys):
    with (DATA / "qvbs" / "reference.csv").open() as file:
        row = next(row for row in csv.DictReader(file) if row["property"] == name)
    path = DATA / "qvbs" / row["file"]
    source = (
        [path, "--query", row["query"]]
        if name == "c2"
        else [path.with_suffix(".jani"), "--query", name]
    )
    assert main(["solve", *map(str, source), "--set", row["constants"], "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert len(answer["values"]) == int(row["states"])
    assert answer["start_value"] == pytest.approx(float(row["value"]), rel=1e-8)
