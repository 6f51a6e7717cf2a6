"""``mdpkit solve model.py:name`` runs the file. `load` never does."""

import json
import sys
from pathlib import Path

import pytest

import mdpkit as mk
from mdpkit.cli import main

SCRIPT = """import mdpkit as mk
print("building")
open("ran", "w").close()

def lamp(pay=1):
    return mk.FactoredMDP(
        states={"on": [0, 1]},
        actions={"switch": [0, 1]},
        reward=lambda on: pay * on,
        transitions={"on": lambda switch: switch},
        discount=0.5,
    )

plain = lamp()
if __name__ == "__main__":
    raise SystemExit("not for import")
"""


@pytest.fixture(autouse=True)
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("model.py").write_text(SCRIPT)


@pytest.mark.parametrize(
    ("words", "value"),
    [("model.py:plain", 1), ("model.py", 1), ("model.py:lamp --set pay=3 --discount 0.75", 9)],
)
def test_a_model_or_a_function_that_builds_one(words, value, capsys):
    assert main(["solve", *words.split(), "--start", "0", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["start_value"] == pytest.approx(value)


@pytest.mark.parametrize(
    ("words", "more", "message"),
    [
        ("model.py:plan", "", "model.py defines no plan"),
        ("model.py:mk", "", "gives a module, not a model"),
        ("model.py:plain --set pay=2", "", "--set needs a function"),
        ("model.py:lamp --set pya=2", "", "'pya'"),
        ("model.py:plain --minimize", "", "--minimize does not apply"),
        ("model.py", "other = lamp(2)", "Its models are plain, other"),
        ("model.py:plain", "1 / 0", "model.py, line 17: ZeroDivisionError"),
        ("missing.py:plain", "", "There is no file missing.py"),
    ],
)
def test_mistakes(words, more, message, capsys):
    Path("model.py").write_text(SCRIPT + more)
    assert main(["solve", *words.split()]) == 2
    assert message in capsys.readouterr().err


def test_the_help_says_that_the_file_is_run_and_load_does_not_run_it(capsys):
    main(["solve", "--help"])
    assert "runs the Python file" in " ".join(capsys.readouterr().out.split())
    for name in "model.py", "model.py:plain":
        with pytest.raises(mk.ModelError):
            mk.load(name)
    assert not Path("ran").exists()


def test_a_file_may_give_a_model_for_each_step(capsys):
    Path("ages.py").write_text(
        "import mdpkit as mk\n"
        "ages = [mk.MDP.from_rows([('s', 'work', 's', 1, pay)], discount=1) for pay in (7, 30)]\n"
    )
    assert main(["solve", "ages.py:ages"]) == 0
    assert "37" in capsys.readouterr().out
