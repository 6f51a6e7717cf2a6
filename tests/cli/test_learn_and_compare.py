import json
import shlex

import pandas as pd
import pytest

import mdpkit as mk
from mdpkit.cli import main
from mdpkit.cli.learners import parse


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    def call(line, status=0):
        assert main(shlex.split(line)) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    monkeypatch.chdir(tmp_path)
    return call


def test_learn_gives_the_librarys_run(run):
    options = "--steps 900 --seed 3 --epsilon 'linear(0.2, 0)' --initial 0.1"
    facts = json.loads(run(f"learn mystery-grid --set seed=2 {options} --json -o policy.csv"))
    learner = mk.QLearning(explore=mk.EpsilonGreedy(mk.Linear(0.2, 0)), initial=0.1)
    env = mk.problems.mystery_grid(2)
    expected = mk.learn(env, learner, steps=900, seed=3)
    assert list(facts["values"].values()) == expected.values.tolist()
    assert facts["policy"]["7"] == expected.action(7)
    assert mk.load_policy("policy.csv", env.reveal()) == expected.policy


def test_a_saved_run_goes_on(run):
    run("learn cliff --learner sarsa --steps 300 --record-every 100 --save run.npz")
    resumed = run("learn cliff --resume run.npz --steps 200 --json")
    assert resumed == run("learn cliff --learner sarsa --steps 500 --record-every 100 --json")


def test_ctrl_c_still_shows_and_saves_the_run(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("mdpkit.learning.engine.session.report", interrupt)
        run("learn cliff --steps 1000000 --save run.npz", 130)
    assert 0 < mk.load_run("run.npz", mk.problems.cliff()).step < 1_000_000


def test_gymnasium_and_features(run):
    line = "learn gym:MountainCar-v0 --discount 1 --steps 450 --features tiles --curve curve.csv"
    assert "450 steps and 2 episodes" in run(f"{line} --learner 'sarsa(trace-decay=0.9)'")
    assert pd.read_csv("curve.csv")["accumulated_reward"].iloc[-1] == -450


def test_compare_runs_a_grid(run):
    line = "compare cliff --learner sarsa --vary step-size=0.1,0.5 --episodes 20 --seeds 3"
    facts = json.loads(run(f"{line} --json -o study.csv"))
    last = pd.read_csv("study.csv").query("episode == 20 and step_size == 0.5")
    assert facts["learners"][1]["settings"] == {"step_size": 0.5}
    assert facts["learners"][1]["episode_reward"]["mean"] == last["episode_reward"].mean()
    assert "sarsa (step_size=0.5)" in run(line)


def test_names_are_read_in_any_style():
    expected = mk.NStepSarsa(n=8, step_size=mk.ByVisits(power=0.7), explore=mk.Softmax(1e-3))
    assert (
        parse("n-step-sarsa(n=8, step-size=by-visits(power=0.7), explore=softmax(1e-3))")
        == expected
    )
    assert parse(str(expected)) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("learn cliff --learner sarsaa", "Did you mean sarsa?"),
        ("learn cliff --learner tiles", "is not a learner"),
        ("learn cliff --learner 'sarsa(alpha=1)'", "no setting 'alpha'"),
        ("learn cliff --learner 'os.getcwd()'", "Cannot read"),
        ("learn cliff --step-size 0,5", "step_size must be"),
        ("learn cliff --steps 5 --episodes 5", "either steps= or episodes="),
        ("learn beam-grid --episodes 5", "--max-steps"),
        ("learn cliff --save run.csv", "an .npz file"),
        ("learn cliff --memory 2", "for POMDPs"),
        ("compare cliff --vary step-size", "NAME=VALUE"),
    ],
)
def test_bad_input_gets_a_message(run, line, message):
    assert message in run(line, 2)


def test_counts_may_have_an_exponent(run):
    assert run("learn beam-grid --steps 1e3 --json") == run("learn beam-grid --steps 1000 --json")
    assert "'2.5' is not a whole number" in run("learn beam-grid --steps 2.5", 2)
