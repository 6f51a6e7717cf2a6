import os
from pathlib import Path

import click
import pytest

import mdpkit as mk
from mdpkit.cli import main
from mdpkit.cli.guard import guarded

LEARN = "learn --discount 0.9 --steps 100"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("model.npz", "model.csv"):
        mk.save(mk.problems.forest(), name)
    Path("policy.csv").write_text("state,action\n")
    Path("parts").mkdir()
    os.link("model.csv", "hard.csv")
    for link, target in [("soft.png", "model.csv"), ("here", "."), ("dangling.csv", "new.csv")]:
        try:
            os.symlink(target, link)
        except OSError:
            if os.name == "posix":
                raise
            pytest.skip("Windows makes symbolic links only in Developer Mode")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{LEARN} model.npz --save model.npz", "replace an input"),
        (f"{LEARN} model.csv --curve model.csv", "replace an input"),
        (f"{LEARN} model.csv -o parts/../model.csv", "replace an input"),
        (f"{LEARN} model.npz --resume model.npz --save model.npz", "replace an input"),
        ("solve --discount 0.9 model.csv -o hard.csv", "replace an input"),
        ("solve --discount 0.9 model.csv --plot soft.png", "replace an input"),
        ("solve --discount 0.9 parts -o parts/new.parquet", "replace an input"),
        ("solve racetrack --set track=model.csv -o model.csv", "replace an input"),
        ("evaluate forest --policy policy.csv -o here/policy.csv", "replace an input"),
        ("compare --discount 0.9 model.csv -o model.csv", "replace an input"),
        ("convert model.npz ./model.npz", "replace an input"),
        ("solve model.npz --checkpoint model.npz", "replace an input"),
        (f"{LEARN} forest -o new.csv --curve here/new.csv", "are one file"),
        (f"{LEARN} forest -o new.csv --curve dangling.csv", "are one file"),
        (f"{LEARN} forest -o new.csv --curve NEW.csv", "are one file"),
        (f"{LEARN} forest -o model.csv --curve hard.csv", "are one file"),
    ],
)
def test_no_command_writes_over_an_input_or_another_output(capsys, line, message):
    before = contents()
    assert main(line.split()) == 2
    assert message in capsys.readouterr().err
    assert contents() == before


def test_an_old_output_is_replaced_and_a_run_goes_on_in_its_own_file():
    assert main(f"{LEARN} forest --save run.npz --curve policy.csv".split()) == 0
    assert main(f"{LEARN} forest --resume run.npz --save ./run.npz".split()) == 0
    assert mk.load_run("run.npz", mk.problems.forest(discount=0.9)).step == 200
    assert Path("policy.csv").read_text() != "state,action\n"


def test_a_command_that_does_not_declare_its_output_is_guarded_all_the_same():
    @click.command()
    @click.argument("source")
    @click.argument("copy")
    def careless(source, copy):
        mk.save(mk.problems.gambler(), copy)

    before = contents()
    with pytest.raises(mk.ModelError, match="replace an input"):
        guarded(careless).main(["model.npz", "here/model.npz"], standalone_mode=False)
    assert contents() == before
